//! Turns what a queue has run into reports of dispatches, copies and labels.
//!
//! Both timestamps of a command wait for all earlier commands. So the commands of a queue never
//! overlap here, and one that ran beside earlier ones has only the time by which it outlasted them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gpmu_link::Link;
use gpmu_wire::vulkan::{GPU_ID, Label};
use gpmu_wire::{Copy, Direction, Dispatch, Loss, Origin, Report, Shape, Times};

use super::clock::Clock;
use super::kernels::{Kernels, LabelUse};
use super::labels::{LabelEvent, LabelStack, OpenLabel};
use crate::shaders::Shader;

/// The number of a dispatch's workgroups along each axis.
#[derive(Clone, Copy)]
pub(super) enum Groups {
    Given([u32; 3]),
    /// They are in the dispatch's [`Reading`].
    Read,
    Unknown,
}

/// A command that is timed.
#[derive(Clone)]
pub(super) enum Work {
    Dispatch {
        shader: Arc<Shader>,
        groups: Groups,
    },
    Copy {
        direction: Direction,
        bytes: Option<u64>,
    },
}

/// What the GPU has written for a command.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) start_ticks: u64,
    pub(super) end_ticks: u64,
    pub(super) groups: [u32; 3],
}

/// One step of a queue. `T` is the place of a command's results, or those results.
pub(super) enum Item<T> {
    Work(Work, Result<T, Loss>),
    /// A label of a command buffer.
    Label(LabelEvent),
    QueueLabel(LabelEvent),
}

impl<T: std::marker::Copy> Item<T> {
    pub(super) fn map<U>(&self, convert: impl FnOnce(T) -> Result<U, Loss>) -> Item<U> {
        match self {
            Self::Work(work, results) => Item::Work(work.clone(), results.and_then(convert)),
            Self::Label(event) => Item::Label(event.clone()),
            Self::QueueLabel(event) => Item::QueueLabel(event.clone()),
        }
    }

    fn results(&self) -> Option<T> {
        match self {
            Self::Work(_, results) => results.ok(),
            Self::Label(_) | Self::QueueLabel(_) => None,
        }
    }
}

/// The timestamps of a submit that can be right, and the time of the first.
#[derive(Clone, Copy)]
struct Placement {
    first_ticks: u64,
    length_ns: i64,
    start_ns: u64,
}

/// A dispatch that waits for its name, which depends on the rest of its submit.
struct Unnamed<'a> {
    shader: &'a Shader,
    label: Option<Arc<str>>,
    grid: [u32; 3],
    times: Option<Times>,
}

/// What one queue has run so far.
pub(super) struct Timeline {
    queue: u32,
    pub(super) clock: Clock,
    /// The queue's own labels, which are around those of its command buffers.
    queue_labels: LabelStack,
    labels: LabelStack,
    /// The label that was inserted just before the next command.
    inserted: Option<Arc<str>>,
    /// The latest time that has been given to anything.
    last_ns: u64,
}

impl Timeline {
    pub(super) fn new(queue: u32, clock: Clock) -> Self {
        Self {
            queue,
            clock,
            queue_labels: LabelStack::default(),
            labels: LabelStack::default(),
            inserted: None,
            last_ns: 0,
        }
    }

    /// Reports a submit that had ended by `now_ns`.
    pub(super) fn add(
        &mut self,
        items: &[Item<Reading>],
        origin: Origin,
        now_ns: u64,
        kernels: &mut Kernels,
        link: &mut Link,
    ) {
        let placement = self.place(items, origin, now_ns);
        let mut dispatches = Vec::new();
        for item in items {
            match item {
                Item::Label(event) => self.apply(event, false, origin, link),
                Item::QueueLabel(event) => self.apply(event, true, origin, link),
                Item::Work(work, reading) => {
                    let times = reading.and_then(|reading| self.times_of(reading, placement));
                    if let Err(loss) = times {
                        link.lose(loss_of(work, loss), 1);
                    }
                    let reading = times.and(*reading).ok();
                    dispatches.extend(self.add_work(work, reading, times.ok(), origin, link));
                }
            }
        }
        self.report_dispatches(&dispatches, origin, kernels, link);
    }

    /// Reports a copy, or returns a dispatch.
    fn add_work<'a>(
        &mut self,
        work: &'a Work,
        reading: Option<Reading>,
        times: Option<Times>,
        origin: Origin,
        link: &mut Link,
    ) -> Option<Unnamed<'a>> {
        let inserted = self.inserted.take();
        match *work {
            Work::Copy { direction, bytes } => {
                link.send_event(&Report::Copy(Copy {
                    direction,
                    bytes,
                    gpu: Some(GPU_ID),
                    origin,
                    times: times?,
                }));
                None
            }
            Work::Dispatch { ref shader, groups } => {
                let groups = match groups {
                    Groups::Given(groups) => Some(groups),
                    Groups::Read => reading.map(|reading| reading.groups),
                    Groups::Unknown => None,
                };
                let open = || self.labels.innermost().or(self.queue_labels.innermost());
                Some(Unnamed {
                    shader,
                    label: inserted.or_else(|| open().cloned()),
                    grid: grid_of(groups.unwrap_or_default(), shader.workgroup),
                    times,
                })
            }
        }
    }

    fn place(&mut self, items: &[Item<Reading>], origin: Origin, now_ns: u64) -> Option<Placement> {
        let first_ticks = items.iter().find_map(Item::results)?.start_ticks;
        let last_ticks = items.iter().rev().find_map(Item::results)?.end_ticks;
        let possible_ns = origin.launched_ns..now_ns;
        Some(Placement {
            first_ticks,
            length_ns: self.clock.between_ns(first_ticks, last_ticks),
            start_ns: self.clock.place(first_ticks..last_ticks, possible_ns)?,
        })
    }

    /// Returns the times of the next command, and starts the labels that have waited for one.
    fn times_of(&mut self, reading: Reading, placement: Option<Placement>) -> Result<Times, Loss> {
        let placement = placement.ok_or(Loss::DispatchTimes)?;
        let start = self
            .clock
            .between_ns(placement.first_ticks, reading.start_ticks);
        let end = self
            .clock
            .between_ns(placement.first_ticks, reading.end_ticks);
        if start < 0 || end < start || placement.length_ns < end {
            return Err(Loss::DispatchTimes);
        }
        let start_ns = placement.start_ns + start as u64;

        let open = self
            .queue_labels
            .open
            .iter_mut()
            .chain(&mut self.labels.open);
        let waiting = Vec::from_iter(open.filter(|label| label.start_ns.is_none()));
        let labels_ns = start_ns.saturating_sub(waiting.len() as u64);
        for label in waiting {
            label.start_ns = Some(advance(&mut self.last_ns, labels_ns));
        }
        let start_ns = advance(&mut self.last_ns, start_ns);
        let end_ns = start_ns + (end - start) as u64;
        self.last_ns = end_ns;
        Ok(Times { start_ns, end_ns })
    }

    fn apply(&mut self, event: &LabelEvent, is_of_queue: bool, origin: Origin, link: &mut Link) {
        let stack = if is_of_queue {
            &mut self.queue_labels
        } else {
            &mut self.labels
        };
        self.inserted = None;
        match event {
            LabelEvent::Begin(name) => stack.begin(Arc::clone(name)),
            LabelEvent::End => {
                if let Some(label) = stack.end() {
                    self.end_label(&label, link);
                }
            }
            LabelEvent::Insert(name) if name.is_empty() => {}
            LabelEvent::Insert(name) => {
                let ns = advance(&mut self.last_ns, origin.launched_ns);
                self.report_label(name, ns, ns, link);
                self.inserted = Some(Arc::clone(name));
            }
        }
    }

    /// A label in which nothing was timed has no times, and is left out.
    fn end_label(&mut self, label: &OpenLabel, link: &mut Link) {
        if label.name.is_empty() {
            return;
        }
        if let Some(start_ns) = label.start_ns {
            let end_ns = advance(&mut self.last_ns, 0);
            self.report_label(&label.name, start_ns, end_ns, link);
        }
    }

    pub(super) fn end_all_labels(&mut self, link: &mut Link) {
        let mut open = std::mem::take(&mut self.queue_labels).open;
        open.append(&mut std::mem::take(&mut self.labels).open);
        for label in open.iter().rev() {
            self.end_label(label, link);
        }
    }

    fn report_label(&self, name: &str, start_ns: u64, end_ns: u64, link: &mut Link) {
        link.send_event(&Report::Label(Label {
            name: name.into(),
            queue: self.queue,
            times: Times { start_ns, end_ns },
        }));
    }

    fn report_dispatches(
        &self,
        dispatches: &[Unnamed<'_>],
        origin: Origin,
        kernels: &mut Kernels,
        link: &mut Link,
    ) {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);

        let mut labels = LabelUse::default();
        for dispatch in dispatches {
            if dispatch.shader.given_name().is_some() {
                continue;
            }
            if let Some(label) = &dispatch.label {
                labels.add(label, dispatch.shader);
            }
        }
        for dispatch in dispatches {
            let name = labels.name(dispatch.shader, dispatch.label.as_ref());
            let report = Dispatch {
                id: NEXT_ID.fetch_add(1, Relaxed),
                kernel: kernels.id(dispatch.shader, name, link),
                gpu: GPU_ID,
                queue: self.queue,
                origin,
                shape: Shape {
                    grid: dispatch.grid,
                    workgroup: dispatch.shader.workgroup,
                    ..Shape::default()
                },
                times: dispatch.times,
                results: None,
            };
            link.send_event(&Report::Dispatch(report));
        }
    }
}

/// Returns the earliest time from `wanted_ns` on that is after all others of the queue.
///
/// Timestamps are coarse, so many are equal. Moving them by some nanoseconds keeps the order of
/// labels and commands, which is all that tells a reader which is inside which.
fn advance(last_ns: &mut u64, wanted_ns: u64) -> u64 {
    *last_ns = wanted_ns.max(*last_ns + 1);
    *last_ns
}

/// A copy without times is left out, while such a dispatch is kept, so the warnings differ.
fn loss_of(work: &Work, loss: Loss) -> Loss {
    match (work, loss) {
        (Work::Copy { .. }, Loss::DispatchTimes) => Loss::CopyTimes,
        _ => loss,
    }
}

/// Returns the work-items along each axis, or 0 if they are not known or do not fit.
fn grid_of(groups: [u32; 3], workgroup: [u32; 3]) -> [u32; 3] {
    std::array::from_fn(|axis| groups[axis].checked_mul(workgroup[axis]).unwrap_or(0))
}
