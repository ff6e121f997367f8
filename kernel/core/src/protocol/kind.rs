//! The kinds of message. The first word of a message is its kind, and the second is a GPU's index.

// The agent sends these through the file `agent`.
pub(super) const HELLO: u64 = 1;
pub(super) const ATTACH: u64 = 2;
pub(super) const READY: u64 = 3;
pub(super) const LOG: u64 = 4;
pub(super) const WAIT: u64 = 5;
pub(super) const STARTED: u64 = 6;
pub(super) const COUNTS: u64 = 7;
pub(super) const FAULT: u64 = 8;

// Collectors send these through the file `control`.
pub(super) const STATUS: u64 = 16;
pub(super) const FLUSH: u64 = 17;
