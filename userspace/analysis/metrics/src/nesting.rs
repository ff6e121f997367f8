//! The check for definitions that use themselves or nest too deeply.
//!
//! The linker and the evaluator of derived counters both follow a name into its definition by
//! recursion. Each keeps a [`DefinitionStack`], which makes that recursion end.

/// How deeply brackets, and definitions inside definitions, may nest. It bounds the call stack.
pub(crate) const MAX_DEPTH: usize = 64;

/// The reason why a definition cannot be entered.
pub(crate) enum NestingError {
    /// The definition is already open, at this depth from the outermost.
    Cycle { depth: usize },
    /// [`MAX_DEPTH`] definitions are open.
    TooDeep,
}

struct OpenDefinition {
    key: String,
    name: String,
}

/// The definitions that are being expanded, outermost first.
#[derive(Default)]
pub(crate) struct DefinitionStack {
    open: Vec<OpenDefinition>,
}

impl DefinitionStack {
    /// Opens the definition that `key` identifies and that messages call `name`.
    pub(crate) fn enter(&mut self, key: &str, name: &str) -> Result<(), NestingError> {
        if let Some(depth) = self.open.iter().position(|open| open.key == key) {
            return Err(NestingError::Cycle { depth });
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(NestingError::TooDeep);
        }
        self.open.push(OpenDefinition {
            key: key.into(),
            name: name.into(),
        });
        Ok(())
    }

    /// Closes the innermost definition.
    pub(crate) fn leave(&mut self) {
        self.open.pop();
    }

    /// The names of the open definitions, outermost first.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.open.iter().map(|open| open.name.as_str())
    }
}
