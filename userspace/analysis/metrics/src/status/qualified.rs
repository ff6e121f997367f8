//! A status, and a value that carries one.

use super::quality::Quality;
use super::reason::Reason;

/// A [`Quality`] with its reason. Only a measured value needs no explanation.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    /// The value was counted for the whole time, and it passed the gate.
    #[default]
    Measured,
    /// The value was counted for part of the time, and scaled up.
    Scaled(Reason),
    /// The value is a share of what was counted for several kernels or scopes together.
    Estimated(Reason),
    /// The value was counted, but may be wrong. No finding is built on it.
    Suspect(Reason),
    /// There is no value.
    Unavailable(Reason),
}

impl Status {
    /// The status with this quality. The reason is dropped if the quality is `Measured`.
    pub fn new(quality: Quality, reason: Reason) -> Self {
        match quality {
            Quality::Measured => Self::Measured,
            Quality::Scaled => Self::Scaled(reason),
            Quality::Estimated => Self::Estimated(reason),
            Quality::Suspect => Self::Suspect(reason),
            Quality::Unavailable => Self::Unavailable(reason),
        }
    }

    /// The status that was stored as a quality and a [text](Self::reason_text).
    ///
    /// This compares strings, so call it once for each stored reason and not for each sample.
    pub fn from_stored(quality: Quality, reason: Option<&str>) -> Self {
        Self::new(quality, reason.map_or(Reason::Unknown, Reason::from_stored))
    }

    /// The quality, without the reason.
    pub fn quality(&self) -> Quality {
        match self {
            Self::Measured => Quality::Measured,
            Self::Scaled(_) => Quality::Scaled,
            Self::Estimated(_) => Quality::Estimated,
            Self::Suspect(_) => Quality::Suspect,
            Self::Unavailable(_) => Quality::Unavailable,
        }
    }

    /// The reason, unless the value is measured.
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Measured => None,
            Self::Scaled(reason)
            | Self::Estimated(reason)
            | Self::Suspect(reason)
            | Self::Unavailable(reason) => Some(reason),
        }
    }

    /// The text of the `reason` column. A value that exists has none if its reason is not known.
    pub fn reason_text(&self) -> Option<String> {
        let reason = self.reason()?;
        if *reason == Reason::Unknown && self.quality() != Quality::Unavailable {
            return None;
        }
        Some(reason.to_string())
    }

    /// Becomes `other` if that has a worse quality. If the qualities are equal, nothing changes.
    pub fn lower_to(&mut self, other: Status) {
        if other.quality() > self.quality() {
            *self = other;
        }
    }
}

/// A value with its status. The value is absent exactly when the status is `Unavailable`, so a
/// missing value cannot be taken for 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Qualified<T = f64> {
    value: Option<T>,
    status: Status,
}

impl<T> Qualified<T> {
    /// A value with this status. The value is dropped if the status is `Unavailable`.
    pub fn new(value: T, status: Status) -> Self {
        let mut qualified = Self::measured(value);
        qualified.lower_to(status);
        qualified
    }

    /// A value that was counted for the whole time.
    pub fn measured(value: T) -> Self {
        Self {
            value: Some(value),
            status: Status::Measured,
        }
    }

    /// No value, for this reason.
    pub fn unavailable(reason: Reason) -> Self {
        Self {
            value: None,
            status: Status::Unavailable(reason),
        }
    }

    /// A reference to the value, unless it is unavailable.
    pub fn value(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// The status.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The quality of the status.
    pub fn quality(&self) -> Quality {
        self.status.quality()
    }

    /// The reason of the status, unless the value is measured.
    pub fn reason(&self) -> Option<&Reason> {
        self.status.reason()
    }

    /// Takes on `status` if that has a worse quality. `Unavailable` drops the value.
    pub fn lower_to(&mut self, status: Status) {
        self.status.lower_to(status);
        if self.quality() == Quality::Unavailable {
            self.value = None;
        }
    }

    /// Converts the value, if there is one, and keeps the status.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Qualified<U> {
        Qualified {
            value: self.value.map(convert),
            status: self.status,
        }
    }
}

impl<T: Copy> Qualified<T> {
    /// The value, unless it is unavailable.
    pub fn get(&self) -> Option<T> {
        self.value
    }

    /// The value, if a finding may be built on it: it is neither suspect nor unavailable.
    pub fn trusted(&self) -> Option<T> {
        if self.quality() < Quality::Suspect {
            self.value
        } else {
            None
        }
    }
}
