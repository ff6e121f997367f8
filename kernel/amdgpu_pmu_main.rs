// SPDX-License-Identifier: MIT

//! A perf PMU for the hardware counters of AMD GPUs.
//!
//! ```text
//! modprobe amdgpu_pmu
//! perf list amdgpu_pmu
//! perf stat -a -e amdgpu_pmu/sq_waves,se=1,by_se/ ./program
//! ```
//!
//! The module touches no GPU register. It tells a userspace agent what to count, and the agent has
//! the GPU's command processor do it. `docs/architecture.md` says why.
//!
//! | Directory | Job |
//! |---|---|
//! | `core` | Events, slots, totals and the agent protocol. Userspace compiles the same files |
//! | `sys` | Safe forms of the kernel services that the `kernel` crate lacks |
//! | `perf` | A safe wrapper over `struct pmu`, which knows nothing of AMD |
//! | `driver` | One PMU for each GPU, built from the other three without `unsafe` |

mod driver;
mod perf;
// The module uses only a part of what this library offers to userspace.
#[path = "core/src/lib.rs"]
#[allow(dead_code, unused_imports, unreachable_pub)]
mod pmu_core;
mod sys;

use kernel::prelude::*;

// `sys/shim.c` declares the author and the parameters, for which this macro has no syntax that
// every kernel knows.
module! {
    type: AmdgpuPmu,
    name: "amdgpu_pmu",
    description: "perf PMU for AMD GPU hardware counters",
    license: "Dual MIT/GPL",
}

struct AmdgpuPmu {
    _driver: driver::LoadedDriver,
}

impl kernel::Module for AmdgpuPmu {
    fn init(module: &'static ThisModule) -> Result<Self> {
        let settings = driver::Settings::from(sys::parameters());
        Ok(Self {
            _driver: driver::LoadedDriver::new(module, settings)?,
        })
    }
}
