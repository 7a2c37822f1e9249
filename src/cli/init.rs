//! `deltick init`

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::Args;

use super::output::tell;
use crate::jobs::Error;
use crate::report::one_line;

const STARTER: &str = include_str!("../../specs/starter/model.tick");

#[derive(Debug, Args)]
pub struct InitArgs {
    /// A .tick file, or a folder to hold model.tick
    #[arg(default_value = "model.tick")]
    path: PathBuf,
}

pub fn init(InitArgs { path }: &InitArgs) -> Result<u8, Error> {
    let is_file = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("tick"));
    let path = if is_file { path.clone() } else { path.join("model.tick") };
    let shown = one_line(&path.to_string_lossy());
    path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(Error::writing(&path))?;
    match File::create_new(&path).and_then(|mut file| file.write_all(STARTER.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            return Err(Error::Usage(format!("{shown} exists already; give another name")));
        }
        written => written.map_err(Error::writing(&path))?,
    }
    let spec = shlex::try_quote(&shown).unwrap_or_default();
    tell(format!(
        "Wrote {shown}. Try it, then make it describe your device:
  deltick run {spec}                       tests the model's own simulator
  deltick check {spec}                     finds mistakes as you edit
  deltick run {spec} --to udp://HOST:PORT  tests the device"
    ));
    Ok(0)
}
