//! Thread traces, `.rgp` files, code objects and the profilers' tables.

use gpmu_analysis::report::Report;
use gpmu_analysis::trace::flame::{Stacking, flame};
use gpmu_analysis::trace::{Selection, Study, counters, flow, memory, occupancy, summary, waves};
use gpmu_code::{CodeObject, bundle, dwarf, name, occupancy::occupancy};
use gpmu_metrics::Library;
use gpmu_profile::trace::Detail;
use gpmu_sim::trace::Sample;
use gpmu_sim::trace::rgp::{FIRST_TICK, Rgp, dispatch, label, longs};
use gpmu_sqtt::isa::Instruction;
use gpmu_sqtt::{Category, Code, Generation, Pc, Place};

const GENERATIONS: [Generation; 5] = [
    Generation::Gfx9,
    Generation::Gfx10,
    Generation::Gfx11,
    Generation::Gfx12,
    Generation::Gfx1250,
];

fn analyse(study: &Study) {
    let all = Selection::default();
    flow::loops(study, &all);
    flow::branches(study, &all);
    waves::states_over_time(study, &all, 7);
    occupancy::over_time(study, &all, 7, true);
    gpmu_export::flame::svg(&flame(study, &all, Stacking::Marker, true), "");
    let _ = memory::latencies(study, &all);
    for source in counters::counters(study).unwrap_or_default() {
        let held: usize = source.tensors.iter().map(|(_, tensor)| tensor.size()).sum();
        assert!(held < 1 << 23, "a small input takes {held} values");
        let _ = source.derive(&[]);
    }
}

/// Does what `gpmu report`, `export` and `diff` do.
pub(crate) fn any(bytes: &[u8]) -> bool {
    let folder = gpmu_scratch::folder().expect("a temporary folder");
    let file = folder.path().join("input");
    std::fs::write(&file, bytes).expect("room for the input");
    let Ok(mut profile) = gpmu_profile::open(&file) else {
        return false;
    };
    let study = |run: &gpmu_profile::trace::Run| {
        let mut trace = run.read(Detail::Events);
        trace.align_clocks();
        Study::from(trace)
    };
    let studies: Vec<Study> = profile.runs.iter().map(study).collect();
    for study in &studies {
        analyse(study);
        occupancy::add_dispatches(&mut profile, study);
    }
    let overviews = studies
        .iter()
        .map(|study| summary::overview(study, 3))
        .collect();
    let report = Report::new(&profile, &Library::default(), 3).with_traces(overviews, 3);
    gpmu_export::html::page("", &profile, &report);
    gpmu_analysis::diff::kernels(&profile, &profile, 5.0);
    let traces: Vec<_> = studies.into_iter().map(Into::into).collect();
    gpmu_export::perfetto::write(&profile, &traces, std::io::sink()).is_ok()
}

/// A program whose machine code is the input, at every address.
struct Itself<'a>(Generation, &'a [u8]);

impl Code for Itself<'_> {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        Instruction::decode(self.0, &self.1[pc.vaddr as usize % self.1.len()..])
    }
}

pub(crate) fn sqtt(bytes: &[u8]) -> bool {
    let Ok(header) = gpmu_sqtt::Header::parse(bytes) else {
        return false;
    };
    let summary = gpmu_sqtt::decode(bytes, &Itself(header.generation, bytes), &mut ())
        .expect("it has a header");
    assert!(summary.offset <= bytes.len() && summary.unplaced <= summary.events);
    // Analysis takes far longer than decoding, so only some inputs get that far.
    bytes.len() % 4 != 0 || any(bytes)
}

pub(crate) fn sqtt_seeds() -> Vec<Vec<u8>> {
    let seed = |generation| {
        let mut stream = Sample {
            generation,
            name: String::new(),
            rounds: 1,
            iterations: 1,
        }
        .stream(0);
        stream.truncate(1500);
        stream
    };
    GENERATIONS.map(seed).into()
}

pub(crate) fn rgp_seeds() -> Vec<Vec<u8>> {
    let mut file = Rgp::default();
    file.stream(0, &[], |stream| {
        label(stream, 2, "blur");
        dispatch(stream, 1000, 6, |stream| {
            _ = stream.issue(Place::default(), Category::Valu).execute()
        });
        dispatch(stream, 2000, 8, |_| {});
    });
    let (submit, counter) = (
        [0, 0, 0, 3 << 32, 0, 0, 0, 0, FIRST_TICK, FIRST_TICK + 400],
        [3, 0, 9, 36, 2],
    );
    let samples = [
        longs(&[FIRST_TICK, FIRST_TICK + 200]),
        counter.map(u32::to_le_bytes).concat(),
        vec![5; 4],
    ];
    file.chunk(5, &[1, 24, 1, 56], &longs(&submit)).chunk(
        8,
        &[0, 40, 2, 1, 20, 4096],
        &samples.concat(),
    );
    vec![file.0]
}

pub(crate) fn code(bytes: &[u8]) -> bool {
    let mut objects = Vec::new();
    let _ = bundle::visit(bytes, &mut |bytes| {
        objects.extend(CodeObject::parse("", bytes))
    });
    for object in &objects {
        for kernel in &object.kernels {
            let _ = (name::short(&kernel.symbol), name::key(&kernel.symbol));
            let found = occupancy(&object.chip, &kernel.resources);
            assert!(
                found
                    .iter()
                    .all(|found| found.waves_per_simd <= found.max_waves_per_simd)
            );
        }
        let (lines, generation) = (dwarf::Debug::of(object), Generation::of_chip(&object.chip));
        for (start, code) in object.code().take(4) {
            for at in (0..code.len().min(256)).step_by(4) {
                let address = start + at as u64;
                assert!(
                    object
                        .function_at(address)
                        .is_none_or(|function| function.range.contains(&address))
                );
                lines.as_ref().map(|lines| lines.stack(address));
                generation.and_then(|generation| {
                    Instruction::decode(generation, &code[at..])?.target(address)
                });
            }
        }
    }
    !objects.is_empty()
}

/// An empty object for gfx942, alone and in a bundle. `make fuzz` adds compiled ones.
pub(crate) fn code_seeds() -> Vec<Vec<u8>> {
    let elf = [
        &b"\x7fELF\x02\x01\x01\x40"[..],
        &longs(&[0, 0x1_00e0_0003, 0, 0, 0, 0x40_0000_004c, 0]),
    ]
    .concat();
    vec![
        [
            &b"__CLANG_OFFLOAD_BUNDLE__"[..],
            &longs(&[1, 56, 64, 0]),
            &elf,
        ]
        .concat(),
        elf,
    ]
}

pub(crate) fn import_seeds() -> Vec<Vec<u8>> {
    crate::texts(&[
        "Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,VGPR_Count,Workgroup_Size_X,Grid_Size_X\n\
         KERNEL_DISPATCH,1,1,1,\"a(int, int)\",100,900,64,256,4096\nKERNEL_DISPATCH,1,2,2,b,500,2000,8,64,64\n",
        "Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n\
         1,1,a,SQ_WAVES,64,100,900\n1,1,a,GRBM_COUNT,1e4,100,900\n",
        "0.100,3200,,amdgpu_pmu/sq_waves/,100000000,100.00,,\n0.200,<not counted>,,amdgpu_pmu/sq_waves/,0,0.00,,\n",
        "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n1,256,s_waitcnt vmcnt(0),4,800,790,0,a.hip:3\n",
        r#"{"code": [["s_waitcnt vmcnt(0)", 0, 1, "a.hip:3 -> b.h:9", 1, 256, 4, 800, 790, 0]]}"#,
        "Sample_Timestamp,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n\
         5,s_waitcnt vmcnt(0),a.hip:3,0,WAITCNT\n9,\"v_mov_b32 v0, 1\",,1,NONE\n",
        r#"{"rocprofiler-sdk-tool": [{"agents": {}, "strings": {"pc_sample_instructions": ["s_barrier"]},
            "buffer_records": {"pc_sample_host_trap": [{"record": {"pc": {"code_object_id": 1}}, "inst_index": 0}]}}]}"#,
        "Domain,Function,Thread_Id,Start_Timestamp,End_Timestamp\nMARKER_CORE_API,\"{\"a\", \"b\"}\",1,100.5,900\n",
        "# started on Mon\n1,,sq_waves [amdgpu_pmu1],5,100.00,,\n# started on Tue\n2,,amdgpu_pmu/sq_waves/,5,100.00,,\n",
    ])
}
