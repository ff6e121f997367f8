//! Prints the findings of `gpmu doctor`.

use std::io::{self, Write};

use anyhow::Result;
use gpmu_export::print::fold;
use gpmu_session::table::{Cell, Column, Row, Table, TableId, Unit};

use super::finding::Finding;
use crate::output::{self, Format};

/// If a check finds the same on more GPUs than this, as on a machine with 64 partitions, people get
/// the first finding and the numbers of the other GPUs.
const MOST_REPEATS_SHOWN: usize = 2;

pub(super) fn print(findings: &[Finding], format: Format) -> Result<()> {
    if format == Format::Table {
        let width = output::stdout_screen().width;
        Ok(write_for_people(findings, width, &mut output::stdout())?)
    } else {
        output::print_table(format, &table(findings))
    }
}

fn table(findings: &[Finding]) -> Table {
    let columns = ["check", "status", "detail", "remedy"].map(|name| Column::new(name, Unit::Text));
    let mut table = Table::new(TableId::Plain, columns.into());
    for finding in findings {
        let cells = vec![
            Cell::from(finding.check.as_str()),
            Cell::from(finding.verdict.name()),
            Cell::from(finding.detail.as_str()),
            Cell::from(finding.remedy.as_deref()),
        ];
        table.push(Row::from(cells));
    }
    table
}

fn write_for_people(
    findings: &[Finding],
    width: Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let lengths = findings.iter().map(|finding| finding.check.chars().count());
    let check_width = lengths.fold("check".len(), usize::max);
    let start = |check: &str, status: &str| format!("{check:check_width$}  {status:7}  ");
    writeln!(out, "{}detail", start("check", "status"))?;

    let groups = group(findings);
    for (position, alike) in groups.iter().enumerate() {
        let first = alike[0];
        let mut detail = first.detail.clone();
        if alike.len() > 1 {
            let others = alike[1..]
                .iter()
                .filter_map(|finding| finding.subject.as_ref());
            let numbers = ranges(others.map(|subject| subject.number));
            detail += &format!("; likewise GPUs {numbers}");
        }
        let start_of_row = start(&first.check, first.verdict.name());
        writeln!(out, "{}", fold(&start_of_row, &detail, width))?;

        let next_remedy = groups
            .get(position + 1)
            .and_then(|next| next[0].remedy.as_ref());
        if let Some(remedy) = first
            .remedy
            .as_ref()
            .filter(|&remedy| Some(remedy) != next_remedy)
        {
            // A remedy is never folded, since its command is there to be copied.
            writeln!(out, "{}", fold("  -> ", remedy, None))?;
        }
    }
    Ok(())
}

/// Gathers the findings that many GPUs have in common. Any other is a group by itself.
fn group(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        let repeats = findings
            .iter()
            .filter(|other| other.is_like(finding))
            .count();
        match groups.iter_mut().find(|group| group[0].is_like(finding)) {
            Some(group) if repeats > MOST_REPEATS_SHOWN => group.push(finding),
            _ => groups.push(vec![finding]),
        }
    }
    groups
}

/// Writes ascending numbers as in `1-7, 9`.
fn ranges(numbers: impl Iterator<Item = usize>) -> String {
    let numbers: Vec<usize> = numbers.collect();
    let mut ranges = Vec::new();
    for run in numbers.chunk_by(|a, b| a + 1 == *b) {
        match run {
            [first, .., last] => ranges.push(format!("{first}-{last}")),
            _ => ranges.push(run[0].to_string()),
        }
    }
    ranges.join(", ")
}
