//! How far a value can be trusted.

/// How a value came about. The worse sorts later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quality {
    /// It was counted for the whole time.
    #[default]
    Measured,
    /// It was counted for part of the time, and scaled up.
    Scaled,
    /// It is a share of what was counted for several together.
    Estimated,
    /// It was counted, but there is a reason to doubt it.
    Suspect,
    /// There is none.
    Unavailable,
}

impl Quality {
    /// Every quality, best first.
    pub const ALL: [Quality; 5] = [
        Quality::Measured,
        Quality::Scaled,
        Quality::Estimated,
        Quality::Suspect,
        Quality::Unavailable,
    ];

    /// The word in the `status` column.
    pub fn name(self) -> &'static str {
        match self {
            Quality::Measured => "measured",
            Quality::Scaled => "scaled",
            Quality::Estimated => "estimated",
            Quality::Suspect => "suspect",
            Quality::Unavailable => "unavailable",
        }
    }
}
