//! `gpmu list`.

use anyhow::{Result, bail};
use pmu_core::chip::{CHIPS, Chip};
use pmu_core::event::Event;
use pmu_core::topology::Level;

use super::devices;
use crate::context::Context;
use crate::output::{self, row};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show only events with this in their name or description
    pattern: Option<String>,
    /// Show the events of this chip, such as gfx942, instead of this machine's
    #[arg(long, value_parser = chip)]
    arch: Option<&'static Chip>,
}

fn chip(name: &str) -> Result<&'static Chip, String> {
    let names = || CHIPS.iter().map(Chip::to_string);
    let found = CHIPS.iter().zip(names()).find(|(_, known)| known.eq_ignore_ascii_case(name));
    found
        .map(|(chip, _)| chip)
        .ok_or_else(|| format!("choose from {}", names().collect::<Vec<_>>().join(", ")))
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let mut chips: Vec<&Chip> = match arguments.arch {
        Some(chip) => vec![chip],
        None => devices::entries(context)?.iter().filter_map(devices::Entry::chip).collect(),
    };
    chips.sort_by_key(|chip| chip.target);
    chips.dedup();
    if chips.is_empty() {
        bail!("no supported AMD GPU was found; name a chip instead, as in 'gpmu list --arch gfx1201'");
    }
    let pattern = arguments.pattern.as_deref().unwrap_or_default().to_lowercase();
    let mut rows = Vec::new();
    for chip in chips {
        let mut events: Vec<_> = Event::names(chip.arch).collect();
        events.retain(|(name, event)| {
            name.contains(&pattern) || event.description.to_lowercase().contains(&pattern)
        });
        events.sort_by_key(|&(name, _)| name);
        for (name, event) in events {
            let has = |&level: &Level| {
                event.block.spec(chip.arch).is_some_and(|spec| spec.scope.has(level, chip.arch))
            };
            let dimensions: Vec<&str> = Level::ALL.into_iter().filter(has).map(Level::name).collect();
            rows.push(row! {
                "name" => name,
                "kind" => "event",
                "arch" => chip.to_string(),
                "block" => event.block.name(),
                "select" => event.select(chip.arch),
                "config" => event.config,
                "dimensions" => dimensions.join(" "),
                "description" => event.description,
            });
        }
    }
    if rows.is_empty() {
        output::say(format_args!("nothing matches {pattern:?}"));
    }
    output::print(context.format(), &["kind", "select", "config"], &rows)
}
