//! The class of an instruction, from its assembly.

use super::Class::{self, *};
use super::memory::{self, Access, LOAD, STORE};
use super::{Counter, Instruction, binary};
use crate::Generation;

/// The starts of mnemonics. The first that fits counts.
#[rustfmt::skip]
const CLASSES: &[(Class, &[&str])] = &[
    (Matrix, &["v_mfma", "v_smfma", "v_wmma", "v_swmma"]),
    (Valu, &["v_"]),
    (Silent, &["s_delay_alu", "s_wait_alu", "s_set_vgpr_msb", "buffer_nop"]),
    (Branch, &["s_branch", "s_cbranch_scc", "s_cbranch_vcc", "s_cbranch_exec", "s_cbranch_cdbg"]),
    (SetPc, &["s_setpc", "s_swappc", "s_set_pc", "s_swap_pc", "s_add_pc", "s_call", "s_rfe_b64", "s_rfe_i64"]),
    (End, &["s_endpgm"]),
    (Message, &["s_sendmsg", "s_barrier_signal"]),
    (Control, &["s_getreg", "s_setreg", "s_round_mode", "s_denorm_mode", "s_set_gpr_idx", "s_setvskip", "s_setprio_inc",
        "s_barrier_init", "s_barrier_join", "s_barrier_leave", "s_get_barrier", "s_wakeup_barrier", "s_alloc_vgpr", "s_sleep_var"]),
    (Barrier, &["s_barrier"]),
    (Smem, &["s_load", "s_store", "s_buffer", "s_scratch", "s_atomic", "s_atc", "s_dcache", "s_gl1_inv", "s_memtime",
        "s_memrealtime", "s_prefetch", "s_get_waveid"]),
    (Immediate, &["s_nop", "s_wait", "s_sleep", "s_monitor", "s_wakeup", "s_setprio", "s_setkill", "s_sethalt", "s_clause", "s_trap",
        "s_ttracedata", "s_icache", "s_incperf", "s_decperf", "s_inst_prefetch", "s_set_inst", "s_version", "s_code_end"]),
    (Salu, &["s_"]),
    (Lds, &["ds_", "lds_"]),
    (Flat, &["flat_"]),
    (Bvh, &["image_bvh"]),
    (Vmem, &["global_", "scratch_", "buffer_", "tbuffer_", "image_", "cluster_", "tensor_", "dds_"]),
    (Export, &["exp"]),
];

fn number(text: &str) -> Option<u32> {
    let text = text.trim();
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse::<i64>().ok().map(|number| number as u32),
    }
}

fn wait(generation: Generation, mnemonic: &str, operands: &str) -> Option<Instruction> {
    let last = number(operands.rsplit(',').next()?);
    let counter = |name: &str| {
        let has_name = |counter: &Counter| {
            [Generation::Gfx11, Generation::Gfx12]
                .iter()
                .any(|&on| counter.name(on) == name)
        };
        Counter::ALL.into_iter().find(has_name)
    };
    let term = |term: &str| {
        let (name, count) = term.trim_matches([' ', ',', '&']).split_once('(')?;
        Some((counter(name)?, number(count)?))
    };
    match (mnemonic, last) {
        ("s_wait_idle", _) => Some(binary::wait_idle()),
        ("s_waitcnt", Some(packed)) => Some(binary::wait_count(generation, packed)),
        ("s_waitcnt", None) => Some(Instruction::waiting(operands.split(')').filter_map(term))),
        ("s_wait_loadcnt_dscnt", _) => Some(binary::wait_pair(Counter::Load, last?)),
        ("s_wait_storecnt_dscnt", _) => Some(binary::wait_pair(Counter::Store, last?)),
        _ => Some(Instruction::waiting([(
            counter(mnemonic.rsplit('_').next()?)?,
            last.unwrap_or(0),
        )])),
    }
}

fn access(generation: Generation, class: Class, mnemonic: &str) -> Access {
    let has = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
    match class {
        _ if has(&["prefetch", "buffer_gl0_inv", "buffer_gl1_inv"]) => Access::Uncounted,
        Smem => Access::Counted(Counter::Scalar),
        Export => Access::Counted(Counter::Export),
        Lds if has(&["param_load", "direct_load"]) => Access::Counted(Counter::Export),
        Lds => Access::Counted(Counter::Lds),
        Bvh => Access::Counted(Counter::Bvh),
        _ if has(&["tensor_"]) => Access::Counted(Counter::Tensor),
        _ if has(&["async"]) => Access::Counted(Counter::Async),
        _ if has(&[
            "image_sample",
            "image_gather",
            "image_get_lod",
            "image_msaa",
        ]) =>
        {
            Access::Counted(Counter::Sample)
        }
        _ if has(&["atomic"]) => Access::Atomic,
        _ if has(&["store"]) || (generation >= Generation::Gfx12 && has(&["global_wb"])) => STORE,
        _ => LOAD,
    }
}

pub(super) fn classify(generation: Generation, text: &str) -> Instruction {
    let text = text
        .split("//")
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase();
    let (mnemonic, operands) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
    let fits =
        |(_, starts): &&(Class, &[&str])| starts.iter().any(|start| mnemonic.starts_with(start));
    match CLASSES
        .iter()
        .find(fits)
        .map_or(Silent, |(class, _)| *class)
    {
        Branch => Instruction {
            jump: number(operands).map(|words| words as i16),
            ..Instruction::of(Branch)
        },
        Message if mnemonic.starts_with("s_sendmsg") => Instruction {
            is_double: mnemonic.contains("_rtn"),
            ..binary::message(generation)
        },
        Immediate if mnemonic.starts_with("s_wait") => {
            wait(generation, mnemonic, operands).unwrap_or(Instruction::of(Immediate))
        }
        Silent if mnemonic == "s_wait_alu" && generation < Generation::Gfx12 => {
            Instruction::of(Immediate)
        }
        class @ (Smem | Lds | Flat | Vmem | Bvh | Export) => {
            let returns = operands.contains("glc") || operands.contains("_return");
            memory::instruction(
                generation,
                class,
                access(generation, class, mnemonic),
                returns,
            )
        }
        class => Instruction::of(class),
    }
}
