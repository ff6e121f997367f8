//! The answer of a comparison and its tables, for a terminal and for a pull request.

use std::io::{self, Write};

use gpmu_session::compare::{Judgement, Outcome};
use gpmu_session::table::Table;

use super::markdown::{self, escape};
use super::prose::fold;
use super::section::write_section;
use super::style::{HEADING, Screen};

/// A verdict lists this many reasons of each kind. The tables have the others.
const LISTED_REASONS: usize = 10;

/// A comparison as people read it.
pub struct DiffDocument<'a> {
    /// The answer, with its reasons.
    pub judgement: &'a Judgement,
    /// The tables.
    pub tables: &'a [Table],
    /// The reasons why the comparison may mislead.
    pub warnings: &'a [String],
    /// Whether any of the captures comes from the simulator.
    pub is_simulated: bool,
}

impl DiffDocument<'_> {
    fn headline(&self) -> String {
        let answer = match self.judgement.outcome() {
            Outcome::Pass => "Verdict: no regression",
            Outcome::Regression => "Verdict: regression",
            Outcome::Undecided => "Verdict: undecided",
        };
        let label = if self.is_simulated {
            " (SIMULATED)"
        } else {
            ""
        };
        format!("{answer}{label}")
    }

    fn reasons(&self) -> Vec<String> {
        let judgement = self.judgement;
        let mut reasons = Vec::new();
        for list in [
            &judgement.regressions,
            &judgement.obstacles,
            &judgement.remarks,
        ] {
            reasons.extend(list.iter().take(LISTED_REASONS).cloned());
            if list.len() > LISTED_REASONS {
                reasons.push(format!("and {} more", list.len() - LISTED_REASONS));
            }
        }
        reasons
    }

    /// Writes the tables, and then the verdict, where a terminal leaves it in sight. The warnings
    /// are left to stderr.
    pub fn write_text(&self, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
        let mut sections = Vec::new();
        for table in self.tables {
            write_section(table, screen, &mut sections)?;
        }
        out.write_all(sections.trim_ascii_start())?;
        writeln!(out, "\n{}", screen.paint(HEADING, &self.headline()))?;
        for reason in self.reasons() {
            writeln!(out, "{}", fold("  ", &reason, screen.width))?;
        }
        Ok(())
    }

    /// Writes the verdict, and then the warnings and the tables.
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "## {}", self.headline())?;
        let warnings = self.warnings.iter();
        let mut items = self.reasons();
        items.extend(warnings.map(|warning| format!("warning: {warning}")));
        if !items.is_empty() {
            writeln!(out)?;
        }
        for item in items {
            writeln!(out, "- {}", escape(&item))?;
        }
        for table in self.tables {
            markdown::write_section(table, out)?;
        }
        Ok(())
    }
}
