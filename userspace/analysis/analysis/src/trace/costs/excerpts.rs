//! The costliest places of the source, each with the lines around it.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_profile::trace::Trace;

use super::source::by_source;
use super::stats::InstructionStats;
use crate::trace::classes::{StallClass, class_of_each_line};

/// This many lines are shown before and after each costly one.
const CONTEXT_LINES: u32 = 3;
/// A line with less of the time is shown only as the context of another.
const MIN_SHARE_PERCENT: f64 = 1.0;

/// One line of source.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ExcerptLine {
    /// The number of the line, from 1.
    pub number: u32,
    /// The text with its indentation, if the source file came with the trace.
    pub text: Option<String>,
    /// The line's percentage of the time of all waves, if any of its instructions ran.
    pub share_percent: Option<f64>,
    /// The class of instructions that takes most of that time.
    pub main_class: Option<StallClass>,
}

/// Some lines of one source file, in order. They need not follow each other.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The path of the file.
    pub file: String,
    /// The lines.
    pub lines: Vec<ExcerptLine>,
}

/// The `count` costliest lines of source, by file. The file of the costliest comes first.
pub fn excerpts(trace: &Trace, stats: &[InstructionStats], count: usize) -> Vec<Excerpt> {
    let rows = by_source(trace, stats);
    let mut shares = BTreeMap::new();
    for row in &rows {
        if row.instructions == 0 {
            continue;
        }
        if let Some((file, line)) = row.file.as_ref().zip(row.line) {
            shares.insert((file.as_str(), line), row.share_percent.unwrap_or(0.0));
        }
    }
    let mut costliest = Vec::from_iter(&shares);
    costliest.retain(|&(_, &share)| share >= MIN_SHARE_PERCENT);
    costliest.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    costliest.truncate(count);

    let mut files: Vec<&str> = Vec::new();
    let mut numbers_of_file: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for (&(file, line), _) in costliest {
        if !files.contains(&file) {
            files.push(file);
        }
        numbers_of_file.entry(file).or_default().insert(line);
    }

    let main_classes = main_class_of_each_location(trace, stats);
    let mut excerpts = Vec::new();
    for file in files {
        let source = trace.sources.get(file);
        let texts: Vec<&str> = source.iter().flat_map(|text| text.lines()).collect();
        let mut lines = Vec::new();
        for number in with_context(&numbers_of_file[file], texts.len()) {
            let text = (number as usize)
                .checked_sub(1)
                .and_then(|index| texts.get(index));
            lines.push(ExcerptLine {
                number,
                text: text.map(|&text| text.into()),
                share_percent: shares.get(&(file, number)).copied(),
                main_class: main_classes.get(&(file, number)).copied(),
            });
        }
        excerpts.push(Excerpt {
            file: file.into(),
            lines,
        });
    }
    excerpts
}

/// The class with the most cycles on each line of source, by the file and the number of the line.
fn main_class_of_each_location<'a>(
    trace: &'a Trace,
    stats: &[InstructionStats],
) -> BTreeMap<(&'a str, u32), StallClass> {
    let mut weights: BTreeMap<(&str, u32), BTreeMap<StallClass, f64>> = BTreeMap::new();
    let classes = class_of_each_line(trace);
    for ((line, line_stats), class) in trace.lines.iter().zip(stats).zip(classes) {
        if line_stats.hits == 0 {
            continue;
        }
        if let Some(frame) = line.stack.first() {
            let of_location = weights.entry((&frame.file, frame.line)).or_default();
            *of_location.entry(class).or_default() += line_stats.weight();
        }
    }
    let mut main_classes = BTreeMap::new();
    for (location, of_classes) in weights {
        if let Some((class, _)) = of_classes
            .into_iter()
            .max_by(|(_, a), (_, b)| a.total_cmp(b))
        {
            main_classes.insert(location, class);
        }
    }
    main_classes
}

/// Some numbers of lines, and those around them that a file of `length` lines has.
fn with_context(numbers: &BTreeSet<u32>, length: usize) -> BTreeSet<u32> {
    let mut all = numbers.clone();
    for number in numbers {
        let first = number.saturating_sub(CONTEXT_LINES).max(1);
        let around = first..=number.saturating_add(CONTEXT_LINES);
        all.extend(around.filter(|&line| line as usize <= length));
    }
    all
}
