//! Samples as a recording stores them: poll by poll, with summaries.
//!
//! The series of one GPU and one kind are usually read together. Such series form a *group*, and
//! one reading of a group is a *poll*. A recording has a row for each poll, in which the group's
//! values are packed as a [`layout`] says. The polls of one group that were written together are a
//! *chunk*.
//!
//! The polls of each [window of time](summary::WINDOWS_NS) are also merged into one, which is
//! stored in the same way. A picture of an hour reads only those [`summary`] polls.

pub(crate) mod layout;
mod poll;
pub(crate) mod stored;
pub(crate) mod summary;

pub(crate) use self::poll::OwnedPoll;
pub use self::poll::PollValues;
