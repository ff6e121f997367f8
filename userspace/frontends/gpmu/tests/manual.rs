//! Keeps the manual true.
//!
//! - The commands in its `sh` blocks are run as they stand, on the simulator and on stand-ins.
//! - The commands in its `console` blocks are run too, and must print what the block shows. With
//!   `GPMU_BLESS` set, the blocks are rewritten instead.
//! - Its links are followed.

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use common::stand_ins::{RADV, rocprofv3};
use common::{GPMU, Tree, checkout, other, run, text, words};
use gpmu_corpus::Corpus;
use gpmu_corpus::wait::RunInTime;

/// Stands for `gpmu`, and runs it on a simulated GPU. A command that goes on until it is stopped
/// gets SIGTERM as soon as it handles SIGCHLD (bit 65536), which it sets up with that signal.
const ON_THE_SIMULATOR: &str = r#"
case $* in --sim* | sim\ *) ;; *) set -- --sim gfx1201 "$@" ;; esac
case $* in *' view '* | *' serve'* | *--ring* | *'-I 500') ;; *) exec "$REAL" "$@" ;; esac
"$REAL" "$@" &
while caught=$(awk '/^SigCgt/ { print $2 }' /proc/$!/status) && [ $((0x$caught & 65536)) = 0 ]
do sleep 0.1; done
sleep 1; kill -TERM $!; wait $!"#;

/// The recording that `console` blocks find as `app.gpmu`. The tutorial's first command made it. A
/// stored one is used because the counts of a new one depend on when its polls happen to fall.
const RECORDING: &str = "userspace/frontends/gpmu/tests/data/version-1.gpmu";

struct Page {
    path: PathBuf,
    text: String,
}

fn pages() -> Vec<Page> {
    let mut paths = vec![checkout("README.md"), checkout("CONTRIBUTING.md")];
    for entry in checkout("docs").read_dir().unwrap() {
        paths.push(entry.unwrap().path());
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));

    let mut pages = Vec::new();
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        pages.push(Page { path, text });
    }
    pages
}

/// Makes a shell that runs a line in `home`, and finds `gpmu` in the folder `bin`.
fn shell(line: &str, home: &Tree, bin: &Path) -> Command {
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-c", line]);
    shell.current_dir(home.root());
    shell.env("PATH", path);
    shell.env("HOME", home.root());
    shell.env("GPMU_CONFIG", "/dev/null");
    shell.env("GPMU_JOBS", home.at("jobs"));
    shell
}

/// Returns what a line prints on a terminal of 100 columns.
fn printed_by(line: &str, home: &Tree) -> String {
    let bin = Path::new(GPMU).parent().unwrap();
    let mut shell = shell(&format!("exec 2>&1; {line}"), home, bin);
    let output = shell.env("COLUMNS", "100").output_in_time().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    format!("{}\n", text(&output.stdout).trim_end())
}

/// Returns a page with the output in its `console` blocks made anew. They share one folder.
fn with_fresh_output(page: &str) -> String {
    let home = Tree::new();
    home.write("app.gpmu", std::fs::read(checkout(RECORDING)).unwrap());
    let mut fresh = String::new();
    let mut is_in_console = false;
    for line in page.lines() {
        if line.starts_with("```") {
            is_in_console = line == "```console";
        } else if is_in_console {
            if let Some(command) = line.strip_prefix("$ ") {
                fresh += &format!("{line}\n{}", printed_by(command, &home));
            }
            continue;
        }
        fresh += &format!("{line}\n");
    }
    fresh
}

#[test]
fn the_output_in_the_docs_is_what_the_commands_print() {
    let mut checked_pages = 0;
    for page in pages() {
        if !page.text.contains("```console") {
            continue;
        }
        let fresh = with_fresh_output(&page.text);
        if std::env::var_os("GPMU_BLESS").is_some() {
            std::fs::write(&page.path, &fresh).unwrap();
        } else {
            let advice = "if the change is right, run this test with GPMU_BLESS=1";
            for (shown, printed) in page.text.lines().zip(fresh.lines()) {
                assert_eq!(shown, printed, "{:?} is stale; {advice}", page.path);
            }
        }
        checked_pages += 1;
    }
    assert!(checked_pages >= 5, "{checked_pages}");
}

/// Makes the files that the manual's examples name, in the folder `files` of a tree.
fn make_example_files(tree: &Tree) {
    let capture =
        Corpus::open().path("traces/rgp_repacked/gfx1201_tinygrad_reduce_run1.nocode.rgp");
    let radv = tree.script("radv", RADV);
    let program = format!(
        "[ -z \"$MESA_VK_TRACE\" ] || exec {radv} {} 2\n[ -z \"$GPMU_SIM\" ] || gpmu sim app",
        capture.display()
    );
    tree.script("files/program", &program);

    let files = tree.at("files");
    let source = checkout("userspace/frontends/gpmu/tests/data/kernels.hip");
    let flags = "-x hip -nogpulib -nogpuinc -O2 --cuda-device-only --offload-arch=gfx942";
    let compile = format!("{flags} {} -o {files}/hip-program", source.display());
    other("clang-22", &words(&compile));

    let mut lines = vec![format!(
        "--sim gfx1201 record -o {files}/INPUT -- gpmu sim app"
    )];
    for name in ["before", "after"] {
        lines.push(format!("export {files}/INPUT -o {files}/{name}.gpmu"));
    }
    for name in ["before", "after", "trace", "src"] {
        lines.push(format!("trace sample {files}/{name}"));
    }
    for line in lines {
        assert!(run(&words(&line)).status.success(), "{line}");
    }
}

/// Tests share this machine's ports, and serve nobody else.
fn on_a_free_loopback_port(line: &str) -> String {
    line.replace("--listen 0.0.0.0:9741", "")
        .replace("8080", "0")
        .replace("gpmu serve", "gpmu serve --listen 127.0.0.1:0")
}

fn check_outcome(line: &str, output: &Output) {
    if !line.starts_with("gpmu top") {
        assert!(output.status.success(), "{line}: {}", text(&output.stderr));
        return;
    }
    // It must get as far as asking for a terminal. Other tests give it one.
    let said = text(&output.stdout) + &text(&output.stderr);
    let has_exited = matches!(output.status.code(), Some(0..=2));
    assert!(has_exited, "{line}: {output:?}");
    assert!(!said.contains("Usage:"), "{line}: {output:?}");
    assert!(said.contains("terminal"), "{line}: {output:?}");
}

#[test]
#[ignore = "needs the corpus and clang-22"]
fn every_gpmu_command_works_as_it_is_written() {
    let given = Tree::new();
    given.script("bin/gpmu", ON_THE_SIMULATOR);
    make_example_files(&given);
    let rocprofv3 = rocprofv3(&given);
    let all_files = format!("{}/.", given.at("files"));

    let mut commands_run = 0;
    for page in pages() {
        for block in page.text.split("```sh\n").skip(1) {
            let home = Tree::new();
            other("cp", &["-r", &all_files, home.root()]);
            // Other blocks make this folder themselves, so it must not be in their way.
            if block.starts_with("gpmu view") {
                std::fs::rename(home.place("trace"), home.place("capture")).unwrap();
            }
            home.place(".local/share/bash-completion/completions/gpmu");

            let lines = block.lines().take_while(|line| *line != "```");
            for line in lines.filter(|line| line.starts_with("gpmu ")) {
                let line = on_a_free_loopback_port(line);
                let mut shell = shell(&line, &home, &given.place("bin"));
                shell.env("REAL", GPMU);
                shell.env("GPMU_ROCPROFV3", &rocprofv3);
                check_outcome(&line, &shell.output_in_time().unwrap());
                commands_run += 1;
            }
        }
    }
    assert!(commands_run >= 40, "{commands_run}");
}

/// Returns the anchor that GitHub gives a line, if the line is a heading.
fn anchor(line: &str) -> Option<String> {
    let heading = line.strip_prefix('#')?.trim_start_matches(['#', ' ']);
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || letter == '-' || letter == '_');
    Some(anchor)
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        for rest in page.text.split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (path, wanted_anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match path {
                "" => page.path.clone(),
                _ => page.path.with_file_name(path),
            };
            let Ok(content) = std::fs::read(target) else {
                panic!("{:?}: {link}", page.path);
            };
            let content = text(&content);
            let mut anchors = content.lines().filter_map(anchor);
            let is_found = wanted_anchor.is_empty() || anchors.any(|found| found == wanted_anchor);
            assert!(is_found, "{:?}: {link}", page.path);
        }
    }
}

/// The pages for contributors name source files in backticks.
#[test]
fn every_path_of_the_source_exists() {
    let mut paths = 0;
    for page in pages() {
        for quoted in page.text.split('`') {
            let folders = ["kernel/", "userspace/", "tests/", "scripts/", "packaging/"];
            let is_path = folders.iter().any(|folder| quoted.starts_with(folder));
            let is_pattern = quoted.contains([' ', '*']) || quoted.ends_with("TARGET");
            if is_path && !is_pattern {
                assert!(checkout(quoted).exists(), "{:?}: {quoted}", page.path);
                paths += 1;
            }
        }
    }
    assert!(paths >= 30, "{paths}");
}
