//! Deprecated names, which keep programs that were written for version 0.1.0 compiling.

use crate::{Category, Event, Wave};

impl Wave {
    #[deprecated(note = "use `Wave::SLOTS`")]
    #[doc(hidden)]
    pub const LANES: usize = Self::SLOTS;

    #[deprecated(note = "use `Wave::slot_index`")]
    #[doc(hidden)]
    #[inline]
    pub fn lane(&self) -> usize {
        self.slot_index()
    }
}

impl Category {
    #[deprecated(note = "use `Category::from_number`")]
    #[doc(hidden)]
    #[inline]
    pub fn of(number: u32) -> Self {
        Self::from_number(number)
    }
}

impl Event {
    #[deprecated(note = "use `Event::with_site`")]
    #[doc(hidden)]
    #[inline]
    pub fn at(self, site: u32) -> Self {
        self.with_site(site)
    }
}
