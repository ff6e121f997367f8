//! Each of RDC's fields, against counts whose results were worked out apart from the formulas.

mod common;

use common::{evaluate, mi300x};
use gpmu_corpus::Corpus;
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Count, Gpu, Library, rdc};

/// Half a second of 256 CUs in 8 XCCs, in which the clock ticks a million times.
fn field(name: &str, chip: &str) -> f64 {
    let gpu =
        Gpu::new(chip).with_properties([("simd_count", 1024.0), ("gpu_id", 4242.0)], "a test");
    let count = |name: &str| {
        let total = match name {
            "grbm_count" => 8e6,
            "grbm_gui_active" => 4e6,
            "sq_waves" => 4096.0,
            "sq_wave_cycles" => 256e6,
            "sq_busy_cu_cycles" => 64e6,
            "sq_valu_mfma_busy_cycles" => 51.2e6,
            "sq_active_inst_valu" => 38.4e6,
            "tcc_ea0_rdreq_32b" | "tcc_ea0_rdreq_64b" | "tcc_ea0_rdreq_128b"
            | "tcc_ea0_wrreq_64b" => 1024.0,
            "tcc_ea0_wrreq" => 3072.0,
            _ if name.starts_with("sq_insts_valu") => 1e6,
            _ if name.starts_with("cp") => 8.0 * name.bytes().map(f64::from).sum::<f64>(),
            _ => panic!("{name} is no expected input"),
        };
        Count {
            duration_s: Some(0.5),
            ..Count::instances(Tensor::from_fn([8, 1, 1, 1, 1, 1], |_| total / 8.0).unwrap())
        }
    };
    evaluate(&Library::default(), name, &gpu, count)
        .values
        .scalar()
        .unwrap()
}

#[test]
fn each_field_has_its_value_by_name_and_by_id() {
    let (fp16, ops32, ops64) = (1344e6, 896e6, 832e6);
    #[rustfmt::skip]
    let derived = [
        25.0, 5e5, 4096.0, 1e6, 10.0, 50.0, 448.0, 256.0, 2.0 * fp16, 2.0 * ops32, 2.0 * ops64, 30.0, 30.0, 16.0, 8.0,
        fp16 / 4096.0 / 2.56e6, ops32 / 256.0 / 2.56e6, ops64 / 128.0 / 2.56e6,
    ];
    assert_eq!(
        rdc::fields().map(|field| field.id).collect::<Vec<_>>(),
        (800..855).collect::<Vec<_>>()
    );
    for known in rdc::fields() {
        let expected = match known.id {
            800..818 => derived[usize::from(known.id - 800)],
            853 => 0.25,
            854 => 4242.0,
            _ => {
                8.0 * known
                    .name
                    .to_lowercase()
                    .bytes()
                    .map(f64::from)
                    .sum::<f64>()
            }
        };
        for name in [
            known.full_name(),
            known.full_name().to_lowercase(),
            known.id.to_string(),
        ] {
            let value = field(&name, "gfx950");
            assert!(
                (value / expected - 1.0).abs() < 1e-12,
                "{name} is {value}, not {expected}"
            );
        }
    }
}

#[test]
fn each_chip_has_its_own_peak() {
    let percent = ["gfx90a", "gfx942", "gfx950"].map(|chip| field("815", chip));
    assert_eq!(
        [percent[0] / percent[1], percent[1] / percent[2]],
        [2.0, 2.0]
    );
}

#[test]
#[ignore = "needs the corpus"]
fn the_fields_are_rdcs_and_each_chip_has_at_least_what_rdc_gives_it() {
    let rows = Corpus::open().csv("counters/definitions/rdc_prof_fields.csv");
    assert_eq!(rows.len(), rdc::fields().count());
    for (row, field) in rows.iter().zip(rdc::fields()) {
        assert_eq!(
            (&row["id"], &row["field"]),
            (&field.id.to_string(), &field.full_name())
        );
        for chip in row["architectures_2025_08"]
            .split(' ')
            .filter(|chip| !["gfx906", "gfx908"].contains(chip))
        {
            Library::default()
                .compile(&row["id"], &Gpu::new(chip))
                .unwrap_or_else(|error| panic!("{row:?}: {error}"));
        }
    }
}

#[test]
fn a_field_that_a_chip_lacks_says_why() {
    let error = Library::default().compile("829", &mi300x()).unwrap_err();
    assert!(error.unsupported && error.message == "gfx942 has no counter cpc_always_count");
    assert!(
        !Library::default()
            .compile("855", &mi300x())
            .unwrap_err()
            .unsupported
    );
}
