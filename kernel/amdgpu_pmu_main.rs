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

use core::borrow::Borrow;

use kernel::prelude::*;

module! {
    type: AmdgpuPmu,
    name: "amdgpu_pmu",
    authors: ["The amdgpu_pmu authors"],
    description: "perf PMU for AMD GPU hardware counters",
    license: "Dual MIT/GPL",
    params: {
        poll_ms: u32 {
            default: 10,
            description: "Milliseconds between polls of the counters, 1 to 1000 (default: 10)",
        },
        load_wait_ms: u32 {
            default: 10000,
            description: "How long loading waits for the agent to report the GPUs, \
                          up to 60000 (default: 10000)",
        },
        start_agent: u32 {
            default: 1,
            description: "Whether loading starts the agent (default: 1)",
        },
        cpu: u32 {
            default: 0,
            description: "The CPU that holds the events, while it is online (default: 0)",
        },
        debug: u32 {
            default: 0,
            description: "Whether to log every event and plan (default: 0)",
        },
    },
}

struct AmdgpuPmu {
    _driver: driver::LoadedDriver,
}

/// Returns the value of a module parameter. Linux 7.2 gives it by reference, and later versions by
/// value.
fn value_of(parameter: impl Borrow<u32>) -> u32 {
    *parameter.borrow()
}

impl kernel::Module for AmdgpuPmu {
    fn init(module: &'static ThisModule) -> Result<Self> {
        let settings = driver::Settings {
            poll_ms: value_of(module_parameters::poll_ms.value()),
            load_wait_ms: value_of(module_parameters::load_wait_ms.value()),
            start_agent: value_of(module_parameters::start_agent.value()) != 0,
            preferred_cpu: value_of(module_parameters::cpu.value()),
            debug: value_of(module_parameters::debug.value()) != 0,
        };
        Ok(Self {
            _driver: driver::LoadedDriver::new(module, settings)?,
        })
    }
}
