//! Instructions and source, with what they cost.

use std::collections::BTreeMap;

use gpmu_analysis::trace::costs::{self, Figures};
use gpmu_analysis::trace::flame::{self, Flame};
use gpmu_analysis::trace::{RangeRule, flow};
use gpmu_export::table::rows;
use gpmu_profile::trace::{Frame, Line, STALL_REASONS, Samples, Trace};
use serde_json::{Value, json};

use super::{Ask, table};
use crate::capture::Loaded;

/// A frame with less of the whole is left out.
const THINNEST: f64 = 2e-4;
const MAX_ARROWS: usize = 64;

fn figures(ask: &Ask<'_>) -> Result<Vec<Figures>, String> {
    let study = &ask.loaded()?.study;
    study.index();
    Ok(costs::figures_by_rule(
        study,
        &ask.selection(),
        RangeRule::Clip,
        ask.query.mode,
        true,
    ))
}

/// The figures of some lines as the page takes them. For PC sampling they have the samples by what the wave did.
fn with_samples(
    trace: &Trace,
    figures: impl serde::Serialize,
    lines: impl Iterator<Item = usize>,
) -> Value {
    let mut answer = json!(figures);
    let Some(samples) = &trace.samples else {
        return answer;
    };
    let own: Vec<&Samples> = lines.map(|line| &samples[line]).collect();
    let sum = |count: &dyn Fn(&Samples) -> u64| {
        own.iter()
            .map(|line| count(line))
            .fold(0, u64::saturating_add)
    };
    answer["samples"] = json!({"issued": sum(&|line| line.issued)});
    for (index, reason) in STALL_REASONS.into_iter().enumerate() {
        answer["samples"][reason] = sum(&|line| line.reasons[index]).into();
    }
    answer
}

fn file_of(loaded: &Loaded, frame: &Frame) -> Option<usize> {
    loaded.files.binary_search(&frame.file).ok()
}

/// Whether a line comes from the line of source that is asked for.
fn is_pinned(ask: &Ask<'_>, loaded: &Loaded, line: &Line) -> bool {
    let file = ask.query.file.and_then(|file| loaded.files.get(file));
    line.stack
        .iter()
        .any(|frame| Some(frame.line) == ask.query.source_line && Some(&frame.file) == file)
}

/// The first line stands for events without an address, so that a line's place in the list is its index.
pub(super) fn lines(ask: &Ask<'_>) -> Result<Value, String> {
    let (loaded, figures) = (ask.loaded()?, figures(ask)?);
    let (trace, page) = (&loaded.study, ask.page(figures.len()));
    let row = |index: usize| {
        let line = &trace.lines[index];
        let stack: Vec<Value> = line.stack.iter().map(|frame| json!({"file": file_of(loaded, frame), "path": frame.file, "line": frame.line, "function": frame.function})).collect();
        let text = if index == 0 && figures[0].hits == 0 {
            String::new()
        } else {
            line.shown()
        };
        let starts = (index > 0 && trace.lines[index - 1].function != line.function)
            .then(|| gpmu_export::table::clip(&line.function));
        json!({
            "vaddr": line.address().map(|pc| pc.vaddr),
            "text": text,
            "class": line.instruction.class.name(),
            "starts": starts,
            "figures": with_samples(trace, figures[index], std::iter::once(index)),
            "stack": stack,
            "pinned": is_pinned(ask, loaded, line),
        })
    };
    let chosen = ask.query.line.unwrap_or(0);
    let branches = (1..figures.len() as u32).filter(|&line| {
        trace.totals[line as usize].hits > 0
            && trace.lines[line as usize].instruction.jump.is_some()
    });
    let crosses = |&(from, to): &(u32, u32)| {
        (from.min(to) as usize) < page.end && from.max(to) as usize >= page.start
    };
    let branches: Vec<_> = branches
        .filter_map(|line| Some((line, flow::target(trace, line)?)))
        .filter(crosses)
        .take(MAX_ARROWS)
        .collect();
    let waits: Vec<_> = loaded
        .deps()
        .iter()
        .map(|one| one.lines)
        .filter(|&(wait, source)| wait == chosen || source == chosen)
        .take(MAX_ARROWS)
        .collect();
    let (largest, rows) = (
        figures.iter().map(Figures::weight).fold(0.0, f64::max),
        page.clone().map(row).collect::<Vec<_>>(),
    );
    let costliest = figures.iter().position(|one| one.weight() == largest);
    Ok(
        json!({"total": figures.len(), "first": page.start, "largest": largest, "costliest": costliest, "rows": rows, "branches": branches, "waits": waits, "chosen": ((chosen as usize) < figures.len()).then(|| row(chosen as usize))}),
    )
}

pub(super) fn source(ask: &Ask<'_>) -> Result<Value, String> {
    let (loaded, figures) = (ask.loaded()?, figures(ask)?);
    let stats = costs::by_source(&loaded.study, &figures);
    let costliest = || {
        stats
            .iter()
            .filter(|stat| stat.file.is_some())
            .max_by(|a, b| a.inclusive.total_cmp(&b.inclusive))?
            .file
            .as_ref()
    };
    let file = ask
        .query
        .file
        .or_else(|| loaded.files.binary_search(costliest()?).ok())
        .filter(|&file| file < loaded.files.len())
        .unwrap_or(0);
    let path = loaded
        .files
        .get(file)
        .ok_or("the capture names no source files")?;
    let text = loaded
        .study
        .sources
        .get(path)
        .cloned()
        .or_else(|| crate::source::read(ask.session.sources.as_ref()?, path));
    let own: BTreeMap<u32, _> = stats
        .iter()
        .filter(|stat| stat.file.as_ref() == Some(path))
        .filter_map(|stat| Some((stat.line?, stat)))
        .collect();
    // Without its text, a file shows only the lines that have instructions.
    let named = || {
        loaded
            .study
            .lines
            .iter()
            .flat_map(|line| line.stack.iter())
            .filter(|frame| frame.file == *path)
            .map(|frame| (frame.line, ""))
            .collect::<BTreeMap<_, _>>()
    };
    let lines: Vec<(u32, &str)> = text.as_ref().map_or_else(
        || named().into_iter().collect(),
        |text| (1..).zip(text.lines()).collect(),
    );
    let row = |&(number, text): &(u32, &str)| {
        let stat = own.get(&number);
        let trace = &loaded.study;
        let is_own = |&index: &usize| {
            trace.lines[index]
                .stack
                .first()
                .is_some_and(|frame| frame.line == number && frame.file == *path)
        };
        json!({
            "number": number,
            "text": text.chars().take(300).collect::<String>(),
            "figures": stat.map(|stat| with_samples(trace, stat.figures, (1..trace.lines.len()).filter(is_own))),
            "inclusive": stat.map(|stat| stat.inclusive),
        })
    };
    let (page, largest) = (
        ask.page(lines.len()),
        own.values().map(|stat| stat.inclusive).fold(0.0, f64::max),
    );
    let chosen = ask
        .query
        .source_line
        .map(|wanted| lines.partition_point(|&(number, _)| number < wanted));
    Ok(
        json!({"files": loaded.files, "file": file, "has_text": text.is_some(), "total": lines.len(), "first": page.start, "largest": largest, "chosen": chosen, "rows": lines[page].iter().map(row).collect::<Vec<_>>()}),
    )
}

/// The next line that has a text or an address; or without one, the costliest of a line of source.
pub(super) fn find(ask: &Ask<'_>) -> Result<Value, String> {
    let (loaded, wanted) = (ask.loaded()?, ask.query.text.trim().to_lowercase());
    let (lines, from) = (&loaded.study.lines, ask.query.line.unwrap_or(0) as usize);
    if wanted.is_empty() {
        return Ok(
            json!({"line": (1..lines.len()).filter(|&index| is_pinned(ask, loaded, &lines[index])).max_by_key(|&index| loaded.study.totals[index].latency)}),
        );
    }
    let found: Vec<usize> = (1..lines.len())
        .filter(|&index| {
            lines[index].shown().to_lowercase().contains(&wanted)
                || format!("{:#x}", lines[index].pc.vaddr) == wanted
        })
        .collect();
    let next = found
        .partition_point(|&index| index < from || (index == from && !ask.query.backwards))
        + found.len()
        - usize::from(ask.query.backwards && !found.is_empty());
    let at = next.checked_rem(found.len());
    Ok(json!({"line": at.map(|at| found[at]), "at": at, "count": found.len()}))
}

pub(super) fn hotspots(ask: &Ask<'_>) -> Result<Value, String> {
    let (trace, figures) = (&ask.loaded()?.study, figures(ask)?);
    let count = ask.query.count.clamp(1, 500);
    let bins: Vec<Value> = costs::histogram(trace, &figures, count)
        .into_iter()
        .zip(costs::bin_lines(&figures, count))
        .map(|(bin, lines)| json!({"line": bin.line, "bin": with_samples(trace, &bin, lines)}))
        .collect();
    let top = costs::costliest(trace, &figures, 15);
    let lines: Vec<u32> = top.iter().map(|stat| stat.line).collect();
    let ranking = if trace.samples.is_some() {
        "samples"
    } else {
        "cycles that nothing hid"
    };
    let table = table(
        &format!("Instructions, by {ranking}"),
        &rows(top),
        &["codeobj", "class", "function", "source"],
    );
    Ok(json!({"bins": bins, "lines": lines, "table": table}))
}

fn prune(frame: &mut Flame, least: u64) {
    frame.children.retain(|child| child.cycles >= least);
    frame
        .children
        .iter_mut()
        .for_each(|child| prune(child, least));
}

pub(super) fn flame(ask: &Ask<'_>) -> Result<Flame, String> {
    let study = &ask.loaded()?.study;
    study.index();
    let query = &ask.query;
    let mut root = flame::flame_by_rule(
        study,
        &ask.selection(),
        RangeRule::Clip,
        query.stacking,
        query.exposed,
    );
    let least = (THINNEST * root.cycles as f64) as u64;
    prune(&mut root, least);
    Ok(root)
}
