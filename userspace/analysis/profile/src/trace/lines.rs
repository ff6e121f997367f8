//! The lines of a trace: every instruction of the functions that ran, with its text and its source.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use gpmu_code::{dwarf, objdump};
use gpmu_sqtt::isa::{Class, matrix};
use gpmu_sqtt::{Code, Generation, Pc};

use super::program::Program;
use super::{Cost, Frame, Line, Trace};

/// A function's instructions that did not run are left out past this many in all.
const MAX_LINES: usize = 1 << 21;
/// Functions this close together are listed by one call of `llvm-objdump`.
const NEAR: u64 = 64 << 10;

/// Adds the instructions of each function, and returns the functions' names by their starts.
fn fill(program: &Program<'_>, pcs: &mut BTreeSet<Pc>) -> BTreeMap<Pc, (Arc<str>, u64)> {
    let (mut functions, mut covered) = (BTreeMap::new(), Pc::default());
    for pc in pcs.clone() {
        let Some((name, range)) = (pc >= covered).then(|| program.function(pc)).flatten() else {
            continue;
        };
        let mut at = Pc {
            vaddr: range.start,
            ..pc
        };
        covered = Pc {
            vaddr: range.end,
            ..pc
        };
        functions.insert(at, (name.into(), range.end));
        while let Some(instruction) = (at < covered && pcs.len() < MAX_LINES)
            .then(|| program.instruction(at))
            .flatten()
        {
            // An address that ran is right, even where data between instructions misleads this walk.
            let next = Pc {
                vaddr: at.vaddr.saturating_add(instruction.size.into()),
                ..pc
            };
            pcs.insert(at);
            at = pcs.range(at..next).nth(1).copied().unwrap_or(next);
        }
    }
    functions
}

/// Gives text to the lines of one code object that have none.
fn disassemble(object: &gpmu_code::CodeObject, lines: &mut [Line]) -> Result<(), String> {
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for line in lines.iter().filter(|line| line.text.is_none()) {
        let end = line.pc.vaddr.saturating_add(line.instruction.size.into());
        match ranges.last_mut() {
            Some(last) if line.pc.vaddr.saturating_sub(last.end) <= NEAR => last.end = end,
            _ => ranges.push(line.pc.vaddr..end),
        }
    }
    for range in ranges {
        for listed in objdump::list(object, range)?
            .into_iter()
            .filter(|listed| !listed.text.starts_with('.'))
        {
            let line = lines
                .binary_search_by_key(&listed.address, |line| line.pc.vaddr)
                .ok()
                .map(|index| &mut lines[index]);
            line.filter(|line| line.instruction.size == listed.size)
                .map(|line| line.text.get_or_insert(listed.text));
        }
    }
    Ok(())
}

/// The matrix pipe's time follows from the mnemonic, so that is needed even where no disassembler is installed.
fn name_matrix_instructions(object: &gpmu_code::CodeObject, lines: &mut [Line]) {
    for line in lines {
        if line.text.is_none() && line.instruction.class == Class::Matrix {
            line.text = object
                .code_at(line.pc.vaddr)
                .and_then(|bytes| matrix::describe(&object.chip, bytes));
        }
    }
}

/// Gives the lines of one code object their places in the source, if it has debug information.
fn add_source_stacks(object: &gpmu_code::CodeObject, lines: &mut [Line]) {
    let Some(debug) = dwarf::Debug::of(object) else {
        return;
    };
    let mut previous = Arc::<[Frame]>::default();
    let mut previous_function = Arc::<str>::default();
    for line in lines {
        let stack = debug.stack(line.pc.vaddr);
        // The compiler gives line 0 to an instruction that serves several lines. As in rocprofv3, it counts
        // for the place of the instruction before it.
        let has_no_line = stack.first().is_some_and(|frame| frame.line == 0);
        let continues = has_no_line && !previous.is_empty() && line.function == previous_function;
        if !continues && *previous != *stack {
            previous = stack.into();
        }
        previous_function = line.function.clone();
        if !previous.is_empty() {
            line.stack = previous.clone();
        }
    }
}

/// Sets the trace's lines, from the addresses that ran.
pub(super) fn build(program: &Program<'_>, mut pcs: BTreeSet<Pc>, trace: &mut Trace) {
    let functions = fill(program, &mut pcs);
    let line = |pc: Pc| {
        let row = program.listing.rows.get(&pc);
        let function = functions
            .range(..=pc)
            .next_back()
            .filter(|(start, (_, end))| start.object == pc.object && pc.vaddr < *end);
        Line {
            pc,
            instruction: program.instruction(pc).unwrap_or_default(),
            text: row
                .map(|row| row.text.clone())
                .filter(|text| !text.is_empty() && !text.starts_with('<')),
            function: function.map_or_else(Arc::default, |(_, (name, _))| name.clone()),
            stack: row
                .iter()
                .flat_map(|row| row.source.split(" -> "))
                .filter_map(Frame::parse)
                .collect(),
        }
    };
    trace.lines = [Line::default()]
        .into_iter()
        .chain(pcs.into_iter().map(line))
        .collect();
    trace.totals = vec![Cost::default(); trace.lines.len()];
    let mut refusal = None;
    for lines in trace.lines[1..].chunk_by_mut(|a, b| a.pc.object == b.pc.object) {
        let Some(object) = program.object(lines[0].pc.object) else {
            continue;
        };
        refusal = refusal.or_else(|| disassemble(object, lines).err());
        if trace.generation == Some(Generation::Gfx9) {
            name_matrix_instructions(object, lines);
        }
        add_source_stacks(object, lines);
    }
    trace
        .problems
        .extend(refusal.map(|why| format!("instructions show only their class, because {why}")));
}
