//! Colours as they are sent to the page.
//!
//! A colour is one letter, so that a row of pixels is a short string. `web/palette.js` maps the
//! letters to the colours of the style sheet.

use gpmu_session::wave_activity::Activity;
use serde::Serialize;
use ts_rs::TS;

/// This many kernels, those with the most time, each have a colour of their own.
pub(crate) const RANKED_COLOURS: usize = 8;

/// One letter: `a` to `j` for what a wave was doing, `A` to `H` for the costliest kernels, a later
/// capital for anything else on a timeline, or a space for nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
pub(crate) struct Colour(char);

impl Colour {
    /// Nothing is drawn in a pixel of this colour.
    pub(crate) const BLANK: Self = Self(' ');
    /// The colour of all kernels that have none of their own.
    pub(crate) const OTHER_KERNEL: Self = Self('I');
    pub(crate) const STEP: Self = Self('J');
    /// The colour of a program's scopes, and of the markers in a thread trace.
    pub(crate) const SCOPE: Self = Self('K');
    pub(crate) const OPERATOR: Self = Self('L');
    /// The colour of the calls of HIP, HSA and RCCL.
    pub(crate) const RUNTIME: Self = Self('M');
    pub(crate) const PYTHON: Self = Self('N');
    pub(crate) const COPY: Self = Self('O');
    /// The colour of the plots of a recording's counters and metrics.
    pub(crate) const COUNTER: Self = Self('P');
    /// The colour of the plots of its sensors.
    pub(crate) const READING: Self = Self('Q');

    /// Returns the colour of what a wave was doing.
    pub(crate) fn of_activity(activity: Activity) -> Self {
        Self(char::from(b'a' + activity as u8))
    }

    /// Returns the colour of the kernel that has this rank by time, from 0.
    pub(crate) fn of_rank(rank: usize) -> Self {
        if rank < RANKED_COLOURS {
            Self(char::from(b'A' + rank as u8))
        } else {
            Self::OTHER_KERNEL
        }
    }

    /// Returns the colour of a plot that has its own label, and needs only to differ from its
    /// neighbours.
    pub(crate) fn in_turn(number: usize) -> Self {
        Self::of_rank(number % RANKED_COLOURS)
    }

    /// Returns the letter that stands for the colour in a row of pixels.
    pub(crate) fn letter(self) -> char {
        self.0
    }
}
