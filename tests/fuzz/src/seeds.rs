//! The seeds of the targets that read files and text. `make fuzz` adds larger ones, from clang,
//! `tests/cases` and the corpus.

use gpmu_sim::trace::Sample;
use gpmu_sim::trace::rgp::{FIRST_TICK, Rgp, dispatch, label, longs};
use gpmu_sqtt::{Category, Generation, Place};

fn from_texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

/// Returns the start of the synthetic sample's stream, for each generation.
pub(crate) fn streams() -> Vec<Vec<u8>> {
    const MAX_BYTES: usize = 1500;
    let generations = [
        Generation::Gfx9,
        Generation::Gfx10,
        Generation::Gfx11,
        Generation::Gfx12,
        Generation::Gfx1250,
    ];
    let mut seeds = Vec::new();
    for generation in generations {
        let sample = Sample {
            generation,
            name: String::new(),
            rounds: 1,
            iterations: 1,
        };
        let mut stream = sample.stream(0);
        stream.truncate(MAX_BYTES);
        seeds.push(stream);
    }
    seeds
}

/// Returns an `.rgp` file with a label, two dispatches, a submit and a streaming counter.
pub(crate) fn rgp_file() -> Vec<u8> {
    const QUEUE_EVENTS_CHUNK: u32 = 5;
    const SPM_CHUNK: u32 = 8;
    const LABEL_PUSH: u32 = 2;
    const DISPATCH: u32 = 6;
    const COPY_BUFFER: u32 = 8;

    let mut file = Rgp::default();
    file.stream(0, &[], |stream| {
        label(stream, LABEL_PUSH, "blur");
        dispatch(stream, 1000, DISPATCH, |stream| {
            stream.issue(Place::default(), Category::Valu).execute();
        });
        dispatch(stream, 2000, COPY_BUFFER, |_| {});
    });

    let queue = vec![0; 24];
    let submit = longs(&[3 << 32, 0, 0, 0, 0, FIRST_TICK, FIRST_TICK + 400]);
    // The fields are the length and the size of each table.
    let fields = [1, queue.len() as u32, 1, submit.len() as u32];
    file.chunk(QUEUE_EVENTS_CHUNK, &fields, &[queue, submit].concat());

    // This is two 16-bit samples of event 9 of block 3.
    let times = longs(&[FIRST_TICK, FIRST_TICK + 200]);
    let record = [3, 0, 9, 36, 2].map(u32::to_le_bytes).concat();
    let samples = vec![5; 4];
    let fields = [0, 40, 2, 1, 20, 4096];
    file.chunk(SPM_CHUNK, &fields, &[times, record, samples].concat());
    file.0
}

pub(crate) fn rgp_files() -> Vec<Vec<u8>> {
    vec![rgp_file()]
}

/// Returns an empty code object for gfx942, in an offload bundle and alone.
pub(crate) fn code_objects() -> Vec<Vec<u8>> {
    // The object is 64-bit and little-endian, for the HSA ABI.
    let identification = b"\x7fELF\x02\x01\x01\x40";
    // Version 1, the machine EM_AMDGPU and the type ET_DYN.
    let version_machine_type = 0x1_00e0_0003;
    // The size of this header, and the flags, which name the chip.
    let size_and_flags = 0x40_0000_004c;
    let mut object = identification.to_vec();
    object.extend(longs(&[
        0,
        version_machine_type,
        0,
        0,
        0,
        size_and_flags,
        0,
    ]));

    // The bundle has one entry, at offset 56, whose name is empty.
    let mut bundle = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bundle.extend(longs(&[1, 56, object.len() as u64, 0]));
    bundle.extend(&object);
    vec![bundle, object]
}

pub(crate) fn measured_peaks() -> Vec<Vec<u8>> {
    from_texts(&["device,HBMBw,L2Bw,L1Bw,LDSBw,FP32Flops,MFMAF16Flops\n\
         0,1400,5000,9200,17700,21000,165000\n"])
}

pub(crate) fn profiler_files() -> Vec<Vec<u8>> {
    from_texts(&[
        // rocprofv3's kernel trace and counters.
        "Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,\
         VGPR_Count,Workgroup_Size_X,Grid_Size_X\n\
         KERNEL_DISPATCH,1,1,1,\"a(int, int)\",100,900,64,256,4096\n\
         KERNEL_DISPATCH,1,2,2,b,500,2000,8,64,64\n",
        "Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value,\
         Start_Timestamp,End_Timestamp\n\
         1,1,a,SQ_WAVES,64,100,900\n\
         1,1,a,GRBM_COUNT,1e4,100,900\n",
        // The statistics of kernels.
        "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev\n\
         \"gemm(int, int)\",4,4000,1000.0,80.0,900,1200,141.4\n",
        // perf's intervals.
        "0.100,3200,,amdgpu_pmu/sq_waves/,100000000,100.00,,\n\
         0.200,<not counted>,,amdgpu_pmu/sq_waves/,0,0.00,,\n",
        // The listing of a thread trace, as CSV and as JSON.
        "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n\
         1,256,s_waitcnt vmcnt(0),4,800,790,0,a.hip:3\n",
        r#"{"code": [["s_waitcnt vmcnt(0)", 0, 1, "a.hip:3 -> b.h:9", 1, 256, 4, 800, 790, 0]]}"#,
        // PC samples, as CSV and as JSON.
        "Sample_Timestamp,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n\
         5,s_waitcnt vmcnt(0),a.hip:3,0,WAITCNT\n\
         9,\"v_mov_b32 v0, 1\",,1,NONE\n",
        r#"{"rocprofiler-sdk-tool": [{
            "agents": {},
            "strings": {"pc_sample_instructions": ["s_barrier"]},
            "buffer_records": {"pc_sample_host_trap": [
                {"record": {"pc": {"code_object_id": 1}}, "inst_index": 0}]}}]}"#,
        // A marker whose name has quotes that are not escaped.
        "Domain,Function,Thread_Id,Start_Timestamp,End_Timestamp\n\
         MARKER_CORE_API,\"{\"a\", \"b\"}\",1,100.5,900\n",
        // Two runs of perf in one file.
        "# started on Mon\n\
         1,,sq_waves [amdgpu_pmu1],5,100.00,,\n\
         # started on Tue\n\
         2,,amdgpu_pmu/sq_waves/,5,100.00,,\n",
    ])
}

/// Two ranks in one file, with an event of each category.
const PYTORCH_TRACE: &str = r#"{"traceEvents": [
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":1,"tid":1,"ts":10,"dur":900},
{"ph":"X","cat":"python_function","name":"a/b/c.py(3): f","pid":1,"tid":1,"ts":11,"dur":800},
{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":12,"dur":9,"args":{
 "Input Dims":[[2,3],[3,4]],"Input type":["float","float"],"Input Strides":[[3,1],[1,3]]}},
{"ph":"X","cat":"cuda_runtime","name":"hipLaunchKernel","pid":1,"tid":1,"ts":13,"dur":2,"args":{
 "correlation":1,"grid":[4,1,1],"block":[64,1,1]}},
{"ph":"X","cat":"cuda_runtime","name":"hipMemcpy","pid":1,"tid":1,"ts":30,"dur":400,"args":{
 "correlation":2}},
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":0,"ts":20.5,"dur":9,"args":{"correlation":1}},
{"ph":"X","cat":"gpu_memcpy","name":"HtoD","ts":300,"dur":90,"args":{"correlation":2,"bytes":8}},
{"ph":"X","cat":"kernel","name":"nccl","ts":500,"dur":90,"args":{"Collective name":"allreduce"}},
{"ph":"X","cat":"kernel","name":"nccl","ts":550,"dur":40,"args":{"Collective name":"allreduce",
 "rank":1}}],
"deviceProperties":[{"name":"MI300X","computeMajor":9,"computeMinor":4,"numSms":304,"warpSize":64}],
"distributedInfo":{"rank":0}}"#;

pub(crate) fn pytorch_traces() -> Vec<Vec<u8>> {
    from_texts(&[PYTORCH_TRACE])
}

/// Encodes a field of a protocol buffer that has a short text or message.
fn bytes_field(number: u32, content: &[u8]) -> Vec<u8> {
    [
        &varint((number << 3) | 2),
        &varint(content.len() as u32),
        content,
    ]
    .concat()
}

fn number_field(number: u32, value: u32) -> Vec<u8> {
    [varint(number << 3), varint(value)].concat()
}

/// Encodes a number of at most 14 bits.
fn varint(value: u32) -> Vec<u8> {
    match value {
        0..0x80 => vec![value as u8],
        _ => vec![value as u8 | 0x80, (value >> 7) as u8],
    }
}

/// Returns a trace of rocprofv3 with a launch, its kernel and a copy.
pub(crate) fn perfetto_traces() -> Vec<Vec<u8>> {
    // These are the numbers of Perfetto's fields, and of the two types of an event.
    const PACKET: u32 = 1;
    const TIMESTAMP: u32 = 8;
    const TRACK_EVENT: u32 = 11;
    const ANNOTATION: u32 = 4;
    const ANNOTATION_NAME: u32 = 10;
    const ANNOTATION_NUMBER: u32 = 3;
    const TYPE: u32 = 9;
    const CATEGORY: u32 = 22;
    const NAME: u32 = 23;
    const BEGIN: u32 = 1;
    const END: u32 = 2;

    let packet = |ns, event: &[Vec<u8>]| {
        let event = bytes_field(TRACK_EVENT, &event.concat());
        bytes_field(PACKET, &[number_field(TIMESTAMP, ns), event].concat())
    };
    let correlation = [
        bytes_field(ANNOTATION_NAME, b"corr_id"),
        number_field(ANNOTATION_NUMBER, 1),
    ];
    // A trace is recognised by the name of its source, near its start.
    let mut trace = packet(0, &[bytes_field(NAME, b"track_event")]);
    for (start_ns, category, name) in [
        (100, "hip_api", "hipLaunchKernel"),
        (200, "kernel_dispatch", "saxpy"),
        (300, "memory_copy", "MEMORY_COPY_HOST_TO_DEVICE"),
    ] {
        let begin = [
            number_field(TYPE, BEGIN),
            bytes_field(CATEGORY, category.as_bytes()),
            bytes_field(NAME, name.as_bytes()),
            bytes_field(ANNOTATION, &correlation.concat()),
        ];
        trace.extend(packet(start_ns, &begin));
        trace.extend(packet(start_ns + 50, &[number_field(TYPE, END)]));
    }
    vec![trace]
}

pub(crate) fn families() -> Vec<Vec<u8>> {
    from_texts(&["sampling = top_[pk]|^argmax\n# Ours.\ncollective = ring\n"])
}

const DEFINITIONS_AS_LIST: &str = "\
rocprofiler-sdk:
  counters:
    - name: A
      definitions:
        - architectures: [gfx1201]
          expression: B*2
    - name: B
      definitions:
        - architectures: [gfx12, gfx1201]
          block: SQ
          event: 4
";

const DEFINITIONS_AS_MAP: &str = "\
A:
  architectures:
    gfx12/gfx1201:
      expression: reduce(SQ_WAVES,min)
  description: a
";

const DEFINITIONS_AS_XML: &str = r#"<gfx12>
<metric name="A" block=SQ event=4 descr="a"></metric>
</gfx12>
<gfx1201 base="gfx12">
<metric name=B expr=sum(A,4)/2></metric>
</gfx1201>
"#;

pub(crate) fn metrics() -> Vec<Vec<u8>> {
    from_texts(&[
        "a=100*reduce(select(SQ_WAVES,[DIMENSION_SHADER_ENGINE=[0,1]]),sum)\
         /(reduce(GRBM_COUNT,max)-1.5e3),l2_hit_percent",
        "reduce(accumulate(SQ_INST_LEVEL_LDS,HIGH_RES),avr,[DIMENSION_WGP])/duration_s",
        DEFINITIONS_AS_LIST,
        DEFINITIONS_AS_MAP,
        DEFINITIONS_AS_XML,
    ])
}

pub(crate) fn derived_counters() -> Vec<Vec<u8>> {
    from_texts(&[
        "_c := max[select[select[A, 0, axis=XCC], 0:2:1, axis=SE], axis=CU] + 0.001 # a\n\
         B% := 100 * sum[A, axis=[XCC,SE]] / _c",
        "x := T:1 <= mean[A] | min(A, 2, -linear(4)) == 1 & min[A] > 3",
        "x := delta[remove[T:1, -1]] * linear(2)",
    ])
}

pub(crate) fn events() -> Vec<Vec<u8>> {
    from_texts(&[
        "{gl2c_hit,amdgpu_pmu/gl2c_miss,sa=1,name=a/}:D,\
         sq_waves,se=1,by_se,block=SQ,select=4,accumulate=1",
        "amdgpu_pmu_1/config=30,config1=0x0100/,\
         amdgpu_pmu*/ta_busy,xcc=1,cu=9,aggregate/D,tcc_hit/inst=3/",
    ])
}
