//! Describes GPUs, kernels and code objects to the recorder, before their first use.

use gpmu_link::{Link, Subject};
use gpmu_wire::Report;

use crate::kernels::Kernel;
use crate::runtime::Gpu;

pub(super) fn gpu(link: &mut Link, gpu: &Gpu) {
    if link.is_new(Subject::Gpu(gpu.id)) {
        link.send(&Report::Gpu {
            id: gpu.id,
            chip: gpu.chip.clone(),
        });
    }
}

/// Describes a kernel and its code object. Code whose kernels never run is thus never sent.
pub(super) fn kernel(link: &mut Link, kernel: &Kernel) {
    if !link.is_new(Subject::Kernel(kernel.id)) {
        return;
    }
    if let Some(code) = &kernel.code {
        if link.is_new(Subject::Code(code.id)) {
            let report = Report::Code {
                id: code.id,
                uri: code.loaded.uri.clone(),
            };
            link.send_code(&report, &code.loaded.elf);
        }
    }
    link.send(&Report::Kernel {
        id: kernel.id,
        symbol: kernel.symbol.clone(),
        code: kernel.code.as_ref().map(|code| code.id),
    });
}
