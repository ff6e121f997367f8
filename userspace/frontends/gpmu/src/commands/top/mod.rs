//! `gpmu top`.

mod counters;
mod draw;
mod heat;

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_collect::Measurement;
use gpmu_sim::{Kind, Machine, Workload};
use gpmu_telemetry::{Monitor, Processes, Quantity, Report, Usage};
use gpmu_uapi::now_ns;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};

use self::counters::{Counters, Wish};
use crate::child::Run;
use crate::context::Context;
use crate::sensors::Sensing;
use crate::time;

/// The quantities whose history is shown, and how many readings are kept.
const HISTORIES: [Quantity; 3] = [Quantity::Busy, Quantity::Power, Quantity::Junction];
const HISTORY_LENGTH: usize = 512;
const RESPONSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Refresh every so many milliseconds
    #[arg(short = 'I', long, value_name = "MS", default_value = "500", value_parser = time::milliseconds(20..=time::LONGEST))]
    interval: Duration,
    /// Start with this GPU
    #[arg(long, value_name = "N", default_value_t = 0)]
    gpu: usize,
    /// Start without counters, which need a queue and on RDNA fix the clocks
    #[arg(long)]
    no_counters: bool,
    #[command(flatten)]
    sensing: Sensing,
}

/// What is on the screen.
struct Screen<'a> {
    reports: Vec<Report<'a>>,
    /// For each report, each of [`HISTORIES`], the newest last.
    histories: Vec<[VecDeque<Option<f64>>; 3]>,
    processes: Vec<Usage>,
    /// The metrics and then the cells of the heat map, or why there are none.
    counts: Result<(Vec<Measurement>, Vec<Measurement>), String>,
    shown: usize,
    heat: usize,
    counting: bool,
    paused: bool,
    simulated: bool,
}

impl<'a> Screen<'a> {
    fn refresh(&mut self, monitor: &'a Monitor, processes: &mut Processes) {
        (self.reports, self.processes) = (monitor.reports(), processes.scan(now_ns()));
        self.histories
            .resize_with(self.reports.len(), Default::default);
        for (report, histories) in self.reports.iter().zip(&mut self.histories) {
            for (quantity, history) in HISTORIES.into_iter().zip(histories) {
                history.drain(..history.len().saturating_sub(HISTORY_LENGTH));
                history.push_back(report.sensors.get(quantity));
            }
        }
    }

    fn wish(&self) -> Option<Wish> {
        let node = self.reports.get(self.shown).filter(|_| self.counting)?.node;
        Some(Wish {
            address: node.address,
            partition: node.partition,
            heat: self.heat,
        })
    }

    /// Returns false to quit.
    fn press(&mut self, key: KeyCode, modifiers: KeyModifiers) -> bool {
        let count = self.reports.len();
        match key {
            KeyCode::Char('c') if modifiers.contains(KeyModifiers::CONTROL) => return false,
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Right | KeyCode::Tab => self.shown = (self.shown + 1) % count,
            KeyCode::Left | KeyCode::BackTab => self.shown = (self.shown + count - 1) % count,
            KeyCode::Char('m') => self.heat = (self.heat + 1) % heat::METRICS.len(),
            KeyCode::Char('c') => self.counting = !self.counting,
            KeyCode::Char(' ') => self.paused = !self.paused,
            _ => {}
        }
        true
    }
}

/// Keeps simulated GPUs at work of changing kind and balance, so that there is something to see.
fn demonstrate(machine: &Machine) {
    let phases = [
        (Kind::Balanced, vec![2, 4, 7, 10]),
        (Kind::Compute, vec![1]),
        (Kind::Memory, vec![10, 9, 2, 8]),
        (Kind::Lds, vec![3, 10, 6, 1]),
    ];
    for gpu in 0..machine.states().len() {
        let (machine, phases) = (machine.clone(), phases.clone());
        std::thread::spawn(move || {
            phases
                .into_iter()
                .cycle()
                .skip(gpu)
                .try_for_each(|(kind, weights)| {
                    let done = machine.run(
                        gpu,
                        &Workload {
                            waves: 4_000_000,
                            weights,
                            duration_ns: 4_000_000_000,
                            kind,
                        },
                        false,
                    );
                    std::thread::sleep(Duration::from_millis(600));
                    done
                })
        });
    }
}

fn show<'a>(
    terminal: &mut DefaultTerminal,
    mut screen: Screen<'a>,
    mut refresh: impl FnMut(&mut Screen<'a>),
    counters: &Counters,
    interval: Duration,
) -> Result<()> {
    let (mut run, mut due) = (Run::start(&[], None, false)?, Instant::now());
    while run.wait(Some(Instant::now()))?.is_none() {
        counters.wish(screen.wish());
        if !screen.paused {
            if due <= Instant::now() {
                refresh(&mut screen);
                due = (due + interval).max(Instant::now());
            }
            screen.counts = counters.latest();
        }
        terminal.draw(|frame| draw::draw(frame, &screen))?;
        if event::poll(RESPONSE.min(interval))? {
            match event::read()? {
                Event::Key(key)
                    if key.kind == KeyEventKind::Press
                        && !screen.press(key.code, key.modifiers) =>
                {
                    break;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    if !std::io::stdout().is_terminal() {
        return Err(crate::Usage(
            "top needs a terminal; for a pipe, use 'gpmu stat -I 1000' or 'gpmu telemetry -I 1000'"
                .into(),
        )
        .into());
    }
    let interval = arguments.interval;
    context
        .machine()?
        .filter(|_| context.is_direct())
        .into_iter()
        .for_each(demonstrate);
    let (monitor, mut processes) = (
        arguments.sensing.monitor(context, interval)?,
        arguments.sensing.processes(context)?,
    );
    monitor.wait(RESPONSE);
    let reports = monitor.reports();
    anyhow::ensure!(
        !reports.is_empty(),
        "no AMD GPU was found; try a simulated one: gpmu --sim gfx1201 top"
    );
    let shown = reports
        .iter()
        .position(|report| report.index == arguments.gpu)
        .or((arguments.gpu == 0).then_some(0));
    let screen = Screen {
        shown: shown.ok_or_else(|| {
            crate::Usage(format!(
                "there is no GPU {}; 'gpmu telemetry' shows them",
                arguments.gpu
            ))
        })?,
        reports,
        histories: Vec::new(),
        processes: Vec::new(),
        counts: Err(String::new()),
        heat: 0,
        counting: !arguments.no_counters,
        paused: false,
        simulated: context.system()?.is_simulated(),
    };
    let counters = Counters::start(context, interval)?;
    let shown = show(
        &mut ratatui::try_init()?,
        screen,
        |screen| screen.refresh(&monitor, &mut processes),
        &counters,
        interval,
    );
    ratatui::restore();
    shown
}
