//! How `gpmu view` starts a browser.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gpmu_corpus::wait::WaitInTime;
use nix::sys::signal::Signal;

use crate::common::{
    Terminal, Tree, assert_contains, assert_lacks, command, data_file, send_signal, wait_until,
};

#[test]
fn the_browser_gets_a_private_file_and_not_the_token() {
    let tree = Tree::new();
    let script = format!(
        "echo \"$@\" > {0}/part && mv {0}/part {0}/arguments",
        tree.root()
    );
    let mut view = command(&["view", &data_file("version-2.gpmu")]);
    view.env("BROWSER", tree.script("browser", &script));
    view.env("DISPLAY", ":0").env_remove("SSH_CONNECTION");

    let (terminal, mut child) = Terminal::run(view);
    wait_until("the browser", || tree.has("arguments"));
    let arguments = tree.read("arguments");
    let file = arguments.trim();
    let mode = fs::metadata(file).unwrap().permissions().mode();
    let page = fs::read_to_string(file).unwrap();
    send_signal(&child, Signal::SIGINT);
    let shown = terminal.read_to_end();
    child.wait_in_time().unwrap();

    let mut words = shown.split_whitespace();
    let address = words.find(|word| word.contains("http://")).unwrap();
    let token = address.split('/').nth(3).unwrap();
    assert_lacks(&arguments, token);
    assert_contains(page, token);
    assert_eq!(mode & 0o777, 0o600);
    assert!(!fs::exists(file).unwrap());
}
