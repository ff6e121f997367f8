//! What is wrong with a metric, and where.

use std::fmt;

/// How many characters of an expression are shown on each side of an error.
const CONTEXT_CHARS: usize = 48;

/// A position in the text of an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Position {
    text: String,
    byte: usize,
}

/// A metric that cannot be compiled, or a file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What is wrong, and what to do.
    pub message: String,
    /// Whether the metric is well written, but this GPU or input lacks something that it needs.
    pub unsupported: bool,
    /// The file and definition that the error is in. It is empty for the command line.
    pub origin: String,
    position: Option<Position>,
}

impl Error {
    /// An error in how a metric or a file is written.
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            unsupported: false,
            origin: String::new(),
            position: None,
        }
    }

    /// An error that says what this GPU or input lacks.
    pub(crate) fn unsupported(message: impl fmt::Display) -> Self {
        Self {
            unsupported: true,
            ..Self::new(message)
        }
    }

    /// Names the file or definition that the error is in.
    pub(crate) fn with_origin(mut self, origin: impl Into<String>) -> Self {
        self.origin = origin.into();
        self
    }

    /// Points the error at a byte of an expression. An error that points somewhere already stays
    /// as it is, because the innermost definition is nearest to the cause.
    pub(crate) fn at(mut self, origin: &str, text: &str, byte: usize) -> Self {
        if self.position.is_none() {
            self.origin = origin.into();
            self.position = Some(Position {
                text: text.into(),
                byte,
            });
        }
        self
    }

    /// The column in the expression, from 1.
    pub fn column(&self) -> Option<usize> {
        let position = self.position.as_ref()?;
        let before = position.text.get(..position.byte)?;
        Some(before.chars().count() + 1)
    }

    /// Two lines: the expression around the error, and a caret under the error.
    pub fn excerpt(&self) -> Option<[String; 2]> {
        let text = &self.position.as_ref()?.text;
        let chars_before = self.column()? - 1;
        let skipped = chars_before.saturating_sub(CONTEXT_CHARS);
        let expression = text
            .chars()
            .skip(skipped)
            .take(2 * CONTEXT_CHARS)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let caret = " ".repeat(chars_before - skipped) + "^";
        Some([expression, caret])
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
