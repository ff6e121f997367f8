//! Counts that contradict each other, and values of AMD's that are wrong on a chip.

use std::collections::BTreeMap;

use pmu_core::chip::Arch;

use crate::Gpu;

/// What was counted over one stretch of work on a whole GPU, by name in lower case and without `_sum`.
pub type Totals<'a> = BTreeMap<&'a str, f64>;

/// Why a zero from a Radeon is not trusted, and the remedy.
pub const POWER_GATED: &str = "at the performance level 'auto' this GPU gates the counter's clock, so it reads \
    zero whatever happens; write profile_standard to the GPU's power_dpm_force_performance_level and collect again";

const NO_INSTRUCTIONS: &str =
    "waves were launched, but none of their instructions or cycles were counted";
const SILENT_SHADERS: &str = "the GPU was busy, but its shader counters counted nothing";
const NO_FETCH: &str = "L2 missed, but no read from memory was counted";
const NO_COUNT: &str = "no counter can have this value; it has wrapped round, or was not read";

/// Counters have 48 or 64 bits, and a difference that wrapped round lies near the top of the latter.
const MOST_COUNTED: f64 = (1u64 << 62) as f64;
/// A handful of misses can all be writes that stay in L2.
const LEAST_MISSES: f64 = 1_000.0;

const MISSES: [&str; 2] = ["tcc_miss", "gl2c_miss"];
const READS: [&str; 5] = [
    "tcc_ea_rdreq",
    "tcc_ea0_rdreq",
    "gl2c_ea_rdreq",
    "fetch_size",
    "fetchsize",
];
const WRITES: [&str; 4] = [
    "tcc_ea_wrreq",
    "tcc_ea0_wrreq",
    "gl2c_ea_wrreq",
    "gl2c_mc_wrreq",
];
/// These count for as long as any wave is resident.
const WAVE_TIME: [&str; 3] = ["sq_wave_cycles", "sq_busy_cycles", "sq_busy_cu_cycles"];
/// Every kernel that does anything moves these.
const INSTRUCTIONS: [&str; 3] = ["sq_insts", "sq_insts_valu", "valuinsts"];
const L2_ACCESSES: [&str; 2] = ["gl2c_req", "gl2c_hit"];

/// Values that AMD's profilers derive with a formula that is wrong on some architectures.
struct WrongValue {
    names: &'static [&'static str],
    architectures: &'static [Arch],
    reason: &'static str,
}

const WRONG_VALUES: [WrongValue; 4] = [
    WrongValue {
        names: &["fetch_size", "fetchsize"],
        architectures: &[Arch::Gfx950],
        reason: "AMD's FETCH_SIZE takes the 128-byte reads of gfx950 for 64; collect TCC_EA0_RDREQ_32B, _64B and _128B",
    },
    WrongValue {
        names: &["fetch_size", "fetchsize"],
        architectures: &[Arch::Gfx120],
        reason: "AMD's FETCH_SIZE leaves out the 256-byte reads of gfx12; collect GL2C_EA_RDREQ with its _32B, _64B and _128B",
    },
    WrongValue {
        names: &["fetch_size", "fetchsize"],
        architectures: &[Arch::Gfx115],
        reason: "AMD's FETCH_SIZE is reported to be too low on gfx115x; collect GL2C_EA_RDREQ_32B, _64B, _96B and _128B",
    },
    WrongValue {
        names: &["write_size", "writesize"],
        architectures: &[Arch::Gfx120],
        reason: "AMD's WRITE_SIZE leaves out the 256-byte writes of gfx12",
    },
];

/// Whether the default power level of `gpu` stops this counter. The command processor's counters, the
/// clocks and the count of waves run on.
pub fn is_power_gated(name: &str, gpu: &Gpu) -> bool {
    let runs_on = ["grbm_", "cpc_", "cpf_"]
        .iter()
        .any(|block| name.starts_with(block))
        || ["sq_waves", "wavefronts", "gpubusy", "gpu_util"].contains(&name);
    !runs_on && matches!(gpu.arch(), Some(Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120))
}

/// Whether every kernel that does anything moves this counter.
pub fn always_counts(name: &str) -> bool {
    WAVE_TIME.contains(&name) || INSTRUCTIONS.contains(&name) || L2_ACCESSES.contains(&name)
}

/// Why the zero of this counter contradicts what else was counted.
fn contradiction(name: &str, totals: &Totals<'_>) -> Option<&'static str> {
    let first_of = |names: &[&str]| names.iter().find_map(|name| totals.get(name).copied());
    let any_moved = |start: &str| {
        totals
            .iter()
            .any(|(name, &total)| name.starts_with(start) && total > 0.0)
    };

    let has_waves = first_of(&["sq_waves", "wavefronts"]).is_some_and(|waves| waves > 0.0);
    let is_instruction_count = name.starts_with("sq_insts") || INSTRUCTIONS.contains(&name);
    let has_no_instructions = first_of(&INSTRUCTIONS) == Some(0.0) && !any_moved("sq_insts");
    if has_waves && (WAVE_TIME.contains(&name) || (is_instruction_count && has_no_instructions)) {
        return Some(NO_INSTRUCTIONS);
    }

    let active = first_of(&["grbm_gui_active"]).unwrap_or(0.0);
    let is_busy = active > first_of(&["grbm_count"]).unwrap_or(f64::INFINITY) / 2.0;
    if is_busy && name.starts_with("sq_") && first_of(&WAVE_TIME).is_some() && !any_moved("sq_") {
        return Some(SILENT_SHADERS);
    }

    // A write that misses fetches nothing.
    let misses = first_of(&MISSES).unwrap_or(0.0);
    let were_reads =
        misses >= LEAST_MISSES && first_of(&WRITES).is_none_or(|writes| writes < misses / 4.0);
    let is_read_count = READS.iter().any(|reads| name.starts_with(reads));
    (is_read_count && were_reads && first_of(&READS) == Some(0.0)).then_some(NO_FETCH)
}

/// Why the total of the counter with this name is not to be trusted, given all that was counted with it.
pub fn counter(name: &str, totals: &Totals<'_>, gpu: &Gpu) -> Option<&'static str> {
    let total = *totals.get(name)?;
    if !(0.0..=MOST_COUNTED).contains(&total) {
        return Some(NO_COUNT);
    }
    let applies = |wrong: &&WrongValue| {
        wrong.names.contains(&name)
            && gpu
                .arch()
                .is_some_and(|arch| wrong.architectures.contains(&arch))
    };
    if let Some(wrong) = WRONG_VALUES.iter().find(applies) {
        return Some(wrong.reason);
    }
    if total == 0.0 {
        contradiction(name, totals)
    } else {
        None
    }
}
