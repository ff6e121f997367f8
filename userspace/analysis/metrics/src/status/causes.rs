//! A set of the kernel module's causes of lost time.

use std::fmt;

use pmu_core::cause::Cause;

/// Stands between the causes in the text of a set.
const SEPARATOR: &str = "; ";

/// The causes that interrupted counting in one span of time. They print in order of number.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Causes {
    /// The bit with the number of each cause is set.
    bits: u64,
}

fn bit(cause: Cause) -> u64 {
    1 << cause as u32
}

impl Causes {
    /// Adds a cause.
    pub fn insert(&mut self, cause: Cause) {
        self.bits |= bit(cause);
    }

    /// Removes a cause, if it is in the set.
    pub fn remove(&mut self, cause: Cause) {
        self.bits &= !bit(cause);
    }

    /// Whether `cause` is in the set.
    pub fn contains(self, cause: Cause) -> bool {
        self.bits & bit(cause) != 0
    }

    /// Whether the set has no cause.
    pub fn is_empty(self) -> bool {
        self.bits == 0
    }

    /// The causes, in order of number.
    pub fn iter(self) -> impl Iterator<Item = Cause> {
        Cause::ALL
            .into_iter()
            .filter(move |&cause| self.contains(cause))
    }

    /// The set that prints as exactly `text`, if there is one that is not empty.
    pub(super) fn from_text(text: &str) -> Option<Self> {
        // The text of a single cause can contain the separator, so `text` cannot be split at it.
        let causes: Self = Cause::ALL
            .into_iter()
            .filter(|cause| text.contains(cause.text()))
            .collect();
        (!causes.is_empty() && causes.to_string() == text).then_some(causes)
    }
}

impl From<Cause> for Causes {
    fn from(cause: Cause) -> Self {
        Self { bits: bit(cause) }
    }
}

impl FromIterator<Cause> for Causes {
    fn from_iter<I: IntoIterator<Item = Cause>>(causes: I) -> Self {
        let mut set = Self::default();
        for cause in causes {
            set.insert(cause);
        }
        set
    }
}

impl fmt::Display for Causes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<&str> = self.iter().map(Cause::text).collect();
        f.write_str(&texts.join(SEPARATOR))
    }
}

impl fmt::Debug for Causes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
