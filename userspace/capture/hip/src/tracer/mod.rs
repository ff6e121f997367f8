//! The tracer's state, and what it does when the program uses ROCr.

mod copies;
mod describe;
mod displaced;
mod queue;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::{Duration, Instant};

use gpmu_link::Link;
use gpmu_wire::{Abandonment, Dispatch, Loss, Notice, Origin, Report};

use self::copies::Copies;
pub(crate) use self::copies::CopyRequest;
use self::displaced::DisplacedSignals;
use self::queue::Queue;
use crate::counting::{self, Counting, Services};
use crate::kernels::{Executable, Kernels, LoadedCode, LoadedKernel};
use crate::packet::{Kind, Packet, Signal};
use crate::runtime::{Agent, Gpu, QueueHandle, Runtime};
use crate::timing::{InFlight, SignalPool, is_complete};

// How soon the tracer should be advanced again.
/// A dispatch waits for its turn, or much remains to be sent.
const URGENT_PERIOD: Duration = Duration::from_micros(50);
const BUSY_PERIOD: Duration = Duration::from_millis(5);
const IDLE_PERIOD: Duration = Duration::from_millis(50);

/// A dispatch that is only timed becomes at most this many packets.
const PACKETS_PER_TIMED_DISPATCH: u64 = 2;
/// Dispatches can end out of order, so the search for those that have ended goes on past this many
/// that have not.
const UNFINISHED_TO_PASS: usize = 32;

pub(crate) struct Tracer {
    runtime: Box<dyn Runtime>,
    link: Link,
    /// The queues, by their numbers.
    queues: BTreeMap<u32, Queue>,
    queue_numbers: HashMap<QueueHandle, u32>,
    last_queue_number: u32,
    has_seen_unknown_queue: bool,
    last_dispatch_id: u32,
    kernels: Kernels,
    signals: SignalPool,
    displaced: DisplacedSignals,
    copies: Copies,
    /// This is kept after a recording, for as long as a queue has packets that refer to it.
    counting: Option<Counting>,
}

impl Tracer {
    /// Makes a tracer that has no recorder yet.
    pub(crate) fn new(runtime: Box<dyn Runtime>) -> Self {
        Self {
            runtime,
            link: Link::default(),
            queues: BTreeMap::new(),
            queue_numbers: HashMap::new(),
            last_queue_number: 0,
            has_seen_unknown_queue: false,
            last_dispatch_id: 0,
            kernels: Kernels::default(),
            signals: SignalPool::default(),
            displaced: DisplacedSignals::default(),
            copies: Copies::default(),
            counting: None,
        }
    }

    /// Reports to this recorder from now on.
    pub(crate) fn connect(&mut self, link: Link, wants_counts: bool) {
        self.link = link;
        self.has_seen_unknown_queue = false;
        if !self.queues.is_empty() {
            self.link.send(&Report::Queue);
        }
        match &mut self.counting {
            Some(earlier) => {
                earlier.stop();
                if wants_counts {
                    self.notify(Notice::CountingAbandoned(Abandonment::EarlierRecording));
                }
            }
            None if wants_counts => self.counting = Some(Counting::default()),
            None => {}
        }
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.link.takes_reports()
    }

    pub(crate) fn notify(&mut self, notice: Notice) {
        self.link.notify(notice);
    }

    pub(crate) fn gpu(&self, agent: Agent) -> Option<Gpu> {
        self.runtime.gpu(agent)
    }

    /// Adds a queue whose ring holds `size` packets, and returns its number.
    pub(crate) fn add_queue(&mut self, handle: QueueHandle, gpu: Gpu, size: u32) -> u32 {
        self.last_queue_number += 1;
        let number = self.last_queue_number;
        self.queues.insert(number, Queue::new(handle, gpu, size));
        self.queue_numbers.insert(handle, number);
        self.link.send(&Report::Queue);
        number
    }

    pub(crate) fn handle_of(&self, number: u32) -> Option<QueueHandle> {
        Some(self.queues.get(&number)?.handle)
    }

    pub(crate) fn set_hardware_queue(&mut self, number: u32, hardware: QueueHandle) {
        if let Some(queue) = self.queues.get_mut(&number) {
            queue.hardware = Some(hardware);
        }
    }

    /// Forgets the handle of a queue that is about to be destroyed, and returns the queue's number.
    pub(crate) fn forget_handle(&mut self, handle: QueueHandle) -> Option<u32> {
        self.queue_numbers.remove(&handle)
    }

    /// Reports what has ended on a queue that has been destroyed. The rest never will.
    pub(crate) fn remove_queue(&mut self, number: u32) {
        self.advance(Instant::now());
        let Some(queue) = self.queues.remove(&number) else {
            return;
        };
        let mut unfinished = queue.in_flight.len();
        if let Some(counting) = &mut self.counting {
            unfinished += counting.remove_queue(number);
        }
        self.link.lose(Loss::Unfinished, unfinished);
    }

    /// Returns whether a thread should wait before it reserves `count` places in a queue.
    pub(crate) fn must_wait(
        &mut self,
        handle: QueueHandle,
        count: u64,
        now: impl Fn() -> Instant,
    ) -> bool {
        let growth = match self.counting {
            Some(_) => counting::PACKETS_PER_DISPATCH,
            None => PACKETS_PER_TIMED_DISPATCH,
        };
        let number = self.queue_numbers.get(&handle);
        let queue = number.and_then(|number| self.queues.get_mut(number));
        queue.is_some_and(|queue| queue.must_wait(&*self.runtime, count, growth, now))
    }

    /// Notes who has reserved `count` places of a queue, from `index` on.
    pub(crate) fn reserve(&mut self, handle: QueueHandle, index: u64, count: u64, origin: Origin) {
        let number = self.queue_numbers.get(&handle);
        if let Some(queue) = number.and_then(|number| self.queues.get_mut(number)) {
            queue.reserve(index, count, origin);
        } else if !std::mem::replace(&mut self.has_seen_unknown_queue, true) {
            self.notify(Notice::UnknownQueue);
        }
    }

    /// Returns what the GPU should run in place of the `packets` that the program has written to a
    /// queue, from `first_index` on.
    pub(crate) fn rewrite(
        &mut self,
        number: u32,
        first_index: u64,
        packets: &[Packet],
    ) -> Option<Vec<Packet>> {
        let is_recording = self.is_recording();
        let queue = self.queues.get_mut(&number)?;
        let mut output = Vec::with_capacity(packets.len() * PACKETS_PER_TIMED_DISPATCH as usize);
        if !std::mem::replace(&mut queue.is_marked, true) {
            output.extend(self.runtime.marker(number));
        }
        for (index, packet) in (first_index..).zip(packets) {
            let origin = self.queues.get_mut(&number)?.origin_of(index);
            if let Some(signal) = packet.completion_signal() {
                self.displaced.forget(signal);
            }
            match packet.kind() {
                Kind::Dispatch | Kind::ExtDispatch if is_recording => {
                    let origin = origin.unwrap_or_else(gpmu_link::origin);
                    if self.trace(number, packet, origin, &mut output).is_none() {
                        self.link.lose(Loss::NoSignal, 1);
                        output.push(*packet);
                    }
                }
                Kind::Unknown => {
                    self.link.lose(Loss::UnknownPacket, 1);
                    output.push(*packet);
                }
                _ => output.push(*packet),
            }
        }
        Some(output)
    }

    /// Appends the packets that run and time a dispatch. If that fails, it appends nothing.
    fn trace(
        &mut self,
        number: u32,
        packet: &Packet,
        origin: Origin,
        output: &mut Vec<Packet>,
    ) -> Option<()> {
        let queue = self.queues.get_mut(&number)?;
        let signal = self.signals.take(&*self.runtime)?;
        let kernel = self.kernels.at(packet.kernel_object());
        self.last_dispatch_id = self.last_dispatch_id.wrapping_add(1);
        let dispatch = InFlight {
            report: Dispatch {
                id: self.last_dispatch_id,
                kernel: kernel.id,
                gpu: queue.gpu.id,
                queue: number,
                origin,
                shape: packet.shape(),
                times: None,
                results: None,
            },
            kernel,
            signal,
            program_signal: packet.completion_signal(),
        };
        self.displaced.add(&dispatch);

        let timed = packet.with_completion_signal(signal);
        let ungated = match &mut self.counting {
            Some(counting) => {
                let mut services = Services {
                    runtime: &*self.runtime,
                    link: &mut self.link,
                    signals: &mut self.signals,
                };
                counting.gate(&mut services, &queue.gpu, dispatch, timed, output)
            }
            None => Some(dispatch),
        };
        if let Some(dispatch) = ungated {
            queue.in_flight.push_back(dispatch);
            output.push(timed);
        }
        output.extend(packet.forwarding_barrier());
        Some(())
    }

    /// Returns whether dispatches wait for the tracer to let them run.
    pub(crate) fn has_gated_dispatches(&self) -> bool {
        self.gated_dispatches() > 0
    }

    fn gated_dispatches(&self) -> usize {
        self.counting.as_ref().map_or(0, Counting::dispatch_count)
    }

    /// Returns the times of the dispatch to which the program last gave a signal, if the tracer has
    /// taken the signal off it.
    pub(crate) fn dispatch_ticks(&self, agent: Agent, signal: Signal) -> Option<Range<u64>> {
        self.displaced.ticks(&*self.runtime, agent, signal)
    }

    /// The program is about to store a value in a signal.
    pub(crate) fn before_store(&mut self, signal: Signal) {
        self.copies.release(&*self.runtime, signal, &mut self.link);
    }

    /// The program is about to destroy a signal.
    pub(crate) fn before_destroy(&mut self, signal: Signal) {
        self.before_store(signal);
        self.displaced.forget(signal);
    }

    pub(crate) fn begin_copy(&mut self, signal: Signal, request: CopyRequest) {
        self.displaced.forget(signal);
        self.copies
            .begin(&*self.runtime, signal, request, &mut self.link);
    }

    pub(crate) fn confirm_copy(&mut self, signal: Signal, now_ns: u64) {
        self.copies.confirm(signal, now_ns);
    }

    pub(crate) fn cancel_copy(&mut self, signal: Signal) {
        self.copies.cancel(signal);
    }

    pub(crate) fn lose_copies(&mut self, count: usize) {
        self.link.lose(Loss::CopyTimes, count);
    }

    pub(crate) fn load(
        &mut self,
        executable: Executable,
        objects: Vec<LoadedCode>,
        kernels: Vec<LoadedKernel>,
    ) {
        let left_out = self.kernels.load(executable, objects, kernels);
        self.link.lose(Loss::Code, left_out);
    }

    pub(crate) fn unload(&mut self, executable: Executable) {
        self.kernels.unload(executable);
    }

    /// Gives dispatches their turns, and reports what has ended. Returns how soon this should be
    /// done again.
    pub(crate) fn advance(&mut self, now: Instant) -> Duration {
        self.advance_counting(now);
        self.report_dispatches();
        self.copies.report_ended(&*self.runtime, &mut self.link);
        let has_sent = self.link.flush();

        let has_more = self.unsent_bytes() > 0;
        if self.has_gated_dispatches() || (has_sent && has_more) {
            URGENT_PERIOD
        } else if has_sent || has_more || self.unfinished() > 0 {
            BUSY_PERIOD
        } else {
            IDLE_PERIOD
        }
    }

    fn advance_counting(&mut self, now: Instant) {
        let is_recording = self.is_recording();
        let Some(counting) = &mut self.counting else {
            return;
        };
        // The recorder holds the GPU's lock and its power state, so nothing is counted without it.
        if !is_recording {
            counting.stop();
        }
        let mut services = Services {
            runtime: &*self.runtime,
            link: &mut self.link,
            signals: &mut self.signals,
        };
        for dispatch in counting.advance(&mut services, now) {
            if let Some(queue) = self.queues.get_mut(&dispatch.report.queue) {
                queue.in_flight.push_back(dispatch);
            }
        }
        if counting.is_over() {
            self.counting = None;
        }
    }

    fn report_dispatches(&mut self) {
        let runtime = &*self.runtime;
        for queue in self.queues.values_mut() {
            let mut position = 0;
            while let Some(dispatch) = queue.in_flight.get(position) {
                if !is_complete(runtime, dispatch.signal) {
                    position += 1;
                    if position > UNFINISHED_TO_PASS {
                        break;
                    }
                    continue;
                }
                let Some(mut dispatch) = queue.in_flight.remove(position) else {
                    break;
                };
                let ticks = runtime.dispatch_ticks(queue.gpu.agent, dispatch.signal);
                match &ticks {
                    Some(ticks) => dispatch.report.times = Some(runtime.to_times(ticks)),
                    None => self.link.lose(Loss::DispatchTimes, 1),
                }
                self.displaced.settle(&dispatch, ticks);
                self.signals.give_back(dispatch.signal);
                describe::gpu(&mut self.link, &queue.gpu);
                describe::kernel(&mut self.link, &dispatch.kernel);
                self.link.send_event(&Report::Dispatch(dispatch.report));
            }
        }
    }

    /// Returns how many dispatches and copies have not been reported.
    pub(crate) fn unfinished(&self) -> usize {
        let timed: usize = self
            .queues
            .values()
            .map(|queue| queue.in_flight.len())
            .sum();
        timed + self.gated_dispatches() + self.copies.count()
    }

    /// Ends the recording. What has not ended by now is counted as lost.
    pub(crate) fn begin_closing(&mut self) {
        self.link.lose(Loss::Unfinished, self.unfinished());
        self.link.say_goodbye();
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.link.is_open()
    }

    pub(crate) fn unsent_bytes(&self) -> usize {
        self.link.unsent_bytes()
    }

    pub(crate) fn disconnect(&mut self) {
        self.link = Link::default();
        self.signals.shrink(&*self.runtime);
    }

    /// Lets all dispatches run, and tells the recorder, after a panic. The tracer must not be used
    /// again, and must not be dropped, since the GPU may still read its buffers.
    pub(crate) fn fail(&mut self, message: String) {
        if let Some(counting) = &mut self.counting {
            counting.open_all_gates(&*self.runtime);
        }
        std::mem::take(&mut self.link).close_with(Notice::Panic(message));
    }
}
