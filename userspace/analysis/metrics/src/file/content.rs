//! What a definition file holds, in whichever format. The fields follow the newest YAML.

use serde::Deserialize;

/// The format that a definition came from. The formats give a bare counter different meanings.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Dialect {
    /// A counter has a value for each instance.
    #[default]
    Yaml,
    /// A counter outside `reduce` stands for the whole GPU.
    Xml,
}

/// What a name stands for on some chips: either an expression, or a block and an event.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Variant {
    /// Chips such as `gfx1100`, or families such as `gfx11`.
    pub(crate) architectures: Vec<String>,
    pub(crate) expression: Option<String>,
    pub(crate) block: Option<String>,
    /// The select of the counter. A bad number is an error only when the definition is used.
    pub(crate) event: Option<String>,
    #[serde(skip)]
    pub(crate) dialect: Dialect,
}

impl Variant {
    /// The block and the event, if the variant has both.
    pub(crate) fn block_and_event(&self) -> Option<(&str, &str)> {
        self.block.as_deref().zip(self.event.as_deref())
    }
}

/// A name, with what it stands for on each chip.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(expecting = "a definition with a name")]
pub(crate) struct FileDefinition {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) description: Option<String>,
    #[serde(rename = "definitions")]
    pub(crate) variants: Vec<Variant>,
}

impl FileDefinition {
    /// The first variant that lists this chip or family.
    pub(crate) fn variant_for(&self, architecture: &str) -> Option<&Variant> {
        self.variants.iter().find(|variant| {
            let mut listed = variant.architectures.iter();
            listed.any(|name| name.eq_ignore_ascii_case(architecture))
        })
    }
}

/// The oldest firmware that the authors of a file trust.
#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "a firmware restriction")]
pub(crate) struct FirmwareRestriction {
    pub(crate) firmware_type: String,
    pub(crate) min_version: f64,
    #[serde(default)]
    pub(crate) reason: String,
    /// The chips that the restriction is for. If there are none, it is for all.
    #[serde(default)]
    pub(crate) affected_architectures: Vec<String>,
}

/// The whole of a file.
#[derive(Default, Deserialize)]
pub(crate) struct Content {
    pub(crate) counters: Vec<FileDefinition>,
    #[serde(default)]
    pub(crate) firmware_restrictions: Vec<FirmwareRestriction>,
}

/// A fault that keeps a file from being read at all.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("it defines nothing")]
    NoDefinitions,
    #[error(transparent)]
    Yaml(#[from] serde_norway::Error),
    #[error("line {line}: brackets nest at most {max} deep")]
    TooManyBrackets { line: usize, max: usize },
    #[error("line {line}: write <{tag} key=\"value\">")]
    BadTag { line: usize, tag: String },
    #[error("line {line}: the metric has no name")]
    MetricWithoutName { line: usize },
}
