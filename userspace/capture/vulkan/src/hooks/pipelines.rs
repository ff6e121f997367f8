//! The hooks that tell the layer of compute shaders, and of their names.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::vk::{self, Handle};
use gpmu_wire::Report;

use super::call::{UNKNOWN, call};
use crate::device::{Device, Work};
use crate::loader::{self, array};
use crate::shaders::{Module, Object, Shader, Specialization, name_of};

const PIPELINE_BINARY_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_002);

type Flags2<'a> = vk::PipelineCreateFlags2CreateInfoKHR<'a>;

/// # Safety
///
/// `code` must have `bytes` bytes, unless that is 0.
unsafe fn parse_module(code: *const u32, bytes: usize) -> Module {
    let words = u32::try_from(bytes / size_of::<u32>()).unwrap_or(0);
    // SAFETY: The caller guarantees the words.
    Module::parse(unsafe { array(code, words) })
}

/// # Safety
///
/// `info` must be null or valid.
unsafe fn read_specialization(info: *const vk::SpecializationInfo<'_>) -> Specialization {
    let mut values = Specialization::new();
    // SAFETY: The caller guarantees the structure.
    let Some(info) = (unsafe { info.as_ref() }) else {
        return values;
    };
    // SAFETY: A valid structure has these arrays.
    let (entries, data) = unsafe {
        (
            array(info.p_map_entries, info.map_entry_count),
            array(info.p_data.cast::<u8>(), info.data_size as u32),
        )
    };
    for entry in entries {
        let rest = data.get(entry.offset as usize..).unwrap_or_default();
        let value = rest.get(..entry.size).unwrap_or_default();
        values.insert(entry.constant_id, value.to_vec());
    }
    values
}

/// Returns the name that a `pNext` chain gives to a shader.
///
/// # Safety
///
/// `chain` must be null or valid.
unsafe fn name_in(chain: *const c_void) -> Option<Arc<str>> {
    // SAFETY: The caller guarantees the chain, in which a name is null or a string.
    unsafe {
        let info = loader::find::<vk::DebugUtilsObjectNameInfoEXT<'_>>(chain)?;
        name_of(info.object_name_as_c_str()?)
    }
}

/// # Safety
///
/// `stage` must be the stage of a pipeline that has just been made.
unsafe fn shader_of_stage(device: &Device, stage: &vk::PipelineShaderStageCreateInfo) -> Shader {
    // SAFETY: The caller guarantees all that the stage points to.
    unsafe {
        let module = match loader::find::<vk::ShaderModuleCreateInfo<'_>>(stage.p_next) {
            Some(inline) => parse_module(inline.p_code, inline.code_size),
            None => device.shaders.module(stage.module),
        };
        let entry_point = stage.name_as_c_str().unwrap_or_default();
        let specialization = read_specialization(stage.p_specialization_info);
        let shader = Shader::new(&module, entry_point, &specialization);
        shader.set_name(name_in(stage.p_next));
        shader
    }
}

/// Gives the recorder the name of a pipeline, if RADV may capture that.
fn report_name(device: &Device, shader: &Shader) {
    let (Work::Capture(_), Some(hash)) = (&device.work, shader.driver_hash()) else {
        return;
    };
    let name = shader.given_name().unwrap_or_else(|| shader.name_by_hash());
    let name = name.to_string();
    device
        .link
        .lock()
        .send(&Report::PipelineName { hash, name });
}

pub(super) unsafe extern "system" fn create_shader_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::ShaderModule,
) -> vk::Result {
    let call = call!(device, create_shader_module, UNKNOWN);
    // SAFETY: The arguments are the program's.
    let result = unsafe { (call.next)(device, info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: The program's contract guarantees the code, and the call has set the handle.
        call.device.guard(|| unsafe {
            let module = parse_module((*info).p_code, (*info).code_size);
            call.device.shaders.add_module(*created, module);
        });
    }
    result
}

pub(super) unsafe extern "system" fn destroy_shader_module(
    device: vk::Device,
    module: vk::ShaderModule,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let call = call!(device, destroy_shader_module);
    call.device.shaders.remove_module(module);
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, module, allocator) }
}

/// A copy of what the program asks for a pipeline, with the flags that RADV needs to describe it.
struct Request<'a> {
    info: vk::ComputePipelineCreateInfo<'a>,
    /// This takes the place of the first structure of the chain.
    _flags2: Option<Box<Flags2<'a>>>,
    /// The flags that the pipeline is made with, or none if RADV must not be asked about it.
    flags: vk::PipelineCreateFlags,
}

impl<'a> Request<'a> {
    /// # Safety
    ///
    /// `info` must be valid.
    unsafe fn new(device: &Device, mut info: vk::ComputePipelineCreateInfo<'a>) -> Self {
        // A pipeline that is made from a binary has no assembly, and RADV crashes if asked for it.
        // SAFETY: The caller guarantees the chain.
        if unsafe { loader::has(info.p_next, PIPELINE_BINARY_INFO) } {
            return Self {
                info,
                _flags2: None,
                flags: vk::PipelineCreateFlags::empty(),
            };
        }
        // SAFETY: The caller guarantees the chain.
        let flags2 = unsafe { loader::find::<Flags2<'a>>(info.p_next) };
        let Some(flags2) = flags2 else {
            info.flags |= device.shaders.flags_to_add(info.flags);
            return Self {
                info,
                _flags2: None,
                flags: info.flags,
            };
        };
        // The low half of the newer flags has the same bits as the older ones.
        let mut flags = vk::PipelineCreateFlags::from_raw(flags2.flags.as_raw() as u32);
        // Structures of unknown sizes cannot be copied, so only the first can be replaced.
        let mut copy = None;
        if std::ptr::addr_eq(flags2, info.p_next) {
            flags |= device.shaders.flags_to_add(flags);
            let all = flags2.flags | vk::PipelineCreateFlags2KHR::from_raw(flags.as_raw().into());
            let replacement = copy.insert(Box::new(flags2.flags(all)));
            info.p_next = (&raw const **replacement).cast();
        }
        Self {
            info,
            _flags2: copy,
            flags,
        }
    }
}

pub(super) unsafe extern "system" fn create_compute_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::Pipeline,
) -> vk::Result {
    let call = call!(device, create_compute_pipelines, UNKNOWN);
    let mut requests = Vec::new();
    // SAFETY: The program's contract guarantees the array.
    for &info in unsafe { array(infos, count) } {
        // SAFETY: It also guarantees each item.
        requests.push(unsafe { Request::new(&call.device, info) });
    }
    let infos = Vec::from_iter(requests.iter().map(|request| request.info));
    // SAFETY: The arguments are the program's, with flags whose feature the device has.
    let result = unsafe { (call.next)(device, cache, count, infos.as_ptr(), allocator, created) };

    // SAFETY: The call has set each handle, and those of pipelines that it did not make are null.
    let pipelines = unsafe { array(created, count) };
    for (request, &pipeline) in requests.iter().zip(pipelines) {
        if pipeline.is_null() {
            continue;
        }
        call.device.guard(|| {
            let shaders = &call.device.shaders;
            // SAFETY: The pipeline has just been made, from this stage and with these flags.
            let shader = unsafe {
                let shader = shader_of_stage(&call.device, &request.info.stage);
                shaders.with_statistics(shader, pipeline, request.flags)
            };
            report_name(&call.device, &shader);
            shaders.add(Object::Pipeline(pipeline), shader);
        });
    }
    result
}

pub(super) unsafe extern "system" fn destroy_pipeline(
    device: vk::Device,
    pipeline: vk::Pipeline,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let call = call!(device, destroy_pipeline);
    call.device.shaders.remove(Object::Pipeline(pipeline));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, pipeline, allocator) }
}

/// # Safety
///
/// `info` must be that of a shader object that has just been made.
unsafe fn shader_of_object(info: &vk::ShaderCreateInfoEXT<'_>) -> Shader {
    // SAFETY: The caller guarantees all that the structure points to. Code of either type is
    // aligned for words.
    unsafe {
        let module = parse_module(info.p_code.cast(), info.code_size);
        let entry_point = info.name_as_c_str().unwrap_or_default();
        Shader::new(
            &module,
            entry_point,
            &read_specialization(info.p_specialization_info),
        )
    }
}

pub(super) unsafe extern "system" fn create_shaders(
    device: vk::Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::ShaderEXT,
) -> vk::Result {
    let call = call!(device, create_shaders, UNKNOWN);
    // SAFETY: The arguments are the program's.
    let result = unsafe { (call.next)(device, count, infos, allocator, created) };
    // SAFETY: The program's contract guarantees the array, and the call has set each handle.
    let objects = unsafe { array(infos, count).iter().zip(array(created, count)) };
    for (info, &object) in objects {
        if info.stage == vk::ShaderStageFlags::COMPUTE && !object.is_null() {
            call.device.guard(|| {
                // SAFETY: The object has just been made from this.
                let shader = unsafe { shader_of_object(info) };
                call.device.shaders.add(Object::Shader(object), shader);
            });
        }
    }
    result
}

pub(super) unsafe extern "system" fn destroy_shader(
    device: vk::Device,
    shader: vk::ShaderEXT,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let call = call!(device, destroy_shader);
    call.device.shaders.remove(Object::Shader(shader));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, shader, allocator) }
}

fn name_object(device: &Device, kind: vk::ObjectType, handle: u64, name: Option<&CStr>) {
    let name = name.and_then(name_of);
    let object = match kind {
        vk::ObjectType::PIPELINE => Object::Pipeline(Handle::from_raw(handle)),
        vk::ObjectType::SHADER_EXT => Object::Shader(Handle::from_raw(handle)),
        vk::ObjectType::SHADER_MODULE => {
            for shader in device.shaders.name_module(Handle::from_raw(handle), name) {
                report_name(device, &shader);
            }
            return;
        }
        _ => return,
    };
    if let Some(shader) = device.shaders.find(object) {
        shader.set_name(name);
        report_name(device, &shader);
    }
}

pub(super) unsafe extern "system" fn set_object_name(
    device: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT<'_>,
) -> vk::Result {
    let call = call!(device, set_object_name, vk::Result::SUCCESS);
    // SAFETY: The program's contract guarantees the structure, whose name is null or a string.
    call.device.guard(|| unsafe {
        let info = &*info;
        let name = info.object_name_as_c_str();
        name_object(&call.device, info.object_type, info.object_handle, name);
    });
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, info) }
}
