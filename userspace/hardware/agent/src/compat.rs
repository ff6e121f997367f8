//! Released names that have been replaced.

// A type alias cannot stand for the constructor of a unit struct.
#[deprecated(note = "use `Disconnected`")]
#[doc(hidden)]
pub use crate::Disconnected as Dismissed;
