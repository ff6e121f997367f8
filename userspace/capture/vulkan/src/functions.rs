//! The functions of a device that the layer hooks, and the next layer's versions of them.

use std::ffi::CStr;
use std::mem::transmute;

use ash::vk;

/// Gives the list of functions to another macro. A row has the devices on which the hook is needed,
/// the hook, its type, and its names in Vulkan.
macro_rules! with_functions {
    ($declare:ident) => {
        $declare! {
            Always lifetime::destroy_device: PFN_vkDestroyDevice = c"vkDestroyDevice";

            Working pipelines::create_shader_module: PFN_vkCreateShaderModule
                = c"vkCreateShaderModule";
            Working pipelines::destroy_shader_module: PFN_vkDestroyShaderModule
                = c"vkDestroyShaderModule";
            Working pipelines::create_compute_pipelines: PFN_vkCreateComputePipelines
                = c"vkCreateComputePipelines";
            Working pipelines::destroy_pipeline: PFN_vkDestroyPipeline = c"vkDestroyPipeline";
            Timing pipelines::create_shaders: PFN_vkCreateShadersEXT = c"vkCreateShadersEXT";
            Timing pipelines::destroy_shader: PFN_vkDestroyShaderEXT = c"vkDestroyShaderEXT";
            Working pipelines::set_object_name: PFN_vkSetDebugUtilsObjectNameEXT
                = c"vkSetDebugUtilsObjectNameEXT";

            Timing memory::allocate_memory: PFN_vkAllocateMemory = c"vkAllocateMemory";
            Timing memory::free_memory: PFN_vkFreeMemory = c"vkFreeMemory";
            Timing memory::create_buffer: PFN_vkCreateBuffer = c"vkCreateBuffer";
            Timing memory::destroy_buffer: PFN_vkDestroyBuffer = c"vkDestroyBuffer";
            Timing memory::bind_buffer_memory: PFN_vkBindBufferMemory = c"vkBindBufferMemory";
            Timing memory::bind_buffer_memory2: PFN_vkBindBufferMemory2
                = c"vkBindBufferMemory2" | c"vkBindBufferMemory2KHR";

            Timing commands::create_pool: PFN_vkCreateCommandPool = c"vkCreateCommandPool";
            Timing commands::destroy_pool: PFN_vkDestroyCommandPool = c"vkDestroyCommandPool";
            Timing commands::allocate: PFN_vkAllocateCommandBuffers = c"vkAllocateCommandBuffers";
            Timing commands::free: PFN_vkFreeCommandBuffers = c"vkFreeCommandBuffers";
            Timing commands::begin: PFN_vkBeginCommandBuffer = c"vkBeginCommandBuffer";
            Timing commands::execute: PFN_vkCmdExecuteCommands = c"vkCmdExecuteCommands";
            Timing commands::bind_pipeline: PFN_vkCmdBindPipeline = c"vkCmdBindPipeline";
            Timing commands::bind_shaders: PFN_vkCmdBindShadersEXT = c"vkCmdBindShadersEXT";
            Timing commands::begin_label: PFN_vkCmdBeginDebugUtilsLabelEXT
                = c"vkCmdBeginDebugUtilsLabelEXT";
            Timing commands::end_label: PFN_vkCmdEndDebugUtilsLabelEXT
                = c"vkCmdEndDebugUtilsLabelEXT";
            Timing commands::insert_label: PFN_vkCmdInsertDebugUtilsLabelEXT
                = c"vkCmdInsertDebugUtilsLabelEXT";

            Timing work::dispatch: PFN_vkCmdDispatch = c"vkCmdDispatch";
            Timing work::dispatch_base: PFN_vkCmdDispatchBase
                = c"vkCmdDispatchBase" | c"vkCmdDispatchBaseKHR";
            Timing work::dispatch_indirect: PFN_vkCmdDispatchIndirect = c"vkCmdDispatchIndirect";
            Timing work::copy_buffer: PFN_vkCmdCopyBuffer = c"vkCmdCopyBuffer";
            Timing work::copy_buffer2: PFN_vkCmdCopyBuffer2
                = c"vkCmdCopyBuffer2" | c"vkCmdCopyBuffer2KHR";
            Timing work::copy_image: PFN_vkCmdCopyImage = c"vkCmdCopyImage";
            Timing work::copy_image2: PFN_vkCmdCopyImage2
                = c"vkCmdCopyImage2" | c"vkCmdCopyImage2KHR";
            Timing work::copy_to_image: PFN_vkCmdCopyBufferToImage = c"vkCmdCopyBufferToImage";
            Timing work::copy_to_image2: PFN_vkCmdCopyBufferToImage2
                = c"vkCmdCopyBufferToImage2" | c"vkCmdCopyBufferToImage2KHR";
            Timing work::copy_from_image: PFN_vkCmdCopyImageToBuffer = c"vkCmdCopyImageToBuffer";
            Timing work::copy_from_image2: PFN_vkCmdCopyImageToBuffer2
                = c"vkCmdCopyImageToBuffer2" | c"vkCmdCopyImageToBuffer2KHR";
            Timing work::update_buffer: PFN_vkCmdUpdateBuffer = c"vkCmdUpdateBuffer";
            Timing work::fill_buffer: PFN_vkCmdFillBuffer = c"vkCmdFillBuffer";
            Timing work::clear_image: PFN_vkCmdClearColorImage = c"vkCmdClearColorImage";
            Timing work::begin_pass: PFN_vkCmdBeginRenderPass = c"vkCmdBeginRenderPass";
            Timing work::begin_pass2: PFN_vkCmdBeginRenderPass2
                = c"vkCmdBeginRenderPass2" | c"vkCmdBeginRenderPass2KHR";
            Timing work::begin_rendering: PFN_vkCmdBeginRendering
                = c"vkCmdBeginRendering" | c"vkCmdBeginRenderingKHR";
            Timing work::blit: PFN_vkCmdBlitImage = c"vkCmdBlitImage";
            Timing work::blit2: PFN_vkCmdBlitImage2 = c"vkCmdBlitImage2" | c"vkCmdBlitImage2KHR";
            Timing work::trace_rays: PFN_vkCmdTraceRaysKHR = c"vkCmdTraceRaysKHR";
            Timing work::trace_rays_indirect: PFN_vkCmdTraceRaysIndirectKHR
                = c"vkCmdTraceRaysIndirectKHR";
            Timing work::build_structures: PFN_vkCmdBuildAccelerationStructuresKHR
                = c"vkCmdBuildAccelerationStructuresKHR";

            Working queues::get_queue: PFN_vkGetDeviceQueue = c"vkGetDeviceQueue";
            Working queues::get_queue2: PFN_vkGetDeviceQueue2 = c"vkGetDeviceQueue2";
            Working queues::begin_queue_label: PFN_vkQueueBeginDebugUtilsLabelEXT
                = c"vkQueueBeginDebugUtilsLabelEXT";
            Working queues::end_queue_label: PFN_vkQueueEndDebugUtilsLabelEXT
                = c"vkQueueEndDebugUtilsLabelEXT";
            Working queues::insert_queue_label: PFN_vkQueueInsertDebugUtilsLabelEXT
                = c"vkQueueInsertDebugUtilsLabelEXT";
            Capturing queues::bind_sparse: PFN_vkQueueBindSparse = c"vkQueueBindSparse";
            Capturing queues::present: PFN_vkQueuePresentKHR = c"vkQueuePresentKHR";
            Capturing queues::wait_for_queue: PFN_vkQueueWaitIdle = c"vkQueueWaitIdle";
            Capturing queues::wait_for_device: PFN_vkDeviceWaitIdle = c"vkDeviceWaitIdle";
            Working submit::submit: PFN_vkQueueSubmit = c"vkQueueSubmit";
            Working submit::submit2: PFN_vkQueueSubmit2 = c"vkQueueSubmit2" | c"vkQueueSubmit2KHR";
        }
    };
}
pub(crate) use with_functions;

macro_rules! declare_next {
    ($($need:ident $module:ident::$hook:ident: $type:ident = $($name:literal)|+;)*) => {
        /// The next layer's function for each hook, if the device has it.
        pub(crate) struct Next {
            $(pub(crate) $hook: Option<vk::$type>,)*
        }

        impl Next {
            /// # Safety
            ///
            /// `load` must give the function that has a name, or `None`.
            pub(crate) unsafe fn load(load: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
                Self {
                    $($hook: {
                        let function = [$($name),+].into_iter().find_map(&load);
                        // SAFETY: The function of these names has this type.
                        unsafe { transmute::<vk::PFN_vkVoidFunction, Option<vk::$type>>(function) }
                    },)*
                }
            }
        }
    };
}

with_functions!(declare_next);

/// The functions of `VK_EXT_debug_utils` are those of a device, but the extension is one of the
/// instance. So loaders and layers ask either for them.
pub(crate) fn is_debug_function(name: &CStr) -> bool {
    name.to_string_lossy().contains("DebugUtils")
}
