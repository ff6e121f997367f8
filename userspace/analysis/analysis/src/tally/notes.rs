//! The notes that a profile stores with samples that were not simply measured.

use gpmu_metrics::status::{Quality, Rank, Reason};
use gpmu_profile::{Profile, QualityNote, Sample};

/// A stored note, with its text turned back into a [`Reason`].
#[derive(Clone, Debug)]
pub(super) struct Note {
    pub(super) reason: Reason,
    priority: Priority,
}

/// Decides which note is shown for a sum of samples. The fields are compared in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    is_suspect: bool,
    rank: Rank,
    /// Of two interruptions of the same rank, the one that names more causes tells more.
    causes: usize,
}

impl Note {
    fn new(stored: &QualityNote) -> Self {
        let reason = Reason::from_stored(&stored.reason);
        let causes = match &reason {
            Reason::Interrupted(causes) => causes.iter().count(),
            _ => 0,
        };
        let priority = Priority {
            is_suspect: stored.quality == Quality::Suspect,
            rank: reason.rank(),
            causes,
        };
        Self { reason, priority }
    }

    /// Whether the sample may be wrong, and is not merely incomplete.
    pub(super) fn is_suspect(&self) -> bool {
        self.priority.is_suspect
    }

    /// Whether this note should be shown in place of another.
    pub(super) fn outranks(&self, other: &Self) -> bool {
        self.priority > other.priority
    }
}

/// The notes of a profile, each parsed once.
pub(super) struct Notes(Vec<Note>);

impl Notes {
    pub(super) fn new(profile: &Profile) -> Self {
        Self(profile.doubts.iter().map(Note::new).collect())
    }

    pub(super) fn of_sample(&self, sample: &Sample) -> Option<&Note> {
        self.0.get(usize::from(sample.doubt?))
    }
}
