//! What the partitions of one PCI device share: its power, its heat, its errors and its links.
//!
//! The power is one constant while the device idles, and another while all its partitions have
//! work. So its energy is known exactly, and what gpmu makes of the sensors can be checked.

use std::sync::Arc;

use gpmu_uapi::now_ns;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::model::Model;
use crate::spans::Spans;

const INSTINCT_POWER_CAP_W: f64 = 750.0;
const RADEON_POWER_CAP_W: f64 = 300.0;
/// The power of an idle and of a busy device, as shares of its cap.
const IDLE_POWER_SHARE: f64 = 0.06;
const BUSY_POWER_SHARE: f64 = 0.9;
/// The firmware has been idling for this long when the simulator starts.
const INITIAL_UPTIME_S: f64 = 3600.0;

/// The energy that a simulated PCI device has used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceEnergy {
    /// The PMU index of the device's first partition.
    pub gpu: usize,
    /// The energy in joules.
    pub joules: f64,
}

/// One PCI device. It outlives a change of the partition mode.
pub(crate) struct Package {
    pub(crate) power_cap_w: f64,
    state: Mutex<PackageState>,
}

/// Everything about a package that changes.
#[derive(Default)]
pub(crate) struct PackageState {
    created_ns: u64,
    /// The busy time of the partitions of earlier modes, as in [`Totals::busy_s`].
    earlier_busy_s: f64,
    overheated: Spans,
    /// How many resets the driver has announced.
    pub(crate) resets: u64,
    /// The totals at the last reset, from which the firmware counts anew.
    totals_at_reset: Totals,
    pub(crate) correctable_errors: u64,
    pub(crate) uncorrectable_errors: u64,
    pub(crate) has_link_down: bool,
}

/// Running totals of a package, in seconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) elapsed_s: f64,
    /// The mean of the times for which each partition has had work.
    pub(crate) busy_s: f64,
    pub(crate) overheated_s: f64,
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

impl Package {
    pub(crate) fn new(model: &Model) -> Arc<Self> {
        let power_cap_w = if model.arch().is_cdna() {
            INSTINCT_POWER_CAP_W
        } else {
            RADEON_POWER_CAP_W
        };
        let state = PackageState {
            created_ns: now_ns(),
            totals_at_reset: Totals {
                elapsed_s: -INITIAL_UPTIME_S,
                ..Totals::default()
            },
            ..PackageState::default()
        };
        Arc::new(Self {
            power_cap_w,
            state: Mutex::new(state),
        })
    }

    /// Locks the package. A partition's lock may be held meanwhile, but must be taken first.
    pub(crate) fn lock(&self) -> MutexGuard<'_, PackageState> {
        self.state.lock()
    }

    /// Returns the power while this share of the partitions has work.
    pub(crate) fn power_w(&self, busy_share: f64) -> f64 {
        let rise = (BUSY_POWER_SHARE - IDLE_POWER_SHARE) * busy_share;
        self.power_cap_w * (IDLE_POWER_SHARE + rise)
    }

    pub(crate) fn energy_j(&self, totals: Totals) -> f64 {
        let idle_s = totals.elapsed_s - totals.busy_s;
        self.power_w(0.0) * idle_s + self.power_w(1.0) * totals.busy_s
    }

    /// Returns the totals since the package was made. Here and below, `busy_s` is the mean busy
    /// time of the partitions that the package has now.
    pub(crate) fn totals(&self, busy_s: f64) -> Totals {
        let now = now_ns();
        let state = self.lock();
        Totals {
            elapsed_s: seconds(now - state.created_ns),
            busy_s: state.earlier_busy_s + busy_s,
            overheated_s: seconds(state.overheated.total_ns(now)),
        }
    }

    /// Returns the totals as the firmware has them, which is since the last reset.
    pub(crate) fn firmware_totals(&self, busy_s: f64) -> Totals {
        let start = self.lock().totals_at_reset;
        let totals = self.totals(busy_s);
        Totals {
            elapsed_s: totals.elapsed_s - start.elapsed_s,
            busy_s: totals.busy_s - start.busy_s,
            overheated_s: totals.overheated_s - start.overheated_s,
        }
    }

    /// Notes a reset of the whole device, which restarts its firmware.
    pub(crate) fn note_full_reset(&self, busy_s: f64) {
        let totals = self.totals(busy_s);
        let mut state = self.lock();
        state.resets += 1;
        state.totals_at_reset = totals;
    }

    /// Keeps the busy time of partitions that are about to be replaced.
    pub(crate) fn retire(&self, busy_s: f64) {
        self.lock().earlier_busy_s += busy_s;
    }
}

impl PackageState {
    pub(crate) fn overheat_until(&mut self, until_ns: u64) {
        let now = now_ns();
        self.overheated.cut_at(now);
        self.overheated.add(now..until_ns.max(now));
    }

    pub(crate) fn is_overheated(&self) -> bool {
        self.overheated.contains(now_ns())
    }
}
