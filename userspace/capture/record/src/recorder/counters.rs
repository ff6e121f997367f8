//! Samples the counters on a thread of their own, so that no sample waits for the disk.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use gpmu_collect::select::EventGroup;
use gpmu_collect::{Collector, EventReading, Metric, Plan, Source};
use gpmu_metrics::Library;
use gpmu_metrics::pack::CounterGroup;
use gpmu_profile::{Kind, Profile, QualityNote, Sample, SeriesKey};
use pmu_core::topology::Level;

use crate::counting::{CountedGpu, compile_metrics, recorded_name};
use crate::error::Error;

/// The metrics that a report's balance of engines and its heat map need, with their levels.
const OPTIONAL_METRICS: [(&str, Level); 2] =
    [("waves", Level::Se), ("shader_busy_percent", Level::Wgp)];

/// Plans the event groups for `lists` of metrics. Each of [`OPTIONAL_METRICS`] is added if it
/// needs no further group, and so causes no further multiplexing.
pub(super) fn plan(library: &Library, lists: &[String], gpu: &CountedGpu) -> Result<Plan, Error> {
    let CountedGpu { pmu, description } = gpu;
    let plan_for = |metrics| Plan::new(*pmu, description.clone(), metrics, &CounterGroup::new());

    let mut metrics = compile_metrics(library, lists, description, None)?;
    let mut plan = plan_for(metrics.clone())?;
    let built_in = Library::default();
    for (name, level) in OPTIONAL_METRICS {
        metrics.push(Metric::new(&built_in, name, description, Some(level))?);
        let larger_plan = plan_for(metrics.clone())?;
        if larger_plan.groups().len() <= plan.groups().len().max(1) {
            plan = larger_plan;
        } else {
            metrics.pop();
        }
    }
    Ok(plan)
}

/// An event group to record.
pub(super) struct RecordedGroup {
    /// The index of the group's GPU in the profile.
    pub(super) gpu_index: u16,
    pub(super) group: EventGroup,
}

/// What one event counted since the poll before.
struct TimedReading {
    reading: EventReading,
    /// When the count ended, on `CLOCK_BOOTTIME`.
    end_ns: u64,
}

/// A reading of every event in the order of the groups, or the error that ended counting.
type Poll = Result<Vec<TimedReading>, gpmu_collect::Error>;

/// Where one event's samples go.
struct SeriesCursor {
    /// The index of the series in the profile.
    series: usize,
    /// Where the last sample ended, and so where the next one starts.
    end_ns: u64,
}

impl SeriesCursor {
    fn append(&mut self, profile: &mut Profile, TimedReading { reading, end_ns }: TimedReading) {
        let start_ns = self.end_ns;
        let end_ns = end_ns.max(start_ns);
        let lost_ns = ((end_ns - start_ns) as f64 * (1.0 - reading.times.fraction())) as u64;
        let quality = reading.status.quality();
        let reason = reading.status.reason_text();
        let note = reason.map(|reason| profile.add_quality_note(QualityNote { quality, reason }));
        profile.series[self.series].samples.push(Sample {
            start_ns,
            end_ns,
            value: reading.count as f64,
            lost_ns,
            doubt: note,
        });
        self.end_ns = end_ns;
    }
}

struct PollThread {
    /// Dropping this tells the thread to read once more and to stop.
    stop_tx: Sender<()>,
    handle: JoinHandle<()>,
}

/// The counters of a recording. Dropping it closes the events.
pub(super) struct Counters {
    /// A cursor for each event, in the order of a poll's readings.
    cursors: Vec<SeriesCursor>,
    polls: Receiver<Poll>,
    thread: Option<PollThread>,
}

impl Counters {
    /// Opens the groups, adds a series to the profile for each event, and returns when counting
    /// has begun.
    pub(super) fn start(
        source: Arc<dyn Source>,
        groups: &[RecordedGroup],
        interval: Duration,
        profile: &mut Profile,
    ) -> Result<Self, Error> {
        let (poll_tx, poll_rx) = mpsc::channel();
        let (stop_tx, stop_rx) = mpsc::channel();
        let to_open = groups.iter().map(|entry| entry.group.clone()).collect();
        let builder = thread::Builder::new().name("counters".into());
        let handle = builder.spawn(move || {
            if let Err(error) = poll_until_stopped(&*source, to_open, interval, &poll_tx, &stop_rx)
            {
                let _ = poll_tx.send(Err(error));
            }
        })?;
        let mut counters = Self {
            cursors: Vec::new(),
            polls: poll_rx,
            thread: Some(PollThread { stop_tx, handle }),
        };

        // Of the first poll, only the times are used: they say when counting began.
        let first_poll = counters.polls.recv();
        let first_poll = first_poll.map_err(|_| Error::ThreadEnded("reads the counters"))??;
        for (key, first) in series_keys(groups).iter().zip(first_poll) {
            counters.cursors.push(SeriesCursor {
                series: profile.add_series(key),
                end_ns: first.end_ns,
            });
        }
        Ok(counters)
    }

    /// Moves the polls that have arrived into the profile.
    pub(super) fn drain(&mut self, profile: &mut Profile) {
        for poll in self.polls.try_iter() {
            match poll {
                Ok(readings) => {
                    for (cursor, reading) in self.cursors.iter_mut().zip(readings) {
                        cursor.append(profile, reading);
                    }
                }
                Err(error) => profile.problem(format!("counting stopped: {error}")),
            }
        }
    }

    /// Reads once more, and closes the events. That last poll is left to be drained.
    pub(super) fn stop(&mut self) {
        if let Some(PollThread { stop_tx, handle }) = self.thread.take() {
            drop(stop_tx);
            let _ = handle.join();
        }
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Returns the key of each event's series. Each group is a pass of its own, numbered from 1.
fn series_keys(groups: &[RecordedGroup]) -> Vec<SeriesKey> {
    let mut keys = Vec::new();
    for (pass, RecordedGroup { gpu_index, group }) in (1..).zip(groups) {
        for event in &group.parts {
            keys.push(SeriesKey {
                gpu: Some(*gpu_index),
                kind: Kind::Counter,
                name: recorded_name(&event.label, event.selection.counter),
                pass,
                place: event.coordinates.clone(),
                instances: Some(event.selection.instances.len() as u32),
            });
        }
    }
    keys
}

/// Sends a poll at once, one after each `interval`, and a last one when `stop_rx` is closed.
fn poll_until_stopped(
    source: &dyn Source,
    groups: Vec<EventGroup>,
    interval: Duration,
    poll_tx: &Sender<Poll>,
    stop_rx: &Receiver<()>,
) -> Result<(), gpmu_collect::Error> {
    let mut collector = Collector::start(source, groups)?;
    let mut due = Instant::now();
    let mut is_last = false;
    loop {
        let readings = read_events(&mut collector)?;
        if poll_tx.send(Ok(readings)).is_err() || is_last {
            return Ok(());
        }
        // After a late poll, the missed ones are not made up for.
        due = (due + interval).max(Instant::now());
        let timeout = due.saturating_duration_since(Instant::now());
        is_last = stop_rx.recv_timeout(timeout) != Err(RecvTimeoutError::Timeout);
    }
}

fn read_events(collector: &mut Collector<'_>) -> Poll {
    let readings = collector.read_events()?;
    // The collector's times are on CLOCK_MONOTONIC, which leaves out the time spent suspended.
    let suspended_ns = gpmu_uapi::suspended_ns();
    let mut events = Vec::with_capacity(readings.len());
    for (reading, event) in readings.into_iter().zip(collector.events()) {
        let monotonic_ns = collector.read_until_ns(event.pmu.name).unwrap_or(0);
        let end_ns = monotonic_ns + suspended_ns;
        events.push(TimedReading { reading, end_ns });
    }
    Ok(events)
}
