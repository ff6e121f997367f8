//! The id of a job, which is also the name of its file.

use std::fmt;
use std::str::FromStr;

const MAX_LENGTH: usize = 128;

/// An id that is fit to be the name of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobId(String);

/// A text that cannot be the id of a job.
#[derive(Debug, thiserror::Error)]
#[error("use up to {MAX_LENGTH} letters, digits and _ . + -, and start with a letter or a digit")]
pub struct IdError;

impl FromStr for JobId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let text = text.trim();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte);
        let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
        if starts_well && text.len() <= MAX_LENGTH && text.bytes().all(is_allowed) {
            Ok(Self(text.into()))
        } else {
            Err(IdError)
        }
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
