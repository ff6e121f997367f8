//! Streams that the tests write token by token, so that every figure can be worked out by hand.

use gpmu_corpus::wait::RunInTime;
use gpmu_sqtt::{Category, Encoder, Generation, Load, Place};
use serde_json::{Value, json};

use crate::common::{
    Tree, assert_contains, column, command, integer, other, parse_rows, rows, rows_where, string,
    words,
};
use crate::{trace, trace_warnings};

const WORKGROUP: [u32; 3] = [32, 1, 1];

/// Writes a gfx12 capture of a listing whose instructions have four bytes each, and returns its
/// folder. `write_waves` adds the tokens that follow the dispatch.
fn write_capture(tree: &Tree, program: &[&str], write_waves: impl FnOnce(&mut Encoder)) -> String {
    const BASE: u64 = 0x10000;
    let mut stream = Encoder::new(Generation::Gfx12);
    stream.load(Load {
        object: 1,
        base: BASE,
        size: 4096,
    });
    stream.dispatch(BASE, WORKGROUP);
    write_waves(&mut stream);
    tree.write("capture/1_2_shader_engine_0_1.att", stream.finish());

    let mut listing = Vec::new();
    for (line, text) in program.iter().enumerate() {
        let vaddr = 4 * line;
        listing.push(json!([text, 0, line, "", 1, vaddr, 0, 0, 0, 0]));
    }
    tree.write("capture/code.json", json!({"code": listing}).to_string());
    tree.at("capture")
}

/// Writes two waves on one SIMD. The first waits for LDS in cycles 11 to 30. The second does not
/// have to wait, and issues its vector instructions in that time.
fn write_two_waves(stream: &mut Encoder) {
    let waiting = Place::default();
    let working = Place { slot: 1, ..waiting };
    stream.at(10).wave_start(waiting).wave_start(working);
    stream.issue(waiting, Category::Lds);
    stream.at(12).issue(working, Category::Lds);
    stream.at(13).issue(working, Category::Immediate);
    stream.at(15).issue(working, Category::Valu);
    stream.at(20).issue(working, Category::Valu);
    stream.at(22).wave_end(working);
    stream.at(30).issue(waiting, Category::Immediate);
    stream.at(31).issue(waiting, Category::Valu);
    stream.at(32).issue(waiting, Category::Valu);
    stream.at(34).wave_end(waiting);
}

#[test]
fn hidden_latency_and_bubbles_are_those_worked_out_by_hand() {
    let program = [
        "ds_load_b32 v0, v1",
        "s_wait_dscnt 0x0",
        "v_mov_b32 v1, 0",
        "v_mov_b32 v2, 0",
        "s_endpgm",
    ];
    let tree = Tree::new();
    let folder = write_capture(&tree, &program, write_two_waves);

    let wait = &trace(&format!("stats {folder} --hidden --slot 0"))[1];
    let valu = &trace(&format!("pipes {folder}"))[0];
    let halves = trace(&format!("occupancy {folder} --bins 2"));

    // The other wave's work hides cycles 12, 15 and 20 of the wait.
    assert_eq!(wait["latency"], 20);
    assert_eq!(wait["stall"], 19);
    assert_eq!(wait["hidden"], 3);
    // The trace spans cycles 10 to 34. The pipe is busy in cycles 15, 20, 31 and 32, which leaves
    // bubbles of 4 and 10 cycles between them.
    assert_eq!(valu["pipe"], "valu");
    assert_eq!(valu["cycles"], 24);
    assert_eq!(valu["busy"], 4);
    assert_eq!(valu["bubbles"], 2);
    assert_eq!(valu["bubble_cycles"], 14);
    assert_eq!(valu["longest_bubble"], 10);
    assert_eq!(valu["longest_bubble_begin"], 21);
    // The second wave ends half way.
    assert_eq!(column(&halves, "mean_waves"), json!([2.0, 1.0]));
}

fn warnings_about(write_waves: impl FnOnce(&mut Encoder)) -> String {
    let tree = Tree::new();
    let folder = write_capture(&tree, &["s_endpgm"], write_waves);
    trace_warnings(&format!("stats {folder}"))
}

#[test]
fn a_trace_without_waves_is_explained() {
    let warnings = warnings_about(|_| {});

    assert_contains(
        warnings,
        "no wave started on a traced engine; trace more with --att-shader-engine-mask",
    );
}

#[test]
fn a_trace_whose_waves_ran_on_another_cu_is_explained() {
    let elsewhere = Place {
        cu: 3,
        ..Place::default()
    };

    let warnings = warnings_about(|stream| {
        stream.wave_start(elsewhere);
        stream.at(9).wave_end(elsewhere);
    });

    assert_contains(
        warnings,
        "no wave ran on the traced CU, though 1 ran elsewhere; choose a CU",
    );
}

#[test]
fn a_trace_that_ends_inside_a_wave_is_explained() {
    let warnings = warnings_about(|stream| {
        stream.at(5).wave_start(Place::default());
    });

    assert_contains(warnings, "(cycle 5), before 1 of its waves had ended");
}

#[test]
fn a_trace_that_lost_packets_is_explained() {
    let warnings = warnings_about(|stream| {
        stream.lost().wave_start(Place::default());
    });

    assert_contains(warnings, "the hardware lost packets");
}

/// The multiplication on line 2 is inlined into line 5.
const OPENCL_SOURCE: &str = "static int inner(global int *p) {
  return p[1] * 77;
}
kernel void outer(global int *p) {
  p[0] = inner(p);
}
";

/// Returns the category of the token that an instruction of that kernel gives, if it gives one.
fn category_of(text: &str) -> Option<Category> {
    let categories = [
        ("s_load", Category::Smem),
        ("s_wait_km", Category::Immediate),
        ("v_", Category::Valu),
        ("global", Category::Vmem),
        ("s_mul", Category::Salu),
    ];
    let (_, category) = categories
        .iter()
        .find(|(prefix, _)| text.starts_with(prefix))?;
    Some(*category)
}

/// Writes the stream of one wave that runs straight through a listing. Returns the instructions
/// that the trace should show.
fn write_one_pass<'a>(tree: &Tree, listing: &'a [Value]) -> Vec<&'a str> {
    const BASE: u64 = 0x10_0000;
    let wave = Place::default();
    let mut stream = Encoder::new(Generation::Gfx12);
    stream.load(Load {
        object: 1,
        base: BASE,
        size: 0x10000,
    });
    stream.dispatch(BASE + integer(&listing[0]["vaddr"]), WORKGROUP);
    stream.wave_start(wave);

    let mut traced = Vec::new();
    for (step, instruction) in (1..).zip(listing) {
        let text = string(&instruction["text"]);
        if text == "s_endpgm" {
            break;
        }
        if let Some(category) = category_of(text) {
            stream.at(10 * step).issue(wave, category);
            traced.push(text);
        }
    }
    stream.at(999).wave_end(wave);
    traced.push("s_endpgm");
    tree.write("1_1_shader_engine_0_1.att", stream.finish());
    traced
}

#[test]
#[ignore = "needs clang-22"]
fn source_lines_and_inline_stacks_come_from_dwarf_and_the_disassembler_is_optional() {
    let tree = Tree::new();
    tree.write("k.cl", OPENCL_SOURCE);
    let source = tree.at("k.cl");
    let object = tree.at("1_gfx1201_code_object_id_1.out");
    let options =
        format!("-target amdgcn-amd-amdhsa -mcpu=gfx1201 -nogpulib -g -O2 {source} -o {object}");
    other("clang-22", &words(&options));
    let listing = rows_where(&rows(&["isa", &object]), "function", "outer");
    let traced = write_one_pass(&tree, &listing);

    let instructions = trace(&format!("stats {}", tree.root()));
    let without_disassembler = command(&["--format", "json", "trace", "deps", tree.root()])
        .env("GPMU_OBJDUMP", "/nonexistent")
        .output_in_time()
        .unwrap();

    assert_eq!(column(&instructions, "text"), json!(traced));
    let is_multiply = |row: &&Value| string(&row["text"]).starts_with("s_mul");
    let multiply = instructions.iter().find(is_multiply).unwrap();
    let inline_stack = format!("{source}:2 -> {source}:5");
    assert!(
        string(&multiply["source"]).starts_with(&inline_stack),
        "{multiply}"
    );

    let dependency = &parse_rows(&without_disassembler)[0];
    assert_eq!(dependency["text"], "<wait>");
    assert_eq!(dependency["source_text"], "<smem>");
    assert_eq!(dependency["counter"], "kmcnt");
}
