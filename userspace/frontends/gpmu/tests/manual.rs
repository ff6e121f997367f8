//! The manual: its commands are run as they stand, on the simulator and stand-ins, and its links are followed.

mod common;

use std::path::PathBuf;
use std::process::Command;

use common::stand_ins::{RADV, rocprofv3};
use common::{GPMU, Tree, checkout, other, run, text, words};
use gpmu_corpus::Corpus;
use gpmu_corpus::wait::RunInTime;

/// `gpmu` on a simulated GPU. A command that goes on until Ctrl-C gets one as soon as it waits for that.
const SIMULATED: &str = r#"case $* in --sim* | sim\ *) ;; *) set -- --sim gfx1201 "$@" ;; esac
case $* in *' view '* | *' serve'* | *--ring* | *'-I 500') ;; *) exec "$REAL" "$@" ;; esac
"$REAL" "$@" &
while caught=$(awk '/^SigCgt/ { print $2 }' /proc/$!/status) && [ $((0x$caught & 65536)) = 0 ]; do sleep 0.1; done
sleep 1; kill -TERM $!; wait $!"#;

/// What is said of the commands that cannot run here. Other tests give them a terminal.
const NEEDS: [(&str, &str); 1] = [("gpmu top", "terminal")];

fn pages() -> Vec<(PathBuf, String)> {
    let files = checkout("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .chain([checkout("README.md")])
        .filter(|file| file.extension().is_some_and(|ending| ending == "md"))
        .map(|file| (file.clone(), std::fs::read_to_string(file).unwrap()))
        .collect()
}

#[test]
#[ignore = "needs the corpus and clang-22"]
fn every_gpmu_command_works_as_it_is_written() {
    let (corpus, given) = (Corpus::open(), Tree::new());
    let capture = corpus.path("traces/rgp_repacked/gfx1201_tinygrad_reduce_run1.nocode.rgp");
    let radv = given.script("radv", RADV);
    given.script("bin/gpmu", SIMULATED);
    given.script(
        "files/program",
        &format!(
            "[ -z \"$MESA_VK_TRACE\" ] || exec {radv} {} 2\n[ -z \"$GPMU_SIM\" ] || gpmu sim app",
            capture.display()
        ),
    );
    let (files, source) = (
        given.at("files"),
        checkout("userspace/frontends/gpmu/tests/data/kernels.hip"),
    );
    let flags = "-x hip -nogpulib -nogpuinc -O2 --cuda-device-only --offload-arch=gfx942";
    other(
        "clang-22",
        &words(&format!(
            "{flags} {} -o {files}/hip-program",
            source.display()
        )),
    );
    let mut made = vec![format!(
        "--sim gfx1201 record -o {files}/INPUT -- gpmu sim app"
    )];
    made.extend(
        ["before", "after"].map(|name| format!("export {files}/INPUT -o {files}/{name}.gpmu")),
    );
    made.extend(
        ["before", "after", "trace", "src"].map(|name| format!("trace sample {files}/{name}")),
    );
    made.iter()
        .for_each(|line| assert!(run(&words(line)).status.success(), "{line}"));

    let (pages, rocprofv3, mut ran) = (pages(), rocprofv3(&given), 0);
    for block in pages
        .iter()
        .flat_map(|(_, page)| page.split("```sh\n").skip(1))
    {
        let home = Tree::new();
        other("cp", &["-r", &format!("{files}/."), home.root()]);
        if block.starts_with("gpmu view") {
            std::fs::rename(home.place("trace"), home.place("capture")).unwrap();
        }
        home.place(".local/share/bash-completion/completions/gpmu");
        for line in block
            .lines()
            .take_while(|line| *line != "```")
            .filter(|line| line.starts_with("gpmu "))
        {
            // Tests share this machine's ports, and serve nobody else.
            let line = line
                .replace("--listen 0.0.0.0:9741", "")
                .replace("8080", "0");
            let line = line.replace("gpmu serve", "gpmu serve --listen 127.0.0.1:0");
            let output = Command::new("bash")
                .args(["-c", &line])
                .current_dir(home.root())
                .env(
                    "PATH",
                    format!("{}:{}", given.at("bin"), std::env::var("PATH").unwrap()),
                )
                .envs([
                    ("REAL", GPMU),
                    ("HOME", home.root()),
                    ("GPMU_CONFIG", "/dev/null"),
                ])
                .env("GPMU_ROCPROFV3", &rocprofv3)
                .output_in_time()
                .unwrap();
            match NEEDS.iter().find(|(start, _)| line.starts_with(start)) {
                Some((_, why)) => {
                    let said = text(&output.stdout) + &text(&output.stderr);
                    assert!(
                        matches!(output.status.code(), Some(0..=2)),
                        "{line}: {output:?}"
                    );
                    assert!(
                        !said.contains("Usage:") && said.contains(why),
                        "{line}: {output:?}"
                    );
                }
                None => assert!(output.status.success(), "{line}: {}", text(&output.stderr)),
            }
            ran += 1;
        }
    }
    assert!(ran >= 40, "{ran}");
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |line: &str| {
        let heading = line
            .strip_prefix('#')?
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-");
        Some(heading.replace(
            |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter),
            "",
        ))
    };
    for (file, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
        {
            let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() {
                file.clone()
            } else {
                file.with_file_name(path)
            };
            let content =
                text(&std::fs::read(target).unwrap_or_else(|_| panic!("{file:?}: {link}")));
            assert!(
                wanted.is_empty() || content.lines().filter_map(anchor).any(|own| own == wanted),
                "{file:?}: {link}"
            );
        }
    }
}
