// SPDX-License-Identifier: MIT

//! The driver: one PMU for each GPU that the agent reports.
//!
//! Messages from userspace arrive in `files.rs`. They go to the [`Registry`], which holds the GPUs,
//! and from there to one GPU (`gpu.rs`). perf calls that GPU directly.
//!
//! # Locks
//!
//! The locks are taken in the order of this table.
//!
//! | Lock | Kind | Covers |
//! |---|---|---|
//! | `Registry::pmus` | Mutex | The registrations with perf, and all of attaching a GPU |
//! | `Registry::gpus` | Mutex | The list of GPUs |
//! | `Gpu::state` | Raw spinlock | The events, the plan and the totals of one GPU |
#![forbid(unsafe_code)]

/// Logs a line that users or the agent can provoke, so it is rate-limited. perf tells people to
/// search the log for "perf", so lines about events should have that word.
macro_rules! log {
    ($level:ident, $($arguments:tt)*) => {
        if $crate::sys::may_log() {
            kernel::$level!("{}\n", core::format_args!($($arguments)*));
        }
    };
}

mod attributes;
mod files;
mod gpu;
mod registry;
mod settings;

pub(crate) use self::settings::Settings;

use core::ffi::CStr;

use kernel::{prelude::*, sync::Arc};

use self::files::{AgentFile, ControlFile};
use self::registry::Registry;
use crate::perf;
use crate::pmu_core::protocol;
use crate::sys::{self, proc::Directory};

/// The program that starts the agent's service, or the agent itself where there is no systemd.
const AGENT_LAUNCHER: &CStr = c"/usr/libexec/amdgpu_pmu/start-agent";

/// The driver, for as long as the module is loaded.
///
/// Unloading takes three steps. `drop` ends the agent's waits. Dropping the directory then waits
/// for the calls from userspace that are in progress. It holds the last reference to the registry,
/// so the PMUs are unregistered only when no call from the agent is left.
pub(crate) struct LoadedDriver {
    registry: Arc<Registry>,
    _proc_directory: Directory<Registry>,
}

impl LoadedDriver {
    /// Makes the driver's files, and starts the agent if the settings say so.
    ///
    /// perf reads sysfs before it opens an event. If this starts the agent, it therefore sleeps
    /// until every GPU has its PMU, or until `load_wait_ms` have passed.
    pub(crate) fn new(module: &'static ThisModule, settings: Settings) -> Result<Self> {
        settings.validate()?;
        perf::check_layout()?;
        if sys::is_kernel_untested() {
            log!(
                pr_warn,
                "this kernel is newer than any that the module was tested on; if perf keeps time \
                 differently here, counts that lost time are scaled wrongly"
            );
        }
        let registry = Registry::new(module, settings)?;
        let path = sys::to_c_string(protocol::DIRECTORY)?;
        let proc_directory = Directory::new(&path, registry.clone())?;

        proc_directory.add::<ControlFile>()?;
        proc_directory.add::<AgentFile>()?;

        // An agent can connect now, and perf can then open events. Nothing may fail from here on,
        // because the kernel frees a module that fails to load, whoever holds a reference to it.
        let driver = Self {
            registry,
            _proc_directory: proc_directory,
        };
        if settings.start_agent {
            driver.start_agent(&settings);
        } else {
            log!(
                pr_info,
                "perf can count nothing until an agent connects; run 'gpmu agent'"
            );
        }
        Ok(driver)
    }

    /// Starts the agent, and waits until it has reported the GPUs. If the agent does not start or
    /// does not answer, that is only logged, since an agent can still connect later.
    fn start_agent(&self, settings: &Settings) {
        if let Err(error) = sys::spawn(AGENT_LAUNCHER) {
            let path = AGENT_LAUNCHER.to_str().unwrap_or_default();
            let errno = error.to_errno();
            log!(
                pr_warn,
                "perf can count nothing: {path} did not start (error {errno}); \
                 run 'make install', or 'gpmu agent'"
            );
            return;
        }

        let is_ready = self.registry.wait_until_ready(settings.load_wait_ns());
        if !is_ready {
            log!(
                pr_warn,
                "perf can count nothing yet: no agent reported the GPUs within {} ms; \
                 run 'gpmu doctor'",
                settings.load_wait_ms
            );
        }
    }
}

impl Drop for LoadedDriver {
    fn drop(&mut self) {
        self.registry.shutdown();
    }
}
