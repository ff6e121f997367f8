//! The compute shaders of a device: their names and sizes and, on RADV, their registers and code.

#[forbid(unsafe_code)]
pub mod assembly;
mod inspect;
#[forbid(unsafe_code)]
pub mod spirv;

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ash::vk;
use gpmu_wire::vulkan;
use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};

use self::inspect::Compiled;
pub(crate) use self::inspect::Inspector;
pub(crate) use self::spirv::Specialization;
use self::spirv::WorkgroupSizes;

/// A name that the program may give, change or take away at any time.
type GivenName = Mutex<Option<Arc<str>>>;

/// Returns a name or a label of the program's, cut to the length of a scope's, unless it is empty.
pub(crate) fn name_of(text: &CStr) -> Option<Arc<str>> {
    let text = text.to_string_lossy();
    let name: String = text.chars().take(gpmu_scope::MAX_NAME).collect();
    (!name.is_empty()).then(|| name.into())
}

/// What the layer keeps of a SPIR-V module.
#[derive(Clone, Default)]
pub(crate) struct Module {
    /// A hash that has been fed the module's code.
    hasher: Sha256,
    sizes: Arc<WorkgroupSizes>,
    name: Arc<GivenName>,
}

impl Module {
    pub(crate) fn parse(code: &[u32]) -> Self {
        let bytes = Vec::from_iter(code.iter().flat_map(|word| word.to_le_bytes()));
        Self {
            hasher: Sha256::new_with_prefix(bytes),
            sizes: Arc::new(WorkgroupSizes::parse(code)),
            name: Arc::default(),
        }
    }
}

/// A compute pipeline or shader object. It outlives that for as long as commands refer to it.
#[derive(Default)]
pub(crate) struct Shader {
    /// This differs between any two shaders of a process, but is 0 for one that is not known.
    pub(crate) serial: u64,
    entry_point: String,
    /// The hash of the code and its specialization, which is the same in every run.
    pub(crate) hash: u32,
    /// The work-items of a workgroup along each axis, or 0 if they are not known.
    pub(crate) workgroup: [u32; 3],
    name: GivenName,
    module_name: Arc<GivenName>,
    pub(crate) compiled: Option<Compiled>,
}

impl Shader {
    pub(crate) fn new(module: &Module, entry_point: &CStr, values: &Specialization) -> Self {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);

        let mut hasher = module.hasher.clone();
        for (id, value) in values {
            hasher.update(id.to_le_bytes());
            hasher.update(value);
        }
        let digest = hasher.finalize();
        let workgroup = module.sizes.of(entry_point.to_bytes(), values);
        Self {
            serial: NEXT_SERIAL.fetch_add(1, Relaxed),
            entry_point: name_of(entry_point).unwrap_or_default().to_string(),
            hash: u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]),
            workgroup: workgroup.unwrap_or_default(),
            name: Mutex::default(),
            module_name: Arc::clone(&module.name),
            compiled: None,
        }
    }

    pub(crate) fn set_name(&self, name: Option<Arc<str>>) {
        *self.name.lock() = name;
    }

    /// Returns the name that the program has given the shader, or else its module.
    pub(crate) fn given_name(&self) -> Option<Arc<str>> {
        let name = self.name.lock().clone();
        name.or_else(|| self.module_name.lock().clone())
    }

    pub(crate) fn name_by_hash(&self) -> Arc<str> {
        vulkan::name_by_hash(&self.entry_point, self.hash).into()
    }

    /// Returns the hash by which RADV's captures know the pipeline.
    pub(crate) fn driver_hash(&self) -> Option<u64> {
        self.compiled.as_ref()?.hash
    }
}

/// What a program can bind in order to dispatch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    Pipeline(vk::Pipeline),
    Shader(vk::ShaderEXT),
}

/// The modules and compute shaders that a device has.
#[derive(Default)]
pub(crate) struct Shaders {
    modules: Mutex<HashMap<vk::ShaderModule, Module>>,
    shaders: RwLock<HashMap<Object, Arc<Shader>>>,
    /// This is `None` unless the driver is RADV.
    inspector: Option<Inspector>,
}

impl Shaders {
    pub(crate) fn new(inspector: Option<Inspector>) -> Self {
        Self {
            inspector,
            ..Self::default()
        }
    }

    pub(crate) fn add_module(&self, handle: vk::ShaderModule, module: Module) {
        self.modules.lock().insert(handle, module);
    }

    /// Returns a module. It is empty if the handle is null, as for a pipeline made from a binary.
    pub(crate) fn module(&self, handle: vk::ShaderModule) -> Module {
        self.modules
            .lock()
            .get(&handle)
            .cloned()
            .unwrap_or_default()
    }

    /// Names a module, and returns the shaders that have been made from it.
    pub(crate) fn name_module(
        &self,
        handle: vk::ShaderModule,
        name: Option<Arc<str>>,
    ) -> Vec<Arc<Shader>> {
        let module = self.module(handle);
        *module.name.lock() = name;
        let shaders = self.shaders.read();
        let is_of_module = |shader: &&Arc<Shader>| Arc::ptr_eq(&shader.module_name, &module.name);
        shaders.values().filter(is_of_module).cloned().collect()
    }

    pub(crate) fn remove_module(&self, handle: vk::ShaderModule) {
        self.modules.lock().remove(&handle);
    }

    /// Returns the flags that the layer adds to those of a new pipeline.
    pub(crate) fn flags_to_add(&self, flags: vk::PipelineCreateFlags) -> vk::PipelineCreateFlags {
        let inspector = self.inspector.as_ref();
        inspector.map_or(Default::default(), |inspector| {
            inspector.flags_to_add(flags)
        })
    }

    /// Returns the shader, with what the driver says of its pipeline.
    ///
    /// # Safety
    ///
    /// `pipeline` must be a compute pipeline of this device that was made with these flags.
    pub(crate) unsafe fn with_statistics(
        &self,
        mut shader: Shader,
        pipeline: vk::Pipeline,
        flags: vk::PipelineCreateFlags,
    ) -> Shader {
        if let Some(inspector) = &self.inspector {
            // SAFETY: The caller guarantees the pipeline and its flags.
            shader.compiled = unsafe { inspector.describe(pipeline, flags) };
        }
        shader
    }

    pub(crate) fn add(&self, object: Object, shader: Shader) {
        self.shaders.write().insert(object, Arc::new(shader));
    }

    pub(crate) fn find(&self, object: Object) -> Option<Arc<Shader>> {
        self.shaders.read().get(&object).cloned()
    }

    pub(crate) fn remove(&self, object: Object) {
        self.shaders.write().remove(&object);
    }
}
