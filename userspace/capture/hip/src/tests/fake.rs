//! Stands in for ROCr, a GPU and the recorder.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::net::Shutdown;
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use gpmu_link::Link;
use gpmu_wire::{Answer, Bracket, CountedGpu, Job, Question, QueuePlan, Report, frame};

use crate::packet::{Kind, Packet, Signal};
use crate::runtime::{Agent, Buffer, Gpu, QueueHandle, Runtime};

pub(crate) const AGENT: Agent = Agent(1);
pub(crate) const DISPATCH_TICKS: u64 = 500;
/// A tick of the fake clock is this long.
pub(crate) const NS_PER_TICK: u64 = 10;

// A buffer has a dword of results, and one for each of the two jobs.
const BUFFER_DWORDS: usize = 3;
const NOP: u32 = 0;
const START: u32 = 1;
const READ: u32 = 2;
/// The first dword of a packet that runs a job. The next two have the buffer and the job's place.
const PM4_HEADER: u32 = 1 << 16;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) signals: HashMap<Signal, i64>,
    created_signals: u64,
    pub(crate) ticks: HashMap<Signal, Range<u64>>,
    pub(crate) backlogs: HashMap<QueueHandle, Range<u64>>,
    /// Where each buffer is. Its address on the GPU is its index here.
    buffers: Vec<usize>,
    clock: u64,
    /// The sum of the grids that have run since the counters were started.
    count: u32,
    /// How many jobs have run that were more than NOPs.
    pub(crate) jobs: u32,
}

#[derive(Clone, Default)]
pub(crate) struct FakeGpu(Arc<Mutex<State>>);

/// Returns a dispatch of `items` work-items in workgroups of 64, with a release fence.
pub(crate) fn dispatch(items: u32) -> Packet {
    Packet([
        0x1_1002, 0x1_0040, 1, items, 1, 1, 16, 2048, 0x1000, 0, 0, 0, 0, 0, 0, 0,
    ])
}

impl FakeGpu {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Runs packets until a barrier holds the queue up. With `runs_kernels` off, a dispatch does so
    /// too, as one that does not end.
    pub(crate) fn run(&self, queue: &mut VecDeque<Packet>, runs_kernels: bool) {
        let mut state = self.state();
        while let Some(packet) = queue.front() {
            let start = state.clock + 1;
            state.clock = start;
            if packet.0[0] == PM4_HEADER {
                state.run_job(packet.0[1] as usize, packet.0[2] as usize);
            } else if packet.kind() == Kind::Other {
                let dependency = state.signals.get(&Signal(packet.0[2].into()));
                if dependency.is_some_and(|&value| value != 0) {
                    return;
                }
            } else if runs_kernels {
                state.clock += DISPATCH_TICKS;
                state.count += packet.shape().grid[0];
            } else {
                return;
            }
            if let Some(signal) = packet.completion_signal() {
                let ticks = start..state.clock;
                state.ticks.insert(signal, ticks);
                *state.signals.get_mut(&signal).unwrap() -= 1;
            }
            queue.pop_front();
        }
    }
}

impl State {
    fn run_job(&mut self, buffer: usize, offset: usize) {
        // SAFETY: Buffers are never freed, and a test does not run the GPU and the tracer at once.
        let memory = unsafe { &mut *(self.buffers[buffer] as *mut [u32; BUFFER_DWORDS]) };
        match memory[offset] {
            START => self.count = 0,
            READ => memory[0] = self.count,
            _ => return,
        }
        self.jobs += 1;
    }
}

struct FakeBuffer {
    index: usize,
    place: usize,
}

impl Buffer for FakeBuffer {
    fn address(&self) -> u64 {
        self.index as u64
    }

    fn dwords(&mut self) -> &mut [u32] {
        // SAFETY: Buffers are never freed, and a test does not run the GPU and the tracer at once.
        unsafe { &mut *(self.place as *mut [u32; BUFFER_DWORDS]) }
    }
}

impl Runtime for FakeGpu {
    fn create_signal(&self) -> Option<Signal> {
        let mut state = self.state();
        state.created_signals += 1;
        let signal = Signal(state.created_signals);
        state.signals.insert(signal, 1);
        Some(signal)
    }

    fn destroy_signal(&self, signal: Signal) {
        self.state().signals.remove(&signal).unwrap();
    }

    fn signal_value(&self, signal: Signal) -> i64 {
        self.state().signals[&signal]
    }

    fn set_signal(&self, signal: Signal, value: i64) {
        *self.state().signals.get_mut(&signal).unwrap() = value;
    }

    fn dispatch_ticks(&self, _: Agent, signal: Signal) -> Option<Range<u64>> {
        self.state().ticks.get(&signal).cloned()
    }

    fn copy_ticks(&self, signal: Signal) -> Option<Range<u64>> {
        self.dispatch_ticks(AGENT, signal)
    }

    fn ticks_per_second(&self) -> u64 {
        1_000_000_000 / NS_PER_TICK
    }

    fn gpu(&self, agent: Agent) -> Option<Gpu> {
        Some(Gpu {
            agent,
            id: 77,
            chip: "gfx942".into(),
        })
    }

    fn backlog(&self, queue: QueueHandle) -> Range<u64> {
        self.state().backlogs.get(&queue).cloned().unwrap_or(0..0)
    }

    fn marker(&self, _: u32) -> Option<Packet> {
        None
    }

    fn allocate(&self, _: Agent, dwords: usize) -> Option<Box<dyn Buffer>> {
        let place = vec![u32::MAX; dwords].leak().as_mut_ptr() as usize;
        let buffers = &mut self.state().buffers;
        let index = buffers.len();
        buffers.push(place);
        Some(Box::new(FakeBuffer { index, place }))
    }
}

/// The recorder's end of a link.
pub(crate) struct FakeRecorder {
    socket: UnixStream,
    turn_file: PathBuf,
    thread: Option<JoinHandle<Vec<Report>>>,
}

impl FakeRecorder {
    /// Returns a recorder that does not read yet, and the link to it.
    pub(crate) fn new(turn_file: PathBuf) -> (Self, Link) {
        let (socket, tracers_end) = UnixStream::pair().unwrap();
        tracers_end.set_nonblocking(true).unwrap();
        let recorder = Self {
            socket,
            turn_file,
            thread: None,
        };
        (recorder, Link::new(tracers_end))
    }

    pub(crate) fn start_reading(&mut self) {
        let mut socket = self.socket.try_clone().unwrap();
        let turn_file = self.turn_file.clone();
        self.thread = Some(thread::spawn(move || {
            let mut reports = Vec::new();
            let mut input = std::io::BufReader::new(socket.try_clone().unwrap());
            while let Ok(frame) = frame::read(&mut input) {
                let Report::Question(question) = frame.message else {
                    reports.push(frame.message);
                    continue;
                };
                let mut bytes = Vec::new();
                frame::write(&mut bytes, &answer(question, turn_file.clone()), &[]);
                socket.write_all(&bytes).unwrap();
            }
            reports
        }));
    }

    /// Ends as a recorder that is killed, and returns what it had been sent.
    pub(crate) fn end(&mut self) -> Vec<Report> {
        self.socket.shutdown(Shutdown::Both).unwrap();
        self.thread.take().unwrap().join().unwrap()
    }
}

fn answer(question: Question, turn_file: PathBuf) -> Answer {
    match question {
        Question::Gpu(_) => Answer::Gpu(Some(CountedGpu {
            buffer_dwords: BUFFER_DWORDS,
            turn_file,
        })),
        Question::Kernel(_) => Answer::Kernel(vec![1..=u32::MAX]),
        Question::Queue { address, .. } => {
            let job = |offset: usize, dword: u32| {
                let mut packet = [0; 16];
                packet[..3].copy_from_slice(&[PM4_HEADER, address as u32, offset as u32]);
                Job {
                    offset,
                    dwords: vec![dword],
                    packet,
                }
            };
            let bracket = Bracket {
                before: job(1, START),
                after: job(2, READ),
                results_dwords: 1,
            };
            Answer::Queue(Some(QueuePlan {
                groups: vec![bracket],
                nop: NOP,
            }))
        }
        Question::CanPresent | Question::Trigger | Question::Captures => {
            unreachable!("only the Vulkan layer asks this")
        }
    }
}
