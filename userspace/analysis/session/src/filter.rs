//! Choosing kernels and functions by name.

use gpmu_code::name;

/// Which kernels, scopes or functions a question is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NameFilter<'a> {
    /// All of them.
    #[default]
    All,
    /// The ones with this text in their name, as a user types it.
    Containing(&'a str),
    /// The one with this name, as a table of the same session gave it.
    Exactly(&'a str),
}

impl<'a> NameFilter<'a> {
    /// Makes the filter for an optional argument such as `--kernel`.
    pub fn containing(text: Option<&'a str>) -> Self {
        text.map_or(Self::All, Self::Containing)
    }

    /// Returns whether a name from a profile is wanted.
    pub fn matches(self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Containing(text) => name.contains(text),
            Self::Exactly(wanted) => name == wanted,
        }
    }

    /// Returns whether a symbol from a code object is wanted.
    ///
    /// Profilers give demangled names, and each demangler spells them in its own way, so a symbol
    /// matches in its mangled and in its demangled form.
    pub fn matches_symbol(self, symbol: &str) -> bool {
        match self {
            Self::All => true,
            Self::Containing(text) => {
                symbol.contains(text) || name::demangle(symbol).contains(text)
            }
            Self::Exactly(wanted) => symbol == wanted || name::key(symbol) == name::key(wanted),
        }
    }
}
