//! The findings against what an engineer concludes from the same data.

use gpmu_corpus::Corpus;
use gpmu_sqtt::{Category, Encoder, Generation, Load, Place};
use serde_json::{Value, json};

use crate::common::{
    Tree, array, assert_contains, assert_lacks, assert_near, column, corpus_file, find_row, number,
    rows_where, stdout_of,
};
use crate::{CUS, CYCLES, Dispatch, FLASH_ATTENTION, MAT_MULT, findings, workload};

fn findings_of(dispatch: &Dispatch<'_>) -> Vec<Value> {
    findings(workload(dispatch).root())
}

/// Returns the value of one of the figures that a finding rests on.
fn figure(finding: &Value, name: &str) -> f64 {
    number(&find_row(array(&finding["figures"]), "name", name)["value"])
}

#[test]
#[ignore = "needs the corpus"]
fn flash_attention_has_a_small_grid_a_tail_nops_and_four_drains() {
    let findings = findings(&corpus_file(FLASH_ATTENTION));

    assert_eq!(
        column(&findings[..3], "kind"),
        json!(["small-grid", "tail", "nops"])
    );
    let drains = find_row(&findings, "kind", "memory-wait");
    assert_contains(&drains["title"], "into LDS with vmcnt(0)");
    assert_contains(&drains["next_step"], "Prefetch deeper");
    assert_eq!(array(&drains["sites"]).len(), 4);
    // Its loads already move 16 bytes for each lane.
    assert_lacks(&drains["next_step"], "wider");
}

#[test]
#[ignore = "needs the corpus"]
fn a_product_without_tiles_is_bound_by_the_address_unit_and_not_by_memory() {
    let derived = MAT_MULT.replace("raw", "derived-rocprof-v1");
    for input in [MAT_MULT, &derived] {
        let findings = findings(&corpus_file(input));

        assert_eq!(column(&findings, "kind"), json!(["address-bound"]));
        assert_contains(&findings[0]["title"], "vL1D");
        assert_lacks(&findings[0]["next_step"], "fewer bytes");
        // The vector ALU is busy for a fifth of the time, which no change to the loads removes.
        assert_near(number(&findings[0]["gain_percent"]), 78.5, 1.0);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn findings_are_ranked_by_weight_and_none_is_about_the_runtimes_kernels() {
    let mut seen = 0;
    for trace in Corpus::open().traces("raw") {
        let findings = findings(trace.to_str().unwrap());

        assert!(findings.is_sorted_by_key(|finding| -number(&finding["weight_percent"])));
        for finding in &findings {
            assert_lacks(&finding["kernel"], "__amd_rocclr_");
            let gain_percent = number(&finding["gain_percent"]);
            assert!((0.0..=100.0).contains(&gain_percent), "{finding}");
            seen += 1;
        }
    }

    assert!(seen > 50, "{seen}");
}

#[test]
fn amds_derived_counters_give_findings_where_nothing_else_was_collected() {
    let tree = workload(&Dispatch {
        counters: &[("MemUnitBusy", 99.6), ("LDSBankConflict", 33.0)],
        ..Dispatch::default()
    });

    let findings = findings(tree.root());
    let text = stdout_of(&format!("report {}", tree.root()));

    assert_eq!(
        column(&findings, "kind"),
        json!(["memory-bound", "lds-conflicts"])
    );
    assert_eq!(figure(&findings[0], "memory_unit_busy_percent"), 99.6);
    assert_eq!(figure(&findings[1], "lds_stall_percent"), 33.0);
    // Nothing tells which level of memory it is, and the finding says so.
    assert_contains(&findings[0]["title"], "in the caches or in memory");
    assert_contains(&text, "99.6%");
    assert_contains(&text, "33.0%");
}

/// The counters of a dispatch whose waves fill the GPU and wait for 80% of their time.
const WAITING: [(&str, f64); 4] = [
    ("GRBM_COUNT", CYCLES),
    ("GRBM_GUI_ACTIVE", CYCLES),
    ("SQ_WAVE_CYCLES", CYCLES * CUS),
    ("SQ_WAIT_ANY", 0.8 * CYCLES * CUS),
];

/// Returns the first finding of a waiting kernel that reads so much from memory, and has these
/// counters too.
fn limit_of(read_gb_per_s: f64, counters: &[(&str, f64)]) -> Value {
    // The dispatch lasts a millisecond, and a request has 64 bytes.
    let reads = [
        ("TCC_EA_RDREQ_sum", read_gb_per_s * 1e6 / 64.0),
        ("TCC_EA_RDREQ_32B_sum", 0.0),
    ];
    let counters = [&WAITING, &reads[..], counters].concat();
    let mut findings = findings_of(&Dispatch {
        counters: &counters,
        ..Dispatch::default()
    });
    findings.swap_remove(0)
}

#[test]
fn memory_cache_address_and_latency_bounds_are_told_apart() {
    let busy_address_unit = ("TA_TA_BUSY_sum", 0.95 * CYCLES * CUS);
    let busy_l2 = ("TCC_REQ_sum", 0.8 * CYCLES * 32.0);

    // The address unit is busy in the first three, since it also waits for the levels behind it.
    let memory = limit_of(1400.0, &[busy_address_unit]);
    let cache = limit_of(16.0, &[busy_address_unit, busy_l2]);
    let address = limit_of(16.0, &[busy_address_unit]);
    let latency = limit_of(16.0, &[]);

    assert_eq!(memory["kind"], "memory-bound");
    assert_eq!(figure(&memory, "read_gb_per_s"), 1400.0);
    assert_eq!(cache["kind"], "cache-bound");
    assert_contains(&cache["title"], "L2");
    assert_eq!(address["kind"], "address-bound");
    assert_eq!(latency["kind"], "latency-bound");
    assert_contains(
        &latency["evidence"],
        "not measured, and may be busy: the address unit",
    );
    assert_near(number(&latency["gain_percent"]), 80.0, 0.01);
}

#[test]
fn a_busy_matrix_unit_is_the_limit() {
    let busy = ("SQ_VALU_MFMA_BUSY_CYCLES", 0.82 * CYCLES * CUS * 4.0);

    let finding = limit_of(16.0, &[busy]);

    assert_eq!(finding["kind"], "compute-bound");
    assert_near(figure(&finding, "matrix_busy_percent"), 82.0, 0.01);
}

#[test]
fn a_grid_is_judged_by_the_cus_that_it_leaves_idle() {
    // A CU has room for one workgroup with so much LDS.
    let grid_of = |workgroups| {
        findings_of(&Dispatch {
            workgroups,
            lds_bytes: 65_536,
            ..Dispatch::default()
        })
    };

    let quarter = grid_of(26);
    let one_too_many = grid_of(105);

    assert_eq!(column(&quarter, "kind"), json!(["small-grid"]));
    assert_near(number(&quarter[0]["gain_percent"]), 75.0, 0.01);
    assert_eq!(column(&one_too_many, "kind"), json!(["tail"]));
    assert_near(number(&one_too_many[0]["gain_percent"]), 49.5, 0.1);
    assert_eq!(grid_of(104), Vec::<Value>::new());
}

#[test]
fn registers_are_to_be_saved_only_where_the_user_could() {
    let occupancy_findings = |kernel, vgprs| {
        let findings = findings_of(&Dispatch {
            kernel,
            vgprs,
            counters: &WAITING,
            ..Dispatch::default()
        });
        rows_where(&findings, "kind", "low-occupancy")
    };

    let within_reach = occupancy_findings("attention", 176);

    assert_contains(&within_reach[0]["next_step"], "save 8 VGPRs");
    assert!(occupancy_findings("attention", 512).is_empty());
    assert!(occupancy_findings("Cijk_Alik_Bljk_HHS_MT256x256x64", 176).is_empty());
}

#[test]
fn the_runtimes_kernels_and_collectives_get_no_advice_about_their_code() {
    for kernel in ["__amd_rocclr_copyBuffer", "ncclDevKernel_Generic_1"] {
        let findings = findings_of(&Dispatch {
            kernel,
            workgroups: 4,
            counters: &WAITING,
            ..Dispatch::default()
        });

        for finding in findings {
            assert_eq!(finding["kernel"], Value::Null, "{finding}");
        }
    }
}

/// Writes a gfx12 trace of one wave that runs a listing straight through, and returns its findings.
/// Each instruction has its text, its category, and the cycles until the next one.
fn findings_of_wave(program: &[(&str, Category, u64)]) -> Vec<Value> {
    const BASE: u64 = 0x10000;
    let mut stream = Encoder::new(Generation::Gfx12);
    stream.load(Load {
        object: 1,
        base: BASE,
        size: 65_536,
    });
    stream.dispatch(BASE, [32, 1, 1]);
    let wave = Place::default();
    let mut cycle = 10;
    stream.at(cycle).wave_start(wave);

    let mut listing = Vec::new();
    for (line, &(text, category, cycles)) in program.iter().enumerate() {
        if text.starts_with("v_wmma") {
            stream.at(cycle).issue_long_valu(wave, 16);
        } else {
            stream.at(cycle).issue(wave, category);
        }
        cycle += cycles;
        listing.push(json!([text, 0, line, "", 1, 4 * line, 0, 0, 0, 0]));
    }
    let end = program.len();
    listing.push(json!(["s_endpgm", 0, end, "", 1, 4 * end, 0, 0, 0, 0]));
    stream.at(cycle).wave_end(wave);

    let tree = Tree::new();
    tree.write("1_2_shader_engine_0_1.att", stream.finish());
    tree.write("code.json", json!({"code": listing}).to_string());
    findings(tree.root())
}

/// Returns the finding of 50 unrolled copies of a load and its wait. Each has 2% of the time.
fn finding_of_unrolled(load: &str) -> Value {
    let copy = [
        (load, Category::Vmem, 400),
        ("s_wait_loadcnt 0x0", Category::Immediate, 1),
        ("v_add_f32 v1, v0, v1", Category::Valu, 1),
    ];
    let findings = findings_of_wave(&copy.repeat(50));
    let waits = rows_where(&findings, "kind", "memory-wait");
    assert_eq!(waits.len(), 1, "{findings:?}");
    waits[0].clone()
}

#[test]
fn the_copies_of_an_unrolled_wait_are_one_finding_whose_advice_fits_the_load() {
    let narrow = finding_of_unrolled("global_load_b32 v0, v2, s[0:1]");
    let widest = finding_of_unrolled("global_load_b128 v[0:3], v4, s[0:1]");

    assert!(number(&narrow["gain_percent"]) > 90.0, "{narrow}");
    assert_contains(&narrow["evidence"], "50 waits");
    assert_contains(&narrow["next_step"], "16 bytes");
    assert_lacks(&widest["next_step"], "16 bytes");
}

#[test]
fn a_wave_that_keeps_the_matrix_pipe_busy_is_bound_by_it() {
    let wmma = "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]";
    // Nine instructions of 16 cycles each follow each other, and then the pipe idles for 32.
    let mut tile = vec![(wmma, Category::Valu, 16); 9];
    tile.push(("s_add_co_i32 s0, s0, 1", Category::Salu, 32));

    let findings = findings_of_wave(&tile.repeat(20));

    assert_eq!(findings[0]["kind"], "compute-bound");
    assert_contains(&findings[0]["title"], "matrix pipe");
    assert_near(figure(&findings[0], "matrix_busy_percent"), 81.8, 0.1);
}
