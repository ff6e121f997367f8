//! Counts that contradict each other, and derived values of AMD's that are wrong on a chip.

use std::collections::BTreeMap;

use pmu_core::chip::Arch;

use crate::gpu::Gpu;
use crate::status::{Reason, WrongFormula};

/// What was counted over one stretch of work on a whole GPU. The names are in lower case, and have
/// no `_sum`.
pub type Totals<'a> = BTreeMap<&'a str, f64>;

/// Counters have 48 or 64 bits, and a difference that wrapped round lies near the top of 64.
const MAX_COUNT: f64 = (1u64 << 62) as f64;
/// Fewer misses than this can all be writes that stay in L2, and so prove nothing about reads.
const MIN_MISSES: f64 = 1_000.0;
/// A write that misses fetches nothing, so misses prove reads only if the writes are fewer than
/// this fraction of them.
const MAX_WRITES_PER_MISS: f64 = 0.25;
/// A GPU that had work for more than this fraction of its cycles counts as busy.
const BUSY_FRACTION: f64 = 0.5;

// Each list has the names that one quantity has on different chips and in different profilers.
const WAVES: [&str; 2] = ["sq_waves", "wavefronts"];
const L2_ACCESSES: [&str; 2] = ["gl2c_req", "gl2c_hit"];
const L2_MISSES: [&str; 2] = ["tcc_miss", "gl2c_miss"];
const MEMORY_READS: [&str; 5] = [
    "tcc_ea_rdreq",
    "tcc_ea0_rdreq",
    "gl2c_ea_rdreq",
    "fetch_size",
    "fetchsize",
];
const MEMORY_WRITES: [&str; 4] = [
    "tcc_ea_wrreq",
    "tcc_ea0_wrreq",
    "gl2c_ea_wrreq",
    "gl2c_mc_wrreq",
];
/// These counters run for as long as any wave is resident.
const WAVE_TIME: [&str; 3] = ["sq_wave_cycles", "sq_busy_cycles", "sq_busy_cu_cycles"];
/// Every kernel that does anything moves these counters.
const INSTRUCTIONS: [&str; 3] = ["sq_insts", "sq_insts_valu", "valuinsts"];

/// The blocks that the default power level leaves running: the clocks and the command processor.
const UNGATED_BLOCKS: [&str; 3] = ["grbm_", "cpc_", "cpf_"];
/// The count of waves runs on too, and so do AMD's values that are derived from the clocks.
const UNGATED_NAMES: [&str; 4] = ["sq_waves", "wavefronts", "gpubusy", "gpu_util"];

/// Whether the default power level of `gpu` stops the counter with this name.
pub fn is_power_gated(name: &str, gpu: &Gpu) -> bool {
    let in_ungated_block = UNGATED_BLOCKS.iter().any(|block| name.starts_with(block));
    if in_ungated_block || UNGATED_NAMES.contains(&name) {
        return false;
    }
    matches!(gpu.arch(), Some(Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120))
}

/// Whether every kernel that does anything moves the counter with this name.
pub fn always_counts(name: &str) -> bool {
    WAVE_TIME.contains(&name) || INSTRUCTIONS.contains(&name) || L2_ACCESSES.contains(&name)
}

/// What is wrong on `gpu` with the formula by which AMD's profilers derive the value `name`.
fn wrong_formula(name: &str, gpu: &Gpu) -> Option<WrongFormula> {
    match name {
        "fetch_size" | "fetchsize" => match gpu.arch()? {
            Arch::Gfx950 => Some(WrongFormula::FetchSizeOnGfx950),
            Arch::Gfx120 => Some(WrongFormula::FetchSizeOnGfx12),
            Arch::Gfx115 => Some(WrongFormula::FetchSizeOnGfx115),
            _ => None,
        },
        "write_size" | "writesize" if gpu.arch() == Some(Arch::Gfx120) => {
            Some(WrongFormula::WriteSizeOnGfx12)
        }
        _ => None,
    }
}

/// The total of the first of `names` that was counted.
fn first_total(totals: &Totals<'_>, names: &[&str]) -> Option<f64> {
    names.iter().find_map(|name| totals.get(name).copied())
}

/// Whether any counter whose name starts with `prefix` is above 0.
fn any_moved(totals: &Totals<'_>, prefix: &str) -> bool {
    totals
        .iter()
        .any(|(name, &total)| name.starts_with(prefix) && total > 0.0)
}

/// Whether waves were launched, although `name` says that they took no time or executed nothing.
fn contradicts_waves(name: &str, totals: &Totals<'_>) -> bool {
    let has_waves = first_total(totals, &WAVES).is_some_and(|waves| waves > 0.0);
    let counts_instructions = name.starts_with("sq_insts") || INSTRUCTIONS.contains(&name);
    let has_no_instructions =
        first_total(totals, &INSTRUCTIONS) == Some(0.0) && !any_moved(totals, "sq_insts");
    has_waves && (WAVE_TIME.contains(&name) || (counts_instructions && has_no_instructions))
}

/// Whether the GPU was busy, although `name` and all the other SQ counters are 0.
fn contradicts_busy_gpu(name: &str, totals: &Totals<'_>) -> bool {
    let is_busy = match (totals.get("grbm_gui_active"), totals.get("grbm_count")) {
        (Some(&active), Some(&elapsed)) => active > elapsed * BUSY_FRACTION,
        _ => false,
    };
    let counted_wave_time = first_total(totals, &WAVE_TIME).is_some();
    is_busy && name.starts_with("sq_") && counted_wave_time && !any_moved(totals, "sq_")
}

/// Whether reads missed in L2, although `name` says that nothing was read from memory.
fn contradicts_misses(name: &str, totals: &Totals<'_>) -> bool {
    let misses = first_total(totals, &L2_MISSES).unwrap_or(0.0);
    let has_few_writes = first_total(totals, &MEMORY_WRITES)
        .is_none_or(|writes| writes < misses * MAX_WRITES_PER_MISS);
    let counts_reads = MEMORY_READS.iter().any(|reads| name.starts_with(reads));
    let has_no_reads = first_total(totals, &MEMORY_READS) == Some(0.0);
    counts_reads && has_no_reads && misses >= MIN_MISSES && has_few_writes
}

/// Returns why the total of the counter `name` is suspect, given all that was counted with it.
pub fn check_counter(name: &str, totals: &Totals<'_>, gpu: &Gpu) -> Option<Reason> {
    let total = *totals.get(name)?;
    if !(0.0..=MAX_COUNT).contains(&total) {
        return Some(Reason::ImpossibleCount);
    }
    if let Some(formula) = wrong_formula(name, gpu) {
        return Some(Reason::WrongFormula(formula));
    }
    if total != 0.0 {
        None
    } else if contradicts_waves(name, totals) {
        Some(Reason::NoInstructions)
    } else if contradicts_busy_gpu(name, totals) {
        Some(Reason::SilentShaders)
    } else if contradicts_misses(name, totals) {
        Some(Reason::NoFetch)
    } else {
        None
    }
}
