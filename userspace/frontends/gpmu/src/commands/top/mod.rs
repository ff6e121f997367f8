//! `gpmu top`, a live view of one GPU at a time in the terminal.

mod counters;
mod draw;
mod header;
mod heat;
mod screen;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use gpmu_record::child::Supervisor;
use gpmu_telemetry::{Monitor, Processes, Report};
use gpmu_uapi::now_ns;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEvent, KeyEventKind};

use self::counters::{Counters, Counts};
use self::screen::Screen;
use crate::context::Context;
use crate::error::Usage;
use crate::sensors::SensorOptions;
use crate::time;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
/// The longest that `top` waits, for a key or for the first readings, before it draws again.
const REDRAW_PERIOD: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Refresh at this interval
    #[arg(
        short = 'I',
        long,
        value_name = "MS",
        default_value = "500",
        value_parser = time::milliseconds(SHORTEST_INTERVAL..=time::LONGEST)
    )]
    interval: Duration,
    /// Start with this GPU
    #[arg(long, value_name = "N", default_value_t = 0)]
    gpu: usize,
    /// Start without counters, which need a queue on the GPU and on RDNA fix the clocks
    #[arg(long)]
    no_counters: bool,
    #[command(flatten)]
    sensors: SensorOptions,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    if !io::stdout().is_terminal() {
        let message = "top needs a terminal; for a pipe, use 'gpmu stat -I 1000' or \
                       'gpmu telemetry -I 1000'";
        bail!(Usage(message.into()));
    }
    let backend = context.backend();
    let interval = arguments.interval;
    backend.start_demo_load()?;
    let monitor = arguments.sensors.start_monitor(backend, interval)?;
    let processes = arguments.sensors.processes(backend)?;
    monitor.wait(REDRAW_PERIOD);

    let reports = monitor.reports();
    let screen = Screen {
        shown: first_shown(&reports, arguments.gpu)?,
        reports,
        histories: Vec::new(),
        processes: Vec::new(),
        counts: Counts::Message(String::new()),
        heat_index: 0,
        is_counting: !arguments.no_counters,
        is_paused: false,
        is_simulated: backend.is_simulated()?,
    };
    let mut top = Top {
        screen,
        monitor: &monitor,
        processes,
        counters: Counters::start(context, interval)?,
        interval,
    };
    let outcome = top.show(&mut ratatui::try_init()?);
    ratatui::restore();
    outcome
}

/// Returns the index of the report for the GPU with this number.
fn first_shown(reports: &[Report<'_>], gpu: usize) -> Result<usize> {
    ensure!(
        !reports.is_empty(),
        "no AMD GPU was found; try a simulated one: gpmu --sim gfx1201 top"
    );
    match reports.iter().position(|report| report.index == gpu) {
        Some(index) => Ok(index),
        // GPU 0 is the default, and may be an integrated one that is left out.
        None if gpu == 0 => Ok(0),
        None => bail!(Usage(format!(
            "there is no GPU {gpu}; 'gpmu telemetry' shows them"
        ))),
    }
}

/// The screen, with the sources that fill it.
struct Top<'a> {
    screen: Screen<'a>,
    monitor: &'a Monitor,
    processes: Processes,
    counters: Counters,
    interval: Duration,
}

impl Top<'_> {
    /// Draws until the user quits or a signal comes.
    fn show(&mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        let mut supervisor = Supervisor::until_interrupted()?;
        let mut next_update = Instant::now();
        while supervisor.wait_until(Instant::now())?.is_none() {
            self.counters.set_target(self.screen.counter_target());
            if !self.screen.is_paused {
                if Instant::now() >= next_update {
                    let reports = self.monitor.reports();
                    self.screen.update(reports, self.processes.scan(now_ns()));
                    next_update = (next_update + self.interval).max(Instant::now());
                }
                self.screen.counts = self.counters.latest();
            }
            terminal.draw(|frame| draw::draw(frame, &self.screen))?;

            if let Some(key) = wait_for_key(REDRAW_PERIOD.min(self.interval))? {
                if self.screen.press(key).is_break() {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Returns the next key that is pressed. A time-out or another event, such as a resize, gives
/// `None`.
fn wait_for_key(timeout: Duration) -> io::Result<Option<KeyEvent>> {
    if !event::poll(timeout)? {
        return Ok(None);
    }
    match event::read()? {
        Event::Key(key) if key.kind == KeyEventKind::Press => Ok(Some(key)),
        _ => Ok(None),
    }
}
