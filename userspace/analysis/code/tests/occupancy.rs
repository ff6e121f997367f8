//! Occupancy, against LLVM's.

use gpmu_code::occupancy::{Resources, occupancy};

#[test]
#[ignore = "needs the corpus"]
fn it_equals_llvms_on_every_compiled_kernel_and_each_saving_is_just_enough() {
    let rows = gpmu_corpus::Corpus::open().csv("counters/occupancy/llvm22_occupancy.csv");
    assert_eq!(rows.len(), 5798);
    for row in rows {
        let [vgpr, agpr, sgpr, lds_bytes, workgroup, wave, expected] = [
            "vgpr",
            "agpr",
            "sgpr",
            "lds_bytes",
            "workgroup_size",
            "wave_size",
            "llvm_waves_per_simd",
        ]
        .map(|column| row[column].parse::<u32>().unwrap());
        let used = Resources {
            vgpr,
            agpr,
            sgpr,
            lds_bytes,
            workgroup,
            wave: Some(wave),
            cu_mode: row["mode"] == "cu",
        };
        let found = occupancy(&row["arch"], &used).unwrap();
        assert_eq!(found.waves_per_simd, expected, "{row:?}");
        let saving = |short: u32| {
            let less =
                |value: u32, saving: Option<u32>| value - saving.map_or(0, |saving| saving - short);
            let used = Resources {
                vgpr: less(vgpr, found.save_vgprs),
                sgpr: less(sgpr, found.save_sgprs),
                lds_bytes: less(lds_bytes, found.save_lds_bytes),
                ..used
            };
            occupancy(&row["arch"], &used).unwrap().waves_per_simd
        };
        if agpr == 0 && found.advice().is_some() {
            assert!(
                saving(0) > expected && saving(1) == expected,
                "{row:?}: {found:?}"
            );
        }
    }
}

#[test]
fn every_chip_of_the_driver_has_its_code_objects_read() {
    let named: Vec<_> = (0..=u8::MAX)
        .filter_map(|number| gpmu_code::CodeObject::chip_of(&[number; 64]))
        .collect();
    for chip in pmu_core::chip::CHIPS.iter().map(ToString::to_string) {
        assert!(named.contains(&&*chip), "add {chip} to MACHINES");
        assert!(
            occupancy(
                &chip,
                &Resources {
                    workgroup: 64,
                    ..Resources::default()
                }
            )
            .is_ok(),
            "{chip}"
        );
    }
}
