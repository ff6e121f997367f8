//! `gpmu top`, a live view in the terminal: an overview of all GPUs, and the details of one.

mod counters;
mod details;
mod header;
mod heat;
mod keys;
mod overview;
mod pane;
mod screen;

use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gpmu_fleet::{Snapshot, Sources, Watcher};
use gpmu_record::child::Supervisor;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::Event;

use self::counters::Counters;
use self::screen::{Place, Screen, View};
use crate::context::{Context, stderr_log};
use crate::sensors::WatchOptions;
use crate::time;
use crate::usage::Usage;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
/// The longest that `top` waits for a key before it draws again.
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
    /// Start with the details of this GPU, instead of the overview
    #[arg(long, value_name = "N")]
    gpu: Option<usize>,
    /// Start without counters, which need a queue on the GPU and on RDNA fix the clocks
    #[arg(long)]
    no_counters: bool,
    #[command(flatten)]
    watch: WatchOptions,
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
    let kubelet = &arguments.watch.kubelet;
    let watcher = Watcher::start(Sources {
        wants_processes: true,
        kubelet: kubelet.exists().then(|| kubelet.clone()),
        wants_slurm: true,
        ..arguments.watch.sources(backend, interval)?
    })?;

    let snapshot = watcher.snapshot();
    let selected = first_selected(&snapshot, arguments.gpu.unwrap_or(0))?;
    let mut screen = Screen::new(snapshot, selected, backend.is_simulated()?);
    screen.is_counting = !arguments.no_counters;
    if arguments.gpu.is_some() || screen.partitions().count() == 1 {
        screen.view = View::Details;
    }
    let mut top = Top {
        context,
        screen,
        counters: Counters::start(context, interval)?,
        changes: watcher.changes(),
        watcher,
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

/// Returns the place of the GPU with this number.
fn first_selected(snapshot: &Snapshot, number: usize) -> Result<Place> {
    let mut partitions = snapshot.gpus.iter().flat_map(|gpu| &gpu.partitions);
    let Some(first) = partitions.clone().next() else {
        bail!("no AMD GPU was found; try a simulated one: gpmu --sim gfx1201 top");
    };
    match partitions.find(|partition| partition.index == number) {
        Some(partition) => Ok(Place::of(partition)),
        // GPU 0 is the default, and may be an integrated one that is left out.
        None if number == 0 => Ok(Place::of(first)),
        None => bail!(Usage(format!(
            "there is no GPU {number}; 'gpmu telemetry' shows them"
        ))),
    }
}

/// The screen, with the sources that fill it.
struct Top<'a> {
    context: &'a Context,
    screen: Screen,
    watcher: Watcher,
    counters: Counters,
    /// How often the GPUs had changed when the counters were opened.
    changes: u64,
    interval: Duration,
}

impl Top<'_> {
    /// Draws until the user quits, a signal comes, or the terminal is closed.
    fn show(&mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        let mut supervisor = Supervisor::new(&stderr_log())?;
        let mut next_update = Instant::now();
        let keys = keys::read_in_background()?;
        while supervisor.wait_until(Instant::now())?.is_none() && !is_closed() {
            if self.changes != self.watcher.changes() {
                self.changes = self.watcher.changes();
                self.counters = Counters::start(self.context, self.interval)?;
            }
            self.counters.set_target(self.screen.counter_target());
            if !self.screen.is_paused {
                if Instant::now() >= next_update {
                    self.screen.update(self.watcher.snapshot());
                    next_update = (next_update + self.interval).max(Instant::now());
                }
                self.screen.counts = self.counters.latest();
            }
            terminal.draw(|frame| match self.screen.view {
                View::Overview => overview::draw(frame, &self.screen),
                View::Details => details::draw(frame, &self.screen),
            })?;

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
