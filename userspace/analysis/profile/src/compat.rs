//! Deprecated names, which keep the callers of earlier releases compiling.

use rayon::prelude::*;

use crate::profile::Profile;
use crate::series::QualityNote;
use crate::trace::{DEFAULT_REALTIME_HZ, Lifetime};

#[deprecated(note = "use `QualityNote`")]
#[doc(hidden)]
pub type Doubt = QualityNote;

#[deprecated(note = "use `DEFAULT_REALTIME_HZ`")]
#[doc(hidden)]
pub const USUAL_HZ: u64 = DEFAULT_REALTIME_HZ;

#[deprecated(note = "use rayon: `items.par_iter().map(job).collect()`")]
#[doc(hidden)]
pub fn on_all_cores<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    items.par_iter().map(&job).collect()
}

impl Profile {
    #[deprecated(note = "use `add_quality_note`")]
    #[doc(hidden)]
    pub fn add_doubt(&mut self, doubt: QualityNote) -> u16 {
        self.add_quality_note(doubt)
    }
}

impl Lifetime {
    #[deprecated(note = "use `start_was_traced` and `end_was_traced`")]
    #[doc(hidden)]
    pub fn seen(self) -> [bool; 2] {
        [self.start_was_traced(), self.end_was_traced()]
    }
}
