//! Reads the GPU's clock and the host's at the same moment, through `VK_*_calibrated_timestamps`.

use std::ffi::{CStr, c_void};
use std::mem::transmute;

use ash::{khr, vk};

use super::clock::{Anchor, Clock};
use crate::driver::Driver;

/// Two clocks that differ by 50 parts in a million drift apart by 5 µs in this time.
const PERIOD_NS: u64 = 100_000_000;
/// A reading is as good as it is quick, so the quickest of this many is taken.
const TRIES: usize = 3;

/// The extension's function on one device.
pub(super) struct Calibrator {
    device: vk::Device,
    read: vk::PFN_vkGetCalibratedTimestampsKHR,
}

impl Calibrator {
    /// Returns `None` if the device's clock cannot be read.
    pub(super) fn new(driver: &Driver, load: impl Fn(&CStr) -> *const c_void) -> Option<Self> {
        let name = if driver.gpu.calibration_extension()? == khr::calibrated_timestamps::NAME {
            c"vkGetCalibratedTimestampsKHR"
        } else {
            c"vkGetCalibratedTimestampsEXT"
        };
        // SAFETY: The function has this type under both names, and null becomes `None`.
        let read: Option<vk::PFN_vkGetCalibratedTimestampsKHR> = unsafe { transmute(load(name)) };
        Some(Self {
            device: driver.vk.handle(),
            read: read?,
        })
    }

    /// Calibrates a clock, if that is due.
    pub(super) fn adjust(&self, clock: &mut Clock) {
        if gpmu_scope::now_ns() < clock.calibrated_ns().saturating_add(PERIOD_NS) {
            return;
        }
        let readings = (0..TRIES).filter_map(|_| self.read_once());
        if let Some((_, anchor)) = readings.min_by_key(|&(took_ns, _)| took_ns) {
            clock.calibrate(anchor);
        }
    }

    /// Returns how long a reading took, with the reading. Vulkan does not know the clock of
    /// recordings, so that is read before and after.
    fn read_once(&self) -> Option<(u64, Anchor)> {
        let info = vk::CalibratedTimestampInfoKHR::default().time_domain(vk::TimeDomainKHR::DEVICE);
        let mut ticks = 0;
        let before_ns = gpmu_scope::now_ns();
        // SAFETY: The device has the extension, and the call writes one number to each place.
        let result = unsafe { (self.read)(self.device, 1, &info, &mut ticks, &mut 0) };
        let took_ns = gpmu_scope::now_ns() - before_ns;
        result.result().ok()?;
        let ns = before_ns + took_ns / 2;
        Some((took_ns, Anchor { ticks, ns }))
    }
}
