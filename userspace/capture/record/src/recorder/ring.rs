//! The flight recorder, which keeps only the latest samples, and writes them when something
//! happens: SIGUSR1, a condition on a sensor, or the end of the program.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use gpmu_profile::store::Draft;
use gpmu_profile::{Kind, Profile};

use super::condition::Condition;
use super::options::{Mode, RecordOptions, Resources};
use super::output::save_elsewhere;
use super::recording::RecordOutcome;
use super::sensors::{GATHER_PERIOD, SENSOR_PERIOD};
use super::sources::Sources;
use crate::child::Supervisor;
use crate::error::Error;
use crate::log::Log;
use crate::signals::Trigger;

/// Old samples are dropped this many times in the length of the ring. Each time moves all the
/// others, and in between the ring grows by this fraction.
const TRIMS_PER_LENGTH: u32 = 16;
/// However short the ring is, a condition must stay unmet for this many readings of the sensors
/// before it triggers again.
const MIN_QUIET_READINGS: u32 = 3;

/// The settings that only the flight recorder has.
#[derive(Clone, Debug)]
pub struct RingOptions {
    /// How much of the past is kept.
    pub length: Duration,
    /// The conditions that make it write a file.
    pub conditions: Vec<Condition>,
    /// The most files to write, besides the one at the end.
    pub max_files: usize,
}

/// A flight recorder that is running.
///
/// If the recording's path is `ring.gpmu`, triggers write `ring-1.gpmu`, `ring-2.gpmu` and so on,
/// and the end of the program writes `ring.gpmu`.
pub struct FlightRecorder {
    supervisor: Supervisor,
    sources: Sources,
    trigger: Trigger,
    watcher: ConditionWatcher,
    numbered_paths: NumberedPaths,
    length: Duration,
    path: PathBuf,
    /// The inode of the file that was at that path at the start, and may be replaced.
    replaced_inode: Option<u64>,
    log: Log,
}

impl FlightRecorder {
    /// Starts the sources and the program. SIGUSR1 is a trigger from the moment that this returns.
    ///
    /// A flight recorder always runs in [`Mode::Monitor`], whatever `options` say.
    pub fn start(
        options: &RecordOptions,
        ring: &RingOptions,
        resources: &dyn Resources,
        log: &Log,
    ) -> Result<Self, Error> {
        // The file is written only later, so a trial shows now whether it can be.
        drop(Draft::create(&options.path, options.force)?);
        let sources = Sources::start(options, Mode::Monitor, resources, log)?;
        let trigger = Trigger::install()?;
        // The program is not told of the file of events, since the ring keeps no scopes.
        let environment = resources.child_environment().map_err(Error::Resource)?;
        Ok(Self {
            supervisor: sources.start_program(environment)?,
            sources,
            trigger,
            watcher: ConditionWatcher::new(ring),
            numbered_paths: NumberedPaths {
                base: options.path.clone(),
                last_number: 0,
                remaining: ring.max_files,
            },
            length: ring.length,
            path: options.path.clone(),
            replaced_inode: inode_of(&options.path),
            log: log.clone(),
        })
    }

    /// Records until the program exits or, without a program, until a terminating signal.
    pub fn run(mut self) -> Result<RecordOutcome, Error> {
        let status = self.record_until_end()?;
        self.sources.stop();
        let path = self.path.clone();
        // A file that has come since the start is someone else's capture.
        let replace = inode_of(&path) == self.replaced_inode;
        let is_complete = self.save(&path, replace, "the recording ended");
        Ok(RecordOutcome {
            status,
            is_complete,
        })
    }

    fn record_until_end(&mut self) -> Result<ExitCode, Error> {
        let mut last_trim = Instant::now();
        loop {
            if let Some(status) = self.supervisor.wait_until(Instant::now() + GATHER_PERIOD)? {
                return Ok(status);
            }
            self.sources.gather();

            let was_signalled = self.trigger.take();
            if let Some(reading) = self.watcher.check(&self.sources.profile) {
                self.save_numbered(&reading);
            } else if was_signalled {
                self.save_numbered("SIGUSR1 came");
            }
            if last_trim.elapsed() > self.length / TRIMS_PER_LENGTH {
                last_trim = Instant::now();
                self.drop_old_samples();
            }
        }
    }

    fn save_numbered(&mut self, cause: &str) {
        let Some(path) = self.numbered_paths.next() else {
            let warning = format!("{cause}, but --max-captures has been reached");
            self.log.warn(warning);
            return;
        };
        self.save(&path, false, cause);
    }

    /// Writes the ring to `path`, or else to another file. Returns whether `path` took it.
    fn save(&mut self, path: &Path, replace: bool, cause: &str) -> bool {
        self.drop_old_samples();
        let profile = &mut self.sources.profile;
        profile.about.insert("trigger".into(), cause.into());
        if let Err(error) = gpmu_profile::store::save(profile, path, replace) {
            self.log.error(error);
            save_elsewhere(profile, path, &self.log);
            return false;
        }
        self.log.info(format!("{cause}: wrote {}", path.display()));
        true
    }

    fn drop_old_samples(&mut self) {
        let oldest_ns = gpmu_scope::now_ns().saturating_sub(self.length.as_nanos() as u64);
        for series in &mut self.sources.profile.series {
            let samples = &mut series.samples;
            let too_old = samples.partition_point(|sample| sample.end_ns < oldest_ns);
            samples.drain(..too_old);
        }
    }
}

fn inode_of(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.ino())
}

/// Yields `STEM-1.gpmu`, `STEM-2.gpmu` and so on beside `base`, and skips the files that exist.
struct NumberedPaths {
    base: PathBuf,
    last_number: u64,
    remaining: usize,
}

impl Iterator for NumberedPaths {
    type Item = PathBuf;

    fn next(&mut self) -> Option<PathBuf> {
        self.remaining = self.remaining.checked_sub(1)?;
        let stem = self.base.file_stem().unwrap_or_default().to_string_lossy();
        loop {
            self.last_number += 1;
            let name = format!("{stem}-{}.gpmu", self.last_number);
            let path = self.base.with_file_name(name);
            if !path.exists() {
                return Some(path);
            }
        }
    }
}

/// One condition on one series, by their indices.
#[derive(PartialEq, Eq, Hash)]
struct WatchKey {
    series: usize,
    condition: usize,
}

/// Notices when a condition starts to be met. A long throttle thus gives one file, and not one for
/// each reading.
struct ConditionWatcher {
    conditions: Vec<Condition>,
    /// How long a condition must stay unmet before it triggers again.
    quiet_time: Duration,
    last_met: HashMap<WatchKey, Instant>,
}

impl ConditionWatcher {
    fn new(ring: &RingOptions) -> Self {
        Self {
            conditions: ring.conditions.clone(),
            quiet_time: ring.length.max(SENSOR_PERIOD * MIN_QUIET_READINGS),
            last_met: HashMap::new(),
        }
    }

    /// Looks at the latest reading of each sensor, and describes the first that triggers.
    fn check(&mut self, profile: &Profile) -> Option<String> {
        let mut first_trigger = None;
        for (series_index, series) in profile.series.iter().enumerate() {
            let (Kind::Sensor, Some(latest)) = (series.key.kind, series.samples.last()) else {
                continue;
            };
            let name = &series.key.name;
            for (condition_index, condition) in self.conditions.iter().enumerate() {
                if !condition.is_met_by(name, latest.value) {
                    continue;
                }
                let key = WatchKey {
                    series: series_index,
                    condition: condition_index,
                };
                let previous = self.last_met.insert(key, Instant::now());
                let was_quiet = previous.is_none_or(|time| time.elapsed() > self.quiet_time);
                if was_quiet && first_trigger.is_none() {
                    first_trigger = Some(format!("{name} is {}", latest.value));
                }
            }
        }
        first_trigger
    }
}
