//! A swapchain that nobody sees, whose presents make RADV start and end a capture.

use std::ptr;
use std::time::Duration;

use ash::khr::swapchain::DeviceFn;
use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use super::failure::{Failure, named};
use crate::driver::{Batch, Commands, Driver, Queue, list};

/// The queue is idle during a present, so no step of one should take anywhere near this long.
const TIMEOUT_NS: u64 = Duration::from_secs(5).as_nanos() as u64;

/// A headless swapchain of one pixel. Any of its handles is null until it has been made.
#[derive(Default)]
pub(super) struct Swapchain {
    surface: vk::SurfaceKHR,
    handle: vk::SwapchainKHR,
    images: Vec<vk::Image>,
}

impl Swapchain {
    /// Makes what has not been made yet.
    ///
    /// # Safety
    ///
    /// The instance and the device must have the extensions for a headless swapchain.
    unsafe fn create(&mut self, driver: &Driver, functions: &DeviceFn) -> Result<(), Failure> {
        let instance = &driver.gpu.instance;
        if self.surface.is_null() {
            let create = instance.headless.create_headless_surface_ext;
            let info = vk::HeadlessSurfaceCreateInfoEXT::default();
            // SAFETY: The caller guarantees the extension.
            let mut result =
                unsafe { create(instance.vk.handle(), &info, ptr::null(), &mut self.surface) };
            // An old loader knows only the extensions that the program has asked for itself.
            if result == vk::Result::SUCCESS && self.surface.is_null() {
                result = vk::Result::ERROR_EXTENSION_NOT_PRESENT;
            }
            named("vkCreateHeadlessSurfaceEXT", result.result())?;
        }
        let device = driver.vk.handle();
        if self.handle.is_null() {
            // SAFETY: The surface exists.
            let info = unsafe { self.description(driver) }?;
            let create = functions.create_swapchain_khr;
            // SAFETY: The description has only what the surface allows.
            let result = unsafe { create(device, &info, ptr::null(), &mut self.handle) };
            named("vkCreateSwapchainKHR", result.result())?;
        }
        let get = functions.get_swapchain_images_khr;
        // SAFETY: The swapchain exists, and `list` gives room for its count.
        let images = list(|count, items| unsafe { get(device, self.handle, count, items) });
        self.images = named("vkGetSwapchainImagesKHR", images)?;
        Ok(())
    }

    /// # Safety
    ///
    /// The surface must exist.
    unsafe fn description(
        &self,
        driver: &Driver,
    ) -> Result<vk::SwapchainCreateInfoKHR<'static>, Failure> {
        let functions = &driver.gpu.instance.surface;
        let gpu = driver.gpu.handle;
        let mut limits = vk::SurfaceCapabilitiesKHR::default();
        let get_limits = functions.get_physical_device_surface_capabilities_khr;
        // SAFETY: The caller guarantees the surface.
        let result = unsafe { get_limits(gpu, self.surface, &mut limits) };
        named("vkGetPhysicalDeviceSurfaceCapabilitiesKHR", result.result())?;

        let get_formats = functions.get_physical_device_surface_formats_khr;
        // SAFETY: The caller guarantees the surface, and `list` gives room for its count.
        let formats = list(|count, items| unsafe { get_formats(gpu, self.surface, count, items) });
        let first = |formats: Vec<vk::SurfaceFormatKHR>| {
            formats
                .first()
                .copied()
                .ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)
        };
        let format = named(
            "vkGetPhysicalDeviceSurfaceFormatsKHR",
            formats.and_then(first),
        )?;
        Ok(vk::SwapchainCreateInfoKHR::default()
            .surface(self.surface)
            .min_image_count(limits.min_image_count)
            .image_format(format.format)
            .image_color_space(format.color_space)
            .image_extent(limits.min_image_extent)
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT)
            .pre_transform(limits.current_transform)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO))
    }

    /// Presents an image. `batch` must be as new, and is so again if this succeeds.
    ///
    /// # Safety
    ///
    /// The instance and the device must have the extensions for a headless swapchain. The queue
    /// must be idle and of the batch's family, and the calling thread must have it to itself.
    pub(super) unsafe fn present(
        &mut self,
        driver: &Driver,
        functions: &DeviceFn,
        queue: Queue,
        batch: &mut Batch,
    ) -> Result<(), Failure> {
        // SAFETY: The caller guarantees the extensions.
        unsafe { self.create(driver, functions) }?;
        let mut index = 0;
        let acquire = functions.acquire_next_image_khr;
        let no_semaphore = vk::Semaphore::null();
        let device = driver.vk.handle();
        // SAFETY: The swapchain exists, and the fence of a new batch is not signalled.
        let result = unsafe {
            acquire(
                device,
                self.handle,
                TIMEOUT_NS,
                no_semaphore,
                batch.fence(),
                &mut index,
            )
        };
        named(
            "vkAcquireNextImageKHR",
            result.result().and_then(|()| renew(driver, batch)),
        )?;

        let image = self.images[index as usize];
        let buffer = batch.record(driver, |commands| make_presentable(commands, image));
        let result = buffer.and_then(|buffer| {
            // SAFETY: The caller guarantees the queue, and the fence has been reset.
            unsafe { driver.submit(queue, &[buffer], batch.fence()) }
        });
        named("vkQueueSubmit", result.and_then(|()| renew(driver, batch)))?;

        let handles = [self.handle];
        let indices = [index];
        let info = vk::PresentInfoKHR::default()
            .swapchains(&handles)
            .image_indices(&indices);
        // SAFETY: The caller guarantees the queue, and the image is acquired, ready and not in use.
        let result = unsafe { (functions.queue_present_khr)(queue.handle, &info) };
        named("vkQueuePresentKHR", result.result())
    }

    /// # Safety
    ///
    /// The device must be idle.
    pub(super) unsafe fn destroy(self, driver: &Driver, functions: &DeviceFn) {
        let instance = &driver.gpu.instance;
        if !self.handle.is_null() {
            // SAFETY: The caller guarantees that it is not in use.
            unsafe {
                (functions.destroy_swapchain_khr)(driver.vk.handle(), self.handle, ptr::null())
            };
        }
        if !self.surface.is_null() {
            let destroy = instance.surface.destroy_surface_khr;
            // SAFETY: Its swapchain has gone.
            unsafe { destroy(instance.vk.handle(), self.surface, ptr::null()) };
        }
    }
}

/// Waits for a batch's fence, and makes the batch as new.
fn renew(driver: &Driver, batch: &mut Batch) -> VkResult<()> {
    if !batch.wait(driver, TIMEOUT_NS)? {
        return Err(vk::Result::TIMEOUT);
    }
    // SAFETY: The fence has been signalled.
    unsafe { batch.reset(driver) }
}

fn make_presentable(commands: Commands<'_>, image: vk::Image) {
    let whole = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(1);
    let transition = vk::ImageMemoryBarrier::default()
        .old_layout(vk::ImageLayout::UNDEFINED)
        .new_layout(vk::ImageLayout::PRESENT_SRC_KHR)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .image(image)
        .subresource_range(whole);
    let stages = vk::PipelineStageFlags::ALL_COMMANDS;
    let flags = vk::DependencyFlags::empty();
    // SAFETY: The image has been acquired, and has one level and one layer of colour.
    unsafe {
        commands.vk.cmd_pipeline_barrier(
            commands.buffer,
            stages,
            stages,
            flags,
            &[],
            &[],
            &[transition],
        )
    };
}
