//! The notes that a profile stores with samples that were not simply measured.

use std::sync::Arc;

use gpmu_metrics::status::Reason;
use gpmu_profile::{NotePriority, Profile, QualityNote};

/// A stored note, with its text turned back into a [`Reason`].
#[derive(Clone, Debug)]
pub(super) struct Note {
    pub(super) reason: Reason,
    /// Whether the sample may be wrong, and is not merely incomplete.
    pub(super) is_suspect: bool,
}

/// The notes of a profile, each parsed once.
pub(super) struct Notes {
    notes: Vec<Arc<Note>>,
    pub(super) priorities: Vec<NotePriority>,
}

impl Notes {
    pub(super) fn new(profile: &Profile) -> Self {
        let parse = |stored: &QualityNote| {
            Arc::new(Note {
                reason: Reason::from_stored(&stored.reason),
                is_suspect: stored.priority().is_suspect(),
            })
        };
        Self {
            notes: profile.doubts.iter().map(parse).collect(),
            priorities: profile.doubts.iter().map(QualityNote::priority).collect(),
        }
    }

    pub(super) fn get(&self, index: Option<u16>) -> Option<&Arc<Note>> {
        self.notes.get(usize::from(index?))
    }
}
