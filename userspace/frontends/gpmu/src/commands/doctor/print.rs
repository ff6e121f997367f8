//! Prints the findings of `gpmu doctor`.

use std::io::{self, Write};

use anyhow::Result;
use gpmu_export::print::fold;
use gpmu_session::table::{Cell, Column, Row, Table, TableId, Unit};

use super::finding::{Finding, Verdict};
use crate::output::{self, Format};

/// If one check passes more often than this in a row, as on a machine with 64 partitions, people
/// get the first finding and the number of the others.
const MOST_PASSES_SHOWN: usize = 4;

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

    let is_alike = |a: &Finding, b: &Finding| {
        a.check == b.check && a.verdict == b.verdict && a.remedy == b.remedy
    };
    for alike in findings.chunk_by(is_alike) {
        let first = &alike[0];
        let start_of_row = start(&first.check, first.verdict.name());
        if first.verdict == Verdict::Ok && alike.len() > MOST_PASSES_SHOWN {
            let detail = format!("{}, and {} more pass too", first.detail, alike.len() - 1);
            writeln!(out, "{}", fold(&start_of_row, &detail, width))?;
        } else {
            for finding in alike {
                writeln!(out, "{}", fold(&start_of_row, &finding.detail, width))?;
            }
        }
        if let Some(remedy) = &first.remedy {
            // A remedy is never folded, since its command is there to be copied.
            writeln!(out, "{}", fold("  -> ", remedy, None))?;
        }
    }
    Ok(())
}
