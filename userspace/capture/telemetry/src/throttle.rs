//! The limits that can hold a GPU's clocks down.

/// A kind of limit that can hold the clocks down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The power cap.
    Power,
    /// The current of a voltage regulator.
    Current,
    /// A temperature.
    Thermal,
    /// Any other limit, such as one for the chip's lifetime.
    Other,
}

impl Limit {
    /// Every kind of limit. Each has 16 bits of `indep_throttle_status`, in this order.
    pub const ALL: [Self; 4] = [Self::Power, Self::Current, Self::Thermal, Self::Other];

    /// Returns the name that outputs use for the limit.
    pub fn name(self) -> &'static str {
        match self {
            Self::Power => "power",
            Self::Current => "current",
            Self::Thermal => "thermal",
            Self::Other => "other",
        }
    }
}

/// Which limits a GPU is at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Throttle([Option<bool>; Limit::ALL.len()]);

impl Throttle {
    /// Returns whether the GPU is at a limit, or `None` if nothing tells.
    pub fn at(self, limit: Limit) -> Option<bool> {
        self.0[limit as usize]
    }

    /// Returns the limits that the GPU is known to be at.
    pub fn limits(self) -> impl Iterator<Item = Limit> {
        Limit::ALL
            .into_iter()
            .filter(move |&limit| self.at(limit) == Some(true))
    }

    /// Adds what one source says of a limit. The GPU is at the limit if any source says so.
    pub(crate) fn add_evidence(&mut self, limit: Limit, is_reached: bool) {
        *self.0[limit as usize].get_or_insert(false) |= is_reached;
    }

    /// Returns whether any source has said anything.
    pub(crate) fn has_evidence(self) -> bool {
        self.0.iter().any(Option::is_some)
    }
}
