//! Classifies an instruction by its assembly.

use super::instruction::Class::{self, *};
use super::instruction::{Counter, Instruction};
use super::memory::{atomic_counter, memory_instruction};
use super::wait;
use crate::generation::Generation;

/// How the mnemonics of each class start. The first row with a matching prefix applies.
#[rustfmt::skip]
const CLASS_PREFIXES: &[(Class, &[&str])] = &[
    (Matrix, &["v_mfma", "v_smfma", "v_wmma", "v_swmma"]),
    (Valu, &["v_"]),
    (Silent, &["s_delay_alu", "s_wait_alu", "s_set_vgpr_msb", "buffer_nop"]),
    (Branch, &["s_branch", "s_cbranch_scc", "s_cbranch_vcc", "s_cbranch_exec", "s_cbranch_cdbg"]),
    (SetPc, &[
        "s_setpc", "s_swappc", "s_set_pc", "s_swap_pc", "s_add_pc", "s_call", "s_rfe_b64",
        "s_rfe_i64",
    ]),
    (End, &["s_endpgm"]),
    (Message, &["s_sendmsg", "s_barrier_signal"]),
    (Control, &[
        "s_getreg", "s_setreg", "s_round_mode", "s_denorm_mode", "s_set_gpr_idx", "s_setvskip",
        "s_setprio_inc", "s_barrier_init", "s_barrier_join", "s_barrier_leave", "s_get_barrier",
        "s_wakeup_barrier", "s_alloc_vgpr", "s_sleep_var",
    ]),
    (Barrier, &["s_barrier"]),
    (Smem, &[
        "s_load", "s_store", "s_buffer", "s_scratch", "s_atomic", "s_atc", "s_dcache", "s_gl1_inv",
        "s_memtime", "s_memrealtime", "s_prefetch", "s_get_waveid",
    ]),
    (Immediate, &[
        "s_nop", "s_wait", "s_sleep", "s_monitor", "s_wakeup", "s_setprio", "s_setkill",
        "s_sethalt", "s_clause", "s_trap", "s_ttracedata", "s_icache", "s_incperf", "s_decperf",
        "s_inst_prefetch", "s_set_inst", "s_version", "s_code_end",
    ]),
    (Salu, &["s_"]),
    (Lds, &["ds_", "lds_"]),
    (Flat, &["flat_"]),
    (Bvh, &["image_bvh"]),
    (Vmem, &[
        "global_", "scratch_", "buffer_", "tbuffer_", "image_", "cluster_", "tensor_", "dds_",
    ]),
    (Export, &["exp"]),
];

/// The image instructions that use a sampler's counter have one of these in their mnemonic.
const SAMPLING: &[&str] = &[
    "image_sample",
    "image_gather",
    "image_get_lod",
    "image_msaa",
];

/// Classifies a line of assembly, in upper or lower case. The result has no size yet.
pub(super) fn classify(generation: Generation, line: &str) -> Instruction {
    let without_comment = line.split("//").next().unwrap_or_default();
    let text = without_comment.trim().to_ascii_lowercase();
    let (mnemonic, operands) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
    match class_of(mnemonic) {
        Branch => Instruction::branch(parse_number(operands).map(|words| words as i16)),
        Message if mnemonic.starts_with("s_sendmsg") => {
            if mnemonic.contains("_rtn") {
                Instruction::message_with_reply(generation)
            } else {
                Instruction::message(generation)
            }
        }
        Immediate if mnemonic.starts_with("s_wait") => {
            parse_wait(generation, mnemonic, operands).unwrap_or(Instruction::of_class(Immediate))
        }
        // This is the later name of `s_waitcnt_depctr`, which leaves a token before gfx12.
        Silent if mnemonic == "s_wait_alu" && generation < Generation::Gfx12 => {
            Instruction::of_class(Immediate)
        }
        class @ (Smem | Lds | Flat | Vmem | Bvh | Export) => {
            let counter = memory_counter(generation, class, mnemonic, operands);
            memory_instruction(generation, class, counter)
        }
        class => Instruction::of_class(class),
    }
}

fn class_of(mnemonic: &str) -> Class {
    for (class, prefixes) in CLASS_PREFIXES {
        if prefixes.iter().any(|prefix| mnemonic.starts_with(prefix)) {
            return *class;
        }
    }
    Silent
}

/// Parses a hexadecimal or decimal operand. A negative one gives its two's complement.
fn parse_number(text: &str) -> Option<u32> {
    let text = text.trim();
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse::<i64>().ok().map(|number| number as u32),
    }
}

/// Parses an instruction that starts with `s_wait`, unless it waits for no known counter.
fn parse_wait(generation: Generation, mnemonic: &str, operands: &str) -> Option<Instruction> {
    let last_operand = parse_number(operands.rsplit(',').next()?);
    match mnemonic {
        "s_wait_idle" => Some(wait::wait_idle()),
        "s_waitcnt" => match last_operand {
            Some(packed) => Some(wait::waitcnt(generation, packed)),
            None => Some(parse_named_counts(operands)),
        },
        "s_wait_loadcnt_dscnt" => Some(wait::wait_with_dscnt(Counter::Load, last_operand?)),
        "s_wait_storecnt_dscnt" => Some(wait::wait_with_dscnt(Counter::Store, last_operand?)),
        // The mnemonic ends with the counter's name, as `s_wait_kmcnt` and `s_waitcnt_vscnt` do.
        _ => {
            let counter = counter_named(mnemonic.rsplit('_').next()?)?;
            Some(Instruction::wait(counter, last_operand.unwrap_or(0)))
        }
    }
}

/// Parses operands such as `vmcnt(2) & lgkmcnt(0)`.
fn parse_named_counts(operands: &str) -> Instruction {
    let mut wait = Instruction::of_class(Wait);
    for term in operands.split(')') {
        let Some((name, count)) = term.trim_matches([' ', ',', '&']).split_once('(') else {
            continue;
        };
        if let Some((counter, count)) = counter_named(name).zip(parse_number(count)) {
            wait = wait.waiting_for(counter, count);
        }
    }
    wait
}

/// Returns the counter that has this name in any generation.
fn counter_named(name: &str) -> Option<Counter> {
    Counter::ALL.into_iter().find(|counter| {
        counter.name(Generation::Gfx11) == name || counter.name(Generation::Gfx12) == name
    })
}

/// Returns the counter that a memory instruction raises, if it raises any.
fn memory_counter(
    generation: Generation,
    class: Class,
    mnemonic: &str,
    operands: &str,
) -> Option<Counter> {
    let has_any = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
    if has_any(&["prefetch", "buffer_gl0_inv", "buffer_gl1_inv"]) {
        return None;
    }
    Some(match class {
        Smem => Counter::Scalar,
        Export => Counter::Export,
        Lds if has_any(&["param_load", "direct_load"]) => Counter::Export,
        Lds => Counter::Lds,
        Bvh => Counter::Bvh,
        _ => vector_memory_counter(generation, mnemonic, operands),
    })
}

fn vector_memory_counter(generation: Generation, mnemonic: &str, operands: &str) -> Counter {
    let is_write_back = generation >= Generation::Gfx12 && mnemonic.contains("global_wb");
    if mnemonic.contains("tensor_") {
        Counter::Tensor
    } else if mnemonic.contains("async") {
        Counter::Async
    } else if SAMPLING.iter().any(|part| mnemonic.contains(part)) {
        Counter::Sample
    } else if mnemonic.contains("atomic") {
        atomic_counter(operands.contains("glc") || operands.contains("_return"))
    } else if mnemonic.contains("store") || is_write_back {
        Counter::Store
    } else {
        Counter::Load
    }
}
