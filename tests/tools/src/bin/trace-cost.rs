//! trace-cost GPMU DIRECTORY: `gpmu trace stats` on one core, against AMD's decoder if `$GPMU_AMD_DECODER` names that library.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use gpmu_corpus::Corpus;
use gpmu_profile::trace::Detail;
use gpmu_test_tools::{Ratio, best_of};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const MB: usize = 1_000_000;
/// A capture, its run, and its engine with the most instructions.
const STREAMS: [(&str, u32); 3] = [
    ("gfx950_aiter_fp4_gemm", 20),
    ("gfx1100_tinygrad_gemm3", 3),
    ("gfx1201_tinygrad_handwritten_loop", 1),
];

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pc {
    address: u64,
    object: u64,
}

struct Decoding {
    stream: Option<Vec<u8>>,
    given: Vec<u8>,
    code: HashMap<Pc, (String, u64)>,
    events: u64,
}

extern "C" fn give(buffer: &mut *const u8, size: &mut u64, state: &mut Decoding) -> u64 {
    let Some(stream) = state.stream.take() else {
        return 0;
    };
    state.given = stream;
    (*buffer, *size) = (state.given.as_ptr(), state.given.len() as u64);
    *size
}

extern "C" fn take(kind: u32, records: *const u64, _: u64, state: &mut Decoding) -> u32 {
    if kind == 3 {
        // SAFETY: A record of this kind is one wave, whose sixth word counts its instructions.
        state.events += unsafe { *records.add(5) };
    }
    0
}

extern "C" fn disassemble(
    text: *mut c_char,
    bytes: &mut u64,
    length: &mut u64,
    pc: Pc,
    state: &mut Decoding,
) -> u32 {
    let Some((assembly, size)) = state.code.get(&pc) else {
        return 3;
    };
    if std::mem::replace(length, assembly.len() as u64) < assembly.len() as u64 {
        return 2;
    }
    // SAFETY: The decoder's buffer has the length that was just checked.
    unsafe { text.copy_from(assembly.as_ptr().cast(), assembly.len()) };
    *bytes = *size;
    0
}

/// The seconds that AMD's decoder takes, without reading a file or adding anything up, and its events.
fn amd(library: &str, stream: &[u8], code: &HashMap<Pc, (String, u64)>) -> Result<(f64, u64)> {
    type Parse =
        unsafe extern "C" fn(*const c_void, *const c_void, *const c_void, &mut Decoding) -> u32;
    // SAFETY: The library is the user's choice, and this is the signature in its header.
    let parse = unsafe {
        let library = libc::dlopen(CString::new(library)?.as_ptr(), libc::RTLD_NOW);
        ensure!(!library.is_null(), "AMD's decoder does not load");
        std::mem::transmute::<*mut c_void, Option<Parse>>(libc::dlsym(
            library,
            c"rocprof_trace_decoder_parse_data".as_ptr(),
        ))
    };
    let parse = parse.context("that is not AMD's decoder")?;
    let mut state = Decoding {
        stream: Some(stream.into()),
        given: Vec::new(),
        code: code.clone(),
        events: 0,
    };
    let start = Instant::now();
    // SAFETY: The callbacks have the signatures in its header, and the state outlives the call.
    let status = unsafe { parse(give as _, take as _, disassemble as _, &mut state) };
    ensure!(status == 0, "AMD's decoder failed");
    Ok((start.elapsed().as_secs_f64(), state.events))
}

fn write(folder: &Path, se: u32, stream: &[u8], copies: usize) -> Result<()> {
    let mut file = std::fs::File::create(folder.join(format!("0_0_shader_engine_{se}_1.att")))?;
    (0..copies).try_for_each(|copy| file.write_all(&stream[if copy == 0 { 0 } else { 8 }..]))?;
    Ok(file.sync_all()?)
}

fn heap_bytes() -> Result<f64> {
    // SAFETY: It only gives free memory back, so that what is resident is in use.
    unsafe { libc::malloc_trim(0) };
    Ok(1024.0
        * procfs::process::Process::myself()?
            .status()?
            .rssanon
            .unwrap_or(0) as f64)
}

fn measure(
    corpus: &Corpus,
    gpmu: &str,
    directory: &str,
    (capture, run): (&str, u32),
) -> Result<bool> {
    let (source, folder) = (
        corpus
            .traces("raw")
            .into_iter()
            .rfind(|path| path.ends_with(capture))
            .context("no capture")?,
        tempfile::tempdir_in(directory)?,
    );
    let files = corpus.list(&source.to_string_lossy());
    let streams = files
        .iter()
        .filter(|file| file.to_string_lossy().ends_with(&format!("_{run}.att")));
    let stream = streams
        .map(std::fs::read)
        .rev()
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .max_by_key(Vec::len)
        .context("no stream")?;
    let (copies, listing) = (
        (100 * MB).div_ceil(stream.len()),
        source.join(format!("expected/run_{run}/stats.csv")),
    );
    let objects: Vec<_> = files
        .iter()
        .filter(|file| file.extension().is_some_and(|ending| ending == "out"))
        .collect();
    for file in [&source.join("code_objects.csv")]
        .into_iter()
        .chain(objects.iter().copied())
        .chain(objects.is_empty().then_some(&listing))
    {
        std::fs::copy(
            file,
            folder.path().join(file.file_name().unwrap_or_default()),
        )?;
    }
    write(folder.path(), 0, &stream, copies)?;
    let stats = |runs| {
        best_of(
            runs,
            Command::new(gpmu)
                .args(["--format", "csv", "trace", "stats"])
                .arg(folder.path())
                .stderr(std::process::Stdio::null()),
        )
    };
    let (all_cores, mut one_core) = (sched_getaffinity(Pid::from_raw(0))?, CpuSet::new());
    one_core.set(
        (0..CpuSet::count())
            .find(|&cpu| all_cores.is_set(cpu).unwrap_or(false))
            .unwrap_or(0),
    )?;
    sched_setaffinity(Pid::from_raw(0), &one_core)?;
    let (ours, size, mut met) = (stats(5)?, (copies * stream.len() / MB) as f64, true);
    let code = if objects.is_empty() {
        "a listing"
    } else {
        "its code object"
    };
    println!(
        "{capture}, {size} MB, with {code}\n  gpmu trace stats: {:.3} s, {:.0} MB/s, {:.0} MiB of heap",
        ours.seconds,
        size / ours.seconds,
        ours.heap_mib
    );
    let (before, trace) = (
        heap_bytes()?,
        gpmu_profile::open(folder.path())?.runs[0].read(Detail::Events),
    );
    let (events, used) = (
        trace.totals.iter().map(|cost| cost.hits).sum::<u64>(),
        heap_bytes()? - before,
    );
    println!(
        "  fully loaded: {events} events, {:.1} bytes each (target 24)",
        used / events as f64
    );
    met &= used <= 24.0 * events as f64 && trace.totals[0].hits == 0;
    drop(trace);
    if let Ok(library) = std::env::var("GPMU_AMD_DECODER") {
        let loads = corpus.csv(&source.join("code_objects.csv").to_string_lossy());
        let mut code = HashMap::new();
        for row in corpus.csv(&listing.to_string_lossy()) {
            let load = loads
                .iter()
                .find(|load| load["id"] == row["codeobj"])
                .context("no load")?;
            let (base, pc) = (
                u64::from_str_radix(&load["load_base"][2..], 16)?,
                Pc {
                    address: row["vaddr"].parse()?,
                    object: row["codeobj"].parse()?,
                },
            );
            let instruction = (row["text"].clone(), row["size"].parse()?);
            code.extend(
                [
                    pc,
                    Pc {
                        address: base + pc.address,
                        object: 0,
                    },
                ]
                .map(|pc| (pc, instruction.clone())),
            );
        }
        let (joined, mut best) = (
            std::fs::read(folder.path().join("0_0_shader_engine_0_1.att"))?,
            f64::MAX,
        );
        let ratio = Ratio::in_turns(|| {
            let (seconds, theirs) = amd(&library, &joined, &code)?;
            ensure!(theirs == events, "AMD's decoder found {theirs} events");
            best = best.min(seconds);
            Ok(seconds / stats(1)?.seconds)
        })?;
        println!(
            "  AMD's decoder: {best:.3} s, {:.0} MB/s; gpmu is {ratio} (target 4)",
            size / best
        );
        met &= ratio.median() >= 4.0;
    }
    sched_setaffinity(Pid::from_raw(0), &all_cores)?;
    write(folder.path(), 1, &stream, copies)?;
    println!(
        "  two such streams on all cores: {:.2} times the time of one",
        stats(3)?.seconds / ours.seconds
    );
    write(folder.path(), 1, &stream, 9 * copies)?;
    let large = stats(1)?;
    println!(
        "  1 GB: {:.2} s, {:.0} MiB of heap (target 100), {:.0} MiB resident",
        large.seconds, large.heap_mib, large.peak_mib
    );
    Ok(met && large.heap_mib < 100.0)
}

fn main() -> Result<()> {
    let [_, gpmu, directory] = &Vec::from_iter(std::env::args())[..] else {
        bail!("name gpmu and a directory")
    };
    let corpus = Corpus::find().context("it needs the test data")?;
    let met = STREAMS
        .into_iter()
        .map(|stream| measure(&corpus, gpmu, directory, stream))
        .collect::<Result<Vec<_>>>()?;
    ensure!(met.into_iter().all(|met| met), "a target was missed");
    Ok(())
}
