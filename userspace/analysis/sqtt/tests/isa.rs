//! Checks the decoding of machine code against LLVM's disassembly of every opcode.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpmu_corpus::wait::RunInTime;
use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::{Class, Counter, Instruction};

/// An encoding, of which one range of bits is tried with every value.
struct Encoding {
    fixed_bits: u32,
    first_varied_bit: u32,
    varied_bits: u32,
}

const fn encoding(fixed_bits: u32, first_varied_bit: u32, varied_bits: u32) -> Encoding {
    Encoding {
        fixed_bits,
        first_varied_bit,
        varied_bits,
    }
}

const ENCODINGS: &[Encoding] = &[
    encoding(0xbf80_0000, 16, 7),  // SOPP
    encoding(0xbe80_0000, 8, 8),   // SOP1
    encoding(0xb000_0000, 23, 5),  // SOPK
    encoding(0xbf00_0000, 16, 7),  // SOPC
    encoding(0x8000_0000, 23, 7),  // SOP2
    encoding(0x0000_0100, 25, 6),  // VOP2, VOP1 and VOPC
    encoding(0xd380_0000, 16, 7),  // VOP3P of gfx9
    encoding(0xcc00_4000, 16, 10), // VOP3P of later chips
    encoding(0xc000_0000, 18, 8),  // SMEM of gfx9
    encoding(0xf400_0000, 13, 13), // SMEM of later chips
    encoding(0xd800_0000, 17, 9),  // DS
    encoding(0xdc00_0000, 14, 12), // FLAT
    encoding(0xe000_0000, 13, 13), // MUBUF
    encoding(0xe800_0000, 14, 6),  // MTBUF
    encoding(0xf000_0100, 13, 12), // MIMG
    encoding(0xc800_0000, 17, 9),  // VOPD
];
const ENCODINGS_FROM_GFX12: &[Encoding] = &[
    encoding(0xc400_007c, 14, 8),  // VBUFFER
    encoding(0xec00_007c, 14, 12), // VFLAT
    encoding(0xd000_0000, 14, 12), // VIMAGE
    encoding(0xe400_0000, 14, 10), // VSAMPLE
];

/// The low bits of the first word, and the second word, that each opcode is tried with. Among them
/// are literals, DPP and the bit of an atomic that returns a value.
const OPERANDS: [(u32, u32); 6] = [
    (0, 0),
    (0xff, 0x0402_0100),
    (0xfa, 0x1c00_00ff),
    (0x71, 0x007c_0000),
    (0, 0x1c12_0100),
    (0, 0x8010_0000),
];
const S_NOP: u32 = 0xbf80_0000;

/// An instruction, padded so that LLVM finds the start of the next even if it rejects this one.
type Case = [u32; 6];
const CASE_BYTES: usize = size_of::<Case>();

/// Returns whether a first word is worth trying on a generation.
fn is_worth_trying(generation: Generation, word: u32) -> bool {
    // Before gfx12, these bits of SMEM are not part of the opcode.
    let is_smem_variant =
        word >> 26 == 0x3d && generation < Generation::Gfx12 && word & 0x3_e000 != 0;
    let is_foreign_vop3p = word >> 23 == 0x1a7 && generation != Generation::Gfx9;
    !is_smem_variant && !is_foreign_vop3p
}

fn all_cases(generation: Generation) -> Vec<Case> {
    let mut encodings = Vec::from_iter(ENCODINGS);
    if generation >= Generation::Gfx12 {
        encodings.extend(ENCODINGS_FROM_GFX12);
    }
    let mut cases = Vec::new();
    for encoding in encodings {
        for value in 0..1 << encoding.varied_bits {
            let word = encoding.fixed_bits | (value << encoding.first_varied_bit);
            if !is_worth_trying(generation, word) {
                continue;
            }
            for (low_bits, second) in OPERANDS {
                cases.push([word | low_bits, second, 0, S_NOP, S_NOP, S_NOP]);
            }
        }
    }
    cases
}

fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Writes the cases into the code of an object file, and returns its path.
fn assemble(chip: &str, cases: &[Case], folder: &Path) -> PathBuf {
    let binary = folder.join("code");
    let source = folder.join("code.s");
    let object = folder.join("code.o");
    std::fs::write(&binary, to_bytes(cases.as_flattened())).unwrap();
    let assembly = format!(".text\n.incbin \"{}\"\n", binary.display());
    std::fs::write(&source, assembly).unwrap();
    let status = Command::new("llvm-mc-22")
        .args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj"])
        .arg(format!("-mcpu={chip}"))
        .arg("-o")
        .args([&object, &source])
        .status_in_time();
    assert!(status.unwrap().success());
    object
}

/// Returns LLVM's listing of the cases. LLVM crashes on some encodings, so it is started again a
/// few opcodes after each crash.
fn disassemble(chip: &str, object: &Path, case_count: usize) -> String {
    let mut listing = String::new();
    let mut next_case = 0;
    while next_case < case_count {
        let output = Command::new("llvm-objdump-22")
            .arg("-dz")
            .arg(format!("--mcpu={chip}"))
            .arg(format!("--start-address={}", CASE_BYTES * next_case))
            .arg(object)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .output_in_time()
            .unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let (whole_lines, _cut_line) = stdout.rsplit_once('\n').unwrap_or_default();
        listing.push_str(whole_lines);
        listing.push('\n');
        if output.status.success() {
            break;
        }
        let last_line = whole_lines.lines().rev().find_map(ListedInstruction::parse);
        let last_case = last_line.map_or(next_case, |line| line.address / CASE_BYTES);
        next_case = last_case + 4 * OPERANDS.len();
    }
    listing
}

/// A line such as `s_endpgm // 000000001A00: BF810000`.
struct ListedInstruction<'a> {
    text: &'a str,
    address: usize,
    /// The machine code in hexadecimal, and any remark of LLVM's after it.
    encoding: &'a str,
}

impl<'a> ListedInstruction<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (text, comment) = line.split_once("// ")?;
        let (address, encoding) = comment.split_once(':').unwrap();
        Some(Self {
            text: text.trim(),
            address: usize::from_str_radix(address, 16).unwrap(),
            encoding: encoding.trim(),
        })
    }

    fn size(&self) -> u8 {
        let words = self.encoding.split_whitespace();
        4 * words.take_while(|word| word.len() == 8).count() as u8
    }

    /// Returns whether this is the start of a case, and an instruction that a chip would run.
    fn is_valid_case(&self, generation: Generation) -> bool {
        let is_rejected =
            self.text.starts_with('.') || self.text.contains("/*") || self.encoding.contains(';');
        // LLVM also decodes constants where no chip takes them, reserved cache policies, and half
        // of a pair.
        let oddities = ["s_get", "ld_scale", "CASCADE", "tensor_save", "tensor_stop"];
        let is_illegal = oddities.iter().any(|oddity| self.text.contains(oddity))
            || (generation == Generation::Gfx9 && self.size() == 12)
            || (self.encoding.starts_with("CF") && self.size() > 12);
        self.address % CASE_BYTES == 0 && !is_rejected && !is_illegal
    }
}

/// Describes the first case of each mnemonic whose machine code and assembly decode differently.
fn disagreements(chip: &str) -> Vec<String> {
    let generation = Generation::of_chip(chip).unwrap();
    let cases = all_cases(generation);
    let folder = tempfile::tempdir().unwrap();
    let object = assemble(chip, &cases, folder.path());
    let listing = disassemble(chip, &object, cases.len());

    let mut mnemonics = BTreeSet::new();
    let mut wrong_mnemonics = BTreeSet::new();
    let mut disagreements = Vec::new();
    for line in listing.lines().filter_map(ListedInstruction::parse) {
        if !line.is_valid_case(generation) {
            continue;
        }
        let mnemonic = line.text.split_whitespace().next().unwrap();
        mnemonics.insert(mnemonic);
        let case = cases[line.address / CASE_BYTES];
        let from_code = Instruction::decode(generation, &to_bytes(&case));
        let from_text = Instruction::parse(generation, line.text, line.size());
        if from_code != Some(from_text) && wrong_mnemonics.insert(mnemonic) {
            let words = &case[..2];
            let text = line.text;
            disagreements.push(format!(
                "{chip} {words:08x?} {text}: {from_code:?} {from_text:?}"
            ));
        }
    }
    let count = mnemonics.len();
    assert!(count > 550, "{chip} has {count} mnemonics");
    disagreements
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn length_class_target_and_counters_are_those_of_llvms_text() {
    let chips = ["gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];
    let wrong: Vec<String> = chips.into_iter().flat_map(disagreements).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Returns what an instruction waits for on the load, store and LDS counters.
fn waits(generation: Generation, text: &str) -> [Option<u8>; 3] {
    let instruction = Instruction::parse(generation, text, 4);
    [Counter::Load, Counter::Store, Counter::Lds].map(|counter| instruction.waits_for(counter))
}

/// AMD's ROCprof Compute Viewer misreads the first two of these.
#[test]
fn the_counts_of_waits_are_read_from_their_operands() {
    assert_eq!(
        waits(Generation::Gfx12, "s_wait_loadcnt_dscnt 0x302"),
        [Some(3), None, Some(2)]
    );
    assert_eq!(
        waits(Generation::Gfx11, "s_waitcnt_vscnt null, 0x5"),
        [None, Some(5), None]
    );
    assert_eq!(
        waits(Generation::Gfx9, "S_WAITCNT vmcnt(17) & lgkmcnt(1)"),
        [Some(17), None, Some(1)]
    );
}

fn raised_on_gfx12(text: &str) -> Vec<Counter> {
    let instruction = Instruction::parse(Generation::Gfx12, text, 8);
    let is_raised = |counter: &Counter| instruction.raises(*counter) > 0;
    Counter::ALL.into_iter().filter(is_raised).collect()
}

/// AMD's ROCprof Compute Viewer ignores the first two of these, and counts every atomic as a load.
#[test]
fn buffer_loads_samples_and_atomics_raise_their_counters() {
    assert_eq!(
        raised_on_gfx12("s_buffer_load_b32 s0, s[4:7], 0x0"),
        [Counter::Scalar]
    );
    assert_eq!(
        raised_on_gfx12("image_sample v0, v1, s[0:7], s[8:11]"),
        [Counter::Sample]
    );
    assert_eq!(
        raised_on_gfx12("global_atomic_add_u32 v0, v1, s[0:1]"),
        [Counter::Store]
    );
    assert_eq!(
        raised_on_gfx12("flat_atomic_add_u32 v2, v[0:1], v3 th:TH_ATOMIC_RETURN"),
        [Counter::Load, Counter::Lds]
    );
}

#[test]
fn an_unknown_mnemonic_is_silent() {
    let instruction = Instruction::parse(Generation::Gfx9, "no such thing", 4);
    assert_eq!(instruction.class, Class::Silent);
}
