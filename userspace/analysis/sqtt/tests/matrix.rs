//! Checks the names and passes of matrix instructions against LLVM's disassembler and scheduling
//! model.

use std::process::Command;

use gpmu_corpus::wait::RunInTime;
use gpmu_sqtt::isa::matrix::{busy_cycles, describe};

/// The first word of a VOP3P instruction on gfx9, with an opcode of 0.
const VOP3P: u32 = 0xd380_0000;
/// A second word whose operands every matrix instruction accepts.
const OPERANDS: u32 = 0x0402_0100;
const CYCLES_PER_PASS: u64 = 4;

/// Runs one of LLVM's tools on a file with `input`, and returns the first line that it prints about
/// a matrix instruction.
fn matrix_line_from(tool: &str, options: &[&str], input: &str) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let output = Command::new(tool)
        .args(options)
        .arg(file.path())
        .output_in_time()
        .unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let line = stdout.lines().find(|line| line.contains("mfma"))?;
    Some(line.to_owned())
}

/// Returns LLVM's assembly for some machine code, if that is a matrix instruction.
fn llvm_assembly(chip: &str, bytes: &[u8]) -> Option<String> {
    let options = ["-triple=amdgcn", &format!("-mcpu={chip}"), "--disassemble"];
    let numbers: Vec<String> = bytes.iter().map(u8::to_string).collect();
    matrix_line_from("llvm-mc-22", &options, &numbers.join(" "))
}

fn llvm_passes(chip: &str, assembly: &str) -> u64 {
    let options = ["-mtriple=amdgcn", &format!("-mcpu={chip}")];
    let row = matrix_line_from("llvm-mca-22", &options, assembly).unwrap();
    // The third figure of an instruction is its reciprocal throughput, in passes.
    let throughput = row.split_whitespace().nth(2).unwrap();
    throughput.parse::<f64>().unwrap() as u64
}

fn mnemonic(assembly: &str) -> Option<&str> {
    assembly.split_whitespace().next()
}

#[test]
#[ignore = "needs llvm-mc-22 and llvm-mca-22"]
fn every_matrix_opcode_has_llvms_name_and_passes() {
    for chip in ["gfx90a", "gfx942", "gfx950"] {
        let mut compared = 0;
        for opcode in 0x2d..0x80 {
            let words = [VOP3P | (opcode << 16), OPERANDS];
            let bytes = words.map(u32::to_le_bytes).concat();
            let Some(assembly) = llvm_assembly(chip, &bytes) else {
                continue;
            };
            let Some(described) = describe(chip, &bytes) else {
                panic!("{chip}: {assembly} is not in the table");
            };
            assert_eq!(mnemonic(&described), mnemonic(&assembly), "{chip}");

            // llvm-mca does not look at the formats of the operands, and gives the passes for FP4.
            let with_fp4 = format!("{assembly} cbsz:4 blgp:4");
            assert_eq!(
                busy_cycles(Some(chip), &with_fp4),
                Some(CYCLES_PER_PASS * llvm_passes(chip, &assembly)),
                "{chip}: {assembly}"
            );
            compared += 1;
        }
        assert!(compared >= 27, "{chip} has {compared}");
    }
}
