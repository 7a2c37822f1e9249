//! The commands of the manual and of `--help` run, with the simulator in the place of each device.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::rig::*;

/// Commands that would take a fixed port, which only the grammar is asked about.
const LISTENING: [&str; 2] = ["--listen", "--metrics"];

/// The words of each `deltick` command, up to the first that is the shell's.
fn commands(text: &str) -> Vec<Vec<String>> {
    let joined = text.replace("\\\n", " ");
    let lines =
        joined.lines().filter_map(|line| line.trim().trim_start_matches("$ ").strip_prefix("deltick "));
    let own = |line| {
        let words = shlex::split(line).unwrap_or_else(|| panic!("{line}")).into_iter();
        words.take_while(|word| !word.starts_with(['|', '<', '>', '&', ';'])).collect()
    };
    lines.map(own).collect()
}

/// A folder with the repository's models, and the files that the manual takes a reader to have.
fn readers_folder() -> Folder {
    let folder = Folder::new();
    for model in std::fs::read_dir(format!("{ROOT}/specs")).unwrap() {
        for file in std::fs::read_dir(model.unwrap().path()).unwrap() {
            let file = file.unwrap().path();
            let copy = folder.path(file.strip_prefix(ROOT).unwrap().to_str().unwrap());
            std::fs::create_dir_all(Path::new(&copy).parent().unwrap()).unwrap();
            std::fs::copy(file, copy).unwrap();
        }
    }
    std::fs::create_dir(folder.path("out")).unwrap();
    folder.file("my-box.tick", include_str!("../../specs/payment-box/model.tick"));
    for name in ["failure-1.trace", "out/failure-1.trace", "out/shrunk-1.trace"] {
        folder.file(name, include_bytes!("../fixtures/wrong-reason-1.trace"));
    }
    folder
}

/// Says whether the command did its work, and did not just lack a file or a device that only a reader has.
fn attempt(folder: &Folder, mut words: Vec<String>, was_cut_short: &mut bool) -> bool {
    let shown = words.join(" ");
    let mut grammar = deltick("");
    Outcome::from(grammar.args(&words).arg("--help").output().unwrap()).expect(0, "Usage");
    if words.iter().any(|word| LISTENING.contains(&word.as_str())) {
        return false;
    }
    // The simulator takes one session of a model without a key.
    let of_device = if words.iter().any(|word| word == "--to") { &["--to", "--sessions"][..] } else { &[] };
    while let Some(at) = words.iter().position(|word| of_device.contains(&word.as_str())) {
        words.drain(at..at + 2);
    }
    let mut command = deltick("");
    command.args(&words).current_dir(folder.path("")).env("TMPDIR", folder.path(""));
    let errors = std::fs::File::create(folder.path("errors")).unwrap();
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors).spawn().unwrap();
    let started = Instant::now();
    wait_until(|| child.try_wait().unwrap().is_some() || started.elapsed() > Duration::from_millis(400));
    if child.try_wait().unwrap().is_none() {
        signal(child.id(), "INT");
    }
    // A job winds down and writes its files. Other commands just end, having got past their options.
    let code = child.wait().unwrap().code();
    *was_cut_short |= code.is_none();
    let errors = std::fs::read_to_string(folder.path("errors")).unwrap();
    let lacks_file = *was_cut_short || errors.contains("No such file") && !errors.contains("specs/");
    assert!(
        matches!(code, None | Some(0 | 1 | 3)) || code == Some(2) && lacks_file,
        "deltick {shown}\n{errors}"
    );
    code != Some(2)
}

#[test]
fn the_manuals_commands_run() {
    let pages = std::fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([Path::new(ROOT).join("README.md")]).filter(|it| it.extension().unwrap() == "md");
    let mut done = 0;
    for page in pages {
        let (text, folder) = (std::fs::read_to_string(page).unwrap(), readers_folder());
        let blocks = text.split("```").skip(1).step_by(2);
        let all = blocks.filter(|it| it.starts_with("sh") || it.starts_with("console")).flat_map(commands);
        let mut was_cut_short = false;
        done += all.filter(|words| attempt(&folder, words.clone(), &mut was_cut_short)).count();
    }
    assert!(done >= 40, "{done}");
}

#[test]
fn every_command_has_an_example_that_runs() {
    let help = outcome("--help").text;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap().lines();
    let verbs: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(verbs.contains(&"run"));
    for verb in verbs.into_iter().filter(|verb| !["", "help"].contains(verb)) {
        let help = outcome(&format!("{verb} --help")).text;
        let examples = help.split("\nExample").nth(1).filter(|it| it.contains(&format!("deltick {verb}")));
        let folder = readers_folder();
        commands(examples.expect(verb)).into_iter().for_each(|words| _ = attempt(&folder, words, &mut false));
    }
}

#[test]
fn shells_and_man_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        outcome(&format!("completions {shell}")).expect(0, "quiescence");
    }
    outcome("man").expect(0, ".TH deltick 1");
    let folder = Folder::new();
    outcome(&format!("man --out {}", folder.path("man1"))).expect(0, "Wrote");
    assert!(std::fs::read_to_string(folder.path("man1/deltick-run.1")).unwrap().contains("quiescence"));
}

#[test]
fn no_color_outranks_a_wish_for_colour() {
    let is_coloured = |arguments, no_color| {
        let output = deltick(arguments).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output();
        Outcome::from(output.unwrap()).text.contains('\x1b')
    };
    for arguments in ["run echo --virtual --steps 10", "check absent.tick", "--help"] {
        assert_eq!((is_coloured(arguments, ""), is_coloured(arguments, "1")), (true, false), "{arguments}");
    }
}
