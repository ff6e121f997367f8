//! The agent's configuration file.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Where the configuration is, unless `--config` says otherwise.
pub const DEFAULT_PATH: &str = "/etc/gpmu/agent.toml";
const MAX_BYTES: u64 = 64 * 1024;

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

/// A configuration that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    problem: String,
}

impl Config {
    /// Reads the file that was named, or else the default one, which need not exist.
    pub fn load(named: Option<&Path>) -> Result<Self, ConfigError> {
        let path = named.unwrap_or(Path::new(DEFAULT_PATH));
        let parsed = match gpmu_text::read(path, MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => {
                Ok(Self::default())
            }
            Err(error) => Err(error.to_string()),
            Ok(text) => Self::parse(&text),
        };
        parsed.map_err(|problem| ConfigError {
            path: path.to_owned(),
            problem,
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let config: Config = toml::from_str(text).map_err(|error| {
            let before = error
                .span()
                .and_then(|span| text.get(..span.start))
                .unwrap_or_default();
            format!(
                "line {}: {}",
                before.matches('\n').count() + 1,
                error.message().trim()
            )
        })?;
        if !(10..=4000).contains(&config.timeout_ms) {
            return Err(format!(
                "timeout_ms is {}; make it 10 to 4000",
                config.timeout_ms
            ));
        }
        Ok(config)
    }
}
