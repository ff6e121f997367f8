//! Merges the parts of an input into one profile.
//!
//! Two files may be two formats of the same run, two passes of the same program, two processes, or
//! two machines. Their names do not tell which, so the merge goes by what is in them. Take these:
//!
//! ```text
//! pmc_1/100_kernel_trace.csv         dispatches 1 and 2, at 10 s
//! pmc_1/100_counter_collection.csv   dispatches 1 and 2, at 10 s, with SQ_WAVES
//! pmc_2/107_counter_collection.csv   dispatches 1 and 2, at 14 s, with TCC_HIT
//! ```
//!
//! 1. [`machines`] finds the host of each part, and the GPU behind each of its numbers.
//! 2. [`gather`] makes one *execution* of the parts that have the same dispatches at the same
//!    times. The first two files become one execution, and the third another.
//! 3. [`passes`] finds that the second execution is a *replay* of the first, since it has the same
//!    dispatches at other times with other counters. It moves `TCC_HIT` to the first one's.
//! 4. [`timeline`] puts the executions that are left on one clock.
//! 5. [`publish`] moves them into the profile, which has two dispatches with two counters each.
//!
//! Each step orders its work by content, so neither pids nor the order of files change the result.

mod counters;
mod execution;
mod gather;
mod launch_times;
mod machines;
mod overlap;
mod passes;
mod publish;
mod timeline;

use std::path::Path;

use self::counters::CounterColumns;
use self::machines::Machines;
use super::part::Parts;
use crate::profile::Profile;

/// Adds all parts to a profile that has no dispatches yet. `root` is the path of the input.
pub(super) fn merge_into(profile: &mut Profile, mut parts: Parts, root: &Path) {
    for part in &mut parts.parts {
        part.drop_impossible_times();
        part.drop_impossible_spans();
        profile.add_problems(std::mem::take(&mut part.events.problems));
        profile.about.append(&mut part.events.about);
    }
    let has_several_parts = parts.parts.len() > 1;
    launch_times::add_launch_times(&mut parts.parts);

    let mut machines = Machines::default();
    let located = machines.locate(parts, root);
    let mut columns = CounterColumns::default();
    let mut executions = gather::gather(located, &mut columns, profile);
    passes::join(&mut executions, &machines, profile);
    for execution in &executions {
        profile.add_problems(overlap::warning_of_late_ends(execution));
    }
    timeline::align(&mut executions, profile);
    publish::publish(executions, &machines, &columns, profile);
    if has_several_parts {
        publish::remove_repeated_calls(profile);
    }
}
