//! Each of RDC's fields, against counts whose results were worked out apart from the formulas.

mod common;

use common::{compute_builtin, measured, mi300x};
use gpmu_corpus::Corpus;
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Gpu, InputCount, Library, rdc};

const XCCS: usize = 8;

/// A total for a counter of the command processor, which differs from counter to counter.
fn total_from_name(counter: &str) -> f64 {
    8.0 * counter.bytes().map(f64::from).sum::<f64>()
}

/// What 256 CUs in 8 XCCs count in half a second, in which the clock ticks a million times.
fn total(counter: &str) -> f64 {
    match counter {
        "grbm_count" => 8e6,
        "grbm_gui_active" => 4e6,
        "sq_waves" => 4096.0,
        "sq_wave_cycles" => 256e6,
        "sq_busy_cu_cycles" => 64e6,
        "sq_valu_mfma_busy_cycles" => 51.2e6,
        "sq_active_inst_valu" => 38.4e6,
        "tcc_ea0_rdreq_32b" | "tcc_ea0_rdreq_64b" | "tcc_ea0_rdreq_128b" => 1024.0,
        "tcc_ea0_wrreq_64b" => 1024.0,
        "tcc_ea0_wrreq" => 3072.0,
        _ if counter.starts_with("sq_insts_valu") => 1e6,
        _ if counter.starts_with("cp") => total_from_name(counter),
        _ => panic!("{counter} is no expected input"),
    }
}

fn count(counter: &str) -> InputCount {
    let per_xcc = total(counter) / XCCS as f64;
    let xccs = Tensor::generate([XCCS, 1, 1, 1, 1, 1], |_| per_xcc).unwrap();
    InputCount {
        duration_s: Some(0.5),
        ..measured(xccs)
    }
}

fn field_value(field: &str, chip: &str) -> f64 {
    let properties = [("simd_count", 1024.0), ("gpu_id", 4242.0)];
    let gpu = Gpu::new(chip).with_properties(properties, "a test");
    compute_builtin(field, &gpu, count).get().unwrap()
}

/// The value that those counts give a field on gfx950.
fn expected_value(field: rdc::Field) -> f64 {
    let fp16_operations = 1344e6;
    let operations_32 = 896e6;
    let operations_64 = 832e6;
    // One percent of the cycles of all 256 CUs.
    let percent_of_cu_cycles = 2.56e6;
    match field.id {
        800 => 25.0,
        801 => 5e5,
        802 => 4096.0,
        803 => 1e6,
        804 => 10.0,
        805 => 50.0,
        806 => 448.0,
        807 => 256.0,
        808 => 2.0 * fp16_operations,
        809 => 2.0 * operations_32,
        810 => 2.0 * operations_64,
        811 | 812 => 30.0,
        813 => 16.0,
        814 => 8.0,
        815 => fp16_operations / 4096.0 / percent_of_cu_cycles,
        816 => operations_32 / 256.0 / percent_of_cu_cycles,
        817 => operations_64 / 128.0 / percent_of_cu_cycles,
        853 => 0.25,
        854 => 4242.0,
        _ => total_from_name(&field.name.to_lowercase()),
    }
}

#[test]
fn each_field_has_its_value_by_name_and_by_id() {
    let ids: Vec<u16> = rdc::fields().map(|field| field.id).collect();
    assert_eq!(ids, Vec::from_iter(800..855));
    for field in rdc::fields() {
        let expected = expected_value(field);
        for name in [
            field.full_name(),
            field.full_name().to_lowercase(),
            field.id.to_string(),
        ] {
            let value = field_value(&name, "gfx950");
            assert!(
                (value / expected - 1.0).abs() < 1e-12,
                "{name} is {value}, not {expected}"
            );
        }
    }
}

#[test]
fn each_chip_has_its_own_peak() {
    let fp16_percent = |chip| field_value("815", chip);
    assert_eq!(fp16_percent("gfx90a") / fp16_percent("gfx942"), 2.0);
    assert_eq!(fp16_percent("gfx942") / fp16_percent("gfx950"), 2.0);
}

#[test]
#[ignore = "needs the corpus"]
fn the_fields_are_rdcs_and_each_chip_has_at_least_what_rdc_gives_it() {
    let rows = Corpus::open().csv("counters/definitions/rdc_prof_fields.csv");
    assert_eq!(rows.len(), rdc::fields().count());
    for (row, field) in rows.iter().zip(rdc::fields()) {
        assert_eq!(row["id"], field.id.to_string());
        assert_eq!(row["field"], field.full_name());
        for chip in row["architectures_2025_08"].split(' ') {
            // These two chips cannot be counted on.
            if chip == "gfx906" || chip == "gfx908" {
                continue;
            }
            if let Err(error) = Library::default().compile(&row["id"], &Gpu::new(chip)) {
                panic!("{row:?}: {error}");
            }
        }
    }
}

#[test]
fn a_field_that_a_chip_lacks_says_why() {
    let lacking = Library::default().compile("829", &mi300x()).unwrap_err();
    assert!(lacking.unsupported);
    assert_eq!(lacking.message, "gfx942 has no counter cpc_always_count");
    let unknown = Library::default().compile("855", &mi300x()).unwrap_err();
    assert!(!unknown.unsupported);
}
