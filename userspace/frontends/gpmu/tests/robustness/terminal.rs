//! What a terminal gets: no commands from the data, progress, and each warning once.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use gpmu_corpus::wait::{RunInTime, WaitInTime};

use crate::common::{Terminal, Tree, assert_contains, assert_lacks, parse_rows, stderr, stdout};
use crate::{gpmu_in, kernel_trace};

/// This name has ESC, the one-character form of `ESC [`, and the mark that reverses text.
const HOSTILE_NAME: &str = "blur\u{1b}]0;title\u{9b}2J\u{202e}";

#[test]
fn no_format_passes_control_characters_from_a_name_to_a_terminal() {
    let tree = Tree::new();
    tree.write("a.csv", kernel_trace(HOSTILE_NAME, 1000));
    for line in [
        "kernels a.csv",
        "kernels a.csv --format csv",
        "kernels a.csv --format json",
        "report a.csv --format json",
        "export a.csv --to csv",
        "export a.csv --to json",
    ] {
        let (terminal, mut child) = Terminal::run(gpmu_in(&tree, line));

        let shown = terminal.read_to_end();

        assert!(child.wait_in_time().unwrap().success(), "{line}");
        assert_contains(&shown, "blur");
        for control in ["\u{1b}]", "\u{9b}", "\u{202e}"] {
            assert_lacks(&shown, control);
        }
    }
}

#[test]
fn a_program_gets_the_name_as_it_is() {
    let tree = Tree::new();
    tree.write("a.csv", kernel_trace(HOSTILE_NAME, 1000));

    let csv = gpmu_in(&tree, "kernels a.csv --format csv").output_in_time();
    let json = gpmu_in(&tree, "kernels a.csv --format json").output_in_time();

    assert_contains(stdout(&csv.unwrap()), HOSTILE_NAME);
    assert_eq!(parse_rows(&json.unwrap())[0]["name"], HOSTILE_NAME);
}

#[test]
fn a_flame_graph_has_no_character_that_xml_forbids() {
    let tree = Tree::new();
    let listing = "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n\
        1,256,s_nop\u{fffe}\u{ffff}\u{1} 0,4,800,790,0,\n";
    tree.write("stats.csv", listing);

    let output = gpmu_in(&tree, "trace flame stats.csv -o flame.svg").output_in_time();

    assert!(output.unwrap().status.success());
    let svg = tree.read("flame.svg");
    assert_contains(&svg, "s_nop");
    assert!(!svg.contains(['\u{fffe}', '\u{ffff}', '\u{1}']), "{svg}");
}

#[test]
fn top_ends_with_its_terminal() {
    let tree = Tree::new();
    let (mut terminal, mut child) = Terminal::run(gpmu_in(&tree, "--sim gfx1201 top"));
    terminal.wait_for("_percent");

    drop(terminal);

    // An orderly end closes the counters, which gives back the power state.
    assert!(child.wait_in_time().unwrap().success());
}

#[test]
fn a_slow_step_shows_progress_on_a_terminal_and_nowhere_else() {
    let tree = Tree::new();
    tree.block("slow.csv");
    let deliver = |mut pipe: File| {
        pipe.write_all(kernel_trace("blur", 1000).as_bytes())
            .unwrap()
    };

    let (mut terminal, mut child) = Terminal::run(gpmu_in(&tree, "kernels slow.csv"));
    let pipe = File::create(tree.place("slow.csv")).unwrap();
    terminal.wait_for("Reading");
    deliver(pipe);
    assert_contains(terminal.read_to_end(), "blur");
    child.wait_in_time().unwrap();

    let mut gpmu = gpmu_in(&tree, "kernels slow.csv");
    let child = gpmu
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pipe = File::create(tree.place("slow.csv")).unwrap();
    std::thread::sleep(Duration::from_millis(1500));
    deliver(pipe);
    let output = child.wait_with_output_in_time().unwrap();
    assert_eq!(stderr(&output), "");
    assert_lacks(stdout(&output), "Reading");
}

#[test]
fn a_warning_that_every_run_has_is_counted() {
    let tree = Tree::new();
    gpmu_in(&tree, "trace sample one --rounds 1")
        .output_in_time()
        .unwrap();
    let mut files = tree.place("one").read_dir().unwrap().flatten();
    let stream = files.find(|file| file.path().extension() == Some("att".as_ref()));
    let stream = std::fs::read(stream.unwrap().path()).unwrap();
    // Without their code, the runs cannot place their events.
    for run in 1..=20 {
        tree.write(&format!("many/1_1_shader_engine_0_{run}.att"), &stream);
    }

    let output = gpmu_in(&tree, "trace runs many").output_in_time().unwrap();

    let warnings = stderr(&output);
    assert!(warnings.lines().count() < 10, "{warnings}");
    assert_contains(warnings, "more like this");
}
