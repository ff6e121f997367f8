//! Finds the kernels in a profile's code objects.

use foldhash::HashMap;
use gpmu_code::{CodeObject, Kernel, name, target};
use gpmu_profile::{Launch, Profile};

/// A kernel with the code object that holds it.
#[derive(Clone, Copy)]
pub(super) struct CompiledKernel<'a> {
    pub(super) object: &'a CodeObject,
    pub(super) kernel: &'a Kernel,
}

impl CompiledKernel<'_> {
    fn has_registers_of(self, launch: &Launch) -> bool {
        let used = &self.kernel.resources;
        [launch.vgpr, launch.agpr, launch.sgpr] == [used.vgpr, used.agpr, used.sgpr].map(Some)
    }

    /// The name to show. Every Vulkan shader of a stage has the same symbol, so a shader is named
    /// after its pipeline, unless the capture has a name for it.
    pub(super) fn display_name(self) -> String {
        if let Some(name) = self.object.shader_name() {
            return name.into();
        }
        let symbol = &self.kernel.symbol;
        match self.object.pipeline_hash {
            Some([hash, _]) if self.object.kernels.len() == 1 => format!("pipeline {hash:016x}"),
            Some([hash, _]) => format!("pipeline {hash:016x} {symbol}"),
            None => name::demangle(symbol),
        }
    }
}

/// Every kernel of every code object of a profile.
pub(super) fn compiled_kernels(profile: &Profile) -> impl Iterator<Item = CompiledKernel<'_>> {
    profile.code.iter().flat_map(|object| {
        let kernels = object.kernels.iter();
        kernels.map(move |kernel| CompiledKernel { object, kernel })
    })
}

/// The compiled kernels by their short names. Profilers spell the full name in different ways.
pub(super) struct KernelIndex<'a> {
    by_short_name: HashMap<String, Vec<CompiledKernel<'a>>>,
}

impl<'a> KernelIndex<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let mut by_short_name: HashMap<String, Vec<_>> = HashMap::default();
        for compiled in compiled_kernels(profile) {
            let short_name = name::short(&compiled.kernel.symbol);
            by_short_name.entry(short_name).or_default().push(compiled);
        }
        Self { by_short_name }
    }

    /// The kernel that a launch ran under a name on a chip: the one with that full name, or else
    /// the only one with that short name. `chip` is empty if it is not known.
    pub(super) fn find(
        &self,
        kernel_name: &str,
        chip: &str,
        launch: &Launch,
    ) -> Option<CompiledKernel<'a>> {
        let mut candidates = self.by_short_name.get(&name::short(kernel_name))?.clone();
        if !chip.is_empty() {
            candidates.retain(|candidate| target::runs_on(&candidate.object.chip, chip));
        }
        // The runtime prefers code for the very chip to code for its family.
        let is_for_chip = |candidate: &CompiledKernel<'_>| candidate.object.chip == chip;
        if candidates.iter().any(is_for_chip) {
            candidates.retain(is_for_chip);
        }
        if let [only] = candidates[..] {
            return Some(only);
        }
        let key = name::key(kernel_name);
        candidates.retain(|candidate| name::key(&candidate.kernel.symbol) == key);
        // A program that tunes a kernel as it runs, as Triton does, has many of one name.
        let mut same_registers = candidates.iter();
        let exact = same_registers.find(|candidate| candidate.has_registers_of(launch));
        exact.or(candidates.first()).copied()
    }
}
