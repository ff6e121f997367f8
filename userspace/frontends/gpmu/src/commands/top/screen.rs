//! What `top` has on its screen, and what the keys do to it.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use gpmu_telemetry::{Quantity, Report, Usage};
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
    fn add(&mut self, report: &Report<'_>) {
        let histories = [
            (&mut self.busy, Quantity::Busy),
            (&mut self.power, Quantity::Power),
            (&mut self.junction, Quantity::Junction),
        ];
        for (history, quantity) in histories {
            if history.len() == HISTORY_LENGTH {
                history.pop_front();
            }
            history.push_back(report.sensors.get(quantity));
        }
    }
}

/// Everything that is needed to draw the screen.
pub(super) struct Screen<'a> {
    /// A report for each GPU and partition. There is at least one.
    pub(super) reports: Vec<Report<'a>>,
    /// The histories of each report. There are none before the first update.
    pub(super) histories: Vec<Histories>,
    pub(super) processes: Vec<Usage>,
    pub(super) counts: Counts,
    /// The index of the report that is shown.
    pub(super) shown: usize,
    /// The index in [`heat::METRICS`] of the heat map's metric.
    pub(super) heat_index: usize,
    pub(super) is_counting: bool,
    pub(super) is_paused: bool,
    pub(super) is_simulated: bool,
}

impl<'a> Screen<'a> {
    /// Takes new readings of the sensors and the processes.
    pub(super) fn update(&mut self, reports: Vec<Report<'a>>, processes: Vec<Usage>) {
        self.histories
            .resize_with(reports.len(), Histories::default);
        for (histories, report) in self.histories.iter_mut().zip(&reports) {
            histories.add(report);
        }
        self.reports = reports;
        self.processes = processes;
    }

    pub(super) fn heat_metric(&self) -> &'static str {
        heat::METRICS[self.heat_index]
    }

    /// Returns what should be counted for this screen, or `None` if the counters are off.
    pub(super) fn counter_target(&self) -> Option<Target> {
        if !self.is_counting {
            return None;
        }
        let node = self.reports.get(self.shown)?.node;
        Some(Target {
            address: node.address,
            partition: node.partition,
            heat_metric: self.heat_metric(),
        })
    }

    /// Acts on a key, and breaks if the key quits.
    pub(super) fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        let gpu_count = self.reports.len();
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return ControlFlow::Break(());
            }
            KeyCode::Char('q') | KeyCode::Esc => return ControlFlow::Break(()),
            KeyCode::Right | KeyCode::Tab => self.shown = (self.shown + 1) % gpu_count,
            KeyCode::Left | KeyCode::BackTab => {
                self.shown = (self.shown + gpu_count - 1) % gpu_count;
            }
            KeyCode::Char('m') => self.heat_index = (self.heat_index + 1) % heat::METRICS.len(),
            KeyCode::Char('c') => self.is_counting = !self.is_counting,
            KeyCode::Char(' ') => self.is_paused = !self.is_paused,
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
