//! Events that have been checked against a GPU, and are ready to be opened.

use gpmu_metrics::Location;
use pmu_core::block::{Block, Scope};
use pmu_core::format::{self, Encoding};
use pmu_core::selector::Selection;
use pmu_core::topology::Level;

use crate::source::Pmu;

/// One perf event on one GPU. An event that is shown by unit becomes one `Event` for each unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The event as the user wrote it, or the name of the counter if a metric needs it.
    pub label: String,
    /// The GPU.
    pub pmu: Pmu,
    /// The `config` and `config1` to open.
    pub encoding: Encoding,
    /// The counter, and the instances of it that are summed.
    pub selection: Selection,
    /// The unit, if the event was split into units. [`Event::location`] is easier to use.
    pub coordinates: Vec<(Level, u8)>,
}

impl Event {
    /// The unit, if the event was split into units, and otherwise the whole GPU.
    pub fn location(&self) -> Location {
        self.coordinates.as_slice().into()
    }

    /// Whether the counter may read 0 without the stable power state. Only GRBM runs in any state.
    pub(crate) fn needs_stable_power(&self) -> bool {
        self.selection.counter.block != Block::Grbm
    }

    /// Whether the event may be on a CU that does not exist. On a chip with XCCs the `cu` term
    /// numbers positions, and one that is fused off reads 0.
    pub(crate) fn may_be_fused_off(&self) -> bool {
        let arch = self.pmu.device.topology.arch();
        let spec = self.selection.counter.spec(arch);
        let is_per_cu = spec.is_some_and(|spec| spec.scope == Scope::Cu);
        arch.has_xccs() && is_per_cu && self.selection.instances.len() == 1
    }
}

/// A perf group: events on one GPU that are scheduled together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventGroup {
    /// The GPU.
    pub pmu: Pmu,
    /// The events, the leader first.
    pub parts: Vec<Event>,
    /// Whether the events keep their slots while others are multiplexed.
    pub pinned: bool,
}

/// The number of events in some groups, which is the number of readings that they give.
pub(crate) fn event_count(groups: &[EventGroup]) -> usize {
    groups.iter().map(|group| group.parts.len()).sum()
}

/// The encoding that counts the counter of `encoding` in the unit at `location`.
pub(crate) fn encode_at(encoding: Encoding, location: Location) -> Encoding {
    let mut encoding = Encoding {
        config1: 0,
        ..encoding
    };
    for (level, coordinate) in location.iter() {
        encoding = encoding.with(format::coordinate(level), coordinate.into());
    }
    // The `by_` flag of the deepest level makes coordinates of 0 select unit 0, and not all units.
    if let Some((deepest, _)) = location.iter().last() {
        encoding = encoding.with(format::flag(deepest), 1);
    }
    encoding
}
