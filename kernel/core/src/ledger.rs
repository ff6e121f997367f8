//! Everything that is known about counting on one GPU: the open events, the plan that the agent
//! should run, and what the agent last said.
//!
//! The ledger never waits, allocates or reads a clock. The module keeps it under a spinlock, and
//! `gpmu --direct` under a mutex.

use super::account::{Account, Flow, Total, Turn};
use super::block::Block;
use super::cause::{Cause, Tally};
use super::counter::{Counter, CounterSet, MAX_COUNTERS};
use super::format::Encoding;
use super::protocol::{Counts, Device, Malformed, Seen, Status, Update, Work};
use super::refusal::Refusal;
use super::selector::Selection;

/// How many polls an event keeps its slot for, when events take turns.
pub const POLLS_PER_TURN: u64 = 10;
/// The most events that may be open on one GPU.
pub const MAX_EVENTS: usize = 8192;
/// How long opening an event, or a flush, waits for the agent.
pub const PATIENCE_NS: u64 = 5_000_000_000;

/// After this many polls without counts, and no sooner than [`MIN_LAG_NS`], the agent is stalled.
const LAG_POLLS: u64 = 5;
const MIN_LAG_NS: u64 = 50_000_000;
/// A reader sees the time since the last poll as counted for this many polls, and no longer.
const GRACE_POLLS: u64 = 2;
/// No instance counts this much in a nanosecond, even when it sums thousands of requests in flight.
const MAX_COUNT_PER_NS: u64 = 1 << 17;

/// Names an open event to its ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId(usize);

/// A request to open an event.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// What to count, and where.
    pub encoding: Encoding,
    /// Whether it keeps its slot when others take turns.
    pub pinned: bool,
    /// The previous member of its group.
    pub after: Option<EventId>,
}

/// Something to wait for.
#[derive(Clone, Copy, Debug)]
pub enum Ticket {
    /// The plan with this number, or a later one, is running.
    Plan(u64),
    /// A poll that began after this flush has been counted.
    Flush(u64),
}

/// The state of one GPU. `S` is the table of accounts, which the owner allocates.
pub struct Ledger<S> {
    device: Device,
    lag_ns: u64,
    grace_ns: u64,
    accounts: S,
    /// No row at or after this one is in use.
    rows: usize,
    open: usize,
    /// How many events were refused a slot and have had none since.
    waiting: usize,
    /// How many batches of scheduling are under way, and whether they changed anything.
    batches: u32,
    changed: bool,
    /// The counters of the events whose turn it is.
    needed: CounterSet,
    plan: CounterSet,
    /// The latest plan and flush that were asked for, and that the agent has answered.
    asked: Seen,
    answered: Seen,
    /// The counters that the hardware has been running since `horizon`.
    running: CounterSet,
    horizon: u64,
    /// Why the agent cannot count, and under which plan it said so.
    fault: Option<(Cause, u64)>,
    /// Why the last poll lacked a counter.
    losing: Option<Cause>,
    unstable_power: bool,
    tally: Tally,
}

impl<S: AsRef<[Option<Account>]> + AsMut<[Option<Account>]>> Ledger<S> {
    /// A ledger with no events, whose agent is present.
    pub fn new(device: Device, poll_ns: u64, accounts: S) -> Self {
        let none = CounterSet::new(device.topology.arch());
        Self {
            device,
            lag_ns: poll_ns.saturating_mul(LAG_POLLS).max(MIN_LAG_NS),
            grace_ns: poll_ns.saturating_mul(GRACE_POLLS),
            accounts,
            rows: 0,
            open: 0,
            waiting: 0,
            batches: 0,
            changed: false,
            needed: none,
            plan: none,
            asked: Seen { plan: 1, flush: 0 },
            answered: Seen::default(),
            running: none,
            horizon: 0,
            fault: None,
            losing: None,
            unstable_power: false,
            tally: Tally::default(),
        }
    }

    /// The GPU.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The size of table that one more event needs, if the present one is full and may grow.
    pub fn wanted_rows(&self) -> Option<usize> {
        let rows = self.accounts.as_ref().len();
        (self.open == rows && rows < MAX_EVENTS).then(|| (rows * 4).clamp(32, MAX_EVENTS))
    }

    /// Moves to `table`, which is empty, if it is larger. Returns the table that is not in use.
    pub fn grow(&mut self, mut table: S) -> S {
        if let Some(start) = table.as_mut().get_mut(..self.accounts.as_ref().len()) {
            start.swap_with_slice(self.accounts.as_mut());
            core::mem::swap(&mut table, &mut self.accounts);
        }
        table
    }

    fn account(&self, id: EventId) -> Option<&Account> {
        self.accounts.as_ref().get(id.0)?.as_ref()
    }

    fn account_mut(&mut self, id: EventId) -> Option<&mut Account> {
        self.accounts.as_mut().get_mut(id.0)?.as_mut()
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.accounts.as_ref().iter().take(self.rows).flatten()
    }

    fn accounts_mut(&mut self) -> impl Iterator<Item = &mut Account> {
        self.accounts.as_mut().iter_mut().take(self.rows).flatten()
    }

    /// Opens an event, and puts its counter in the plan if a slot is free.
    pub fn open(&mut self, request: Request) -> Result<(EventId, Ticket), Refusal> {
        let before = request
            .after
            .and_then(|id| self.account(id))
            .map(|before| (before.counter, before.group));
        let selection =
            Selection::resolve(request.encoding, &self.device.topology, before.map(|b| b.0))?;
        let counter = selection.counter;
        if let Some((_, group)) = before {
            self.check_group(group, counter)?;
        }
        let mut rows = self.accounts.as_mut().iter_mut().enumerate();
        let (row, free) = rows
            .find(|(_, account)| account.is_none())
            .ok_or(Refusal::TooManyEvents)?;
        *free = Some(Account::new(
            selection,
            before.map_or(row, |b| b.1),
            request.pinned,
        ));
        self.rows = self.rows.max(row + 1);
        self.open += 1;
        if !self.plan.contains(counter) {
            let mut plan = self.trimmed_plan();
            if plan.insert(counter) {
                self.publish(plan);
            }
        }
        Ok((EventId(row), Ticket::Plan(self.asked.plan)))
    }

    fn check_group(&self, group: usize, newcomer: Counter) -> Result<(), Refusal> {
        let arch = self.device.topology.arch();
        let mut together = CounterSet::new(arch);
        let members = self.accounts().filter(|account| account.group == group);
        if members
            .map(|account| account.counter)
            .chain([newcomer])
            .all(|counter| together.insert(counter))
        {
            return Ok(());
        }
        Err(Refusal::GroupTooLarge(
            newcomer.block,
            newcomer.spec(arch).map_or(0, |spec| spec.slots),
        ))
    }

    /// The counters that are needed now, and as many as fit of the planned ones that still have users.
    fn trimmed_plan(&self) -> CounterSet {
        let mut plan = self.needed;
        for counter in self.plan.iter() {
            if self.accounts().any(|account| account.counter == counter) {
                plan.insert(counter);
            }
        }
        plan
    }

    fn publish(&mut self, plan: CounterSet) {
        self.plan = plan;
        self.asked.plan += 1;
    }

    /// Closes an event. Its slot stays programmed while others are open, since a change of plan
    /// would cost them a gap.
    pub fn close(&mut self, id: EventId) {
        let Some(account) = self.accounts.as_mut().get_mut(id.0).and_then(Option::take) else {
            return;
        };
        match account.turn {
            Turn::On => self.needed.remove(account.counter),
            Turn::Waiting => self.waiting -= 1,
            Turn::Off | Turn::Leaving { .. } => {}
        }
        self.open -= 1;
        // perf makes the members of a leaderless group events of their own.
        for (row, member) in self
            .accounts
            .as_mut()
            .iter_mut()
            .take(self.rows)
            .enumerate()
        {
            if let Some(member) = member.as_mut().filter(|member| member.group == id.0) {
                member.group = row;
            }
        }
        if self.open == 0 {
            self.rows = 0;
            self.publish(CounterSet::new(self.device.topology.arch()));
        }
    }

    /// Begins a batch of [`add`](Self::add) and [`remove`](Self::remove). An event that is removed
    /// and added again in one batch loses nothing.
    pub fn begin(&mut self) {
        self.batches = self.batches.saturating_add(1);
    }

    /// Ends a batch, and changes the plan if it lacks a counter that is needed. Returns whether it did.
    pub fn commit(&mut self) -> bool {
        let plan = self.asked.plan;
        self.batches = self.batches.saturating_sub(1);
        if self.batches == 0 && core::mem::take(&mut self.changed) {
            self.accounts_mut().for_each(Account::commit);
            if !self
                .needed
                .iter()
                .all(|counter| self.plan.contains(counter))
            {
                self.publish(self.trimmed_plan());
            }
        }
        self.asked.plan != plan
    }

    /// Whether an event is waiting for a slot, so that events must take turns.
    pub fn is_crowded(&self) -> bool {
        self.waiting > 0
    }

    /// Gives an event its turn. Returns nothing if its block has no free slot.
    pub fn add(&mut self, id: EventId, now: u64) -> Option<Total> {
        let &Account { counter, turn, .. } = self.account(id)?;
        let fits = turn == Turn::On || self.needed.insert(counter);
        self.waiting = self.waiting + usize::from(!fits) - usize::from(turn == Turn::Waiting);
        let account = self.account_mut(id)?;
        if !fits {
            account.commit();
            account.turn = Turn::Waiting;
            self.tally.note(Cause::Multiplexed);
            return None;
        }
        account.enter(now);
        self.changed = true;
        Some(self.total(id, now))
    }

    /// Ends an event's turn.
    pub fn remove(&mut self, id: EventId, now: u64) -> Total {
        if let Some(&Account {
            counter,
            pinned,
            turn: Turn::On,
            ..
        }) = self.account(id)
        {
            let (flow, taking_turns) = (self.flow(counter, now), self.is_crowded() && !pinned);
            self.needed.remove(counter);
            self.changed = true;
            if let Some(account) = self.account_mut(id) {
                account.leave(now, flow, taking_turns);
            }
        }
        self.total(id, now)
    }

    /// An event's total, for someone who will see it.
    pub fn read(&mut self, id: EventId, now: u64) -> Total {
        let flow = self
            .account(id)
            .map(|account| self.flow(account.counter, now));
        if let (Some(account), Some(flow)) = (self.account_mut(id), flow) {
            account.observe(now, flow);
        }
        self.total(id, now)
    }

    fn total(&self, id: EventId, now: u64) -> Total {
        self.account(id).map_or(Total::default(), |account| {
            let suspect = self.unstable_power && account.counter.block != Block::Grbm;
            account.total(now, self.flow(account.counter, now), suspect)
        })
    }

    fn is_stalled(&self, now: u64) -> bool {
        !self.running.is_empty() && now.saturating_sub(self.horizon) > self.lag_ns
    }

    fn flow(&self, counter: Counter, now: u64) -> Flow {
        if self.running.contains(counter) && !self.is_stalled(now) {
            Flow::Expected {
                start: self.horizon,
                due: self.horizon.saturating_add(self.grace_ns),
            }
        } else {
            Flow::Interrupted
        }
    }

    /// Asks for a poll now.
    pub fn flush(&mut self) -> Ticket {
        self.asked.flush += 1;
        Ticket::Flush(self.asked.flush)
    }

    /// How a wait has ended, if it has.
    pub fn outcome(&self, ticket: Ticket) -> Option<Result<(), Cause>> {
        match (ticket, self.fault) {
            (_, Some((Cause::NoAgent, _))) => Some(Err(Cause::NoAgent)),
            (Ticket::Plan(plan), Some((cause, under))) => (under >= plan).then_some(Err(cause)),
            (Ticket::Plan(plan), None) => (self.answered.plan >= plan).then_some(Ok(())),
            (Ticket::Flush(_), _) if self.plan.is_empty() => Some(Ok(())),
            (Ticket::Flush(_), Some((cause, _))) => Some(Err(cause)),
            (Ticket::Flush(flush), None) => (self.answered.flush >= flush).then_some(Ok(())),
        }
    }

    /// The numbers of the latest plan and flush. The agent has work when they change.
    pub fn asked(&self) -> Seen {
        self.asked
    }

    /// What the agent should be doing.
    pub fn work(&self) -> Work {
        Work {
            asked: self.asked,
            counters: self.plan,
        }
    }

    /// The state of the GPU, for `gpmu`.
    pub fn status(&self, now: u64) -> Status {
        let stalled = (self.open > 0 && self.is_stalled(now)).then_some(Cause::Stalled);
        let fault = self
            .fault
            .filter(|&(cause, _)| cause == Cause::NoAgent || self.open > 0);
        Status {
            device: self.device,
            open_events: self.open as u64,
            fault: fault.map(|(cause, _)| cause).or(stalled),
            unstable_power: self.unstable_power,
            polled_ns: self.horizon,
            tally: self.tally,
        }
    }

    /// A new agent takes over. The GPU may change shape only while no event is open.
    pub fn attach(&mut self, device: Device) -> bool {
        let accepted =
            device == self.device || (self.open == 0 && device.is_same_gpu(&self.device));
        if accepted {
            self.device = device;
            self.fault = None;
            self.answered.plan = 0;
        }
        accepted
    }

    /// The agent is gone.
    pub fn detach(&mut self) {
        self.fail(Cause::NoAgent, self.asked.plan);
    }

    fn fail(&mut self, cause: Cause, plan: u64) {
        self.fault = Some((cause, plan));
        self.running = CounterSet::new(self.device.topology.arch());
        self.tally.note(cause);
    }

    /// Takes a message from the agent. One that is impossible changes no total.
    ///
    /// Returns the cause of a new loss that the message reports, for the log.
    pub fn receive(&mut self, update: Update<'_>, now: u64) -> Result<Option<Cause>, Malformed> {
        let result = self.apply(update, now);
        if result.is_err() {
            self.tally.note(Cause::Nonsense);
        }
        result
    }

    fn apply(&mut self, update: Update<'_>, now: u64) -> Result<Option<Cause>, Malformed> {
        let seen = update.seen();
        if seen.plan > self.asked.plan || seen.flush > self.asked.flush {
            return Err(Malformed(
                "it answers a plan or flush that was never asked for",
            ));
        }
        match update {
            Update::Fault { cause, .. } => {
                let news = self.fault.is_none_or(|(known, _)| known != cause);
                self.fail(cause, seen.plan);
                Ok(news.then_some(cause))
            }
            Update::Started {
                at,
                unstable_power,
                counters,
                ..
            } => {
                let running = counters.decode(self.device.topology.arch())?;
                self.check_times(at, at, now)?;
                if !self.running.is_empty() && !running.is_empty() {
                    self.tally.note(Cause::Restarted);
                }
                (self.running, self.horizon, self.answered, self.fault) = (running, at, seen, None);
                if !running.is_empty() {
                    self.unstable_power = unstable_power;
                }
                Ok(None)
            }
            Update::Counts {
                start,
                end,
                unstable_power,
                counts,
                ..
            } => {
                self.check_times(start, end, now)?;
                let lost = self.credit(start, end, counts)?;
                if end - start > self.lag_ns {
                    self.tally.note(Cause::Stalled);
                }
                self.horizon = end;
                self.answered.flush = seen.flush;
                self.unstable_power = unstable_power;
                let known = core::mem::replace(&mut self.losing, lost);
                Ok(lost.filter(|_| lost != known))
            }
        }
    }

    fn check_times(&self, start: u64, end: u64, now: u64) -> Result<(), Malformed> {
        let ordered = self.horizon <= start && start <= end && end <= now;
        ordered.then_some(()).ok_or(Malformed(
            "its times overlap an earlier poll or lie in the future",
        ))
    }

    fn credit(
        &mut self,
        start: u64,
        end: u64,
        mut counts: Counts<'_>,
    ) -> Result<Option<Cause>, Malformed> {
        // Allow a millisecond for the doubt about when the counters were latched.
        let most = (end - start)
            .saturating_add(1_000_000)
            .saturating_mul(MAX_COUNT_PER_NS);
        let mut sums: [Option<(Counter, &[u64])>; MAX_COUNTERS] = [None; MAX_COUNTERS];
        let mut free = sums.iter_mut();
        let mut lost = None;
        while let Some((counter, values)) = counts.next_counter()? {
            let spec = counter
                .spec(self.device.topology.arch())
                .filter(|_| self.running.contains(counter));
            let spec = spec.ok_or(Malformed("it has a counter that is not running"))?;
            let values = match values {
                Ok(values) if values.len() == self.device.topology.count(spec.scope) => values,
                Ok(_) => return Err(Malformed("it has the wrong number of instances")),
                Err(cause) => {
                    lost = Some(cause);
                    continue;
                }
            };
            let most = most.min(u64::MAX >> (64 - spec.bits));
            let mut sum = 0u64;
            for value in values.iter_mut() {
                let plausible = sum.checked_add(*value).filter(|_| *value <= most);
                sum = plausible.ok_or(Malformed("it has a count that no GPU could reach"))?;
                *value = sum;
            }
            *free.next().ok_or(Malformed("it has too many counters"))? = Some((counter, values));
        }
        self.distribute(start, end, &sums);
        Ok(lost.inspect(|&cause| self.tally.note(cause)))
    }

    /// Credits every event from the running sums of its counter. A group gets all or nothing, so
    /// that its members cover the same time.
    fn distribute(&mut self, start: u64, end: u64, sums: &[Option<(Counter, &[u64])>]) {
        let count = |account: &Account| {
            let (_, sums) = sums
                .iter()
                .flatten()
                .find(|(counter, _)| *counter == account.counter)?;
            let before = |index: usize| {
                index
                    .checked_sub(1)
                    .map_or(Some(0), |last| sums.get(last).copied())
            };
            before(account.instances.end)?.checked_sub(before(account.instances.start)?)
        };
        self.accounts_mut()
            .for_each(|account| account.incomplete = false);
        for id in (0..self.rows).map(EventId) {
            let lacking = self
                .account(id)
                .filter(|account| account.is_counting() && count(account).is_none());
            if let Some(first) = lacking
                .map(|account| EventId(account.group))
                .and_then(|id| self.account_mut(id))
            {
                first.incomplete = true;
            }
        }
        let lag_ns = self.lag_ns;
        for id in (0..self.rows).map(EventId) {
            let first = self
                .account(id)
                .and_then(|account| self.account(EventId(account.group)));
            let complete = first.is_some_and(|first| !first.incomplete);
            if let Some(account) = self
                .account_mut(id)
                .filter(|account| complete && account.is_counting())
            {
                if let Some(count) = count(account) {
                    account.credit(start..end, count, lag_ns);
                }
            }
        }
    }
}
