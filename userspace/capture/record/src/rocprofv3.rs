//! Finds rocprofv3, which both the recorder and the capture of thread traces run, and finds out
//! what its version can do.

use std::env;
use std::ffi::OsString;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::child;
use crate::error::Error;

/// The environment variable that names the program to use, instead of a search for it.
const PROGRAM_VARIABLE: &str = "GPMU_ROCPROFV3";
/// Where ROCm is installed, unless `ROCM_PATH` says otherwise.
const DEFAULT_ROCM_PATH: &str = "/opt/rocm";

/// How long rocprofv3 may take to print its help or its version.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
/// Every version's help has this flag. Without it, the text is not the help.
const OLDEST_FLAG: &str = "--kernel-trace";
/// rocprofv3 keeps every number of a range of calls in memory, in each process.
const MAX_CALLS: u64 = 1_000_000;

/// A flag of rocprofv3's that not every version has.
struct NewFlag {
    flag: &'static str,
    /// The option of `gpmu record` that needs it.
    option: &'static str,
    /// The first release of ROCm that has it.
    rocm: &'static str,
}

const fn new_flag(flag: &'static str, option: &'static str, rocm: &'static str) -> NewFlag {
    NewFlag { flag, option, rocm }
}

/// The newest come first, so that one upgrade is enough. The releases are from the history of
/// `rocprofv3.py` and its changelog. ROCm 6.4 has every other flag that is used.
const NEW_FLAGS: [NewFlag; 4] = [
    new_flag("--spm", "--spm", "7.14"),
    new_flag(
        "--att-perfcounter-target-only",
        "--perfmon-target-only",
        "7.13",
    ),
    new_flag("--attach", "--on-trigger", "7.1"),
    new_flag("--att", "--thread-trace", "7.0"),
];

/// A release of ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release {
    pub(crate) major: u32,
    pub(crate) minor: u32,
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ROCm {}.{}", self.major, self.minor)
    }
}

/// The flags that a rocprofv3 has.
pub(crate) struct Flags {
    help: String,
}

impl Flags {
    pub(crate) fn has(&self, flag: &str) -> bool {
        let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
        self.help.split(is_separator).any(|word| word == flag)
    }
}

/// An installed rocprofv3.
pub(crate) struct Rocprofv3(PathBuf);

impl Rocprofv3 {
    /// Returns `None` if rocprofv3 is not installed.
    pub(crate) fn locate() -> Result<Option<Self>, Error> {
        if let Some(named) = env::var_os(PROGRAM_VARIABLE) {
            return match which::which(&named) {
                Ok(path) => Ok(Some(Self(path))),
                Err(_) => Err(Error::Rocprofv3Misnamed(named)),
            };
        }
        if let Ok(path) = which::which("rocprofv3") {
            return Ok(Some(Self(path)));
        }
        let rocm = env::var_os("ROCM_PATH").map_or(DEFAULT_ROCM_PATH.into(), PathBuf::from);
        Ok(which::which(rocm.join("bin/rocprofv3")).ok().map(Self))
    }

    pub(crate) fn command(&self) -> Command {
        Command::new(&self.0)
    }

    /// Fails if this version lacks a flag among `arguments`. Builds between releases have any mix
    /// of flags, so the help decides, and not the number. If there is no help, nothing is refused.
    pub(crate) fn check(&self, arguments: &[OsString]) -> Result<Flags, Error> {
        let flags = Flags {
            help: self.query("--help").unwrap_or_default(),
        };
        let is_used = |new: &&NewFlag| arguments.iter().any(|argument| argument == new.flag);
        let mut used = NEW_FLAGS.iter().filter(is_used);
        match used.find(|new| !flags.has(new.flag)) {
            Some(new) if flags.has(OLDEST_FLAG) => Err(Error::Rocprofv3TooOld {
                path: self.0.clone(),
                release: self.release().map(|release| release.to_string()),
                option: new.option,
                needed: new.rocm,
            }),
            _ => Ok(flags),
        }
    }

    /// Returns the release that rocprofv3 belongs to. It does not say before ROCm 7.0.
    pub(crate) fn release(&self) -> Option<Release> {
        let text = self.query("--version")?;
        let (_, rest) = text.split_once("rocm_version:")?;
        let mut numbers = rest.split_whitespace().next()?.split('.');
        Some(Release {
            major: numbers.next()?.parse().ok()?,
            minor: numbers.next()?.parse().ok()?,
        })
    }

    /// Returns what rocprofv3 prints for a flag, if it does so in time.
    fn query(&self, flag: &str) -> Option<String> {
        // A file takes any amount of text while nobody reads.
        let output = gpmu_scratch::file().ok()?;
        let mut command = self.command();
        command
            .arg(flag)
            .env("NO_COLOR", "1")
            .stdin(Stdio::null())
            .stdout(output.reopen().ok()?)
            .stderr(Stdio::null());
        let mut process = child::spawn_tied(command).ok()?;
        child::wait_for_helper(&mut process, Instant::now() + QUERY_TIMEOUT);
        process.kill().and_then(|()| process.wait()).ok()?;
        std::fs::read_to_string(output.path()).ok()
    }
}

/// Returns the options that choose kernels by their names, and calls by their numbers.
pub(crate) fn filters(
    kernel_regex: Option<&str>,
    calls: &[RangeInclusive<u32>],
) -> Result<Vec<OsString>, Error> {
    let mut words = Vec::new();
    if let Some(regex) = kernel_regex {
        words.push(format!("--kernel-include-regex={regex}").into());
    }
    let count: u64 = calls.iter().map(|calls| calls.clone().count() as u64).sum();
    if count > MAX_CALLS {
        return Err(Error::TooManyCalls { limit: MAX_CALLS });
    }
    if !calls.is_empty() {
        let range = |calls: &RangeInclusive<u32>| format!("[{}-{}]", calls.start(), calls.end());
        let ranges = Vec::from_iter(calls.iter().map(range));
        words.push(format!("--kernel-iteration-range={}", ranges.join(",")).into());
    }
    Ok(words)
}
