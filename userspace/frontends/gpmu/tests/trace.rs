//! `gpmu trace`, on real captures against rocprofv3's results, and on the synthetic sample.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use common::{Tree, column, rows, run, text, words};
use gpmu_corpus::Corpus;
use gpmu_corpus::wait::RunInTime;
use gpmu_sqtt::{Category, Encoder, Generation, Load, Place};
use serde_json::{Value, json};

fn trace(line: &str) -> Vec<Value> {
    rows(&words(&format!("trace {line}")))
}

fn warnings(line: &str) -> String {
    text(&run(&words(&format!("trace {line}"))).stderr)
}

fn number(value: &Value) -> u64 {
    value
        .as_u64()
        .unwrap_or_else(|| panic!("{value} is no whole number"))
}

fn sum(rows: &[Value], name: &str) -> f64 {
    rows.iter().filter_map(|row| row[name].as_f64()).sum()
}

fn sample(tree: &Tree, options: &str) -> String {
    let folder = tree.at("sample");
    assert!(
        run(&words(&format!("trace sample {folder} -f {options}")))
            .status
            .success()
    );
    folder
}

/// Each capture that has a `ui_output` folder with waves, and that folder.
fn with_ui(corpus: &gpmu_corpus::Corpus) -> Vec<(PathBuf, PathBuf)> {
    let ui = |capture: &PathBuf| {
        corpus
            .list(capture.to_str().unwrap())
            .into_iter()
            .find(|inside| {
                inside.join("code.json").exists() && inside.join("occupancy.json").exists()
            })
    };
    let found: Vec<_> = [corpus.traces("raw"), corpus.traces("ui_only")]
        .concat()
        .into_iter()
        .filter_map(|capture| Some((capture.clone(), ui(&capture)?)))
        .collect();
    assert!(found.len() >= 11);
    found
}

#[test]
#[ignore = "needs the corpus"]
fn figures_equal_rocprofv3s_from_streams_and_from_wave_files() {
    let corpus = Corpus::open();
    for (capture, ui) in with_ui(&corpus) {
        let code = corpus.json(ui.join("code.json"));
        let ran = code["code"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row.as_array().unwrap())
            .filter(|row| row[6] != 0);
        let theirs: Vec<Vec<Value>> = ran.map(|row| [&row[..1], &row[4..]].concat()).collect();
        // A selection makes it add up the waves' events, and not take the listing's totals.
        for input in [
            format!("{}", capture.display()),
            format!("{} --range 0:", ui.display()),
        ] {
            let columns = &[
                "text", "codeobj", "vaddr", "hits", "latency", "stall", "idle",
            ][..theirs[0].len()];
            let ours: Vec<Vec<Value>> = trace(&format!("stats {input}"))
                .iter()
                .map(|row| columns.iter().map(|name| row[name].clone()).collect())
                .collect();
            assert_eq!(
                ours.iter()
                    .zip(&theirs)
                    .find(|(ours, theirs)| ours != theirs),
                None,
                "{input}"
            );
            assert_eq!(ours.len(), theirs.len(), "{input}");
        }
        let occupancy = |input: &Path| {
            let rows = trace(&format!("occupancy --by cu {}", input.display()));
            // The older layout counts time in steps of 8.
            let row = |row: &Value| {
                [("se", 1), ("cu", 1), ("waves", 1), ("begin", 8), ("end", 8)]
                    .map(|(name, step)| number(&row[name]) / step)
            };
            rows.iter().map(row).collect::<Vec<_>>()
        };
        assert_eq!(occupancy(&capture), occupancy(&ui), "{}", ui.display());
    }
}

#[test]
#[ignore = "needs the corpus"]
fn dependencies_equal_rocprofv3s() {
    let corpus = Corpus::open();
    for (capture, ui) in with_ui(&corpus) {
        let (code, mut theirs) = (corpus.json(ui.join("code.json")), BTreeMap::new());
        let vaddr = |line: &Value| number(&code["code"][number(line) as usize][5]);
        for file in corpus
            .list(ui.to_str().unwrap())
            .into_iter()
            .filter(|file| file.to_str().unwrap().contains("_wv"))
        {
            for wait in corpus.json(file)["wave"]["waitcnt"]
                .as_array()
                .into_iter()
                .flatten()
            {
                wait[1].as_array().unwrap().iter().for_each(|source| {
                    *theirs
                        .entry((vaddr(&wait[0]), vaddr(&source[0])))
                        .or_insert(0) += 1
                });
            }
        }
        let rows = trace(&format!("deps {}", capture.display()));
        let ours: BTreeMap<_, _> = rows
            .iter()
            .map(|row| {
                (
                    (number(&row["vaddr"]), number(&row["source_vaddr"])),
                    number(&row["count"]),
                )
            })
            .collect();
        assert_eq!(ours, theirs, "{}", capture.display());
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_packaging_of_a_capture_gives_the_same() {
    let (corpus, tree) = (Corpus::open(), Tree::new());
    let capture = corpus.path("traces/raw/gfx950_hipkittens_dispatch6");
    let figures = |input: &str| {
        ["vaddr", "text", "hits", "latency", "stall", "idle"]
            .map(|name| column(&trace(&format!("stats {input}")), name))
    };
    let (at, whole) = (
        |name: &str| capture.join(name).display().to_string(),
        figures(capture.to_str().unwrap()),
    );
    common::other(
        "tar",
        &[
            "czf",
            &tree.at("a.tar.gz"),
            "-C",
            &at(".."),
            "gfx950_hipkittens_dispatch6",
        ],
    );
    let statistics =
        std::fs::read_to_string(at("stats_ui_output_agent_26423_dispatch_6.csv")).unwrap();
    tree.write(
        "saved/STATS.CSV",
        format!(
            "\u{feff}{}",
            statistics
                .replace('\n', "\r\n\r\n")
                .replace("Hitcount", "HITCOUNT")
        ),
    );
    tree.write(
        "ours.csv",
        run(&["--format", "csv", "trace", "stats", &at("")]).stdout,
    );
    for input in [
        at("382_26423_shader_engine_0_6.att"),
        at("ui_output_agent_26423_dispatch_6/code.json"),
        tree.at("a.tar.gz"),
        tree.at("saved"),
        tree.at("ours.csv"),
    ] {
        assert_eq!(figures(&input), whole, "{input}");
    }
    let runs = corpus
        .path("traces/raw/gfx1100_tinygrad_gemm3")
        .display()
        .to_string();
    assert_eq!(
        column(&trace(&format!("runs {runs}")), "events"),
        json!([224, 416, 5548])
    );
    assert_eq!(sum(&trace(&format!("stats {runs} --run 2")), "hits"), 416.0);
    assert!(
        warnings(&format!("stats {runs} --run 9"))
            .contains("the input has 1 of agent 0, 2 of agent 0")
    );
    let samples = trace(&format!(
        "stats {}",
        corpus.path("traces/ui_only/gfx9_rcv_pc_sampling").display()
    ));
    assert_eq!(
        (
            sum(&samples, "issued"),
            sum(&samples, "stalled"),
            &samples[0]["latency"]
        ),
        (1306.0, 3384.0, &Value::Null)
    );
}

#[test]
fn the_parts_of_a_trace_add_up_to_the_whole() {
    let tree = Tree::new();
    let folder = sample(&tree, "--rounds 1 --iterations 5");
    let total = |options: &str| {
        ["hits", "latency", "stall", "idle", "hidden"]
            .map(|name| sum(&trace(&format!("stats {folder} --hidden {options}")), name))
    };
    let whole = total("");
    for parts in [
        &["--range :4001", "--range 4001:"][..],
        &["--se 0", "--se 1"],
        &["--by source"],
        &[0, 1, 2, 3, 4]
            .map(|n| format!("--iteration {n}"))
            .each_ref()
            .map(|text| &**text),
    ] {
        assert_eq!(
            parts
                .iter()
                .map(|part| total(part))
                .fold([0.0; 5], |all, one| std::array::from_fn(
                    |at| all[at] + one[at]
                )),
            whole,
            "{parts:?}"
        );
    }
    let (waves, cycles) = (trace(&format!("waves {folder}")), whole[1] + whole[3]);
    assert_eq!(
        (
            sum(&waves, "instructions"),
            sum(&trace(&format!("states {folder}")), "cycles")
        ),
        (whole[0], sum(&waves, "cycles"))
    );
    assert_eq!(
        sum(&trace(&format!("hotspots {folder} --bins 7")), "latency"),
        whole[1]
    );
    for (options, expected) in [
        ("instruction", cycles),
        ("source", cycles),
        ("inline", cycles),
        ("marker", cycles),
        ("marker --non-hidden", cycles - whole[4]),
        ("inline --non-hidden", cycles - whole[4]),
    ] {
        let folded = text(&run(&words(&format!("trace flame {folder} --by {options}"))).stdout);
        assert_eq!(
            folded
                .lines()
                .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
                .sum::<f64>(),
            expected,
            "{options}"
        );
        let stack = if options.contains("marker") {
            "tiled_gemm;load_tile;0x171c global_load"
        } else {
            "tiled_gemm;tiled_gemm.hip:27;tiled_gemm.hip:6;0x171c"
        };
        assert!(
            !options.starts_with(['m', 'i']) || options == "instruction" || folded.contains(stack),
            "{folded}"
        );
    }
    let events: Vec<Value> = trace(&format!("events {folder} --wave 3"))
        .into_iter()
        .filter(|event| event["vaddr"] == 0x1734)
        .collect();
    let wait = |mode: &str| {
        trace(&format!("stats {folder} --wave 3 --mode {mode}"))
            .into_iter()
            .find(|row| row["vaddr"] == 0x1734)
            .unwrap()["stall"]
            .as_f64()
    };
    assert_eq!(
        (wait("mean"), wait("max")),
        (
            Some(sum(&events, "stall") / 5.0),
            events
                .iter()
                .filter_map(|event| event["stall"].as_f64())
                .reduce(f64::max)
        )
    );
    let (loops, branches) = (
        trace(&format!("loops {folder}")),
        trace(&format!("branches {folder}")),
    );
    assert_eq!(
        json!([
            loops[0]["iterations_per_wave"],
            branches[0]["taken"],
            branches[0]["not_taken"],
            branches[0]["target_vaddr"]
        ]),
        json!([5, 128, 32, loops[0]["first_vaddr"]])
    );
}

#[test]
fn the_sample_is_labelled_and_its_report_names_the_wait_and_its_load() {
    for arch in ["gfx942", "gfx1201"] {
        let tree = Tree::new();
        let folder = sample(&tree, &format!("--arch {arch} --name <script>x&y"));
        let report: Value =
            serde_json::from_slice(&run(&["--format", "json", "report", &folder]).stdout).unwrap();
        let first = &report["findings"][0];
        assert_eq!(
            json!([
                report["summary"]["simulated"],
                report["problems"],
                first["kind"]
            ]),
            json!([true, [], "memory-wait"]),
            "{arch}"
        );
        assert!(
            first["evidence"]
                .as_str()
                .unwrap()
                .contains("at 0x171c (tiled_gemm.hip:6)"),
            "{first}"
        );
        assert!(
            report["findings"]
                .as_array()
                .unwrap()
                .iter()
                .any(|finding| finding["kind"] == "lds-fifo")
        );
        assert_eq!(
            trace(&format!("stats {folder}/synthetic_0_shader_engine_0_1.att"))[0]["simulated"],
            true
        );
        for page in [&["report", "--html"][..], &["trace", "flame", "--svg"]]
            .map(|command| text(&run(&[command, &[&folder]].concat()).stdout))
        {
            assert!(page.contains("x&amp;y") && !page.contains("<script>"));
        }
    }
}

#[test]
fn memory_latency_is_what_the_simulator_gave() {
    let tree = Tree::new();
    let rows = trace(&format!("memory {}", sample(&tree, "")));
    let loads: Vec<u64> = rows
        .iter()
        .filter(|row| row["text"].as_str().unwrap().starts_with("global_load"))
        .map(|row| row["mean_cycles"].as_f64().unwrap() as u64)
        .collect();
    assert!(
        loads.len() == 2
            && loads
                .iter()
                .all(|cycles| gpmu_sim::trace::LOAD_CYCLES.contains(cycles)),
        "{loads:?}"
    );
    assert!(
        warnings(&format!("memory {}", sample(&tree, "--arch gfx1201")))
            .contains("SQ_INST_LEVEL_VMEM")
    );
}

/// A gfx12 capture of a listing whose instructions have four bytes each.
fn capture(tree: &Tree, program: &[&str], write: impl FnOnce(&mut Encoder)) -> String {
    let mut stream = Encoder::new(Generation::Gfx12);
    write(
        stream
            .load(Load {
                object: 1,
                base: 0x10000,
                size: 4096,
            })
            .dispatch(0x10000, [32, 1, 1]),
    );
    let rows: Vec<Value> = (0..)
        .zip(program)
        .map(|(line, text)| json!([text, 0, line, "", 1, 4 * line, 0, 0, 0, 0]))
        .collect();
    tree.write("t/code.json", json!({"code": rows}).to_string());
    tree.write("t/1_2_shader_engine_0_1.att", stream.finish());
    tree.at("t")
}

#[test]
fn hidden_cycles_and_bubbles_are_those_worked_out_by_hand() {
    let (tree, [a, b]) = (
        Tree::new(),
        [0, 1].map(|slot| Place {
            slot,
            ..Place::default()
        }),
    );
    // Wave A waits in cycles 11 to 30. Wave B runs its two vector instructions in cycles 15 and 20.
    let folder = capture(
        &tree,
        &[
            "ds_load_b32 v0, v1",
            "s_wait_dscnt 0x0",
            "v_mov_b32 v1, 0",
            "v_mov_b32 v2, 0",
            "s_endpgm",
        ],
        |stream| {
            stream
                .at(10)
                .wave_start(a)
                .wave_start(b)
                .issue(a, Category::Lds)
                .at(12)
                .issue(b, Category::Lds)
                .at(13)
                .issue(b, Category::Immediate);
            stream
                .at(15)
                .issue(b, Category::Valu)
                .at(20)
                .issue(b, Category::Valu)
                .at(22)
                .wave_end(b);
            stream
                .at(30)
                .issue(a, Category::Immediate)
                .at(31)
                .issue(a, Category::Valu)
                .at(32)
                .issue(a, Category::Valu)
                .at(34)
                .wave_end(a);
        },
    );
    let wait = &trace(&format!("stats {folder} --hidden --slot 0"))[1];
    assert_eq!(
        json!([wait["latency"], wait["stall"], wait["hidden"]]),
        json!([20, 19, 3])
    );
    let valu = &trace(&format!("pipes {folder}"))[0];
    assert_eq!(
        [
            "pipe",
            "cycles",
            "busy",
            "bubbles",
            "bubble_cycles",
            "longest_bubble",
            "longest_bubble_begin"
        ]
        .map(|name| &valu[name]),
        json!(["valu", 24, 4, 2, 14, 10, 21])
            .as_array()
            .unwrap()
            .iter()
            .collect::<Vec<_>>()[..]
    );
    assert_eq!(
        column(
            &trace(&format!("occupancy {folder} --bins 2")),
            "mean_waves"
        ),
        json!([2.0, 1.0])
    );
}

#[test]
fn empty_cut_and_lossy_traces_are_explained() {
    let (tree, elsewhere) = (
        Tree::new(),
        Place {
            cu: 3,
            ..Place::default()
        },
    );
    type Write<'a> = &'a dyn Fn(&mut Encoder);
    let cases: [(Write<'_>, &str); 4] = [
        (
            &|_| {},
            "no wave started on a traced engine; trace more with --att-shader-engine-mask",
        ),
        (
            &|stream| _ = stream.wave_start(elsewhere).at(9).wave_end(elsewhere),
            "no wave ran on the traced CU, though 1 ran elsewhere; choose a CU",
        ),
        (
            &|stream| _ = stream.at(5).wave_start(Place::default()),
            "(cycle 5), before 1 of its waves had ended",
        ),
        (
            &|stream| _ = stream.lost().wave_start(Place::default()),
            "the hardware lost packets",
        ),
    ];
    for (write, explanation) in cases {
        let said = warnings(&format!("stats {}", capture(&tree, &["s_endpgm"], write)));
        assert!(said.contains(explanation), "{said}");
    }
    let stream = std::fs::read(sample(&tree, "") + "/synthetic_0_shader_engine_0_1.att").unwrap();
    for (length, explanation) in [(0, "it stops at byte 0"), (3001, "inside a token")] {
        tree.write("cut.att", &stream[..length]);
        assert!(warnings(&format!("stats {}", tree.at("cut.att"))).contains(explanation));
    }
}

#[test]
#[ignore = "needs clang-22"]
fn source_lines_and_inline_stacks_come_from_dwarf_and_text_is_optional() {
    let tree = Tree::new();
    tree.write("k.cl", "static int inner(global int *p) {\n  return p[1] * 77;\n}\nkernel void outer(global int *p) {\n  p[0] = inner(p);\n}\n");
    let object = tree.at("1_gfx1201_code_object_id_1.out");
    common::other(
        "clang-22",
        &words(&format!(
            "-target amdgcn-amd-amdhsa -mcpu=gfx1201 -nogpulib -g -O2 {} -o {object}",
            tree.at("k.cl")
        )),
    );
    let listing: Vec<Value> = rows(&["isa", &object])
        .into_iter()
        .filter(|row| row["function"] == "outer")
        .collect();
    let (mut stream, place) = (Encoder::new(Generation::Gfx12), Place::default());
    stream
        .load(Load {
            object: 1,
            base: 0x10_0000,
            size: 0x10000,
        })
        .dispatch(0x10_0000 + number(&listing[0]["vaddr"]), [32, 1, 1])
        .wave_start(place);
    let categories = [
        ("s_load", Category::Smem),
        ("s_wait_km", Category::Immediate),
        ("v_", Category::Valu),
        ("global", Category::Vmem),
        ("s_mul", Category::Salu),
    ];
    let mut texts = Vec::new();
    for (time, text) in (1..).zip(
        listing
            .iter()
            .map(|row| row["text"].as_str().unwrap())
            .take_while(|text| *text != "s_endpgm"),
    ) {
        texts.extend(
            categories
                .iter()
                .find(|(start, _)| text.starts_with(start))
                .map(|&(_, category)| (stream.at(10 * time).issue(place, category), text).1),
        );
    }
    tree.write(
        "1_1_shader_engine_0_1.att",
        stream.at(999).wave_end(place).finish(),
    );
    let stats = trace(&format!("stats {}", tree.root()));
    assert_eq!(
        column(&stats, "text"),
        json!([texts, vec!["s_endpgm"]].concat())
    );
    let multiply = stats
        .iter()
        .find(|row| row["text"].as_str().unwrap().starts_with("s_mul"))
        .unwrap();
    assert!(
        multiply["source"]
            .as_str()
            .unwrap()
            .starts_with(&format!("{0}:2 -> {0}:5", tree.at("k.cl"))),
        "{multiply}"
    );
    let bare = common::command(&["--format", "json", "trace", "deps", tree.root()])
        .env("GPMU_OBJDUMP", "/nonexistent")
        .output_in_time()
        .unwrap();
    let deps: Vec<Value> = serde_json::from_slice(&bare.stdout).unwrap();
    assert_eq!(
        json!([deps[0]["text"], deps[0]["source_text"], deps[0]["counter"]]),
        json!(["<wait>", "<smem>", "kmcnt"])
    );
}

#[test]
#[ignore = "needs the corpus"]
fn real_perfmons_are_rocprofv3s_and_take_definitions() {
    let (corpus, tree) = (Corpus::open(), Tree::new());
    let capture = corpus.path("traces/raw/gfx950_wave_gemm_perfmon");
    let ui = capture.join("ui_output_agent_32617_dispatch_3");
    let samples = |input: &Path| {
        trace(&format!("counters --raw {}", input.display()))
            .iter()
            .filter(|row| row["value"] != 0)
            .map(Value::to_string)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(samples(&capture), samples(&ui));
    let expected = gpmu_corpus::numbers(&capture.join("expected/run_3/perfmon.csv"));
    let busy: u64 = expected
        .iter()
        .filter(|row| row[3] == 0 && row[0] == 7)
        .map(|row| row[4])
        .sum();
    tree.write(
        "mine.def",
        "_se := select[BUSY_CU_CYCLES, 7, axis=SE]\nbusy% := sum[_se]\nother := TCC_HIT\n",
    );
    let line = format!("counters {} -d {}", capture.display(), tree.at("mine.def"));
    assert_eq!(
        json!([column(&trace(&line), "name"), trace(&line)[0]["sum"]]),
        json!([["busy%"], busy])
    );
    assert!(warnings(&line).contains("other is unavailable"));
    assert!(
        column(&trace(&format!("counters {}", capture.display())), "name")
            .as_array()
            .unwrap()
            .contains(&json!("MFMA_util"))
    );
    assert_eq!(
        run(&[
            "trace",
            "counters",
            capture.to_str().unwrap(),
            "-e",
            "x := sum["
        ])
        .status
        .code(),
        Some(2)
    );
}

#[test]
fn streaming_counters_are_aligned_by_sq_cycles() {
    let tree = Tree::new();
    let folder = sample(&tree, "--rounds 1");
    // The sample's first realtime reading is tick 5,000,000,050 at cycle 1,000. The last of these samples is two in one.
    let reading = |counter: u64, se: u64, (tick, value): (u64, u64)| json!({"counter_id": {"handle": counter}, "instance_id": (1 << 60) | (se << 12), "timestamp": 5_000_000_000 + tick, "value": value});
    let cycles = [(25, 500), (50, 500), (75, 500), (125, 1000)].map(|sample| reading(1, 0, sample));
    let hits =
        [0, 1].map(|se| [(25, 1), (50, 2), (75, 3), (125, 8)].map(|sample| reading(2, se, sample)));
    let collection = json!({"dispatch_data": {"dispatch_info": {"agent_id": {"handle": 9}, "dispatch_id": 1}}, "records": ([cycles.to_vec(), hits.concat()].concat())});
    let counters = json!([{"id": {"handle": 1}, "name": "SQ_CYCLES"}, {"id": {"handle": 2}, "name": "TCP_HIT"}]);
    tree.write("sample/1_results.json", json!({"rocprofiler-sdk-tool": [{"counters": counters, "callback_records": {"spm_counter_collection": [collection]}}]}).to_string());
    let samples = rows(&[
        "trace",
        "counters",
        &folder,
        "--samples",
        "-e",
        "hits := sum[TCP_HIT, axis=SE]",
    ]);
    assert_eq!(
        json!([column(&samples, "time"), column(&samples, "value")]),
        json!([[500, 1000, 1500, 2000, 2500], [2, 4, 6, 8, 8]])
    );
    assert!(warnings(&format!("counters {folder}/1_results.json")).contains("share no clock"));
}

#[test]
#[ignore = "needs the corpus"]
fn diff_shows_where_the_stalls_of_two_real_variants_moved() {
    let corpus = Corpus::open();
    let [a, b] = ["", "_bn64"].map(|variant| {
        corpus
            .path(&format!("traces/raw/gfx950_aiter_fp4_gemm{variant}"))
            .display()
            .to_string()
    });
    let moved = rows(&["diff", &a, &b]);
    // The second waits longer for its loads, and less at its barriers.
    let change = |text: &str| {
        moved
            .iter()
            .filter(|row| row["text"] == text)
            .filter_map(|row| row["stall_change"].as_f64())
            .sum::<f64>()
    };
    assert!(change("s_waitcnt vmcnt(0)") > 10_000.0 && change("s_barrier") < -10_000.0);
    assert!(moved[..3].iter().any(|row| row["text"] == "s_barrier"));
    assert!(
        moved
            .iter()
            .filter(|row| row["change"] == "same" && row["vaddr_a"] != row["vaddr_b"])
            .count()
            > 30
    );
    let per_wave = |input: &str| {
        sum(&trace(&format!("stats {input}")), "stall")
            / trace(&format!("waves {input}")).len() as f64
    };
    assert!((sum(&moved, "stall_change") - (per_wave(&b) - per_wave(&a))).abs() < 0.01);
    assert!(
        rows(&["diff", &a, &a])
            .iter()
            .all(|row| row["change"] == "same" && row["stall_change"] == 0)
    );
    assert_eq!(
        [[&a, &a], [&b, &a]].map(|[a, b]| run(&["diff", a, b]).status.code()),
        [Some(0), Some(3)]
    );
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn perfettos_schema_reads_a_traces_export() {
    const COUNT: &str = "import sys
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
packets = Trace.FromString(open(sys.argv[1], 'rb').read()).packet
print(sum(any(one.name == 'vaddr' for one in packet.track_event.debug_annotations) for packet in packets))";
    let tree = Tree::new();
    let folder = sample(&tree, "--rounds 1 --iterations 2");
    assert!(
        run(&["export", &folder, "-o", &tree.at("a.pftrace")])
            .status
            .success()
    );
    let count = common::python(COUNT, &[&tree.at("a.pftrace")]);
    assert_eq!(
        count.trim().parse::<f64>().unwrap(),
        sum(&trace(&format!("stats {folder}")), "hits")
    );
}
