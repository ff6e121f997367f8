//! Builds the lines of a trace: every instruction of the functions that ran, with its text and its
//! place in the source.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_code::dwarf::{DebugInfo, Frame};
use gpmu_code::objdump::{self, ObjdumpError};
use gpmu_sqtt::isa::{Class, matrix};
use gpmu_sqtt::{Code, Generation, Pc};

use super::cost::Cost;
use super::model::{Line, Trace};
use super::program::Program;

/// Instructions that did not run are left out once a trace has this many lines.
const MAX_LINES: usize = 1 << 21;
/// Lines that are at most so many bytes apart are disassembled by one call of `llvm-objdump`.
const MAX_GAP_BYTES: u64 = 64 << 10;

/// The functions that ran, by the address of their first instruction.
type Functions = BTreeMap<Pc, FunctionExtent>;

struct FunctionExtent {
    name: Arc<str>,
    end_vaddr: u64,
}

/// Sets the trace's lines from the addresses that ran, and gives each line a total of 0.
pub(super) fn build(program: &Program<'_>, mut addresses: BTreeSet<Pc>, trace: &mut Trace) {
    let functions = complete_functions(program, &mut addresses);
    trace.lines = Vec::with_capacity(addresses.len() + 1);
    // The first line stands for events that have no address.
    trace.lines.push(Line::default());
    for pc in addresses {
        trace.lines.push(listed_line(program, &functions, pc));
    }
    trace.totals = vec![Cost::default(); trace.lines.len()];

    let mut failure = None;
    for lines in trace.lines[1..].chunk_by_mut(|a, b| a.pc.object == b.pc.object) {
        let Some(object) = program.object(lines[0].pc.object) else {
            continue;
        };
        if failure.is_none() {
            failure = disassemble(object, lines).err();
        }
        if trace.generation == Some(Generation::Gfx9) {
            name_matrix_instructions(object, lines);
        }
        add_source_stacks(object, lines);
    }
    if let Some(why) = failure {
        let warning = format!("instructions show only their class, because {why}");
        trace.problems.push(warning);
    }
}

/// Adds to the addresses that ran those of all other instructions of the same functions.
fn complete_functions(program: &Program<'_>, addresses: &mut BTreeSet<Pc>) -> Functions {
    let mut functions = Functions::new();
    let mut covered_until = Pc::default();
    for pc in addresses.clone() {
        if pc < covered_until {
            continue;
        }
        let Some(function) = program.function(pc) else {
            continue;
        };
        let at = |vaddr| Pc { vaddr, ..pc };
        let start = at(function.range.start);
        covered_until = at(function.range.end);
        add_instructions(program, start..covered_until, addresses);
        let extent = FunctionExtent {
            name: function.name.into(),
            end_vaddr: function.range.end,
        };
        functions.insert(start, extent);
    }
    functions
}

/// Walks a range of code, and adds the address of each instruction.
fn add_instructions(program: &Program<'_>, range: Range<Pc>, addresses: &mut BTreeSet<Pc>) {
    let mut pc = range.start;
    while pc < range.end && addresses.len() < MAX_LINES {
        let Some(instruction) = program.instruction(pc) else {
            return;
        };
        addresses.insert(pc);
        let next = Pc {
            vaddr: pc.vaddr.saturating_add(instruction.size.into()),
            ..pc
        };
        // Data between instructions can mislead this walk. An address that ran is right, so the
        // walk goes on from there if one lies inside this instruction.
        pc = addresses.range(pc..next).nth(1).copied().unwrap_or(next);
    }
}

/// Makes the line of an address, with the text and the source that the listing has for it.
fn listed_line(program: &Program<'_>, functions: &Functions, pc: Pc) -> Line {
    let mut line = Line {
        pc,
        instruction: program.instruction(pc).unwrap_or_default(),
        ..Line::default()
    };
    if let Some((start, function)) = functions.range(..=pc).next_back() {
        if start.object == pc.object && pc.vaddr < function.end_vaddr {
            line.function = function.name.clone();
        }
    }
    if let Some(listed) = program.listing.instructions.get(&pc) {
        // A class in angle brackets is what `Line::shown` writes for an instruction with no text.
        if !listed.text.is_empty() && !listed.text.starts_with('<') {
            line.text = Some(listed.text.clone());
        }
        let places = listed.source.split(" -> ");
        line.stack = places.filter_map(Frame::parse).collect();
    }
    line
}

/// Gives text to the lines of one code object that have none.
fn disassemble(object: &CodeObject, lines: &mut [Line]) -> Result<(), ObjdumpError> {
    for range in ranges_without_text(lines) {
        for listed in objdump::disassemble(object, range)? {
            // A directive such as `.long` means that the bytes were not understood.
            if listed.text.starts_with('.') {
                continue;
            }
            let Ok(index) = lines.binary_search_by_key(&listed.address, |line| line.pc.vaddr)
            else {
                continue;
            };
            let line = &mut lines[index];
            if line.text.is_none() && line.instruction.size == listed.size {
                line.text = Some(listed.text);
            }
        }
    }
    Ok(())
}

fn ranges_without_text(lines: &[Line]) -> Vec<Range<u64>> {
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for line in lines.iter().filter(|line| line.text.is_none()) {
        let start = line.pc.vaddr;
        let end = start.saturating_add(line.instruction.size.into());
        match ranges.last_mut() {
            Some(last) if start.saturating_sub(last.end) <= MAX_GAP_BYTES => last.end = end,
            _ => ranges.push(start..end),
        }
    }
    ranges
}

/// Gives matrix instructions their mnemonic. The time that one holds the matrix pipe follows from
/// that, so it is needed even where no disassembler is installed.
fn name_matrix_instructions(object: &CodeObject, lines: &mut [Line]) {
    for line in lines {
        if line.text.is_none() && line.instruction.class == Class::Matrix {
            let bytes = object.code_at(line.pc.vaddr);
            line.text = bytes.and_then(|bytes| matrix::describe(&object.chip, bytes));
        }
    }
}

/// Gives the lines of one code object their places in the source, if it has debug information.
fn add_source_stacks(object: &CodeObject, lines: &mut [Line]) {
    let Ok(debug_info) = DebugInfo::load(object) else {
        return;
    };
    // Neighbours with the same stack share one copy of it.
    let mut current = Arc::<[Frame]>::default();
    let mut previous_function = Arc::<str>::default();
    for line in lines {
        let stack = debug_info.stack(line.pc.vaddr);
        // The compiler gives line 0 to an instruction that serves several lines. As in rocprofv3,
        // it counts for the place of the instruction before it.
        let has_no_line = stack.first().is_some_and(|frame| frame.line == 0);
        let inherits = has_no_line && !current.is_empty() && line.function == previous_function;
        if !inherits && *current != *stack {
            current = stack.into();
        }
        previous_function = line.function.clone();
        if !current.is_empty() {
            line.stack = current.clone();
        }
    }
}
