//! The agent's configuration file.

use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Where the configuration is, unless `--config` says otherwise.
pub const DEFAULT_PATH: &str = "/etc/gpmu/agent.toml";

/// A real configuration is a few lines, so a larger file than this is some other file.
const MAX_FILE_BYTES: u64 = 64 * 1024;
const VALID_TIMEOUTS_MS: RangeInclusive<u32> = 10..=4000;

/// The settings of the agent, and of `gpmu --direct`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Whether to hold RDNA's stable power state while events are open.
    pub stable_power: bool,
    /// How long a poll may take before its time is given up as lost.
    pub timeout_ms: u32,
    /// The simulated GPUs to serve instead of the real ones.
    pub simulate: Vec<String>,
    /// Where the simulator listens for `gpmu sim`.
    pub sim_socket: PathBuf,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            stable_power: true,
            timeout_ms: 1000,
            simulate: Vec::new(),
            sim_socket: "/run/gpmu/sim".into(),
        }
    }
}

/// A configuration file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    /// This holds the message, since an `io::Error` would keep [`ConfigError`] from being
    /// `UnwindSafe`.
    #[error("{0}")]
    Unreadable(String),
    #[error("line {line}: {message}")]
    Invalid { line: usize, message: String },
    #[error(
        "timeout_ms is {0}; make it {min} to {max}",
        min = VALID_TIMEOUTS_MS.start(),
        max = VALID_TIMEOUTS_MS.end()
    )]
    TimeoutOutOfRange(u32),
}

impl Config {
    /// Reads the file that was named, or else the default file, which need not exist.
    pub fn load(named: Option<&Path>) -> Result<Self, ConfigError> {
        let path = named.unwrap_or(Path::new(DEFAULT_PATH));
        // A comment in some other encoding is no reason to refuse the file.
        let parsed = match gpmu_text::read_text_lossy(path, MAX_FILE_BYTES) {
            // TOML does not take a lone carriage return as a line end, but this file may have them.
            Ok(decoded) => Self::parse(&decoded.text.replace('\r', "\n")),
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => {
                Ok(Self::default())
            }
            Err(error) => Err(Problem::Unreadable(error.to_string())),
        };
        parsed.map_err(|problem| ConfigError {
            path: path.to_owned(),
            problem,
        })
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        let config: Config = toml::from_str(text).map_err(|error| Problem::Invalid {
            line: line_of(&error, text),
            message: error.message().trim().to_owned(),
        })?;
        if !VALID_TIMEOUTS_MS.contains(&config.timeout_ms) {
            return Err(Problem::TimeoutOutOfRange(config.timeout_ms));
        }
        Ok(config)
    }
}

/// Returns the number of the line of `text` at which an error begins, or 1 if it has no place.
fn line_of(error: &toml::de::Error, text: &str) -> usize {
    let start = error.span().map_or(0, |span| span.start);
    let text_before = text.get(..start).unwrap_or_default();
    text_before.matches('\n').count() + 1
}
