//! How far a value can be trusted.

/// How a value came about. The worse sorts later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quality {
    /// It was counted for the whole time.
    #[default]
    Measured,
    /// It was counted for part of the time, and scaled up.
    Scaled,
    /// It was counted, but there is a reason to doubt it.
    Suspect,
    /// There is none.
    Unavailable,
}

impl Quality {
    /// Every quality, best first.
    pub const ALL: [Quality; 4] =
        [Quality::Measured, Quality::Scaled, Quality::Suspect, Quality::Unavailable];

    /// The word in the `status` column.
    pub fn name(self) -> &'static str {
        match self {
            Quality::Measured => "measured",
            Quality::Scaled => "scaled",
            Quality::Suspect => "suspect",
            Quality::Unavailable => "unavailable",
        }
    }
}
