//! Text for every other crate: decoding the files that people save, escaping what is printed on a
//! terminal, formatting numbers, shortening lists of messages, and suggesting a name for a misspelt
//! one.
#![forbid(unsafe_code)]

mod compat;
mod encoding;
mod escape;
mod numbers;
mod repeats;
mod spelling;

#[allow(deprecated)]
pub use crate::compat::{harmless, read};
pub use crate::encoding::{
    Decoded, InvalidText, decode, decode_lossy, read_text, read_text_lossy, utf8_start,
};
pub use crate::escape::{escape_control, escape_control_in_json};
pub use crate::numbers::{decimal, duration, scaled, thousands};
pub use crate::repeats::{without_numbers, without_repeats};
pub use crate::spelling::suggest;
