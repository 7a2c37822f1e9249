//! `deltick completions` and `deltick man`

use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use super::output::{tell, write_out};
use crate::jobs::Error;
use crate::report::one_line;

#[derive(Debug, Args)]
pub struct CompletionsArgs {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

#[derive(Debug, Args)]
pub struct ManArgs {
    /// Write a page for each command to this folder [default: print the main page]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs) -> Result<u8, Error> {
    // The generator panics on a write that fails, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "deltick", &mut script);
    write_out(&String::from_utf8_lossy(&script)).map(|()| 0)
}

pub fn man(args: &ManArgs) -> Result<u8, Error> {
    let Some(folder) = &args.out else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page).expect("memory takes any write");
        return write_out(&String::from_utf8_lossy(&page)).map(|()| 0);
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .map_err(Error::writing(folder))?;
    tell(format!("Wrote the pages to {}", one_line(&folder.to_string_lossy())));
    Ok(0)
}
