//! The route `flame`: the flame graph of a thread trace.

use gpmu_analysis::trace::RangeRule;
use gpmu_analysis::trace::flame::{self, Flame, FlameOptions};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::request::EventFilter;
use crate::error::Result;

/// A frame that has a smaller share of all cycles is not sent. It would be under a pixel wide, even
/// on a screen of 5,000 pixels.
const MIN_SHARE: f64 = 2e-4;

/// What the frames above an instruction are: its function and class, its file and line, the calls
/// that it was inlined into, or the markers that its wave was inside.
#[derive(Clone, Copy, Default, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
enum Stacking {
    #[default]
    Instruction,
    Source,
    Inline,
    Marker,
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct FlameRequest {
    #[serde(flatten)]
    events: EventFilter,
    stacking: Stacking,
    /// Whether to leave out the cycles that other work overlapped.
    exposed: bool,
}

/// A frame of the flame graph, with those below it.
#[derive(Serialize, TS)]
pub(super) struct FlameFrame {
    name: String,
    /// The frame's cycles, including those below it. For PC sampling, these are samples.
    cycles: u64,
    /// For an instruction, the index of its line in the listing.
    line: Option<u32>,
    children: Vec<FlameFrame>,
}

pub(super) fn flame(context: &Context<'_>, request: FlameRequest) -> Result<FlameFrame> {
    let stacking = match request.stacking {
        Stacking::Instruction => flame::Stacking::Instruction,
        Stacking::Source => flame::Stacking::Source,
        Stacking::Inline => flame::Stacking::Inline,
        Stacking::Marker => flame::Stacking::Marker,
    };
    let options = FlameOptions {
        range_rule: RangeRule::Clip,
        stacking,
        exposed_only: request.exposed,
    };
    let selection = request.events.selection(context);
    let root = flame::flame_graph(context.run()?.indexed_trace(), &selection, options);
    let min_cycles = (MIN_SHARE * root.cycles as f64) as u64;
    Ok(prune(root, min_cycles))
}

/// Converts a frame, without the frames below it that have fewer than `min_cycles`.
fn prune(frame: Flame, min_cycles: u64) -> FlameFrame {
    let children = frame
        .children
        .into_iter()
        .filter(|child| child.cycles >= min_cycles)
        .map(|child| prune(child, min_cycles))
        .collect();
    FlameFrame {
        name: frame.name,
        cycles: frame.cycles,
        line: frame.line,
        children,
    }
}
