//! All the definitions there are: the built-in ones, RDC's fields and the user's.

use std::collections::{BTreeMap, BTreeSet};

use crate::file::{self, Definition, Restriction, Variant};
use crate::syntax::rocprofiler;
use crate::{Error, Formula, Gpu, builtin, link, rdc};

/// What a metric is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct About {
    /// Its name.
    pub name: String,
    /// Its unit. Empty for a count, and where it is not known.
    pub unit: String,
    /// What it measures.
    pub description: String,
    /// Its number, if it is one of RDC's fields.
    pub id: Option<u16>,
}

/// A user's definition, as it stands for one chip.
pub(crate) struct Found<'a> {
    pub(crate) definition: &'a Definition,
    pub(crate) variant: &'a Variant,
    pub(crate) file: &'a str,
}

impl Found<'_> {
    pub(crate) fn origin(&self) -> String {
        format!("{}: {}", self.file, self.definition.name)
    }
}

/// Definitions, by name. The default has the built-in ones.
#[derive(Clone, Debug, Default)]
pub struct Library {
    /// By name in lower case, each with the name of its file, in the order of loading.
    loaded: BTreeMap<String, Vec<(Definition, String)>>,
    restrictions: Vec<Restriction>,
}

impl Library {
    /// Adds the definitions of a file, which win over earlier ones. Returns the problems of single
    /// definitions; those are errors only when they are used.
    pub fn load(&mut self, file: &str, text: &str) -> Result<Vec<Error>, Error> {
        let bad = |why| Error {
            origin: file.into(),
            ..Error::new(format!("{why}; docs/metrics.md shows the format"))
        };
        let content = file::parse(text).map_err(bad)?;
        let mut problems = Vec::new();
        for definition in content.counters {
            for variant in &definition.definitions {
                let origin = Found {
                    definition: &definition,
                    variant,
                    file,
                }
                .origin();
                match &variant.expression {
                    Some(text) => problems.extend(rocprofiler::parse(&origin, text).err()),
                    None if variant.block.is_some() && variant.event.is_some() => {}
                    None => problems.push(Error {
                        origin,
                        ..Error::new("give an expression, or a block and an event")
                    }),
                }
            }
            self.loaded
                .entry(definition.name.to_ascii_lowercase())
                .or_default()
                .push((definition, file.into()));
        }
        self.restrictions.extend(content.firmware_restrictions);
        problems.dedup();
        Ok(problems)
    }

    /// The user's definition of a name for an architecture. The very spelling wins, since AMD has
    /// names that differ only in letter case.
    pub(crate) fn find(&self, name: &str, architecture: &str) -> Option<Found<'_>> {
        let candidates = self.loaded.get(&name.to_ascii_lowercase())?;
        let is_spelt_so = candidates
            .iter()
            .any(|(definition, _)| definition.name == name);
        let mut candidates = candidates
            .iter()
            .rev()
            .filter(|(definition, _)| !is_spelt_so || definition.name == name);
        candidates.find_map(|(definition, file)| {
            let applies = |variant: &&Variant| {
                variant
                    .architectures
                    .iter()
                    .any(|chip| chip.eq_ignore_ascii_case(architecture))
            };
            Some(Found {
                definition,
                variant: definition.definitions.iter().find(applies)?,
                file,
            })
        })
    }

    /// Whether a user's file has the name for any chip.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.loaded.contains_key(&name.to_ascii_lowercase())
    }

    /// The names in the user's files.
    pub fn loaded_names(&self) -> BTreeSet<&str> {
        self.loaded
            .values()
            .flatten()
            .map(|(definition, _)| definition.name.as_str())
            .collect()
    }

    /// The names that an item of `-m` stands for: `default`, `roofline`, `all` and `rdc` are sets.
    pub fn expand(item: &str) -> Vec<String> {
        match item.to_ascii_lowercase().as_str() {
            "default" => builtin::DEFAULT.iter().map(|&name| name.into()).collect(),
            "roofline" => builtin::ROOFLINE.iter().map(|&name| name.into()).collect(),
            "all" => builtin::METRICS
                .iter()
                .map(|metric| metric.name.into())
                .collect(),
            "rdc" => rdc::fields().map(|field| field.full_name()).collect(),
            _ => vec![item.into()],
        }
    }

    /// What a name, a field's number, an expression or `NAME=EXPRESSION` stands for on `gpu`.
    pub fn about(&self, metric: &str, gpu: &Gpu) -> About {
        let (name, text) = link::split_name(metric);
        let found =
            link::architectures(gpu).find_map(|architecture| self.find(text, &architecture));
        let about = match (found, rdc::find(text), builtin::find(text)) {
            (Some(Found { definition, .. }), ..) => About {
                name: definition.name.clone(),
                description: definition
                    .description
                    .as_deref()
                    .unwrap_or_default()
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" "),
                ..About::default()
            },
            (_, Some(field), _) => About {
                name: field.full_name(),
                unit: field.unit.into(),
                description: field.description(),
                id: Some(field.id),
            },
            (_, _, Some(known)) => About {
                name: text.into(),
                unit: known.unit.into(),
                description: known.description.into(),
                id: None,
            },
            _ => {
                let description =
                    pmu_core::event::Event::by_name(text).map(|event| event.description);
                About {
                    name: text.into(),
                    description: description.unwrap_or_default().into(),
                    ..About::default()
                }
            }
        };
        About {
            name: name.map_or(about.name, Into::into),
            ..about
        }
    }

    /// Compiles a name, a field's number, an expression or `NAME=EXPRESSION`.
    pub fn compile(&self, metric: &str, gpu: &Gpu) -> Result<Formula, Error> {
        Ok(Formula {
            about: self.about(metric, gpu),
            ..link::link(self, metric, gpu)?
        })
    }

    /// What the user's files have against the firmware of `gpu`.
    pub fn firmware_warnings(&self, gpu: &Gpu) -> Vec<String> {
        let warning = |rule: &Restriction| {
            let Restriction {
                firmware_type,
                min_version,
                reason,
                affected_architectures: chips,
            } = rule;
            let version = gpu.value(if firmware_type.eq_ignore_ascii_case("SDMA") {
                "sdma_fw_version"
            } else {
                "fw_version"
            })?;
            (version < *min_version && (chips.is_empty() || chips.contains(&gpu.target))).then(|| {
                format!("the definitions ask for {firmware_type} firmware {min_version}, and this {} has {version}: {reason}", gpu.target)
            })
        };
        self.restrictions.iter().filter_map(warning).collect()
    }
}
