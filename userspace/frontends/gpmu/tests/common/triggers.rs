//! Runs captures that wait for a trigger.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use gpmu_corpus::wait::in_time;

/// Starts gpmu, and waits until it says how to trigger it. The thread gives all of its stderr.
pub fn start_armed(mut command: Command) -> (Child, JoinHandle<String>) {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let mut said = String::new();
    in_time("gpmu to wait for a trigger", || {
        while !said.contains("kill -USR1") {
            said += &(lines.next().unwrap().unwrap() + "\n");
        }
    });
    let rest = lines.map_while(Result::ok).map(|line| line + "\n");
    (
        child,
        thread::spawn(move || said + &String::from_iter(rest)),
    )
}

pub fn count_rgp_files(folder: &str) -> usize {
    let entries = std::fs::read_dir(folder).unwrap().flatten();
    entries
        .filter(|entry| entry.path().extension() == Some("rgp".as_ref()))
        .count()
}
