//! All that was counted for one kernel, scope or GPU, and how it stands for the mean call.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpmu_metrics::{Coverage, Reason, Status};
use pmu_core::topology::Level;

use super::amount::{Amount, DispatchCounts, LocalCount};
use super::cohorts::Cohorts;
use super::shares::Owner;
use crate::system::ENERGY;

/// An owner that spends more than this fraction of its time in shared polls has only estimates,
/// since most of its count then comes from dividing polls.
const MAX_SHARED_FRACTION: f64 = 0.5;
/// An amount only repeats the mean of a mix if more than the first of these fractions of its
/// owner's time is in polls that were divided blindly, and others have more than the second of
/// those polls.
const MAX_BLIND_FRACTION: f64 = 0.9;
const MAX_FOREIGN_FRACTION: f64 = 0.1;

/// All that was counted for one kernel, scope or GPU, on one GPU.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The name of the kernel or the GPU, or the path of the scope.
    pub name: String,
    /// The index of the GPU in the profile's GPUs.
    pub gpu: u16,
    /// The number of dispatches, or of times that the scope was entered. It is 0 for the time in
    /// which no kernel ran, and at least 1 for a GPU.
    pub calls: u64,
    /// The time that is attributed to the kernel, scope or GPU, in nanoseconds.
    pub time_ns: f64,
    /// The id of the dispatch, if the tally is that of a single one.
    pub(crate) dispatch_id: Option<u32>,
    pub(super) owner: Owner,
    /// The amounts of each counter, in order of pass.
    amounts: BTreeMap<Arc<str>, Vec<AmountOfPass>>,
    /// Whether the caller has no use for the amounts, so that the tally keeps none.
    pub(super) is_unwanted: bool,
    /// What [`Tally::is_part_of_mix`] said before the amounts were dropped.
    was_part_of_mix: bool,
    /// The number of dispatches. One call of a scope can have many.
    pub(crate) dispatches: u64,
    pub(crate) cohorts: Cohorts,
    /// The first reason that was found for taking all polled amounts as estimates.
    estimate_reason: Option<Reason>,
    /// The time in polls that several kernels or scopes share.
    shared_ns: f64,
    /// The time in those polls, weighted by the fraction of each poll's work that is not this
    /// tally's.
    foreign_ns: f64,
}

#[derive(Clone, Debug)]
struct AmountOfPass {
    pass: u32,
    amount: Amount,
}

/// An amount, with the name of its counter and its pass.
#[derive(Clone, Copy)]
pub(crate) struct Counted<'a> {
    pub(crate) name: &'a str,
    pub(crate) pass: u32,
    pub(crate) amount: &'a Amount,
}

/// How an amount stands for the mean call.
pub(crate) struct Scale {
    /// The amount times this factor is the count of the mean call.
    pub(crate) factor: f64,
    pub(crate) status: Status,
}

impl Tally {
    pub(super) fn new(owner: Owner, gpu: u16) -> Self {
        Self {
            owner,
            gpu,
            ..Self::default()
        }
    }

    /// The index of the dispatch among the profile's, if the tally is that of a single one.
    pub fn dispatch_index(&self) -> Option<usize> {
        match self.owner {
            Owner::Dispatch(index) => Some(index),
            _ => None,
        }
    }

    /// Every amount, in order of name and then of pass.
    pub(crate) fn amounts(&self) -> impl Iterator<Item = Counted<'_>> {
        self.amounts
            .iter()
            .flat_map(|(name, passes)| in_each_pass(name, passes))
    }

    /// The names of the counters, in order.
    pub(crate) fn counter_names(&self) -> impl Iterator<Item = &str> {
        self.amounts.keys().map(Arc::as_ref)
    }

    /// The amounts of one counter, in order of pass.
    pub(crate) fn amounts_of<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = Counted<'a>> + use<'a> {
        let counter = self.amounts.get_key_value(name).into_iter();
        counter.flat_map(|(name, passes)| in_each_pass(name, passes))
    }

    /// What each channel of L2 counted of a counter in the mean call, if they were counted apart.
    pub(crate) fn channel_counts(&self, name: &str) -> Vec<(u32, f64)> {
        let Some(Counted { amount, .. }) = self.amounts_of(name).next() else {
            return Vec::new();
        };
        let mut counts = Vec::new();
        let dispatches_per_call = self.dispatches as f64 / self.call_divisor() as f64;
        for (&channel, count) in &amount.channels {
            let mean = count.sum / count.dispatches as f64;
            counts.push((channel, mean * dispatches_per_call));
        }
        let names_instance = |count: &LocalCount| count.location.get(Level::Inst).is_some();
        if amount.locations.iter().all(names_instance) && !self.is_share_of_mix(amount) {
            let factor = self.scale(amount).factor;
            for (channel, count) in (0..).zip(&amount.locations) {
                counts.push((channel, count.value * factor));
            }
        }
        counts
    }

    /// Whether a profiler counted for each dispatch, and so around more than the kernel's own time.
    pub(crate) fn has_counts_of_dispatches(&self) -> bool {
        let mut amounts = self.amounts();
        amounts.any(|counted| counted.amount.dispatches.is_some())
    }

    /// Whether a recording polled any counter of the GPU.
    pub(crate) fn has_polled_counters(&self) -> bool {
        let mut amounts = self.amounts();
        amounts.any(|counted| counted.name != ENERGY && counted.amount.dispatches.is_none())
    }

    /// Whether the counters tell only of the mix of kernels that this one ran in.
    pub(crate) fn is_part_of_mix(&self) -> bool {
        let mut amounts = self.amounts();
        self.was_part_of_mix
            || amounts.any(|counted| counted.name != ENERGY && self.is_share_of_mix(counted.amount))
    }

    /// Gives back the memory of the amounts, if they are not wanted.
    pub(super) fn drop_unwanted_amounts(&mut self) {
        if self.is_unwanted {
            self.was_part_of_mix = self.is_part_of_mix();
            self.amounts.clear();
        }
    }

    pub(super) fn amount_mut(&mut self, name: &Arc<str>, pass: u32) -> &mut Amount {
        let passes = self.amounts.entry(Arc::clone(name)).or_default();
        let index = passes.partition_point(|known| known.pass < pass);
        if passes.get(index).is_none_or(|known| known.pass != pass) {
            // Nearly every counter is in one pass, and a list would otherwise make room for four.
            if passes.is_empty() {
                passes.reserve_exact(1);
            }
            let amount = Amount::default();
            passes.insert(index, AmountOfPass { pass, amount });
        }
        &mut passes[index].amount
    }

    /// Marks all polled amounts as estimates. The first reason is the one that is shown.
    pub(super) fn mark_as_estimated(&mut self, reason: Reason) {
        self.estimate_reason.get_or_insert(reason);
    }

    /// Records `ns` in a shared poll, of whose busy time the tally has `fraction`.
    pub(super) fn add_shared_poll(&mut self, ns: f64, fraction: f64) {
        self.shared_ns += ns;
        self.foreign_ns += ns * (1.0 - fraction);
    }

    /// Whether an amount is no more than the tally's share, by time, of what it counted together
    /// with others. A ratio of such amounts is the same for all of them.
    pub(crate) fn is_share_of_mix(&self, amount: &Amount) -> bool {
        amount.polling.blind_ns > MAX_BLIND_FRACTION * amount.polling.polled_ns
            && self.foreign_ns > MAX_FOREIGN_FRACTION * self.shared_ns
    }

    /// Whether this is the tally of the time in which no kernel ran.
    pub(crate) fn is_idle_time(&self) -> bool {
        self.calls == 0
    }

    /// The divisor that turns a total into the mean call. The idle time counts as one call.
    pub(crate) fn call_divisor(&self) -> u64 {
        self.calls.max(1)
    }

    /// The scale of one of the tally's amounts, as far as the way of counting tells.
    pub(crate) fn scale(&self, amount: &Amount) -> Scale {
        match &amount.dispatches {
            Some(counts) => self.scale_of_dispatches(counts),
            None => self.scale_of_polls(amount),
        }
    }

    fn scale_of_dispatches(&self, counts: &DispatchCounts) -> Scale {
        let status = if counts.counted < self.dispatches {
            Status::Scaled(Reason::SomeDispatches {
                counted: counts.counted,
                total: self.dispatches,
            })
        } else {
            Status::Measured
        };
        Scale {
            factor: self.dispatches as f64 / (counts.counted * self.call_divisor()) as f64,
            status,
        }
    }

    fn scale_of_polls(&self, amount: &Amount) -> Scale {
        let polling = &amount.polling;
        let locations = amount.locations.len().max(1) as f64;
        let coverage = Coverage::apportioned(polling.counted_ns / locations, self.time_ns);

        let mut status = coverage.status(|| amount.reason_of_polls());
        if amount.has_suspect_polls() {
            status.lower_to(Status::Suspect(amount.reason_of_polls()));
        }
        if let Some(reason) = &self.estimate_reason {
            status.lower_to(Status::Estimated(reason.clone()));
        }
        if self.mean_dispatch_is_shorter_than(polling.median_poll_ns) {
            status.lower_to(Status::Estimated(Reason::ShorterThanPoll));
        }
        if polling.shared_ns / locations > MAX_SHARED_FRACTION * self.time_ns {
            status.lower_to(Status::Estimated(Reason::SharedPolls));
        }
        Scale {
            factor: coverage.factor() / self.call_divisor() as f64,
            status,
        }
    }

    fn mean_dispatch_is_shorter_than(&self, ns: u64) -> bool {
        self.dispatches > 0 && self.time_ns / (self.dispatches as f64) < ns as f64
    }
}

fn in_each_pass<'a>(
    name: &'a str,
    passes: &'a [AmountOfPass],
) -> impl Iterator<Item = Counted<'a>> {
    passes
        .iter()
        .map(move |&AmountOfPass { pass, ref amount }| Counted { name, pass, amount })
}
