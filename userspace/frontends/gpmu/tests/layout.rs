//! Results depend on what files hold, and not on their pids, their order or their folders.

mod common;

use std::path::{Path, PathBuf};

use common::{
    Tree, assert_contains, checkout, integer_sum, other, rows, run, run_ok, stderr, stdout, words,
};
use fastrand::Rng;
use gpmu_corpus::Corpus;

const SEEDS: u64 = 12;
/// A job has one pass for each of these.
const COUNTERS: [&str; 4] = ["SQ_WAVES", "SQ_INSTS_VALU", "TCC_HIT_sum", "TCC_MISS_sum"];
const DISPATCH_COLUMNS: &str =
    "Dispatch_Id,Agent_Id,Thread_Id,Grid_Size,Kernel_Name,Start_Timestamp,End_Timestamp";

/// Returns what some commands print for an input. Warnings name files, so only their number is
/// kept.
fn results(input: &str, lines: &[&str]) -> String {
    let mut all = String::new();
    for line in lines {
        let output = run_ok(&[&["--format", "csv"], &words(line)[..], &[input]].concat());
        all += &stdout(&output).replace(input, "");
        all += &format!("{} warnings\n", stderr(&output).lines().count());
    }
    all
}

/// One rank of a job, in one pass.
struct Process {
    pass: u64,
    counter: &'static str,
    host: u64,
    rank: u64,
    pid: u32,
}

/// The tables that rocprofv3 writes for a process.
struct Tables {
    kernel_trace: String,
    counter_collection: String,
}

impl Process {
    fn tables(&self, dispatches: u64, content: &mut Rng) -> Tables {
        // Each host has its own clock, and the passes are a second apart.
        let first_ns = 5_000_000_000_000 * (self.host + 1) + 1_000_000_000 * self.pass;
        let agent = 1 + self.rank % 2;
        let pid = self.pid;
        let mut kernel_trace = format!("{DISPATCH_COLUMNS}\n");
        let mut counter_collection = format!("{DISPATCH_COLUMNS},Counter_Name,Counter_Value\n");
        for id in 1..=dispatches {
            let kernel = id % 2;
            let start_ns = first_ns + 100_000 * id + 7 * self.rank;
            let end_ns = start_ns + content.u64(1_000..90_000);
            let count = content.u32(1..10_000);
            let row = format!("{id},Agent {agent},{pid},4096,kernel{kernel},{start_ns},{end_ns}");
            kernel_trace += &format!("{row}\n");
            counter_collection += &format!("{row},{},{count}\n", self.counter);
        }
        Tables {
            kernel_trace,
            counter_collection,
        }
    }
}

/// Writes a job of some hosts, ranks and passes, as rocprofv3 would. The first seed decides what
/// the job did, and the second its pids and the numbers of its passes' folders.
fn write_job(content_seed: u64, names_seed: u64) -> Tree {
    let mut content = Rng::with_seed(content_seed);
    let hosts = content.u64(1..=2);
    let ranks = content.u64(1..=3);
    let dispatches = content.u64(1..=4);
    let is_traced = content.bool();

    let mut names = Rng::with_seed(names_seed);
    let mut folders: Vec<usize> = (1..=COUNTERS.len()).collect();
    names.shuffle(&mut folders);
    // Some pids have two digits and some three, so they sort differently as text and as numbers.
    let mut pids: Vec<u32> = (95..135).collect();
    names.shuffle(&mut pids);

    let tree = Tree::new();
    let agents_file = checkout("tests/cases/ranks-passes/pmc_1/node/100_agent_info.csv");
    let agents = std::fs::read(agents_file).unwrap();
    for (pass, (counter, folder)) in (0..).zip(COUNTERS.into_iter().zip(folders)) {
        for host in 0..hosts {
            for rank in 0..ranks {
                let pid = pids.pop().unwrap();
                let process = Process {
                    pass,
                    counter,
                    host,
                    rank,
                    pid,
                };
                let tables = process.tables(dispatches, &mut content);
                let path = |table: &str| format!("pmc_{folder}/host{host}/{pid}_{table}.csv");
                tree.write(&path("agent_info"), &agents);
                tree.write(&path("counter_collection"), tables.counter_collection);
                if is_traced {
                    tree.write(&path("kernel_trace"), tables.kernel_trace);
                }
            }
        }
    }

    let kernels = rows(&["kernels", tree.root()]);
    assert_eq!(integer_sum(&kernels, "calls"), hosts * ranks * dispatches);
    tree
}

/// Packs the files of a tree into a tar archive, in a random order.
fn pack_shuffled(tree: &Tree, archive: &str, seed: u64) {
    let listing = other("find", &[tree.root(), "-type", "f", "-printf", "%P\n"]);
    let mut files: Vec<&str> = listing.lines().collect();
    files.sort();
    Rng::with_seed(seed).shuffle(&mut files);
    other(
        "tar",
        &[&["-cf", archive, "-C", tree.root()], &files[..]].concat(),
    );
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
        let original = write_job(seed, seed);
        let renamed = write_job(seed, seed + SEEDS);
        let packed = Tree::new();
        let archive = packed.at("job.tar");
        pack_shuffled(&renamed, &archive, seed);

        let expected = results(original.root(), &lines);

        assert_eq!(results(renamed.root(), &lines), expected, "seed {seed}");
        assert_eq!(results(&archive, &lines), expected, "seed {seed}");
    }
}

/// Returns a copy of a capture, which a test may change.
fn copy_of(capture: &Path) -> Tree {
    let tree = Tree::new();
    let contents = format!("{}/.", capture.display());
    other("cp", &["-r", "--no-preserve=mode", &contents, tree.root()]);
    tree
}

fn file_names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// Replaces the pid at the start of a file's name, if it has one.
fn with_pid(name: &str, pid: u32) -> String {
    match name.split_once('_') {
        Some((old_pid, rest)) if old_pid.parse::<u32>().is_ok() => format!("{pid}_{rest}"),
        _ => name.to_owned(),
    }
}

/// Moves the streams and code objects of a capture into a host's folder, under another pid.
fn move_into_host_folder(tree: &Tree, random: &mut Rng) {
    let host = format!("node{}", random.u8(..));
    let pid = random.u32(1..4_000_000);
    // This table refers to the code objects by their names, which therefore have to stay.
    let must_keep_names = tree.has("code_objects.csv");

    let mut names = file_names(tree.path());
    names.retain(|name| name.contains(".att") || name.ends_with(".out"));
    assert!(!names.is_empty());
    for name in names {
        let new_name = if must_keep_names {
            name.clone()
        } else {
            with_pid(&name, pid)
        };
        std::fs::rename(tree.place(&name), tree.place(&format!("{host}/{new_name}"))).unwrap();
    }
}

fn check_moved_streams(capture: &Path, random: &mut Rng) {
    let lines = ["trace stats", "report"];
    let tree = copy_of(capture);
    let count_runs = || rows(&["trace", "runs", tree.root()]).len();
    let expected_runs = count_runs();
    let expected = results(tree.root(), &lines);

    move_into_host_folder(&tree, random);

    assert_eq!(count_runs(), expected_runs, "{capture:?}");
    assert_eq!(results(tree.root(), &lines), expected, "{capture:?}");
}

#[test]
fn streams_may_lie_in_the_folder_of_their_host() {
    let tree = Tree::new();
    run_ok(&["trace", "sample", &tree.at("capture")]);

    for seed in 0..3 {
        check_moved_streams(&tree.place("capture"), &mut Rng::with_seed(seed));
    }
}

fn was_written_by_rocprofv3(capture: &Path) -> bool {
    let names = file_names(capture);
    names.iter().any(|name| name.starts_with("ui_output"))
}

#[test]
#[ignore = "needs the corpus"]
fn real_streams_may_lie_in_the_folder_of_their_host() {
    let corpus = Corpus::open();
    let mut captures = corpus.traces("raw");
    captures.retain(|capture| was_written_by_rocprofv3(capture));
    assert!(captures.len() >= 3);
    captures.push(corpus.path("traces/rocprofv3/navi4_barriernop"));

    let mut random = Rng::with_seed(1);
    for capture in captures {
        check_moved_streams(&capture, &mut random);
    }
}

fn largest_stream(tree: &Tree) -> PathBuf {
    let mut names = file_names(tree.path());
    names.retain(|name| name.ends_with(".att"));
    let paths = names.iter().map(|name| tree.place(name));
    paths
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn a_stream_with_a_piece_cut_out_is_called_damaged() {
    let tree = copy_of(&Corpus::open().path("traces/raw/gfx942_aster_load_x2_waves4"));
    other("gunzip", &["-r", "-q", tree.root()]);
    let stream = largest_stream(&tree);
    let mut bytes = std::fs::read(&stream).unwrap();
    let middle = bytes.len() / 2;
    bytes.drain(middle..middle + 256);
    std::fs::write(&stream, bytes).unwrap();

    let output = run(&["trace", "stats", tree.root()]);

    assert_contains(stderr(&output), "damaged");
}
