//! The single calls of one kernel, and how their durations are spread.

use std::ops::Range;

use gpmu_analysis::kernels::DurationStats;
use gpmu_profile::{Dispatch, Profile};

use crate::columns;
use crate::session::Session;
use crate::table::{Detail, Link, Schema, Table, TableId, Unit};

/// A histogram of durations has at most this many bins.
const MAX_BINS: u64 = 40;

/// If the longest call takes this many times as long as the shortest, each bin is a multiple of
/// the one before. Bins of equal length would put nearly all calls into the first.
const MIN_RATIO_FOR_MULTIPLES: f64 = 20.0;

/// The calls of one kernel.
pub struct KernelCalls<'a> {
    session: &'a Session,
    /// The calls, in order of time.
    pub calls: Vec<NumberedCall>,
}

/// The calls of a kernel that took about equally long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DurationBin {
    /// The durations that the bin has.
    pub durations_ns: Range<u64>,
    /// The number of calls.
    pub calls: usize,
}

/// One call of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberedCall {
    /// The call's position among all those of its kernel, from 1.
    pub number: usize,
    /// The call's index among the dispatches.
    pub index: usize,
    /// The index of the run that has the call's thread trace, if one does.
    pub run: Option<usize>,
}

impl Session {
    /// Returns the calls of the kernel with this name.
    pub fn calls_of(&self, kernel: &str) -> KernelCalls<'_> {
        let profile = self.kernel_profile();
        let launches = profile.launches.iter();
        let is_wanted =
            Vec::from_iter(launches.map(|launch| profile.names.get(launch.name) == kernel));
        let mut indices = Vec::from_iter(0..profile.dispatches.len());
        indices.retain(|&index| is_wanted[profile.dispatches[index].launch as usize]);
        indices.sort_by_key(|&index| profile.dispatches[index].start_ns);
        let calls = (1..).zip(indices).map(|(number, index)| NumberedCall {
            number,
            index,
            run: self.run_of_dispatch(&profile.dispatches[index]),
        });
        KernelCalls {
            session: self,
            calls: calls.collect(),
        }
    }
}

impl KernelCalls<'_> {
    fn profile(&self) -> &Profile {
        self.session.kernel_profile()
    }

    /// Keeps the calls that are in a subset of the session. They keep their numbers.
    pub fn within(mut self, subset: &Session) -> Self {
        self.calls
            .retain(|call| subset.has_dispatch_of_whole(call.index));
        self
    }

    fn durations_ns(&self) -> Vec<u64> {
        let dispatches = &self.profile().dispatches;
        let calls = self.calls.iter().map(|call| &dispatches[call.index]);
        calls.filter_map(Dispatch::duration_ns).collect()
    }

    /// Returns one row with the mean and the percentiles of the durations.
    pub fn spread_table(&self) -> Table {
        let stats = DurationStats::of(&mut self.durations_ns());
        columns::kernels::durations().table(TableId::Plain, [&stats])
    }

    /// Returns a histogram from the shortest duration to the longest. Calls without a time are in
    /// no bin.
    pub fn histogram(&self) -> Vec<DurationBin> {
        let mut durations_ns = self.durations_ns();
        durations_ns.sort_unstable();
        let Some((&shortest, &longest)) = durations_ns.first().zip(durations_ns.last()) else {
            return Vec::new();
        };
        let count_below = |edge: u64| durations_ns.partition_point(|&ns| ns < edge);
        let edges = bin_edges(shortest..longest.saturating_add(1));
        let bins = edges.windows(2).map(|pair| DurationBin {
            durations_ns: pair[0]..pair[1],
            calls: count_below(pair[1]) - count_below(pair[0]),
        });
        bins.collect()
    }

    /// Returns a row for each call, or for each whose duration is in a range.
    pub fn table(&self, durations_ns: Option<Range<u64>>) -> Table {
        let profile = self.profile();
        let duration_of = |call: &NumberedCall| profile.dispatches[call.index].duration_ns();
        let mut calls = self.calls.clone();
        if let Some(wanted) = durations_ns {
            calls.retain(|call| duration_of(call).is_some_and(|ns| wanted.contains(&ns)));
        }
        let mut table = self.schema().table(TableId::KernelCalls, &calls);
        if profile.gpus.len() < 2 {
            table.set_detail(&["gpu"], Detail::Hidden);
        }
        table.titled("Calls")
    }

    fn schema(&self) -> Schema<'_, NumberedCall> {
        let profile = self.profile();
        let origin_ns = profile.origin_ns();
        let dispatch = |call: &NumberedCall| &profile.dispatches[call.index];
        let launch = move |call: &NumberedCall| profile.launch(dispatch(call));

        let mut schema = Schema::<NumberedCall>::default();
        schema
            .add("call", Unit::Identifier, |call| call.number)
            .help("The call's position among those of the kernel, in order of time.");
        schema
            .add("duration_ns", Unit::Nanoseconds, move |call| {
                dispatch(call).duration_ns()
            })
            .label("duration")
            .with_bar();
        schema
            .add("offset_ns", Unit::Nanoseconds, move |call| {
                dispatch(call).duration_ns()?;
                Some(dispatch(call).start_ns.saturating_sub(origin_ns))
            })
            .label("at")
            .help("The start of the call, counted from the start of the input as `--from` is.");
        schema
            .add("gpu", Unit::Text, move |call| {
                profile.gpus[usize::from(launch(call).gpu)].name.as_str()
            })
            .label("GPU");
        schema
            .add("dispatch", Unit::Identifier, move |call| dispatch(call).id)
            .help("The id that `gpmu panels --dispatch` takes.");
        schema
            .add("grid", Unit::Text, move |call| size(dispatch(call).grid))
            .help("The work-items of the grid along each axis.");
        schema
            .add("workgroup", Unit::Text, move |call| {
                size(launch(call).workgroup)
            })
            .help("The work-items of a workgroup along each axis.");
        schema
            .add("run", Unit::Identifier, |call| {
                Some(self.session.runs()[call.run?].number())
            })
            .label("thread trace")
            .help("The number of the run that has the call's thread trace.");
        schema.link(|call| Some(Link::Call(call.index)));
        schema
    }
}

/// Writes the size of a grid or a workgroup, such as `256 × 4 × 1`, if it is known.
pub fn size(sides: [u32; 3]) -> Option<String> {
    let [x, y, z] = sides;
    (x > 0).then(|| format!("{x} × {y} × {z}"))
}

/// Divides some durations into bins, and returns the start of each and then the end of the last.
fn bin_edges(durations_ns: Range<u64>) -> Vec<u64> {
    let first = durations_ns.start as f64;
    let last = durations_ns.end as f64;
    let ratio = last / first.max(1.0);
    let mut edges = vec![durations_ns.start];
    for bin in 1..MAX_BINS {
        let share = bin as f64 / MAX_BINS as f64;
        let edge = if ratio >= MIN_RATIO_FOR_MULTIPLES {
            first.max(1.0) * ratio.powf(share)
        } else {
            first + share * (last - first)
        };
        edges.push((edge as u64).clamp(durations_ns.start, durations_ns.end));
    }
    edges.push(durations_ns.end);
    edges.dedup();
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_are_equal_unless_the_durations_are_far_apart() {
        assert_eq!(bin_edges(100..500)[..3], [100, 110, 120]);
        assert_eq!(bin_edges(1_000..100_000_000)[..3], [1_000, 1_333, 1_778]);
        assert_eq!(bin_edges(7..8), [7, 8]);
    }
}
