//! Signals, wrapper scripts, and runs that fail.

use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{
    Tree, assert_contains, parse_rows, send_signal, stderr, wait_until, wait_until_ended,
};
use crate::{Running, UNTIL_STOPPED, assert_status, measure};

const COMMANDS: [&str; 3] = ["record", "record --ring 1", "stat -e sq_waves"];
const ENDED_BY_SIGTERM: Option<i32> = Some(128 + Signal::SIGTERM as i32);

fn is_in_state(pid: &str, state: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.trim()));
    status.is_ok_and(|status| status.contains(state))
}

#[test]
fn a_signal_that_asks_for_nothing_gets_a_note() {
    for line in ["record", "stat -e sq_waves"] {
        let tree = Tree::new();
        let running = Running::start(&tree, &mut measure(&tree, line, UNTIL_STOPPED));

        for signal in [Signal::SIGUSR1, Signal::SIGUSR2] {
            send_signal(&running.child, signal);
            running.wait_for_message(&format!("{signal} is ignored"));
        }

        assert_eq!(running.stop(), Some(7), "{line}");
    }
}

#[test]
fn sigterm_ends_all_that_a_wrapper_has_started() {
    // As with torchrun and mpirun, one worker has a session of its own. Another has no parent.
    let wrapper = "sleep 600 & echo $! >pids
        setsid sleep 600 & echo $! >>pids
        (sleep 600 & echo $! >>pids)
        touch started; wait";
    for line in COMMANDS {
        let tree = Tree::new();
        let mut running = Running::start(&tree, &mut measure(&tree, line, wrapper));

        send_signal(&running.child, Signal::SIGTERM);

        assert_eq!(
            running.child.wait_in_time().unwrap().code(),
            ENDED_BY_SIGTERM
        );
        assert_eq!(tree.read("pids").lines().count(), 3);
        for pid in tree.read("pids").lines() {
            wait_until_ended(pid);
        }
    }
}

#[test]
fn sigterm_ends_a_program_that_is_stopped() {
    for line in COMMANDS {
        let tree = Tree::new();
        let script = "echo $$ >pid; touch started; kill -STOP $$; exec sleep 600";
        let mut running = Running::start(&tree, &mut measure(&tree, line, script));
        wait_until("the stop", || is_in_state(&tree.read("pid"), "stopped"));

        send_signal(&running.child, Signal::SIGTERM);

        assert_eq!(
            running.child.wait_in_time().unwrap().code(),
            ENDED_BY_SIGTERM
        );
    }
}

#[test]
fn a_daemon_is_left_alone_and_named() {
    let tree = Tree::new();
    let script = format!("setsid -f sh -c 'echo $$ >pid; exec sleep 600'; {UNTIL_STOPPED}");
    let mut running = Running::start(&tree, &mut measure(&tree, "record", &script));
    wait_until("the daemon", || {
        is_in_state(&tree.read("pid"), "Name:\tsleep")
    });
    let pid: i32 = tree.read("pid").trim().parse().unwrap();

    send_signal(&running.child, Signal::SIGTERM);
    running.child.wait_in_time().unwrap();

    let has_survived = is_in_state(&tree.read("pid"), "sleeping");
    kill(Pid::from_raw(pid), Signal::SIGKILL).unwrap();
    assert!(has_survived);
    assert_contains(tree.read("messages"), &format!("sleep ({pid})"));
}

#[test]
fn a_run_that_fails_is_not_in_the_mean() {
    let tree = Tree::new();
    let script = "echo >>runs; [ $(wc -l <runs) -lt 3 ] || exit 7; $GPMU sim run --ms 5";

    let output = measure(&tree, "--format json stat -e sq_waves -r 5", script)
        .output_in_time()
        .unwrap();

    assert_status(&output, 7);
    assert_eq!(parse_rows(&output)[0]["value"], 32_000);
    assert_contains(stderr(&output), "run 3 of 5 failed, so it is left out");
}
