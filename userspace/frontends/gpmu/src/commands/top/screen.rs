//! What `top` has on its screen, and what the keys do to it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;

use gpmu_fleet::{Gpu, Partition, Snapshot};
use gpmu_telemetry::Quantity;
use pmu_core::protocol::PciAddress;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::counters::{Counts, Target};
use super::heat;

/// How many readings a history keeps, which is more than its pane has columns.
const HISTORY_LENGTH: usize = 512;

/// The latest readings of one sensor, the newest last. A reading may have had no value.
pub(super) type History = VecDeque<Option<f64>>;

/// The histories that are shown for one GPU.
#[derive(Default)]
pub(super) struct Histories {
    pub(super) busy: History,
    pub(super) power: History,
    pub(super) junction: History,
}

impl Histories {
    fn add(&mut self, gpu: &Gpu, partition: &Partition) {
        let histories = [
            (&mut self.busy, gpu.partition_busy(partition).or(gpu.busy())),
            (&mut self.power, gpu.sensors().get(Quantity::Power)),
            (&mut self.junction, gpu.sensors().get(Quantity::Junction)),
        ];
        for (history, reading) in histories {
            if history.len() == HISTORY_LENGTH {
                history.pop_front();
            }
            history.push_back(reading);
        }
    }
}

/// A partition, named in a way that holds when other GPUs come and go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) address: PciAddress,
    pub(super) partition: u8,
}

impl Place {
    pub(super) fn of(partition: &Partition) -> Self {
        Self {
            address: partition.node.address,
            partition: partition.node.partition,
        }
    }

    pub(super) fn is(self, partition: &Partition) -> bool {
        self == Self::of(partition)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    /// All GPUs and partitions. No counters are open.
    Overview,
    /// The selected partition.
    Details,
}

#[derive(Clone, Copy)]
enum Direction {
    Back,
    Forward,
}

impl Direction {
    /// Returns the neighbour of `position` in a ring of `count` positions.
    fn step(self, position: usize, count: usize) -> usize {
        let distance = match self {
            Self::Back => count.saturating_sub(1),
            Self::Forward => 1,
        };
        (position + distance).checked_rem(count).unwrap_or(0)
    }
}

/// Everything that is needed to draw the screen.
pub(super) struct Screen {
    pub(super) snapshot: Snapshot,
    pub(super) view: View,
    pub(super) selected: Place,
    /// The histories of each partition. There are none before the first update.
    pub(super) histories: BTreeMap<Place, Histories>,
    pub(super) counts: Counts,
    /// The index in [`heat::METRICS`] of the heat map's metric.
    heat_index: usize,
    pub(super) is_counting: bool,
    pub(super) is_paused: bool,
    pub(super) is_simulated: bool,
}

impl Screen {
    pub(super) fn new(snapshot: Snapshot, selected: Place, is_simulated: bool) -> Self {
        Self {
            snapshot,
            view: View::Overview,
            selected,
            histories: BTreeMap::new(),
            counts: Counts::Message(String::new()),
            heat_index: 0,
            is_counting: true,
            is_paused: false,
            is_simulated,
        }
    }

    /// Takes new readings of the sensors and the processes.
    pub(super) fn update(&mut self, snapshot: Snapshot) {
        for gpu in &snapshot.gpus {
            for partition in &gpu.partitions {
                let histories = self.histories.entry(Place::of(partition)).or_default();
                histories.add(gpu, partition);
            }
        }
        self.snapshot = snapshot;
        // The selected partition may be gone, if its GPU has been repartitioned.
        self.select(self.selected_position());
    }

    /// Returns every partition, with its GPU.
    pub(super) fn partitions(&self) -> impl Iterator<Item = (&Gpu, &Partition)> {
        let gpus = self.snapshot.gpus.iter();
        gpus.flat_map(|gpu| gpu.partitions.iter().map(move |partition| (gpu, partition)))
    }

    /// Returns the position of the selected partition among all, or else that of its GPU's first.
    pub(super) fn selected_position(&self) -> usize {
        let exact = self
            .partitions()
            .position(|(_, each)| self.selected.is(each));
        let of_gpu = self
            .partitions()
            .position(|(gpu, _)| gpu.address == self.selected.address);
        exact.or(of_gpu).unwrap_or(0)
    }

    fn select(&mut self, position: usize) {
        let place = self
            .partitions()
            .nth(position)
            .map(|(_, each)| Place::of(each));
        self.selected = place.unwrap_or(self.selected);
    }

    fn step_partition(&mut self, direction: Direction) {
        self.select(direction.step(self.selected_position(), self.partitions().count()));
    }

    fn step_gpu(&mut self, direction: Direction) {
        let gpus = &self.snapshot.gpus;
        let position = gpus
            .iter()
            .position(|gpu| gpu.address == self.selected.address);
        if let Some(gpu) = gpus.get(direction.step(position.unwrap_or(0), gpus.len())) {
            self.selected = Place::of(gpu.first());
        }
    }

    pub(super) fn heat_metric(&self) -> &'static str {
        heat::METRICS[self.heat_index]
    }

    /// Returns what should be counted for this screen, or `None` if it shows no counters.
    pub(super) fn counter_target(&self) -> Option<Target> {
        (self.is_counting && self.view == View::Details).then(|| Target {
            address: self.selected.address,
            partition: self.selected.partition,
            heat_metric: self.heat_metric(),
        })
    }

    /// Acts on a key, and breaks if the key quits.
    pub(super) fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        use Direction::{Back, Forward};
        use View::{Details, Overview};

        let has_overview = self.partitions().count() > 1;
        match (self.view, key.code) {
            (_, KeyCode::Char('c')) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return ControlFlow::Break(());
            }
            (Details, KeyCode::Esc) if has_overview => self.view = Overview,
            (_, KeyCode::Char('q') | KeyCode::Esc) => return ControlFlow::Break(()),
            (Details, KeyCode::Backspace | KeyCode::Char('o')) => self.view = Overview,
            (Overview, KeyCode::Enter) => self.view = Details,
            (Overview, KeyCode::Right | KeyCode::PageDown) => self.step_gpu(Forward),
            (Overview, KeyCode::Left | KeyCode::PageUp) => self.step_gpu(Back),
            (_, KeyCode::Down | KeyCode::Right | KeyCode::Tab) => self.step_partition(Forward),
            (_, KeyCode::Up | KeyCode::Left | KeyCode::BackTab) => self.step_partition(Back),
            (Details, KeyCode::Char('m')) => {
                self.heat_index = Forward.step(self.heat_index, heat::METRICS.len());
            }
            (Details, KeyCode::Char('c')) => self.is_counting = !self.is_counting,
            (_, KeyCode::Char(' ')) => self.is_paused = !self.is_paused,
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
