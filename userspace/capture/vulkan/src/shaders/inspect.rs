//! Asks RADV about a pipeline, through `VK_KHR_pipeline_executable_properties`.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};

use ash::khr::pipeline_executable_properties::DeviceFn;
use ash::vk::{self, PipelineCreateFlags as Flags};
use gpmu_wire::vulkan::Statistics;

use super::assembly;
use crate::driver::list;

/// What RADV has made of a shader.
pub(crate) struct Compiled {
    pub(super) hash: Option<u64>,
    pub(crate) statistics: Option<Statistics>,
    /// The machine code, which is empty if RADV has not given it.
    pub(crate) code: Vec<u8>,
}

/// The extension's functions on one device.
pub(crate) struct Inspector {
    device: vk::Device,
    functions: DeviceFn,
    wants_code: bool,
}

impl Inspector {
    pub(crate) fn new(
        device: vk::Device,
        load: impl FnMut(&CStr) -> *const c_void,
        wants_code: bool,
    ) -> Self {
        Self {
            device,
            functions: DeviceFn::load(load),
            wants_code,
        }
    }

    pub(super) fn flags_to_add(&self, flags: Flags) -> Flags {
        // RADV looks in no cache for a pipeline whose code is wanted, so one that may not be
        // compiled would fail.
        if flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
            return Flags::empty();
        }
        if self.wants_code {
            return Flags::CAPTURE_STATISTICS_KHR | Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        Flags::CAPTURE_STATISTICS_KHR
    }

    /// # Safety
    ///
    /// `pipeline` must be a compute pipeline of this device that was made with these flags.
    pub(super) unsafe fn describe(&self, pipeline: vk::Pipeline, flags: Flags) -> Option<Compiled> {
        if !flags.contains(Flags::CAPTURE_STATISTICS_KHR) {
            return None;
        }
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
        let get_executables = self.functions.get_pipeline_executable_properties_khr;
        let executables = list(|count, items| {
            // SAFETY: The caller guarantees the pipeline, and `list` gives room for its count.
            unsafe { get_executables(self.device, &info, count, items) }
        });
        let wave = executables.ok()?.first()?.subgroup_size;

        let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        // SAFETY: The pipeline has the flag, and has a first executable.
        let numbers = unsafe { self.numbers(&executable) }?;
        let mut code = None;
        if self.wants_code && flags.contains(Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR) {
            // SAFETY: The same holds for this flag.
            let text = unsafe { self.assembly(&executable) };
            let size = numbers.get("Code size");
            code = text
                .zip(size)
                .and_then(|(text, &size)| assembly::machine_code(&text, size));
        }
        Some(Compiled {
            hash: numbers.get("Driver pipeline hash").copied(),
            statistics: statistics_of(&numbers, wave),
            code: code.unwrap_or_default(),
        })
    }

    /// Returns the statistics that are whole numbers, by their names.
    ///
    /// # Safety
    ///
    /// The executable must exist, and its pipeline must capture statistics.
    unsafe fn numbers(
        &self,
        executable: &vk::PipelineExecutableInfoKHR<'_>,
    ) -> Option<HashMap<String, u64>> {
        let get = self.functions.get_pipeline_executable_statistics_khr;
        let mut numbers = HashMap::new();
        // SAFETY: The caller guarantees the executable, and `list` gives room for its count.
        let all = list(|count, items| unsafe { get(self.device, executable, count, items) });
        for statistic in all.ok()? {
            if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                let name = statistic.name_as_c_str().ok()?.to_string_lossy();
                // SAFETY: The format says which member the union has.
                numbers.insert(name.into(), unsafe { statistic.value.u64 });
            }
        }
        Some(numbers)
    }

    /// # Safety
    ///
    /// The executable must exist, and its pipeline must capture internal representations.
    unsafe fn assembly(&self, executable: &vk::PipelineExecutableInfoKHR<'_>) -> Option<String> {
        let get = self
            .functions
            .get_pipeline_executable_internal_representations_khr;
        // SAFETY: The caller guarantees the executable, and `list` gives room for its count.
        let forms = list(|count, items| unsafe { get(self.device, executable, count, items) });
        let mut forms = forms.ok()?;
        let mut count = forms.len() as u32;
        let mut all = forms.iter_mut();
        let form = all.find(|form| form.name_as_c_str() == Ok(c"Assembly"))?;
        let mut text = vec![0u8; form.data_size];
        form.p_data = text.as_mut_ptr().cast();
        // SAFETY: The one form that has room has as much as it says.
        let result = unsafe { get(self.device, executable, &mut count, forms.as_mut_ptr()) };
        result.result().ok()?;
        Some(String::from_utf8_lossy(&text).into())
    }
}

/// The names are those of Mesa's `radv_pipeline.c`.
fn statistics_of(numbers: &HashMap<String, u64>, wave: u32) -> Option<Statistics> {
    let number = |name: &str| u32::try_from(*numbers.get(name)?).ok();
    Some(Statistics {
        wave,
        vgpr: number("VGPRs")?,
        sgpr: number("SGPRs")?,
        vgpr_spills: number("Spilled VGPRs")?,
        sgpr_spills: number("Spilled SGPRs")?,
        lds_bytes: number("LDS size")?,
        // RADV gives the scratch of a whole wave.
        scratch_bytes: number("Scratch size")?.checked_div(wave)?,
    })
}
