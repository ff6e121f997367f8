//! What the Code view shows beside its listing: `classes` gives the stalls by class, and `waits`
//! the loads that a wait waited for.

use gpmu_analysis::trace::classes;
use gpmu_analysis::trace::deps::Dependency;
use gpmu_session::details;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::breakdown::{StackedBar, classes_bar};
use super::context::Context;
use super::costs::CostQuery;
use super::table::Table;
use crate::error::Result;

/// The classes of instructions, as `gpmu trace stats --by class` gives them.
#[derive(Serialize, TS)]
pub(super) struct Classes {
    bar: StackedBar,
    table: Table,
}

pub(super) fn classes(context: &Context<'_>, query: CostQuery) -> Result<Classes> {
    let rows = classes::by_class(&context.run()?.trace, &query.costs(context)?);
    Ok(Classes {
        bar: classes_bar(&rows),
        table: Table::new(&details::class_shares(&rows)),
    })
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct WaitsRequest {
    /// The index of the chosen line of the listing.
    line: u32,
}

/// The rows of `gpmu trace deps` that involve one instruction, the one with the most stall first.
/// They are of all waves, over the whole run.
#[derive(Serialize, TS)]
pub(super) struct Waits {
    /// If the instruction is a wait, the memory instructions that it waited for.
    awaited: Vec<Partner>,
    /// If it is a memory instruction, the waits for it.
    waits: Vec<Partner>,
}

/// The other instruction of a dependency.
#[derive(Serialize, TS)]
struct Partner {
    /// The index of its line in the listing.
    line: u32,
    vaddr: u64,
    text: String,
    /// How often the wait waited for the memory instruction.
    count: u64,
    /// The cycles of the wait's stall that are blamed on the memory instruction.
    stall: u64,
    /// The mean cycles from the issue of the memory instruction to the start of the wait.
    mean_lead: f64,
}

impl Partner {
    /// Adds the other instruction of a dependency to a list. A flat instruction counts on two
    /// counters, and is listed once.
    fn add(list: &mut Vec<Self>, dependency: &Dependency, line: u32, vaddr: u64, text: &str) {
        match list.iter_mut().find(|known| known.line == line) {
            Some(known) => known.stall += dependency.stall,
            None => list.push(Self {
                line,
                vaddr,
                text: text.into(),
                count: dependency.count,
                stall: dependency.stall,
                mean_lead: dependency.mean_lead,
            }),
        }
    }
}

pub(super) fn waits(context: &Context<'_>, request: WaitsRequest) -> Result<Waits> {
    let mut awaited = Vec::new();
    let mut waits = Vec::new();
    for row in context.run()?.dependencies() {
        let (wait, source) = row.lines;
        if wait == request.line {
            Partner::add(
                &mut awaited,
                row,
                source,
                row.source_vaddr,
                &row.source_text,
            );
        } else if source == request.line {
            Partner::add(&mut waits, row, wait, row.wait.vaddr, &row.wait.text);
        }
    }
    for list in [&mut awaited, &mut waits] {
        list.sort_by_key(|partner| std::cmp::Reverse(partner.stall));
    }
    Ok(Waits { awaited, waits })
}
