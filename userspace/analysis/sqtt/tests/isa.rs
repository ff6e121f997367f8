//! Decoding from bytes, against LLVM's disassembly of every opcode.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;

use gpmu_corpus::wait::RunInTime;
use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::{Class, Counter, Instruction};

/// Fixed bits, and the fields that are tried with every value.
const FAMILIES: [(u32, u32, u32); 16] = [
    (0xbf80_0000, 16, 7),
    (0xbe80_0000, 8, 8),
    (0xb000_0000, 23, 5),
    (0xbf00_0000, 16, 7),
    (0x8000_0000, 23, 7),
    (0x0000_0100, 25, 6),
    (0xd380_0000, 16, 7),
    (0xcc00_4000, 16, 10),
    (0xc000_0000, 18, 8),
    (0xf400_0000, 13, 13),
    (0xd800_0000, 17, 9),
    (0xdc00_0000, 14, 12),
    (0xe000_0000, 13, 13),
    (0xe800_0000, 14, 6),
    (0xf000_0100, 13, 12),
    (0xc800_0000, 17, 9),
];
/// The same, from gfx12 on.
const NEWER: [(u32, u32, u32); 4] = [
    (0xc400_007c, 14, 8),
    (0xec00_007c, 14, 12),
    (0xd000_0000, 14, 12),
    (0xe400_0000, 14, 10),
];
/// Low bits of the first word, and the second word. Among them are literals, DPP and the bit of a returning atomic.
const OPERANDS: [(u32, u32); 6] = [
    (0, 0),
    (0xff, 0x0402_0100),
    (0xfa, 0x1c00_00ff),
    (0x71, 0x007c_0000),
    (0, 0x1c12_0100),
    (0, 0x8010_0000),
];
const PADDING: u32 = 0xbf80_0000;

#[test]
#[ignore = "needs llvm-mc-22"]
fn length_class_target_and_counters_are_those_of_llvms_text() {
    let mut wrong = String::new();
    for chip in ["gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
        let generation = Generation::of_chip(chip).unwrap();
        let families = FAMILIES.iter().chain(if generation >= Generation::Gfx12 {
            &NEWER[..]
        } else {
            &[]
        });
        let firsts = families
            .flat_map(|&(fixed, first, bits)| (0..1 << bits).map(move |op| fixed | (op << first)));
        let sparse = |word: &u32| {
            !(word >> 26 == 0x3d && generation < Generation::Gfx12 && word & 0x3_e000 != 0)
                && (word >> 23 != 0x1a7 || generation == Generation::Gfx9)
        };
        let cases: Vec<[u32; 6]> = firsts
            .filter(sparse)
            .flat_map(|word| {
                OPERANDS.map(|(low, second)| [word | low, second, 0, PADDING, PADDING, PADDING])
            })
            .collect();
        let folder = tempfile::tempdir().unwrap();
        let (binary, source, object) = (
            folder.path().join("code"),
            folder.path().join("code.s"),
            folder.path().join("code.o"),
        );
        std::fs::write(
            &binary,
            cases
                .iter()
                .flatten()
                .flat_map(|word| word.to_le_bytes())
                .collect::<Vec<u8>>(),
        )
        .unwrap();
        std::fs::write(
            &source,
            format!(".text\n.incbin \"{}\"\n", binary.display()),
        )
        .unwrap();
        let assembled = Command::new("llvm-mc-22")
            .args([
                "-triple=amdgcn-amd-amdhsa",
                &format!("-mcpu={chip}"),
                "-filetype=obj",
                "-o",
            ])
            .args([&object, &source])
            .status_in_time();
        assert!(assembled.unwrap().success());
        // LLVM crashes on some encodings, so it is started again after each.
        let (mut listing, mut next) = (Vec::new(), 0);
        while next < cases.len() {
            let options = [
                "-dz".into(),
                format!("--mcpu={chip}"),
                format!("--start-address={}", 24 * next),
            ];
            let output = Command::new("llvm-objdump-22")
                .args(options)
                .arg(&object)
                .env("LLVM_DISABLE_SYMBOLIZATION", "1")
                .output_in_time()
                .unwrap();
            let whole = &output.stdout[..output
                .stdout
                .iter()
                .rposition(|&byte| byte == b'\n')
                .unwrap_or(0)];
            let last = std::str::from_utf8(whole)
                .unwrap()
                .rsplit_once("// ")
                .map_or(next, |(_, rest)| {
                    usize::from_str_radix(&rest[..12], 16).unwrap() / 24
                });
            listing.extend([whole, b"\n"].concat());
            next = if output.status.success() {
                cases.len()
            } else {
                last + 4 * OPERANDS.len()
            };
        }
        let mut mnemonics = BTreeSet::new();
        for (text, rest) in std::str::from_utf8(&listing)
            .unwrap()
            .lines()
            .filter_map(|line| line.trim().split_once("// "))
        {
            let (address, words) = rest.split_once(':').unwrap();
            let (address, size) = (
                usize::from_str_radix(address, 16).unwrap(),
                4 * words
                    .split_whitespace()
                    .take_while(|word| word.len() == 8)
                    .count(),
            );
            let mnemonic = text.split_whitespace().next().unwrap();
            // LLVM also decodes constants where no chip takes them, reserved policies and half of a pair.
            let is_odd = ["s_get", "ld_scale", "CASCADE", "tensor_save", "tensor_stop"]
                .iter()
                .any(|odd| text.contains(odd));
            let is_illegal = is_odd
                || (generation == Generation::Gfx9 && size == 12)
                || (words.starts_with(" CF") && size > 12);
            if address % 24 != 0
                || text.starts_with('.')
                || text.contains("/*")
                || rest.contains(';')
                || is_illegal
            {
                continue;
            }
            let bytes: Vec<u8> = cases[address / 24]
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect();
            let (ours, theirs) = (
                Instruction::decode(generation, &bytes),
                Instruction::parse(generation, text, size as u8),
            );
            if mnemonics.insert((mnemonic, ours == Some(theirs))) && ours != Some(theirs) {
                writeln!(
                    wrong,
                    "{chip} {:08x?} {}: {ours:?} {theirs:?}",
                    &cases[address / 24][..2],
                    text.trim()
                )
                .unwrap();
            }
        }
        assert!(
            mnemonics.len() > 550,
            "{chip} has {} mnemonics",
            mnemonics.len()
        );
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn waits_are_read_without_compute_viewers_shortcuts() {
    let wait = |generation, text| {
        Counter::ALL.map(|counter| Instruction::parse(generation, text, 4).waits_for(counter))[..3]
            .to_vec()
    };
    assert_eq!(
        wait(Generation::Gfx12, "s_wait_loadcnt_dscnt 0x302"),
        [Some(3), None, Some(2)]
    );
    assert_eq!(
        wait(Generation::Gfx11, "s_waitcnt_vscnt null, 0x5"),
        [None, Some(5), None]
    );
    assert_eq!(
        wait(Generation::Gfx9, "S_WAITCNT vmcnt(17) & lgkmcnt(1)"),
        [Some(17), None, Some(1)]
    );
    let raised = |text| {
        Counter::ALL
            .into_iter()
            .filter(|&counter| Instruction::parse(Generation::Gfx12, text, 8).raises(counter) > 0)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        raised("s_buffer_load_b32 s0, s[4:7], 0x0"),
        [Counter::Scalar]
    );
    assert_eq!(
        raised("image_sample v0, v1, s[0:7], s[8:11]"),
        [Counter::Sample]
    );
    assert_eq!(
        raised("global_atomic_add_u32 v0, v1, s[0:1]"),
        [Counter::Store]
    );
    assert_eq!(
        raised("flat_atomic_add_u32 v2, v[0:1], v3 th:TH_ATOMIC_RETURN"),
        [Counter::Load, Counter::Lds]
    );
    assert_eq!(
        Instruction::parse(Generation::Gfx9, "no such thing", 4).class,
        Class::Silent
    );
}
