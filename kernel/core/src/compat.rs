//! The names that version 0.1.0 released and that have better ones. The module is built without
//! this file.
#![allow(deprecated)]

use super::block::Scope;
use super::cause::{Cause, CauseCounts};
use super::pmu_state::{EventId, EventStorage, OpenError, OpenRequest, PmuState, WaitFor};
use super::protocol::{Generation, Update};
use super::refusal::Refusal;
use super::topology::{Topology, Unit};

#[deprecated(note = "use `event_state`")]
#[doc(hidden)]
pub mod account {
    pub use crate::event_state::Total;

    #[deprecated(note = "use `event_state::EventState`")]
    pub type Account = crate::event_state::EventState;
}

#[deprecated(note = "use `pmu_state`")]
#[doc(hidden)]
pub mod ledger {
    use crate::pmu_state;
    pub use crate::pmu_state::{EventId, MAX_EVENTS};

    // A type alias would not allow `use Ticket::Plan`.
    #[deprecated(note = "use `pmu_state::WaitFor`")]
    pub use crate::pmu_state::WaitFor as Ticket;

    #[deprecated(note = "use `pmu_state::PmuState`")]
    pub type Ledger<S> = pmu_state::PmuState<S>;

    #[deprecated(note = "use `pmu_state::OpenRequest`")]
    pub type Request = pmu_state::OpenRequest;

    #[deprecated(note = "use `pmu_state::POLLS_PER_MUX_INTERVAL`")]
    pub const POLLS_PER_TURN: u64 = pmu_state::POLLS_PER_MUX_INTERVAL;

    #[deprecated(note = "use `pmu_state::AGENT_TIMEOUT_NS`")]
    pub const PATIENCE_NS: u64 = pmu_state::AGENT_TIMEOUT_NS;
}

#[deprecated(note = "use `Generation`")]
#[doc(hidden)]
pub type Seen = Generation;

// A type alias would not stand for the constructor of this tuple struct.
#[deprecated(note = "use `CauseCounts`")]
#[doc(hidden)]
pub use super::cause::CauseCounts as Tally;

impl CauseCounts {
    #[deprecated(note = "use `increment`")]
    #[doc(hidden)]
    pub fn note(&mut self, cause: Cause) {
        self.increment(cause);
    }
}

impl<S: EventStorage> PmuState<S> {
    #[deprecated(note = "use `open_event`, which fails with `OpenError::TableFull`")]
    #[doc(hidden)]
    pub fn wanted_rows(&self) -> Option<usize> {
        self.events.wanted_capacity()
    }

    #[deprecated(note = "use `add_rows`, which moves no event")]
    #[doc(hidden)]
    pub fn grow(&mut self, table: S) -> S {
        self.events.replace_rows(table)
    }

    #[deprecated(note = "use `open_event`")]
    #[doc(hidden)]
    pub fn open(&mut self, request: OpenRequest) -> Result<(EventId, WaitFor), Refusal> {
        match self.open_event(request) {
            Ok(opened) => Ok((opened.id, opened.wait_for)),
            Err(OpenError::Refused(refusal)) => Err(refusal),
            Err(OpenError::TableFull { .. }) => Err(Refusal::TooManyEvents),
        }
    }

    #[deprecated(note = "use `is_multiplexing`")]
    #[doc(hidden)]
    pub fn is_crowded(&self) -> bool {
        self.is_multiplexing()
    }

    #[deprecated(note = "use `requested`")]
    #[doc(hidden)]
    pub fn asked(&self) -> Generation {
        self.requested()
    }
}

impl Topology {
    #[deprecated(note = "use `for_each_unit`")]
    #[doc(hidden)]
    pub fn for_each(&self, scope: Scope, visit: impl FnMut(Unit)) {
        self.for_each_unit(scope, visit);
    }
}

impl Update<'_> {
    #[deprecated(note = "use `generation`")]
    #[doc(hidden)]
    pub fn seen(&self) -> Generation {
        self.generation()
    }
}
