// SPDX-License-Identifier: MIT

//! The driver: one PMU for each GPU that the agent reports.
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

use kernel::{prelude::*, str::CString, sync::Arc};

use self::registry::Registry;
use crate::pmu_core::protocol;
use crate::sys::{self, proc::Directory};

const NS_PER_MS: u64 = 1_000_000;
/// Starts the agent's service, or the agent itself where there is no systemd.
const LAUNCHER: &CStr = c"/usr/libexec/amdgpu_pmu/start-agent";

/// The module's parameters.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) poll_ms: u32,
    pub(crate) load_wait_ms: u32,
    pub(crate) start_agent: bool,
    pub(crate) cpu: u32,
    pub(crate) debug: bool,
}

impl Settings {
    fn poll_ns(&self) -> u64 {
        u64::from(self.poll_ms) * NS_PER_MS
    }
}

/// The driver while the module is loaded.
pub(crate) struct Loaded {
    registry: Arc<Registry>,
    /// Dropped after `drop` has ended the agent's waits. The PMUs go with the last reference to
    /// the registry, when no call from the agent is left.
    _files: Directory<Registry>,
}

impl Loaded {
    /// Returns when every GPU has its PMU, because perf reads sysfs before it opens an event.
    pub(crate) fn new(module: &'static ThisModule, settings: Settings) -> Result<Self> {
        if !(1..=1000).contains(&settings.poll_ms) || settings.load_wait_ms > 60_000 {
            pr_err!("poll_ms must be 1 to 1000, and load_wait_ms at most 60000\n");
            return Err(EINVAL);
        }
        let registry = Registry::new(module, settings)?;
        let path = CString::try_from_fmt(format_args!("{}", protocol::DIRECTORY))?;
        let loaded = Self {
            _files: Directory::new(&path, registry.clone())?,
            registry,
        };
        loaded._files.add::<files::Control>()?;
        loaded._files.add::<files::Agent>()?;

        if !settings.start_agent {
            log!(
                pr_info,
                "perf can count nothing until an agent connects; run 'gpmu agent'"
            );
        } else if let Err(error) = sys::spawn(LAUNCHER) {
            let (path, errno) = (LAUNCHER.to_str()?, error.to_errno());
            log!(
                pr_warn,
                "perf can count nothing: {path} did not start (error {errno}); run 'make install', or 'gpmu agent'"
            );
        } else if !loaded
            .registry
            .wait_for_agent(u64::from(settings.load_wait_ms) * NS_PER_MS)?
        {
            let waited = settings.load_wait_ms;
            log!(
                pr_warn,
                "perf can count nothing yet: no agent reported the GPUs within {waited} ms; run 'gpmu doctor'"
            );
        }
        Ok(loaded)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.registry.dismiss_agent();
    }
}
