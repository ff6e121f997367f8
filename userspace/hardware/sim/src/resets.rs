//! The resets of all GPUs of a machine. KFD is one driver for them all, so each concerns everyone.

use parking_lot::Mutex;

/// The last reset of any GPU.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LastReset {
    /// How many resets there have been.
    pub(crate) count: u64,
    pub(crate) gpu_id: u32,
}

#[derive(Default)]
pub(crate) struct ResetLog(Mutex<LastReset>);

impl ResetLog {
    pub(crate) fn record(&self, gpu_id: u32) {
        let mut last = self.0.lock();
        last.count += 1;
        last.gpu_id = gpu_id;
    }

    pub(crate) fn last(&self) -> LastReset {
        *self.0.lock()
    }
}
