//! All the definitions that there are: the built-in ones, RDC's fields and the user's.

use std::collections::BTreeSet;

use pmu_core::event::Event;

use crate::error::Error;
use crate::file::{self, FileDefinition, FirmwareRestriction, Variant};
use crate::formula::{About, Formula};
use crate::gpu::Gpu;
use crate::panel::Panel;
use crate::syntax::{self, rocprofiler};
use crate::user::{self, UserDefinitions};
use crate::{builtin, link, rdc};

/// Definitions of metrics, by name. The default library has the built-in ones and RDC's fields.
#[derive(Clone, Debug, Default)]
pub struct Library {
    user: UserDefinitions,
    restrictions: Vec<FirmwareRestriction>,
}

/// Checks what can be checked of a variant without knowing the GPU.
fn check_variant(origin: &str, variant: &Variant) -> Result<(), Error> {
    if let Some(text) = &variant.expression {
        rocprofiler::parse(origin, text)?;
    } else if variant.block_and_event().is_none() {
        return Err(Error::new("give an expression, or a block and an event").with_origin(origin));
    }
    Ok(())
}

fn about_user_definition(definition: &FileDefinition) -> About {
    let description = definition.description.as_deref().unwrap_or_default();
    let words: Vec<&str> = description.split_whitespace().collect();
    About {
        name: definition.name.clone(),
        description: words.join(" "),
        ..About::default()
    }
}

/// Returns a warning if `restriction` applies to `gpu` and its firmware is older.
fn firmware_warning(restriction: &FirmwareRestriction, gpu: &Gpu) -> Option<String> {
    let FirmwareRestriction {
        firmware_type,
        min_version,
        reason,
        affected_architectures: chips,
    } = restriction;
    let property = if firmware_type.eq_ignore_ascii_case("SDMA") {
        "sdma_fw_version"
    } else {
        "fw_version"
    };
    let version = gpu.value(property)?;
    let chip = &gpu.target;
    let is_affected = chips.is_empty() || chips.contains(chip);
    if is_affected && version < *min_version {
        return Some(format!(
            "the definitions ask for {firmware_type} firmware {min_version}, and this {chip} has \
             {version}: {reason}"
        ));
    }
    None
}

impl Library {
    /// Adds the definitions in `text`, which is the content of `file`. They win over earlier ones.
    ///
    /// Returns the problems of single definitions. Those are errors only when the definition is
    /// used.
    pub fn load(&mut self, file: &str, text: &str) -> Result<Vec<Error>, Error> {
        let content = file::parse(text).map_err(|error| {
            Error::new(format!("{error}; docs/metrics.md shows the format")).with_origin(file)
        })?;
        let mut problems = Vec::new();
        for definition in content.counters {
            let origin = user::origin(file, &definition);
            for variant in &definition.variants {
                if let Err(problem) = check_variant(&origin, variant) {
                    problems.push(problem);
                }
            }
            self.user.add(file, definition);
        }
        self.restrictions.extend(content.firmware_restrictions);
        problems.dedup();
        Ok(problems)
    }

    /// The names in the user's files.
    pub fn loaded_names(&self) -> BTreeSet<&str> {
        self.user.names()
    }

    /// The names that an item of `-m` stands for. `default`, `all`, `rdc` and the name of each
    /// [`Panel`] are sets, and any other item stands for itself.
    pub fn expand(item: &str) -> Vec<String> {
        if let Some(panel) = Panel::find(item) {
            return panel.metrics().into_iter().map(String::from).collect();
        }
        match item.to_ascii_lowercase().as_str() {
            "default" => builtin::DEFAULT.map(String::from).to_vec(),
            "all" => builtin::METRICS
                .iter()
                .map(|metric| metric.name.into())
                .collect(),
            "rdc" => rdc::fields().map(|field| field.full_name()).collect(),
            _ => vec![item.into()],
        }
    }

    /// Describes a name, a field's number, an expression or `NAME=EXPRESSION` on `gpu`.
    pub fn about(&self, metric: &str, gpu: &Gpu) -> About {
        let (name, text) = syntax::split_name(metric);
        let mut about = self.about_expression(text, gpu);
        if let Some(name) = name {
            about.name = name.into();
        }
        about
    }

    fn about_expression(&self, text: &str, gpu: &Gpu) -> About {
        let for_chip = self.user.find(text, &gpu.target);
        if let Some(found) = for_chip.or_else(|| self.user.find(text, gpu.family()?)) {
            return about_user_definition(found.definition);
        }
        if let Some(field) = rdc::find(text) {
            return About {
                name: field.full_name(),
                unit: field.unit.into(),
                description: field.description(),
                id: Some(field.id),
            };
        }
        let mut about = About {
            name: text.into(),
            ..About::default()
        };
        if let Some(metric) = builtin::find_on(text, gpu) {
            about.unit = metric.unit.into();
            about.description = metric.description.into();
        } else if let Some(event) = Event::by_name(text) {
            about.description = event.description.into();
        }
        about
    }

    /// Compiles a name, a field's number, an expression or `NAME=EXPRESSION` for `gpu`.
    pub fn compile(&self, metric: &str, gpu: &Gpu) -> Result<Formula, Error> {
        let mut formula = link::link(&self.user, metric, gpu)?;
        formula.about = self.about(metric, gpu);
        Ok(formula)
    }

    /// A warning for each firmware of `gpu` that is older than the user's files ask for.
    pub fn firmware_warnings(&self, gpu: &Gpu) -> Vec<String> {
        self.restrictions
            .iter()
            .filter_map(|restriction| firmware_warning(restriction, gpu))
            .collect()
    }
}
