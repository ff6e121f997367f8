//! A reset or an uncorrectable error, with who held the GPU then.

use std::time::SystemTime;

use crate::holders::Holders;

/// What has happened to a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IncidentKind {
    /// The GPU, or one of its rings or queues, was reset.
    Reset,
    /// ECC found an error that it could not correct.
    UncorrectableError,
}

impl IncidentKind {
    pub(crate) const ALL: [Self; 2] = [Self::Reset, Self::UncorrectableError];

    /// Returns the name that outputs use for the kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reset => "reset",
            Self::UncorrectableError => "uncorrectable-error",
        }
    }
}

/// An incident, as it concerns one partition.
#[derive(Clone, Debug)]
pub struct Incident {
    /// What happened.
    pub kind: IncidentKind,
    /// When it was noticed.
    pub time: SystemTime,
    /// Who held the partition then.
    pub holders: Holders,
}
