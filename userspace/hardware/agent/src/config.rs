//! The agent's configuration file.

use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::queue::helper::HelperCommand;

/// Where the configuration is, unless `--config` says otherwise.
pub const DEFAULT_PATH: &str = "/etc/gpmu/agent.toml";

/// A real configuration is a few lines, so a larger file than this is some other file.
const MAX_FILE_BYTES: u64 = 64 * 1024;
const VALID_TIMEOUTS_MS: RangeInclusive<u32> = 10..=4000;

/// The basic part of the [`Settings`].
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

/// The settings of the agent, and of `gpmu --direct`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The basic settings.
    pub config: Config,
    /// The level at which RDNA's stable power state holds the clocks.
    pub power_level: PowerLevel,
    /// Whether to take the stable power state even from a level that the user has set. amdgpu goes
    /// back to `auto` afterwards, and not to that level.
    pub override_power_level: bool,
    /// The XNACK mode of the agent's KFD queues, unless it is to be KFD's default. KFD makes
    /// processes whose modes differ share the GPU by time.
    pub xnack: Option<bool>,
    /// Whether to have KFD enable every queue for counting, which deadlocks some drivers.
    pub profiler_ioctl: bool,
    /// The command that holds a KFD queue for a session. Without one this process holds the queue,
    /// and can count on no KFD queue again once any GPU has been reset. No file sets this.
    pub helper: Option<HelperCommand>,
}

/// The clocks of the stable power state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum PowerLevel {
    /// The highest clocks, which are closest to those of a busy GPU.
    #[default]
    Peak,
    /// Clocks that the GPU can keep up in any case. On an APU they are about a quarter of the
    /// highest.
    Standard,
}

impl PowerLevel {
    /// Returns the level's name in `power_dpm_force_performance_level`.
    pub fn sysfs_name(self) -> &'static str {
        match self {
            Self::Peak => "profile_peak",
            Self::Standard => "profile_standard",
        }
    }
}

/// A name that is no [`PowerLevel`].
#[derive(Debug, thiserror::Error)]
#[error(r#"power_level is {0:?}; make it "peak" or "standard""#)]
pub struct UnknownPowerLevel(String);

impl TryFrom<String> for PowerLevel {
    type Error = UnknownPowerLevel;

    fn try_from(name: String) -> Result<Self, UnknownPowerLevel> {
        match name.to_lowercase().as_str() {
            "peak" | "profile_peak" => Ok(Self::Peak),
            "standard" | "profile_standard" => Ok(Self::Standard),
            _ => Err(UnknownPowerLevel(name)),
        }
    }
}

impl From<Config> for Settings {
    fn from(config: Config) -> Self {
        Self {
            config,
            ..Self::default()
        }
    }
}

/// The keys of the file.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    stable_power: Option<bool>,
    power_level: PowerLevel,
    override_power_level: bool,
    xnack: Option<bool>,
    profiler_ioctl: bool,
    timeout_ms: Option<u32>,
    simulate: Vec<String>,
    sim_socket: Option<PathBuf>,
}

impl From<File> for Settings {
    fn from(file: File) -> Self {
        let defaults = Config::default();
        Self {
            config: Config {
                stable_power: file.stable_power.unwrap_or(defaults.stable_power),
                timeout_ms: file.timeout_ms.unwrap_or(defaults.timeout_ms),
                simulate: file.simulate,
                sim_socket: file.sim_socket.unwrap_or(defaults.sim_socket),
            },
            power_level: file.power_level,
            override_power_level: file.override_power_level,
            xnack: file.xnack,
            profiler_ioctl: file.profiler_ioctl,
            helper: None,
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
    /// Reads the basic settings, as [`Settings::load`] reads them all.
    pub fn load(named: Option<&Path>) -> Result<Self, ConfigError> {
        Ok(Settings::load(named)?.config)
    }
}

impl Settings {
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
        let file: File = toml::from_str(text).map_err(|error| Problem::Invalid {
            line: line_of(&error, text),
            message: error.message().trim().to_owned(),
        })?;
        let settings = Self::from(file);
        let timeout_ms = settings.config.timeout_ms;
        if !VALID_TIMEOUTS_MS.contains(&timeout_ms) {
            return Err(Problem::TimeoutOutOfRange(timeout_ms));
        }
        Ok(settings)
    }
}

/// Returns the number of the line of `text` at which an error begins, or 1 if it has no place.
fn line_of(error: &toml::de::Error, text: &str) -> usize {
    let start = error.span().map_or(0, |span| span.start);
    let text_before = text.get(..start).unwrap_or_default();
    text_before.matches('\n').count() + 1
}
