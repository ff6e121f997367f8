//! The matrix instructions' names and passes, against LLVM's disassembler and scheduling model.

use std::path::Path;
use std::process::Command;

use gpmu_corpus::wait::RunInTime;
use gpmu_sqtt::isa::matrix::{busy_cycles, describe};

const VOP3P: u32 = 0xd380_0000;
const OPERANDS: u32 = 0x0402_0100;

/// What one of LLVM's tools prints for a file with this text.
fn llvm(tool: &str, options: &[&str], file: &Path, text: &str) -> String {
    std::fs::write(file, text).unwrap();
    let output = Command::new(tool)
        .args(options)
        .arg(file)
        .output_in_time()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs llvm-mc-22 and llvm-mca-22"]
fn every_matrix_opcode_has_llvms_name_and_passes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("input");
    for chip in ["gfx90a", "gfx942", "gfx950"] {
        let cpu = format!("-mcpu={chip}");
        let mut compared = 0;
        for opcode in 0x2d..0x80 {
            let bytes = [VOP3P | (opcode << 16), OPERANDS]
                .map(u32::to_le_bytes)
                .concat();
            let written = bytes
                .iter()
                .map(u8::to_string)
                .collect::<Vec<_>>()
                .join(" ");
            let listing = llvm(
                "llvm-mc-22",
                &["-triple=amdgcn", &cpu, "--disassemble"],
                &file,
                &written,
            );
            let Some(text) = listing.lines().find(|line| line.contains("mfma")) else {
                continue;
            };
            let described = describe(chip, &bytes).unwrap_or_else(|| panic!("{chip}: {text}"));
            assert_eq!(
                described.split_whitespace().next(),
                text.split_whitespace().next(),
                "{chip}"
            );

            // The third figure of an instruction is its reciprocal throughput, in passes.
            let analysis = llvm("llvm-mca-22", &["-mtriple=amdgcn", &cpu], &file, text);
            let row = analysis.lines().find(|line| line.contains("mfma")).unwrap();
            let passes: f64 = row.split_whitespace().nth(2).unwrap().parse().unwrap();
            // llvm-mca does not look at the formats of the operands, and gives the passes for 4 bits.
            let narrow = format!("{text} cbsz:4 blgp:4");
            assert_eq!(
                busy_cycles(Some(chip), &narrow),
                Some(4 * passes as u64),
                "{chip}: {text}"
            );
            compared += 1;
        }
        assert!(compared >= 27, "{chip} has {compared}");
    }
}
