//! Finds a capture's kernel from its name in a thread trace, a finding or an address.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use gpmu_code::name;
use gpmu_profile::Profile;

/// The names of the kernels that ran.
#[derive(Debug)]
pub struct KernelNames {
    names: HashSet<String>,
    /// Each name by its key. Demangling many names is slow, so this is made only when it is needed.
    by_key: OnceLock<HashMap<String, String>>,
}

impl KernelNames {
    /// Collects the names of a profile's kernels.
    pub fn new(profile: &Profile) -> Self {
        let launched = profile.launches.iter().map(|launch| launch.name);
        let with_totals = profile.kernel_totals.iter().map(|total| total.name);
        let names = launched.chain(with_totals);
        Self {
            names: names.map(|name| profile.names.get(name).into()).collect(),
            by_key: OnceLock::new(),
        }
    }

    /// Returns the profile's spelling of a kernel's name, which may be mangled, or demangled by
    /// another tool. There is none if no such kernel ran.
    pub fn find(&self, wanted: &str) -> Option<&str> {
        let by_key = || {
            let names = self.names.iter();
            names.map(|name| (name::key(name), name.clone())).collect()
        };
        let exact = self.names.get(wanted);
        let found = exact.or_else(|| self.by_key.get_or_init(by_key).get(&name::key(wanted)));
        found.map(String::as_str)
    }
}
