//! Counts the resets of a GPU.
//!
//! amdgpu has no file with their number, and asking through a device would keep the GPU from being
//! repartitioned. So they are told by their traces. No trace shows every reset on every kernel, and
//! one reset may leave several. Traces of different kinds that come close together count once:
//!
//! ```text
//! second  trace                       resets
//! 0       A core dump appears.        1
//! 1       The sensors are refused.    1
//! 9       The kernel announces it.    1
//! 20      The kernel announces one.   2  This kind has been seen already, so it is another reset.
//! ```

use crate::sysfs::DeviceFiles;

/// The traces of one reset lie within this time.
const EPISODE_NS: u64 = 60_000_000_000;
/// The times of this many resets are kept.
const MAX_TIMES: usize = 64;

/// The resets of a GPU since a monitor began to read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resets {
    /// How many there have been.
    pub count: u64,
    /// When the latest ones were noticed, on `CLOCK_MONOTONIC`. The last is the newest.
    pub times_ns: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trace {
    /// The kernel has sent a uevent, as it does from Linux 6.15 on.
    Announcement,
    /// The link `devcoredump` has appeared. It stays for some minutes, in which no other can come.
    CoreDump,
    /// The driver refuses to read sensors, as it does while it resets the whole GPU.
    Refusal,
    /// The energy counter of an MI300 or later has started again, so its firmware has.
    FirmwareRestart,
}

/// Watches one GPU for the traces of resets.
#[derive(Debug, Default)]
pub(crate) struct ResetDetector {
    resets: Resets,
    /// The traces of the latest reset.
    episode: Vec<Trace>,
    // What the previous reading found, if there was one. Only a change is a trace.
    announcements: Option<u64>,
    had_core_dump: Option<bool>,
    was_refused: Option<bool>,
    energy_count: Option<u64>,
}

impl ResetDetector {
    pub(crate) fn resets(&self) -> &Resets {
        &self.resets
    }

    /// Takes the number of resets that the kernel has announced so far.
    pub(crate) fn note_announcements(&mut self, total: u64, now_ns: u64) {
        let seen = self.announcements.unwrap_or(total);
        for _ in seen..total {
            self.add(Trace::Announcement, now_ns);
        }
        self.announcements = Some(total.max(seen));
    }

    /// Looks for traces in the files of a GPU that is awake.
    pub(crate) fn look_for_traces(&mut self, files: &mut DeviceFiles<'_>, now_ns: u64) {
        let has_core_dump = !files.list("devcoredump").is_empty();
        if self.had_core_dump.replace(has_core_dump) == Some(false) && has_core_dump {
            self.add(Trace::CoreDump, now_ns);
        }
        let is_refused = is_in_reset(files);
        if self.was_refused.replace(is_refused) == Some(false) && is_refused {
            self.add(Trace::Refusal, now_ns);
        }
    }

    /// Takes the energy counter of a GPU whose counter is too wide to wrap round.
    pub(crate) fn note_energy_count(&mut self, count: u64, now_ns: u64) {
        let previous = self.energy_count.replace(count);
        if previous.is_some_and(|previous| count < previous) {
            self.add(Trace::FirmwareRestart, now_ns);
        }
    }

    /// Notes that the GPU is asleep or gone. Its firmware restarts when it is back, without a
    /// reset.
    pub(crate) fn note_gap(&mut self) {
        self.energy_count = None;
        self.was_refused = None;
    }

    fn add(&mut self, trace: Trace, now_ns: u64) {
        let times = &mut self.resets.times_ns;
        let latest_ns = times.last().copied();
        let is_recent = latest_ns.is_some_and(|latest| now_ns.saturating_sub(latest) < EPISODE_NS);
        if !is_recent || self.episode.contains(&trace) {
            if times.len() == MAX_TIMES {
                times.remove(0);
            }
            times.push(now_ns);
            self.resets.count += 1;
            self.episode.clear();
        }
        self.episode.push(trace);
    }
}

/// Returns whether the driver is resetting the GPU.
///
/// The file that is tried needs no answer from the firmware, so only the driver's own state can
/// refuse it. A GPU that is falling asleep is refused in the same way, so that is ruled out.
fn is_in_reset(files: &mut DeviceFiles<'_>) -> bool {
    files.is_refused("power_dpm_force_performance_level")
        && files.text("power/runtime_status").as_deref() == Some("active")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn count_after(traces: &[(u64, Trace)]) -> u64 {
        let mut detector = ResetDetector::default();
        for &(second, trace) in traces {
            detector.add(trace, second * SECOND);
        }
        detector.resets.count
    }

    #[test]
    fn the_traces_of_one_reset_count_once() {
        let module_example = [
            (0, Trace::CoreDump),
            (1, Trace::Refusal),
            (9, Trace::Announcement),
            (20, Trace::Announcement),
        ];
        assert_eq!(count_after(&module_example[..3]), 1);
        assert_eq!(count_after(&module_example), 2);
        assert_eq!(
            count_after(&[(0, Trace::CoreDump), (90, Trace::Refusal)]),
            2
        );
    }

    #[test]
    fn what_happened_before_the_first_reading_or_in_sleep_is_no_reset() {
        let mut detector = ResetDetector::default();
        detector.note_announcements(7, 0);
        detector.note_energy_count(5000, 0);
        detector.note_gap();
        detector.note_announcements(7, SECOND);
        detector.note_energy_count(10, SECOND);
        assert_eq!(detector.resets.count, 0);
    }
}
