//! The modules of `src/` depend one way, in the order of the table in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// These are handed times and bytes, so that they run alike on a socket, in virtual time and on a trace.
const WITHOUT_CLOCK_OR_SOCKET: [&str; 8] =
    ["model", "explorer", "wire", "judge", "strategy", "monitor", "driver", "sim"];

fn rooms() -> Vec<&'static str> {
    let table =
        include_str!("../../docs/architecture.md").split("\n## ").find(|it| it.starts_with("Modules"));
    let names = table.unwrap().lines().filter_map(|row| row.strip_prefix("| `")?.split(" |").next());
    names.flat_map(|cell| cell.split(", ")).map(|name| name.trim_matches('`')).collect()
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")]
            .into_iter()
            .filter(|it| it.exists() && !it.ends_with("tests.rs"))
            .collect(),
    }
}

/// Each line of a room that is no comment and no test, with its file.
fn code(room: &str) -> Vec<(PathBuf, String)> {
    let lines = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        code.filter(|line| !line.trim().starts_with("//"))
            .map(|line| (path.clone(), line.to_owned()))
            .collect::<Vec<_>>()
    };
    files(Path::new(ROOT).join("src").join(room)).into_iter().flat_map(lines).collect()
}

#[test]
fn the_table_lists_every_room() {
    let declared = include_str!("../../src/lib.rs").lines();
    let mut declared: Vec<_> = declared
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let mut listed = rooms();
    [&mut declared, &mut listed].into_iter().for_each(|names| names.sort_unstable());
    assert_eq!(listed, declared);
}

#[test]
fn a_room_uses_only_those_before_it() {
    let rooms = rooms();
    let mut wrong = Vec::new();
    for (place, room) in rooms.iter().enumerate() {
        for (path, line) in code(room) {
            let groups = line.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
                Some(group) => group.split('}').next().unwrap().split(", ").collect(),
                None => vec![rest],
            });
            let mut used = groups.flatten().filter_map(|it| it.split(|c: char| !c.is_alphanumeric()).next());
            if used.any(|name| !rooms[..=place].contains(&name)) {
                wrong.push(format!("{}: {line}", path.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_core_owns_no_clock_socket_or_thread() {
    for (path, line) in WITHOUT_CLOCK_OR_SOCKET.into_iter().flat_map(code) {
        let outside = ["Instant", "SystemTime", "std::net", "std::thread", "std::process"];
        assert!(!outside.iter().any(|it| line.contains(it)), "{}: {line}", path.display());
    }
}
