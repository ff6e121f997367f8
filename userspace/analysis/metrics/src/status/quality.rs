//! The five grades of a value.

/// How far a value can be trusted. A worse quality compares greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quality {
    /// The value was counted for the whole time.
    #[default]
    Measured,
    /// The value was counted for part of the time, and scaled up.
    Scaled,
    /// The value is a share of what was counted for several kernels or scopes together.
    Estimated,
    /// The value was counted, but may be wrong.
    Suspect,
    /// There is no value.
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
