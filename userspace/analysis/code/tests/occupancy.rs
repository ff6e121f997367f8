//! Checks occupancy against LLVM's, and that every chip of the driver is known here.

use gpmu_code::CodeObject;
use gpmu_code::occupancy::{Limiter, Occupancy, Resources};

/// Returns the resources that are left after each saving is made but for `shortfall`.
fn after_savings(used: Resources, occupancy: &Occupancy, shortfall: u32) -> Resources {
    let saved = |saving: Option<u32>| saving.map_or(0, |saving| saving - shortfall);
    Resources {
        vgpr: used.vgpr - saved(occupancy.save_vgprs),
        sgpr: used.sgpr - saved(occupancy.save_sgprs),
        lds_bytes: used.lds_bytes - saved(occupancy.save_lds_bytes),
        ..used
    }
}

fn waves_per_simd(chip: &str, used: Resources) -> u32 {
    Occupancy::compute(chip, &used).unwrap().waves_per_simd
}

#[test]
#[ignore = "needs the corpus"]
fn occupancy_equals_llvms_on_every_compiled_kernel_and_each_saving_is_just_enough() {
    let rows = gpmu_corpus::Corpus::open().csv("counters/occupancy/llvm22_occupancy.csv");
    assert_eq!(rows.len(), 5798);
    for row in rows {
        let number = |column: &str| row[column].parse::<u32>().unwrap();
        let chip = &row["arch"];
        let used = Resources {
            vgpr: number("vgpr"),
            agpr: number("agpr"),
            sgpr: number("sgpr"),
            lds_bytes: number("lds_bytes"),
            workgroup: number("workgroup_size"),
            wave: Some(number("wave_size")),
            cu_mode: row["mode"] == "cu",
        };
        let expected = number("llvm_waves_per_simd");
        let occupancy = Occupancy::compute(chip, &used).unwrap();
        assert_eq!(occupancy.waves_per_simd, expected, "{row:?}");

        if used.agpr == 0 && occupancy.advice().is_some() {
            let with_savings = waves_per_simd(chip, after_savings(used, &occupancy, 0));
            assert!(with_savings > expected, "{row:?}: {occupancy:?}");
            let one_short = waves_per_simd(chip, after_savings(used, &occupancy, 1));
            assert_eq!(one_short, expected, "{row:?}: {occupancy:?}");
        }
    }
}

#[test]
fn lds_limits_the_example_in_the_modules_documentation() {
    let used = Resources {
        vgpr: 100,
        sgpr: 40,
        lds_bytes: 24 << 10,
        workgroup: 256,
        ..Resources::default()
    };
    let occupancy = Occupancy::compute("gfx942", &used).unwrap();
    assert_eq!(occupancy.waves_per_simd, 2);
    assert_eq!(occupancy.limiter, Limiter::SharedMem);
    let without_lds = Resources {
        lds_bytes: 0,
        ..used
    };
    assert_eq!(waves_per_simd("gfx942", without_lds), 4);
}

#[test]
fn every_chip_of_the_driver_has_a_machine_number_and_limits() {
    let known_chips: Vec<&str> = (0..=u8::MAX)
        .filter_map(|machine| CodeObject::chip_of(&[machine; 64]))
        .collect();
    let small_kernel = Resources {
        workgroup: 64,
        ..Resources::default()
    };
    for chip in pmu_core::chip::CHIPS.iter().map(ToString::to_string) {
        assert!(known_chips.contains(&&*chip), "add {chip} to MACHINES");
        assert!(Occupancy::compute(&chip, &small_kernel).is_ok(), "{chip}");
    }
}
