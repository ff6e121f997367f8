//! `gpmu top`, a live view of one GPU at a time in the terminal.

mod counters;
mod draw;
mod header;
mod heat;
mod keys;
mod screen;

use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use gpmu_record::child::Supervisor;
use gpmu_telemetry::{Monitor, Processes, Report};
use gpmu_uapi::now_ns;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::Event;

use self::counters::{Counters, Counts};
use self::screen::Screen;
use crate::context::{Context, stderr_log};
use crate::sensors::SensorOptions;
use crate::time;
use crate::usage::Usage;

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
    // ratatui's own ways to restore a terminal panic if that has been closed.
    let mut terminal = ManuallyDrop::new(ratatui::try_init()?);
    let outcome = top.show(&mut terminal);
    let _ = terminal.show_cursor();
    let _ = ratatui::try_restore();
    if is_closed() {
        return Ok(());
    }
    outcome
}

/// Returns whether the terminal has been closed, after which it no longer answers as one.
fn is_closed() -> bool {
    !io::stdout().is_terminal()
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
    /// Draws until the user quits, a signal comes, or the terminal is closed.
    fn show(&mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        let mut supervisor = Supervisor::new(&stderr_log())?;
        let mut next_update = Instant::now();
        let keys = keys::read_in_background()?;
        while supervisor.wait_until(Instant::now())?.is_none() && !is_closed() {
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

            match keys.recv_timeout(REDRAW_PERIOD.min(self.interval)) {
                Ok(Event::Key(key)) => {
                    if self.screen.press(key).is_break() {
                        break;
                    }
                }
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the terminal's keys cannot be read"),
            }
        }
        Ok(())
    }
}
