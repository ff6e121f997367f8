//! Lets a submit know whether another queue is using its queries.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use gpmu_wire::Loss;

/// Stands for a submit in the pools that it uses.
pub(super) struct Ticket {
    pub(super) queue: u32,
    pub(super) has_ended: AtomicBool,
    /// The reason why its results cannot be trusted, if there is one.
    pub(super) fault: OnceLock<Loss>,
}

impl Ticket {
    pub(super) fn spoil(&self, loss: Loss) {
        self.fault.get_or_init(|| loss);
    }
}
