//! How long the host spent in each function of HIP, HSA and RCCL.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_profile::{Api, Profile};

/// One function on all threads together: a row of `gpmu breakdown --by call`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CallTimes {
    /// The library, such as `hip`.
    pub api: &'static str,
    /// The function.
    pub name: String,
    /// The number of its calls.
    pub calls: u64,
    /// The sum of their durations, with those of any calls within them.
    pub total_ns: u64,
    /// The longest call.
    pub max_ns: u64,
}

impl CallTimes {
    fn add(&mut self, calls: u64, total_ns: u64, max_ns: u64) {
        self.calls += calls;
        self.total_ns = self.total_ns.saturating_add(total_ns);
        self.max_ns = self.max_ns.max(max_ns);
    }
}

/// Returns a row for each function of a library, the one with the most time first.
pub fn call_times(profile: &Profile) -> Vec<CallTimes> {
    let mut of_function = vec![CallTimes::default(); profile.functions.len()];
    for call in &profile.calls {
        let ns = call.end_ns - call.start_ns;
        of_function[call.function as usize].add(1, ns, ns);
    }
    let mut rows: BTreeMap<_, CallTimes> = BTreeMap::new();
    for (function, times) in profile.functions.iter().zip(of_function) {
        if times.calls == 0 || matches!(function.api, Api::Python | Api::Operator) {
            continue;
        }
        let name = profile.names.get(function.name);
        let row = rows
            .entry((function.api, name))
            .or_insert_with(|| CallTimes {
                api: function.api.name(),
                name: name.into(),
                ..CallTimes::default()
            });
        row.add(times.calls, times.total_ns, times.max_ns);
    }
    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}
