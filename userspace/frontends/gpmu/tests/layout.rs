//! Results depend on what files hold, and not on their pids, their order or their folders.

mod common;

use std::path::Path;

use common::{Tree, checkout, other, run, text, words};
use fastrand::Rng;
use gpmu_corpus::Corpus;

const SEEDS: u64 = 12;
const COUNTERS: [&str; 4] = ["SQ_WAVES", "SQ_INSTS_VALU", "TCC_HIT_sum", "TCC_MISS_sum"];

/// What gpmu prints for an input. Warnings name files, so only their number is kept.
fn results(input: &str, lines: &[&str]) -> String {
    let result = |line: &&str| {
        let output = run(&[&["--format", "csv"], &words(line)[..], &[input]].concat());
        assert!(output.status.success(), "{line}: {output:?}");
        format!(
            "{}{} warnings\n",
            text(&output.stdout).replace(input, ""),
            text(&output.stderr).lines().count()
        )
    };
    lines.iter().map(result).collect()
}

/// Writes a job of some hosts, ranks and passes, as rocprofv3 would. `content` decides what the job did, and
/// `names` its pids and the numbers of its passes.
fn write_job(content: &mut Rng, names: &mut Rng) -> Tree {
    let tree = Tree::new();
    let agents = std::fs::read(checkout(
        "tests/cases/ranks-passes/pmc_1/node/100_agent_info.csv",
    ))
    .unwrap();
    let hosts = content.u64(1..=2);
    let ranks = content.u64(1..=3);
    let dispatches = content.u64(1..=4);
    let is_traced = content.bool();
    let mut folders: Vec<usize> = (1..=COUNTERS.len()).collect();
    names.shuffle(&mut folders);
    let mut pids: Vec<u32> = (95..135).collect();
    names.shuffle(&mut pids);
    for (pass, (counter, folder)) in (0..).zip(COUNTERS.iter().zip(folders)) {
        for (host, rank) in (0..hosts).flat_map(|host| (0..ranks).map(move |rank| (host, rank))) {
            let pid = pids.pop().unwrap();
            let columns = "Dispatch_Id,Agent_Id,Thread_Id,Grid_Size,Kernel_Name,Start_Timestamp,End_Timestamp";
            let mut trace = format!("{columns}\n");
            let mut counts = format!("{columns},Counter_Name,Counter_Value\n");
            for id in 1..=dispatches {
                let start_ns =
                    5_000_000_000_000 * (host + 1) + 1_000_000_000 * pass + 100_000 * id + 7 * rank;
                let end_ns = start_ns + content.u64(1_000..90_000);
                let row = format!(
                    "{id},Agent {},{pid},4096,kernel{},{start_ns},{end_ns}",
                    1 + rank % 2,
                    id % 2
                );
                trace += &format!("{row}\n");
                counts += &format!("{row},{counter},{}\n", content.u32(1..10_000));
            }
            let start = format!("pmc_{folder}/host{host}/{pid}");
            tree.write(&format!("{start}_agent_info.csv"), &agents);
            tree.write(&format!("{start}_counter_collection.csv"), counts);
            if is_traced {
                tree.write(&format!("{start}_kernel_trace.csv"), trace);
            }
        }
    }
    let kernels = common::rows(&["kernels", tree.root()]);
    assert_eq!(
        kernels
            .iter()
            .filter_map(|row| row["calls"].as_u64())
            .sum::<u64>(),
        hosts * ranks * dispatches
    );
    tree
}

#[test]
fn pids_and_the_order_of_files_change_no_result() {
    let lines = [
        "kernels",
        "kernels --counters",
        "kernels --by gpu -m l2_hit_percent,valu_per_wave",
        "report",
    ];
    for seed in 0..SEEDS {
        let job =
            |names_seed| write_job(&mut Rng::with_seed(seed), &mut Rng::with_seed(names_seed));
        let expected = results(job(seed).root(), &lines);
        let renamed = job(seed + SEEDS);
        assert_eq!(results(renamed.root(), &lines), expected, "seed {seed}");

        // An archive gives its files in an order of its own.
        let mut files: Vec<String> =
            other("find", &[renamed.root(), "-type", "f", "-printf", "%P\n"])
                .lines()
                .map(Into::into)
                .collect();
        files.sort();
        Rng::with_seed(seed).shuffle(&mut files);
        let packed = Tree::new();
        let archive = packed.at("job.tar");
        let files: Vec<&str> = files.iter().map(String::as_str).collect();
        other(
            "tar",
            &[&["-cf", &archive, "-C", renamed.root()], &files[..]].concat(),
        );
        assert_eq!(results(&archive, &lines), expected, "seed {seed}");
    }
}

/// Moves the streams and code objects of a capture into a host's folder, under another pid.
fn check_moved_streams(capture: &Path, random: &mut Rng) {
    let lines = ["trace stats", "report"];
    let tree = Tree::new();
    other(
        "cp",
        &[
            "-r",
            "--no-preserve=mode",
            &format!("{}/.", capture.display()),
            tree.root(),
        ],
    );
    let expected = results(tree.root(), &lines);
    let runs = common::rows(&["trace", "runs", tree.root()]).len();
    let host = format!("node{}", random.u8(..));
    let pid = random.u32(1..4_000_000);
    let mut moved = 0;
    for file in tree
        .0
        .path()
        .read_dir()
        .unwrap()
        .map(Result::unwrap)
        .collect::<Vec<_>>()
    {
        let name = file.file_name().into_string().unwrap();
        if name.contains(".att") || name.ends_with(".out") {
            let renamed = match name.split_once('_') {
                Some((old, rest))
                    if old.parse::<u32>().is_ok() && !capture.join("code_objects.csv").exists() =>
                {
                    format!("{pid}_{rest}")
                }
                _ => name,
            };
            std::fs::rename(file.path(), tree.place(&format!("{host}/{renamed}"))).unwrap();
            moved += 1;
        }
    }
    assert!(moved > 0);
    assert_eq!(
        common::rows(&["trace", "runs", tree.root()]).len(),
        runs,
        "{capture:?}"
    );
    assert_eq!(results(tree.root(), &lines), expected, "{capture:?}");
}

#[test]
fn streams_may_lie_in_the_folder_of_their_host() {
    for seed in 0..3 {
        let tree = Tree::new();
        assert!(
            run(&["trace", "sample", &tree.at("capture")])
                .status
                .success()
        );
        check_moved_streams(Path::new(&tree.at("capture")), &mut Rng::with_seed(seed));
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_streams_may_lie_in_the_folder_of_their_host() {
    let mut random = Rng::with_seed(1);
    let is_of_rocprofv3 = |folder: &&std::path::PathBuf| {
        folder.read_dir().unwrap().any(|file| {
            file.unwrap()
                .file_name()
                .to_string_lossy()
                .starts_with("ui_output")
        })
    };
    let corpus = Corpus::open();
    let captures = corpus.traces("raw");
    let mut chosen: Vec<_> = captures.iter().filter(is_of_rocprofv3).cloned().collect();
    assert!(chosen.len() >= 3);
    chosen.push(corpus.path("traces/rocprofv3/navi4_barriernop"));
    for capture in chosen {
        check_moved_streams(&capture, &mut random);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_stream_with_a_piece_cut_out_is_called_damaged() {
    let tree = Tree::new();
    let capture = Corpus::open().path("traces/raw/gfx942_aster_load_x2_waves4/.");
    other(
        "cp",
        &[
            "-r",
            "--no-preserve=mode",
            capture.to_str().unwrap(),
            tree.root(),
        ],
    );
    other("gunzip", &["-r", "-q", tree.root()]);
    let files = tree
        .0
        .path()
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path());
    let streams = files.filter(|path| path.extension().is_some_and(|ending| ending == "att"));
    let stream = streams
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap();
    let mut bytes = std::fs::read(&stream).unwrap();
    let middle = bytes.len() / 2;
    bytes.drain(middle..middle + 256);
    std::fs::write(&stream, bytes).unwrap();
    let warnings = text(&run(&["trace", "stats", tree.root()]).stderr);
    assert!(warnings.contains("damaged"), "{warnings}");
}
