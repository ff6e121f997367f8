//! Presents on one of the program's queues, but only when that is idle.
//!
//! RADV waits for the queue when it ends a capture. The program's work may in turn be waiting for
//! something that the program will do only after its next submit, and then neither would go on.

use std::time::Duration;

use ash::khr::swapchain::DeviceFn;

use super::failure::{Failure, named};
use super::swapchain::Swapchain;
use crate::driver::{Batch, Driver, Queue};

// The program is held up for its queue to become idle. Each try that fails doubles the time, since
// a queue that always has long work would otherwise never be found idle.
const FIRST_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(8);

/// A swapchain for one queue.
pub(super) struct Presenter {
    pub(super) queue: Queue,
    swapchain: Swapchain,
    batch: Batch,
    /// Whether the batch's fence is on its way from an earlier try.
    is_fence_pending: bool,
    timeout: Duration,
}

impl Presenter {
    pub(super) fn new(driver: &Driver, queue: Queue) -> Result<Self, Failure> {
        Ok(Self {
            queue,
            swapchain: Swapchain::default(),
            batch: named("vkCreateCommandPool", Batch::new(driver, queue.family))?,
            is_fence_pending: false,
            timeout: FIRST_TIMEOUT,
        })
    }

    /// Waits a while for the queue to become idle, and returns whether it has.
    ///
    /// # Safety
    ///
    /// The calling thread must have the queue to itself.
    pub(super) unsafe fn wait_until_idle(&mut self, driver: &Driver) -> Result<bool, Failure> {
        // The program may have submitted more since the earlier try, so that fence proves nothing.
        if self.is_fence_pending && !self.wait_for_fence(driver)? {
            return Ok(false);
        }
        // SAFETY: The caller guarantees the queue, and the fence has been reset.
        named("vkQueueSubmit", unsafe {
            driver.submit(self.queue, &[], self.batch.fence())
        })?;
        self.is_fence_pending = true;
        let is_idle = self.wait_for_fence(driver)?;
        if is_idle {
            self.timeout = FIRST_TIMEOUT;
        }
        Ok(is_idle)
    }

    fn wait_for_fence(&mut self, driver: &Driver) -> Result<bool, Failure> {
        let timeout_ns = self.timeout.as_nanos() as u64;
        if !named("vkWaitForFences", self.batch.wait(driver, timeout_ns))? {
            self.timeout = LONGEST_TIMEOUT.min(self.timeout * 2);
            return Ok(false);
        }
        self.is_fence_pending = false;
        // SAFETY: The fence has been signalled.
        named("vkResetFences", unsafe { self.batch.reset(driver) })?;
        Ok(true)
    }

    /// # Safety
    ///
    /// The instance and the device must have the extensions for a headless swapchain. The calling
    /// thread must have had the queue to itself since [`Self::wait_until_idle`] returned true.
    pub(super) unsafe fn present(
        &mut self,
        driver: &Driver,
        functions: &DeviceFn,
    ) -> Result<(), Failure> {
        // SAFETY: The caller guarantees all but the batch, which the wait has left as new.
        unsafe {
            self.swapchain
                .present(driver, functions, self.queue, &mut self.batch)
        }
    }

    /// # Safety
    ///
    /// The device must be idle.
    pub(super) unsafe fn destroy(self, driver: &Driver, functions: &DeviceFn) {
        // SAFETY: The caller guarantees that neither is in use.
        unsafe {
            self.swapchain.destroy(driver, functions);
            self.batch.destroy(driver);
        }
    }
}
