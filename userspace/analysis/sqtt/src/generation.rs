//! The generations of the thread-trace format.

/// A family of chips that share one format of tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// MI100 to MI350.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3 and 3.5.
    Gfx11,
    /// RDNA 4.
    Gfx12,
    /// MI400.
    Gfx1250,
}

impl Generation {
    /// Every generation, from the oldest to the newest.
    pub const ALL: [Self; 5] = [
        Self::Gfx9,
        Self::Gfx10,
        Self::Gfx11,
        Self::Gfx12,
        Self::Gfx1250,
    ];

    /// Returns the generation's name, such as `gfx11`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gfx9 => "gfx9",
            Self::Gfx10 => "gfx10",
            Self::Gfx11 => "gfx11",
            Self::Gfx12 => "gfx12",
            Self::Gfx1250 => "gfx1250",
        }
    }

    /// Returns the generation of a chip such as `gfx942`.
    pub fn of_chip(chip: &str) -> Option<Self> {
        // These names also start with `gfx12`, so they are tested first.
        if chip.starts_with("gfx125") {
            return Some(Self::Gfx1250);
        }
        Self::ALL
            .into_iter()
            .find(|generation| chip.starts_with(generation.name()))
    }

    /// Returns whether the decoding of this generation has been compared with real captures.
    pub fn is_verified(self) -> bool {
        self != Self::Gfx1250
    }
}
