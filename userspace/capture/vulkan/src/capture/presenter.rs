//! Presents on one of the program's queues, but only when that is idle.
//!
//! RADV waits for the queue when it ends a capture. The program's work may in turn be waiting for
//! something that the program will do only after its next submit, and then neither would go on.

use std::time::Duration;

use ash::khr::swapchain::DeviceFn;

use super::swapchain::{Failure, Swapchain, named};
use crate::driver::{Batch, Driver, Queue};

/// The program is held up this long for its queue to become idle.
const IDLE_TIMEOUT_NS: u64 = Duration::from_secs(1).as_nanos() as u64;

/// A swapchain for one queue.
pub(super) struct Presenter {
    pub(super) queue: Queue,
    swapchain: Swapchain,
    batch: Batch,
    /// Whether the batch's fence is on its way from an earlier try.
    is_fence_pending: bool,
}

impl Presenter {
    pub(super) fn new(driver: &Driver, queue: Queue) -> Result<Self, Failure> {
        Ok(Self {
            queue,
            swapchain: Swapchain::default(),
            batch: named("vkCreateCommandPool", Batch::new(driver, queue.family))?,
            is_fence_pending: false,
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
        self.wait_for_fence(driver)
    }

    fn wait_for_fence(&mut self, driver: &Driver) -> Result<bool, Failure> {
        if !named("vkWaitForFences", self.batch.wait(driver, IDLE_TIMEOUT_NS))? {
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
