//! The columns of the thread-trace tables that have a row for each instruction or piece of code.

use gpmu_analysis::trace::classes::ClassRow;
use gpmu_analysis::trace::costs::{
    CodeBin, InstructionRef, InstructionRow, InstructionStats, SourceRow,
};
use gpmu_analysis::trace::deps::Dependency;
use gpmu_analysis::trace::flow::{Branch, Loop};
use gpmu_analysis::trace::memory::Latency;

use super::word::word;
use crate::table::{Detail, Link, Schema, Unit};

/// Which instruction a row is about.
pub(crate) fn identity() -> Schema<'static, InstructionRef> {
    let mut schema = Schema::<InstructionRef>::default();
    schema
        .add("codeobj", Unit::Identifier, |instruction| {
            instruction.codeobj
        })
        .label("code object")
        .detail(Detail::Hidden)
        .help("The number of the instruction's code object.");
    schema
        .add("vaddr", Unit::Address, |instruction| instruction.vaddr)
        .label("address")
        .help("The instruction's address in that code object.");
    schema
        .add("text", Unit::Code, |instruction| instruction.text.clone())
        .label("instruction")
        .help("The instruction, or only its class if there is no listing.");
    schema
}

/// What the executions of an instruction, or of several, cost.
pub(crate) fn cycles() -> Schema<'static, InstructionStats> {
    let mut schema = Schema::<InstructionStats>::default();
    schema
        .add("hits", Unit::Number, |stats| stats.hits)
        .help("The number of executions, or of PC samples.");
    schema
        .add("latency", Unit::Cycles, |stats| stats.latency)
        .help("The stall, and then the cycles to issue (on gfx9) or to execute.");
    schema
        .add("stall", Unit::Cycles, |stats| stats.stall)
        .help("The cycles from when the wave first tried the instruction until it issued.");
    schema
        .add("idle", Unit::Cycles, |stats| stats.idle)
        .detail(Detail::Extra)
        .help("The cycles since the wave's earlier instructions ended.");
    schema
        .add("hidden", Unit::Cycles, |stats| stats.hidden)
        .help(
            "The part of latency and idle time that other work on the SIMD overlapped. The rest \
             is exposed latency.",
        );
    schema
}

/// An instruction with its cycles.
pub(crate) fn instructions() -> Schema<'static, InstructionRow> {
    let mut schema = Schema::<InstructionRow>::default();
    schema.include(identity(), |row| &row.named);
    schema.include(cycles(), |row| &row.figures);
    schema
        .add("share_percent", Unit::Percent, |row| row.share_percent)
        .label("share %")
        .help(
            "The instruction's share of all latency and idle time. Among hotspots, it is the \
             share of all exposed latency.",
        );
    schema
        .add("class", Unit::Text, |row| row.class)
        .detail(Detail::Hidden)
        .help("The instruction's class, such as `vmem`.");
    schema
        .add("function", Unit::Kernel, |row| row.function.clone())
        .detail(Detail::Hidden)
        .help("The function that the instruction is in.");
    schema
        .add("source", Unit::Source, |row| row.source.clone())
        .help("The instruction's file and line, and those of the calls that it was inlined into.");
    schema.link(|row| Some(Link::Instruction(row.line)));
    schema
}

/// A line of source, with the cycles of its instructions.
pub(crate) fn source_lines() -> Schema<'static, SourceRow> {
    let mut schema = Schema::<SourceRow>::default();
    schema
        .add("file", Unit::Source, |row| row.file.clone())
        .help("The source file.");
    schema
        .add("line", Unit::Identifier, |row| row.line)
        .help("The line's number.");
    schema
        .add("instructions", Unit::Number, |row| row.instructions)
        .detail(Detail::Extra)
        .help("The number of its instructions that ran.");
    schema.include(cycles(), |row| &row.figures);
    schema
        .add("share_percent", Unit::Percent, |row| row.share_percent)
        .label("share %")
        .help("The line's share of all latency and idle time.");
    schema
        .add("inclusive", Unit::Cycles, |row| row.inclusive)
        .detail(Detail::Extra)
        .help("The line's latency and idle time, with those of the code that was inlined there.");
    schema
        .add("text", Unit::Code, |row| row.text.clone())
        .label("source")
        .help("The line's text, if the capture has the source.");
    schema
}

/// A class of instructions, with their cycles.
pub(crate) fn classes() -> Schema<'static, ClassRow> {
    let mut schema = Schema::<ClassRow>::default();
    schema
        .add("class", Unit::Text, |row| word(row.class))
        .detail(Detail::Hidden)
        .help("The class, such as `vmem_wait`. [Thread traces](traces.md#classes) lists them.");
    schema
        .add("label", Unit::Text, |row| row.class.label())
        .label("class")
        .help("The class in words.");
    schema
        .add("instructions", Unit::Number, |row| row.instructions)
        .detail(Detail::Extra)
        .help("The number of its instructions that ran.");
    schema.include(cycles(), |row| &row.figures);
    schema
        .add("stall_percent", Unit::Percent, |row| row.stall_percent)
        .label("stall %")
        .help("The class's share of all stalls.");
    schema
        .add("share_percent", Unit::Percent, |row| row.share_percent)
        .label("share %")
        .with_bar()
        .help("The class's share of all latency and idle time.");
    schema.link(|row| word(row.class).map(Link::Class));
    schema
}

/// A stretch of the code, with the cycles of its instructions.
pub(crate) fn histogram() -> Schema<'static, CodeBin> {
    let mut schema = Schema::<CodeBin>::default();
    schema
        .add("first_vaddr", Unit::Address, |bin| bin.first_vaddr)
        .label("first")
        .help("The address of the stretch's first instruction.");
    schema
        .add("last_vaddr", Unit::Address, |bin| bin.last_vaddr)
        .label("last")
        .help("The address of its last instruction.");
    schema.include(cycles(), |bin| &bin.figures);
    schema
        .add("share_percent", Unit::Percent, |bin| bin.share_percent)
        .label("share %")
        .with_bar()
        .help("The stretch's share of all latency and idle time.");
    schema
        .add("codeobj", Unit::Identifier, |bin| bin.named.codeobj)
        .label("code object")
        .detail(Detail::Hidden)
        .help("The code object of the stretch's costliest instruction.");
    schema
        .add("vaddr", Unit::Address, |bin| bin.named.vaddr)
        .label("address")
        .detail(Detail::Extra)
        .help("The address of that instruction.");
    schema
        .add("text", Unit::Code, |bin| bin.named.text.clone())
        .label("costliest instruction")
        .help("The text of that instruction.");
    schema.link(|bin| Some(Link::Instruction(bin.line)));
    schema
}

/// A wait, and one memory instruction that it waited for.
pub(crate) fn dependencies() -> Schema<'static, Dependency> {
    let mut schema = Schema::<Dependency>::default();
    schema.include(identity(), |row| &row.wait);
    schema
        .add("counter", Unit::Text, |row| row.counter)
        .detail(Detail::Extra)
        .help("The wave's counter of outstanding instructions that the wait tested.");
    schema
        .add("source_vaddr", Unit::Address, |row| row.source_vaddr)
        .label("at")
        .help("The address of the instruction that it waited for.");
    schema
        .add("source_text", Unit::Code, |row| row.source_text.clone())
        .label("waited for")
        .help("The text of that instruction.");
    schema
        .add("count", Unit::Number, |row| row.count)
        .help("How often the wait waited for that instruction.");
    schema.add("stall", Unit::Cycles, |row| row.stall).help(
        "The wait's stall in the cases where that was the newest instruction that it waited \
             for.",
    );
    schema
        .add("mean_lead", Unit::Cycles, |row| row.mean_lead)
        .label("issued before")
        .help("The mean cycles from that instruction's issue to the start of the wait.");
    schema.link(|row| {
        let (wait_line, _source_line) = row.lines;
        Some(Link::Instruction(wait_line))
    });
    schema
}

/// A branch, and which way it went.
pub(crate) fn branches() -> Schema<'static, Branch> {
    let mut schema = Schema::<Branch>::default();
    schema.include(identity(), |branch| &branch.named);
    schema
        .add("target_vaddr", Unit::Address, |branch| branch.target_vaddr)
        .label("target")
        .help("The address that the branch goes to.");
    schema
        .add("taken", Unit::Number, |branch| branch.taken)
        .help("How often the branch was taken.");
    schema
        .add("not_taken", Unit::Number, |branch| branch.not_taken)
        .help("How often the wave went on with the next instruction.");
    schema
}

/// A loop, with the cycles of its iterations.
pub(crate) fn loops() -> Schema<'static, Loop> {
    let mut schema = Schema::<Loop>::default();
    schema
        .add("codeobj", Unit::Identifier, |row| row.codeobj)
        .label("code object")
        .detail(Detail::Hidden)
        .help("The number of the loop's code object.");
    schema
        .add("first_vaddr", Unit::Address, |row| row.first_vaddr)
        .label("first")
        .help("The address of the loop's first instruction.");
    schema
        .add("last_vaddr", Unit::Address, |row| row.last_vaddr)
        .label("last")
        .help("The address of its last instruction.");
    schema
        .add("instructions", Unit::Number, |row| row.instructions)
        .help("The number of instructions in the loop.");
    schema
        .add("depth", Unit::Number, |row| row.depth)
        .help("The number of loops around this one.");
    schema
        .add("iterations", Unit::Number, |row| row.iterations)
        .help("The iterations of all traced waves.");
    schema
        .add("iterations_per_wave", Unit::Number, |row| {
            row.iterations_per_wave
        })
        .label("per wave")
        .help("The iterations of the mean wave.");
    schema
        .add("mean_cycles", Unit::Cycles, |row| row.mean_cycles)
        .help("The cycles of the mean iteration.");
    schema
        .add("min_cycles", Unit::Cycles, |row| row.min_cycles)
        .label("min")
        .help("The cycles of the shortest iteration.");
    schema
        .add("max_cycles", Unit::Cycles, |row| row.max_cycles)
        .label("max")
        .help("The cycles of the longest iteration.");
    schema
        .add("source", Unit::Source, |row| row.source.clone())
        .detail(Detail::Extra)
        .help("The loop's file and line.");
    schema.link(|row| {
        let (first_line, _) = row.lines;
        Some(Link::Instruction(first_line))
    });
    schema
}

/// A memory instruction, with its estimated latency.
pub(crate) fn memory_latency() -> Schema<'static, Latency> {
    let mut schema = Schema::<Latency>::default();
    schema.include(identity(), |row| &row.named);
    schema
        .add("count", Unit::Number, |row| row.count)
        .help("The number of executions that were timed.");
    schema
        .add("mean_cycles", Unit::Cycles, |row| row.mean_cycles)
        .help("The mean cycles from issue to completion.");
    schema
        .add("stddev_cycles", Unit::Cycles, |row| row.stddev_cycles)
        .label("stddev")
        .help("The standard deviation of those cycles.");
    schema
        .add("min_cycles", Unit::Cycles, |row| row.min_cycles)
        .label("min")
        .help("The shortest latency.");
    schema
        .add("max_cycles", Unit::Cycles, |row| row.max_cycles)
        .label("max")
        .help("The longest latency.");
    schema
        .add("interval", Unit::Cycles, |row| row.interval)
        .help(
            "The cycles between two samples of the counter. One latency is uncertain by half of \
             this.",
        );
    schema
}
