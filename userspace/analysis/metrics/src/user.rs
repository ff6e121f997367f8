//! The definitions that have been loaded from the user's files.

use std::collections::{BTreeMap, BTreeSet};

use crate::file::{FileDefinition, Variant};

#[derive(Clone, Debug)]
struct Loaded {
    definition: FileDefinition,
    file: String,
}

/// A user's definition, with its variant for one architecture.
pub(crate) struct Found<'a> {
    pub(crate) definition: &'a FileDefinition,
    pub(crate) variant: &'a Variant,
    file: &'a str,
}

impl Found<'_> {
    pub(crate) fn origin(&self) -> String {
        origin(self.file, self.definition)
    }
}

/// What messages call a definition in a file.
pub(crate) fn origin(file: &str, definition: &FileDefinition) -> String {
    format!("{file}: {}", definition.name)
}

/// The user's definitions.
#[derive(Clone, Debug, Default)]
pub(crate) struct UserDefinitions {
    /// The key is the name in lower case. Each list is in the order of loading.
    by_name: BTreeMap<String, Vec<Loaded>>,
}

impl UserDefinitions {
    pub(crate) fn add(&mut self, file: &str, definition: FileDefinition) {
        let key = definition.name.to_ascii_lowercase();
        self.by_name.entry(key).or_default().push(Loaded {
            definition,
            file: file.into(),
        });
    }

    /// The definition of `name` for an architecture that was loaded last.
    ///
    /// Letter case is ignored, unless some definition has exactly this spelling. AMD has names that
    /// differ only in case.
    pub(crate) fn find(&self, name: &str, architecture: &str) -> Option<Found<'_>> {
        let candidates = self.by_name.get(&name.to_ascii_lowercase())?;
        let is_exact = |loaded: &Loaded| loaded.definition.name == name;
        let any_is_exact = candidates.iter().any(is_exact);
        for loaded in candidates.iter().rev() {
            if any_is_exact && !is_exact(loaded) {
                continue;
            }
            if let Some(variant) = loaded.definition.variant_for(architecture) {
                return Some(Found {
                    definition: &loaded.definition,
                    variant,
                    file: &loaded.file,
                });
            }
        }
        None
    }

    /// Whether `name` is defined for any architecture.
    pub(crate) fn defines(&self, name: &str) -> bool {
        self.by_name.contains_key(&name.to_ascii_lowercase())
    }

    /// The defined names, as the files spell them.
    pub(crate) fn names(&self) -> BTreeSet<&str> {
        self.by_name
            .values()
            .flatten()
            .map(|loaded| loaded.definition.name.as_str())
            .collect()
    }
}
