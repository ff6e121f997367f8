//! What is wrong with a metric, and where.

use std::fmt;

/// How many characters of an expression are shown on each side of an error.
const CONTEXT: usize = 48;

/// A metric that cannot be compiled, or a file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What is wrong, and what to do.
    pub message: String,
    /// The metric is sound, but this GPU or input lacks something that it needs.
    pub unsupported: bool,
    /// The file and definition, if it came from one.
    pub origin: String,
    /// The expression, and the byte in it.
    pub(crate) place: Option<(String, usize)>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            unsupported: false,
            origin: String::new(),
            place: None,
        }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self {
            unsupported: true,
            ..Self::new(message)
        }
    }

    /// Gives it a place, unless it has one that is nearer to the cause.
    pub(crate) fn at(self, origin: &str, text: &str, byte: usize) -> Self {
        match self.place {
            None => Self {
                origin: origin.into(),
                place: Some((text.into(), byte)),
                ..self
            },
            Some(_) => self,
        }
    }

    /// The column in the expression, from 1.
    pub fn column(&self) -> Option<usize> {
        let (text, byte) = self.place.as_ref()?;
        Some(text.get(..*byte)?.chars().count() + 1)
    }

    /// Two lines: the expression around the error, and a caret under it.
    pub fn excerpt(&self) -> Option<[String; 2]> {
        let (text, column) = (&self.place.as_ref()?.0, self.column()? - 1);
        let skipped = column.saturating_sub(CONTEXT);
        let shown = text
            .chars()
            .skip(skipped)
            .take(2 * CONTEXT)
            .map(|c| if c.is_control() { ' ' } else { c });
        Some([
            shown.collect(),
            format!("{}^", " ".repeat(column - skipped)),
        ])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.origin.as_str(), self.column()) {
            ("", None) => {}
            ("", Some(column)) => write!(f, "column {column}: ")?,
            (origin, None) => write!(f, "{origin}: ")?,
            (origin, Some(column)) => write!(f, "{origin}, column {column}: ")?,
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
