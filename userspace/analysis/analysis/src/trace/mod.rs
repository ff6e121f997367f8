//! What a thread trace means.
//!
//! Times are cycles of each engine's own clock. Before asking for anything that sums engines over time,
//! such as counters or occupancy, call [`Trace::align_clocks`].

pub mod bins;
mod clip;
pub mod clock;
pub mod costs;
pub mod counters;
pub mod deps;
pub mod diff;
pub mod findings;
pub mod flame;
pub mod flow;
mod hidden;
mod index;
pub mod loops;
pub mod markers;
pub mod memory;
pub mod occupancy;
pub mod pipes;
pub mod summary;
pub mod waves;

use std::ops::{Deref, Range};
use std::sync::OnceLock;

use gpmu_profile::trace::{Trace, Wave};

pub use self::clip::RangeRule;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Study;

/// A trace, with what is worked out once for all questions.
#[derive(Debug)]
pub struct TraceAnalysis {
    trace: Trace,
    hidden: OnceLock<Vec<Box<[u32]>>>,
    index: OnceLock<index::Index>,
}

impl From<Trace> for TraceAnalysis {
    fn from(trace: Trace) -> Self {
        Self {
            trace,
            hidden: OnceLock::new(),
            index: OnceLock::new(),
        }
    }
}

impl From<TraceAnalysis> for Trace {
    fn from(study: TraceAnalysis) -> Self {
        study.trace
    }
}

impl Deref for TraceAnalysis {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}

impl TraceAnalysis {
    /// Makes later sums over a range of all waves quick, for a front end that asks for many.
    pub fn build_index(&self) {
        self.index.get_or_init(|| index::Index::new(self));
    }

    /// For each event of each wave, the cycles of its latency and idle time that other work covered.
    pub fn hidden(&self) -> &[Box<[u32]>] {
        self.hidden.get_or_init(|| hidden::of(&self.trace))
    }
}

/// A part of a trace. What is not given is not narrowed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// An engine's number.
    pub se: Option<u32>,
    /// A SIMD.
    pub simd: Option<u8>,
    /// A wave slot.
    pub slot: Option<u8>,
    /// An index of the trace's waves.
    pub wave: Option<usize>,
    /// The cycles in which events start.
    pub range: Option<Range<u64>>,
    /// Of each instruction, only this one of its executions in a wave, from 0.
    pub iteration: Option<u32>,
}

impl Selection {
    /// Whether it takes in a place of an engine.
    pub fn covers(&self, se: u32, place: gpmu_sqtt::Place) -> bool {
        self.se.is_none_or(|own| own == se)
            && self.simd.is_none_or(|simd| simd == place.simd)
            && self.slot.is_none_or(|slot| slot == place.slot)
    }

    /// Its waves, with their indices.
    pub fn waves<'a>(
        &'a self,
        trace: &'a Trace,
    ) -> impl Iterator<Item = (usize, &'a Wave)> + Clone {
        let overlaps = |wave: &Wave| {
            self.range
                .as_ref()
                .is_none_or(|range| wave.begin < range.end && range.start <= wave.end)
        };
        trace
            .waves
            .iter()
            .enumerate()
            .filter(move |&(index, wave)| {
                self.wave.is_none_or(|own| own == index)
                    && self.covers(trace.se(wave), wave.place)
                    && overlaps(wave)
            })
    }

    /// The indices of a wave's events that start in its range.
    pub fn events(&self, wave: &Wave) -> Range<usize> {
        let first = |time: u64| wave.events.partition_point(|event| event.time() < time);
        self.range.as_ref().map_or(0..wave.events.len(), |range| {
            first(range.start)..first(range.end).max(first(range.start))
        })
    }

    /// The part of a span that is in its range.
    pub fn clip(&self, span: Range<u64>) -> Range<u64> {
        let Some(range) = &self.range else {
            return span;
        };
        let start = span.start.max(range.start);
        start..span.end.min(range.end).max(start)
    }
}
