//! Writes a recording to its file, and keeps what the file will not take.
//!
//! A disk can be full for a while, and another program can lock the file. What has been recorded
//! then waits in memory, and the writing is tried again. Past a limit it is dropped and counted.
//! What still waits at the end goes into another file.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gpmu_profile::sampled::PollQuery;
use gpmu_profile::store::{self, Writer};
use gpmu_profile::{Profile, Scope};
use gpmu_text::thousands;

use crate::log::Log;

/// While the program runs, a commit waits only briefly for a lock, so that the sensors are not kept
/// waiting. The last one waits longer.
const LOCK_TIMEOUT: Duration = Duration::from_millis(50);
const LAST_LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// After a failure, the next attempt comes this much later.
const RETRY_PERIOD: Duration = Duration::from_secs(1);
/// At most this many samples, dispatches and scopes wait. They take about 200 MB, and eight MI300X
/// give them in a little over a minute.
const MAX_WAITING_EVENTS: u64 = 5_000_000;
/// So many names are tried for the other file in each folder.
const RESCUE_NAMES: u32 = 100;

/// The number of events of each kind.
#[derive(Clone, Copy, Default)]
struct EventCounts {
    samples: u64,
    dispatches: u64,
    scopes_and_copies: u64,
}

impl EventCounts {
    fn of(profile: &Profile) -> Self {
        Self {
            samples: profile.sample_count(PollQuery::default()),
            dispatches: profile.dispatches.len() as u64,
            scopes_and_copies: (profile.scopes.len() + profile.transfers.len()) as u64,
        }
    }

    fn total(self) -> u64 {
        self.samples + self.dispatches + self.scopes_and_copies
    }

    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.dispatches += other.dispatches;
        self.scopes_and_copies += other.scopes_and_copies;
    }

    fn in_words(self) -> String {
        format!(
            "{} samples, {} dispatches and {} scopes and copies",
            thousands(self.samples),
            thousands(self.dispatches),
            thousands(self.scopes_and_copies)
        )
    }
}

/// A time in which the file has taken nothing.
struct Outage {
    next_attempt: Instant,
    /// What has been dropped, and the time of the recording that it covers.
    dropped: EventCounts,
    dropped_from: Duration,
    dropped_until: Duration,
}

impl Outage {
    /// Returns the warning about what has been dropped, if anything has.
    fn loss(&self) -> Option<String> {
        (self.dropped.total() > 0).then(|| {
            format!(
                "the file could not be written, so the time from {:.1} s to {:.1} s is missing, \
                 with {}",
                self.dropped_from.as_secs_f64(),
                self.dropped_until.as_secs_f64(),
                self.dropped.in_words()
            )
        })
    }
}

/// The file of a recording.
pub(super) struct Output {
    /// This is `None` if the file could not be opened.
    writer: Option<Writer>,
    path: PathBuf,
    started: Instant,
    /// When the file last took all that had been recorded.
    written_until: Duration,
    outage: Option<Outage>,
    has_gap: bool,
    log: Log,
}

impl Output {
    pub(super) fn new(writer: Result<Writer, gpmu_profile::Error>, path: &Path, log: &Log) -> Self {
        let mut output = Self {
            writer: None,
            path: path.into(),
            started: Instant::now(),
            written_until: Duration::ZERO,
            outage: None,
            has_gap: false,
            log: log.clone(),
        };
        match writer {
            Ok(writer) => output.writer.insert(writer).set_lock_timeout(LOCK_TIMEOUT),
            Err(error) => output.note_failure(&error),
        }
        output
    }

    /// Moves the profile's events to the file, if that takes them. `open` are the open scopes.
    pub(super) fn commit(&mut self, open: &[Scope], profile: &mut Profile) {
        let outage = self.outage.as_ref();
        if outage.is_none_or(|outage| Instant::now() >= outage.next_attempt) {
            self.append(open, profile);
        }
        if let Some(outage) = &mut self.outage {
            let waiting = EventCounts::of(profile);
            if waiting.total() > MAX_WAITING_EVENTS {
                outage.dropped.add(waiting);
                outage.dropped_until = self.started.elapsed();
                profile.clear_events();
            }
        }
    }

    fn append(&mut self, open: &[Scope], profile: &mut Profile) {
        let Some(writer) = &mut self.writer else {
            return;
        };
        if let Err(error) = writer.append(profile, open) {
            self.note_failure(&error);
            return;
        }
        profile.clear_events();
        self.written_until = self.started.elapsed();
        let Some(outage) = self.outage.take() else {
            return;
        };
        match outage.loss() {
            Some(loss) => {
                self.has_gap = true;
                profile.problem(loss);
            }
            None => self.log.info(format!(
                "{} is written again, and nothing was lost",
                self.path.display()
            )),
        }
    }

    fn note_failure(&mut self, error: &gpmu_profile::Error) {
        let next_attempt = Instant::now() + RETRY_PERIOD;
        if let Some(outage) = &mut self.outage {
            outage.next_attempt = next_attempt;
            return;
        }
        self.log.warn(format!(
            "{error}; the file keeps what it has, and the rest waits in memory"
        ));
        self.outage = Some(Outage {
            next_attempt,
            dropped: EventCounts::default(),
            dropped_from: self.written_until,
            dropped_until: self.written_until,
        });
    }

    /// Writes the last events, and closes the file. Returns whether it has the whole recording.
    pub(super) fn finish(mut self, open: &[Scope], profile: &mut Profile) -> bool {
        if let Some(writer) = &mut self.writer {
            writer.set_lock_timeout(LAST_LOCK_TIMEOUT);
        }
        let known_problems = profile.problems.len();
        self.append(open, profile);
        if let Some(loss) = profile.problems.get(known_problems) {
            // The warning about a gap that has only just ended belongs in the file too.
            self.log.warn(loss);
            self.append(open, profile);
        }

        let path = self.path.display();
        if let Some(outage) = &self.outage {
            let seconds = self.written_until.as_secs_f64();
            self.log
                .error(format!("{path} has only the first {seconds:.1} s"));
            if let Some(loss) = outage.loss() {
                self.log.error(&loss);
                profile.problem(loss);
            }
            profile.problem(format!(
                "this is the end of {path}, which could not be written there"
            ));
            save_elsewhere(profile, &self.path, &self.log);
            return false;
        }
        if let Some(Err(error)) = self.writer.map(Writer::finish) {
            self.log.error(format!(
                "{error}; it has all events, but is not marked as finished"
            ));
            return false;
        }
        if let Some(log_file) = store::unmerged_log(&self.path) {
            self.log.warn(format!(
                "the end of the recording is still in {}, as another program is reading {path} or \
                 the disk is full; keep the two together until the recording has been opened again",
                log_file.display()
            ));
        }
        !self.has_gap
    }
}

/// Saves events that could not be written to `path`: beside it, or else in `$TMPDIR`. The log is
/// told where they are, or how many are lost.
pub(super) fn save_elsewhere(profile: &Profile, path: &Path, log: &Log) {
    let events = EventCounts::of(profile).in_words();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let folders = [path.with_file_name(""), std::env::temp_dir()];
    for folder in folders {
        let names = (1..=RESCUE_NAMES).map(|number| format!("{stem}-rescued-{number}.gpmu"));
        let mut paths = names.map(|name| folder.join(name));
        let Some(other) = paths.find(|other| other.symlink_metadata().is_err()) else {
            continue;
        };
        if store::save(profile, &other, false).is_ok() {
            log.warn(format!(
                "what it lacks is kept in {}: {events}",
                other.display()
            ));
            return;
        }
    }
    log.error(format!(
        "{events} are lost, as $TMPDIR could not take them either"
    ));
}
