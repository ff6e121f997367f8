//! Colours as they are sent to the page.
//!
//! A colour is one letter, so that a row of pixels is a short string. `web/palette.js` maps the
//! letters to the colours of the style sheet.

use gpmu_session::wave_activity::Activity;
use serde::Serialize;
use ts_rs::TS;

/// How many colours there are for names, such as those of kernels. Further names reuse them.
pub(crate) const NAME_COLOURS: u32 = 8;

/// One letter: `a` to `j` for what a wave was doing, `A` to `H` for names, or a space for nothing.
#[derive(Clone, Copy, Debug, Serialize, TS)]
pub(crate) struct Colour(char);

impl Colour {
    /// Nothing is drawn in a pixel of this colour.
    pub(crate) const BLANK: Self = Self(' ');
    /// The colour of a recording's counter plots.
    pub(crate) const COUNTER: Self = Self('A');
    /// The colour of a recording's other plots, such as those of its sensors.
    pub(crate) const READING: Self = Self('C');

    /// Returns the colour of what a wave was doing.
    pub(crate) fn of_activity(activity: Activity) -> Self {
        Self(char::from(b'a' + activity as u8))
    }

    /// Returns the colour of the name that has this number.
    pub(crate) fn of_name(number: u32) -> Self {
        Self(char::from(b'A' + (number % NAME_COLOURS) as u8))
    }

    /// Returns the letter that stands for the colour in a row of pixels.
    pub(crate) fn letter(self) -> char {
        self.0
    }
}
