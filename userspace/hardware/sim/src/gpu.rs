//! One simulated GPU or partition: its board, and what its driver keeps track of.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gpmu_uapi::{Errno, now_ns};
use pmu_core::protocol::PciAddress;
use serde::{Deserialize, Serialize};

use crate::board::CounterBanks;
use crate::command::Violation;
use crate::fault::Fault;
use crate::memory::Space;
use crate::model::Model;
use crate::{SimError, Workload};

/// From submission to the first packet.
const LATENCY_NS: u64 = 30_000;
/// How long a process keeps its memory after its last wave.
const TEARDOWN_NS: u64 = 30_000_000;
const MAX_VIOLATIONS: usize = 16;

/// What a simulated GPU is being used for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The model's name.
    pub model: String,
    /// The rate of `grbm_count` in one XCC.
    pub clock_khz: u64,
    /// Open amdgpu contexts.
    pub contexts: u32,
    /// KFD queues.
    pub queues: u32,
    /// Whether a profiling power level is in force.
    pub stable_power: bool,
    /// Whether the counters are running.
    pub counting: bool,
    /// How many jobs have been submitted.
    pub jobs: u64,
    /// The first few things that real hardware might not have survived.
    pub violations: Vec<String>,
}

/// Everything about a GPU that changes.
pub(crate) struct Inner {
    pub(crate) board: CounterBanks,
    pub(crate) state: State,
    /// The context that set the power level.
    pub(crate) power_owner: Option<u32>,
    pub(crate) last_context: u32,
    /// Contexts and queues from before the last reset are dead, and files from before an unplug.
    pub(crate) resets: u32,
    pub(crate) unplugs: u32,
    busy_until: u64,
    absent_until: u64,
    pub(crate) power_held_until: u64,
    pub(crate) hot_until: u64,
    hang_next: bool,
    /// The processes that have work on it, and when each will have left.
    users: BTreeMap<u32, u64>,
}

pub(crate) struct Gpu {
    pub(crate) model: Model,
    pub(crate) address: PciAddress,
    pub(crate) partition: u8,
    pub(crate) render_minor: u32,
    pub(crate) gpu_id: u32,
    inner: Mutex<Inner>,
}

/// A panic cannot leave the simulator's state worse than a simulated fault could.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    pub(crate) fn new(model: Model, address: PciAddress, partition: u8, render_minor: u32) -> Self {
        let state = State {
            model: model.names[0].into(),
            clock_khz: model.running_khz(),
            ..State::default()
        };
        let inner = Inner {
            board: CounterBanks::new(model),
            state,
            power_owner: None,
            last_context: 0,
            resets: 0,
            unplugs: 0,
            busy_until: 0,
            absent_until: 0,
            power_held_until: 0,
            hot_until: 0,
            hang_next: false,
            users: BTreeMap::new(),
        };
        // Like KFD's, the id is a hash that says nothing about order.
        let gpu_id = 1 + (render_minor * 40_503) % 65_521;
        Self {
            model,
            address,
            partition,
            render_minor,
            gpu_id,
            inner: Mutex::new(inner),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }
}

impl Inner {
    pub(crate) fn state(&self) -> State {
        let counting = self.board.controls.iter().any(|control| control.counting);
        State {
            stable_power: self.board.stable_power,
            counting,
            ..self.state.clone()
        }
    }

    pub(crate) fn is_present(&self) -> bool {
        now_ns() >= self.absent_until
    }

    /// Starts a process's workload, and returns when it will end.
    pub(crate) fn start(&mut self, pid: u32, workload: &Workload) -> Result<u64, SimError> {
        let end_ns = self
            .board
            .start(workload, now_ns(), false)
            .map_err(SimError)?;
        let leaves = self.users().entry(pid).or_default();
        *leaves = (*leaves).max(end_ns + TEARDOWN_NS);
        Ok(end_ns)
    }

    pub(crate) fn users(&mut self) -> &mut BTreeMap<u32, u64> {
        let now = now_ns();
        self.users.retain(|_, leaves| *leaves > now);
        &mut self.users
    }

    fn reset(&mut self) {
        self.resets += 1;
        self.board.power_cycle();
    }

    pub(crate) fn inject(&mut self, mishap: Fault, duration_ns: u64) {
        let until = now_ns().saturating_add(duration_ns);
        match mishap {
            Fault::Stall => self.busy_until = until,
            Fault::Hang => self.hang_next = true,
            Fault::Reset => self.reset(),
            Fault::Suspend => self.board.power_cycle(),
            Fault::Unplug => {
                self.reset();
                (self.unplugs, self.absent_until) = (self.unplugs + 1, until);
            }
            Fault::Reprogram => self.board.reprogram(now_ns()),
            Fault::RefusePower => {
                (
                    self.power_held_until,
                    self.power_owner,
                    self.board.stable_power,
                ) = (until, None, false);
            }
            Fault::Overheat => self.hot_until = until,
            Fault::Saturate => self.board.saturates = true,
            Fault::HideWaves => self.board.hides_waves = true,
        }
    }

    /// When a job that was submitted at `submitted_ns` gets its turn.
    pub(crate) fn turn(&self, submitted_ns: u64) -> u64 {
        (submitted_ns + LATENCY_NS).max(self.busy_until)
    }

    /// Records something that would hang a GPU, and resets this one. Returns the guilty job's error.
    pub(crate) fn hang(&mut self, violation: Option<Violation>) -> Errno {
        if self.state.violations.len() < MAX_VIOLATIONS {
            self.state
                .violations
                .extend(violation.map(|violation| violation.to_string()));
        }
        self.reset();
        Errno::ETIME
    }

    /// Runs the packets at `address`. Returns when they finish.
    pub(crate) fn run(
        &mut self,
        space: &Space,
        address: u64,
        dwords: usize,
        start_ns: u64,
    ) -> Result<u64, Errno> {
        if std::mem::take(&mut self.hang_next) {
            return Err(self.hang(None));
        }
        let run = space.fetch(address, dwords).and_then(|packets| {
            let replay = self.board.execute(&packets, start_ns);
            replay.violations.into_iter().try_for_each(Err)?;
            replay
                .writes
                .into_iter()
                .try_for_each(|(address, dword)| space.write(address, &[dword]))?;
            Ok(replay.end_ns)
        });
        self.busy_until = run.map_err(|violation| self.hang(Some(violation)))?;
        Ok(self.busy_until)
    }
}

pub(crate) fn sleep_until(time_ns: u64) {
    if let Some(left) = time_ns.checked_sub(now_ns()) {
        std::thread::sleep(std::time::Duration::from_nanos(left));
    }
}
