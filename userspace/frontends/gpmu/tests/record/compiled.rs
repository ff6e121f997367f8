//! The four kernels of `data/kernels.hip`, as clang compiles them.

use gpmu_corpus::wait::RunInTime;
use serde_json::{Value, json};

use crate::common::stand_ins::rocprofv3;
use crate::common::{Tree, column, command, data_file, other, rows, string, words};

/// Compiles the kernels, and returns what clang printed.
fn clang(options: &str) -> String {
    let source = data_file("kernels.hip");
    let line = format!("-x hip -nogpulib -nogpuinc -O2 {source} {options}");
    other("clang-22", &words(&line))
}

/// Returns the waves for each SIMD that clang notes after each kernel in its assembly.
fn clangs_occupancy(target: &str) -> Vec<u32> {
    let assembly = clang(&format!(
        "--offload-device-only -S -o - --offload-arch={target}"
    ));
    assembly
        .lines()
        .filter_map(|line| line.strip_prefix("; Occupancy: ")?.parse().ok())
        .collect()
}

#[test]
#[ignore = "needs clang-22"]
fn compiled_kernels_have_the_occupancy_that_clang_gives() {
    let targets = [
        "gfx908",
        "gfx90a",
        "gfx950",
        "gfx1010",
        "gfx1030",
        "gfx1101",
        "gfx1103",
        "gfx1201",
        "gfx1201 -mwavefrontsize64",
        "gfx1100 -mcumode",
        "gfx1250",
    ];
    let tree = Tree::new();
    let bundle = tree.at("bundle");
    for target in targets {
        clang(&format!(
            "--offload-device-only -c -o {bundle} --offload-arch={target}"
        ));

        let kernels = rows(&["occupancy", &bundle]);

        let expected = json!(clangs_occupancy(target));
        assert_eq!(column(&kernels, "waves_per_simd"), expected, "{target}");
        // The last kernel indexes a private table, which has to be in scratch memory.
        let spills = kernels[3]["vgpr_spills"].as_u64() > Some(0);
        let uses_scratch = kernels[3]["scratch_bytes"].as_u64() > Some(0);
        assert!(spills || uses_scratch, "{target}");
    }
}

/// Builds a shared library that has the kernels for two chips, compressed.
fn build_library(tree: &Tree) -> String {
    let object = tree.at("kernels.o");
    let library = tree.at("libkernels.so");
    clang(&format!(
        "-g -fPIC -c -o {object} --offload-arch=gfx942,gfx1201 --offload-compress"
    ));
    other("g++", &["-shared", "-o", &library, &object]);
    library
}

/// Builds a program that does nothing but link to a library.
fn build_program(tree: &Tree, library: &str) -> String {
    tree.write("main.c", "int main(void) { return 0; }");
    let source = tree.at("main.c");
    let program = tree.at("program");
    other(
        "gcc",
        &["-o", &program, &source, "-Wl,--no-as-needed", library],
    );
    program
}

fn is_the_store_of_line_17(instruction: &Value) -> bool {
    string(&instruction["text"]).starts_with("global_store")
        && string(&instruction["source"]).ends_with("kernels.hip:17")
}

#[test]
#[ignore = "needs clang-22"]
fn a_recording_takes_the_code_of_its_kernels_from_the_programs_libraries() {
    let tree = Tree::new();
    let library = build_library(&tree);
    let program = build_program(&tree, &library);
    let recording = tree.at("recording.gpmu");
    assert_eq!(rows(&["occupancy", &library]).len(), 8);

    let status = command(&["--sim", "gfx942", "record", "-o", &recording, &program])
        .env("GPMU_ROCPROFV3", rocprofv3(&tree))
        .status_in_time()
        .unwrap();

    assert!(status.success());
    // Only `scale` was dispatched, and only on the gfx942. Its launch has half the LDS of a CU.
    let kernels = rows(&["occupancy", &recording]);
    assert_eq!(column(&kernels, "waves_per_simd"), json!([2]));
    let listing = rows(&["isa", &recording, "-k", "scale"]);
    for instruction in &listing {
        assert_eq!(instruction["arch"], "gfx942");
        assert_eq!(instruction["function"], "scale(float*)");
    }
    assert_eq!(listing[0]["offset"], 0);
    assert!(listing.iter().any(is_the_store_of_line_17), "{listing:?}");
}
