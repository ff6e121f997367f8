//! The target for what a tracer sends to the recorder. The input is all that one process sends.

use std::io;

use gpmu_metrics::{Gpu, Library};
use gpmu_profile::Profile;
use gpmu_record::builtin::{self, GpuPlan, Intake, Plan};
use gpmu_record::counting::DispatchGroups;
use gpmu_wire::{
    Copy, Direction, Dispatch, Loss, Notice, Origin, Question, Report, Results, Times, frame,
    vulkan,
};

use crate::{devices, seeds};

const CHIP: &str = "gfx942";
const GPU: u32 = 7;
const QUEUE: u32 = 1;
const KERNEL: u32 = 2;
const CODE: u32 = 3;

fn plan() -> Plan {
    let topology = devices::small_instinct().topology;
    let metrics = ["waves".to_owned()];
    let gpu = Gpu::new(CHIP);
    let groups = DispatchGroups::new(&Library::default(), &metrics, &gpu, topology.arch());
    let gpu = GpuPlan::new(GPU, topology, groups.expect("a built-in metric"));
    Plan {
        gpus: vec![gpu.expect("a plan that fits")],
        ..Plan::default()
    }
}

pub(crate) fn run(input: &[u8]) -> bool {
    let mut profile = Profile::default();
    let mut intake = Intake::default();
    builtin::serve(input, io::sink(), &plan(), |message| {
        intake.add(0, message, &mut profile);
    });
    intake.finish(true, &mut profile);

    // The file must take whatever has been accepted.
    let folder = gpmu_scratch::folder().expect("a temporary folder");
    let path = folder.path().join("profile.gpmu");
    gpmu_profile::store::save(&profile, &path, false).expect("a profile that can be stored");
    !profile.counts.is_empty()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let times = Times {
        start_ns: 1000,
        end_ns: 6000,
    };
    let dispatch = Dispatch {
        id: 1,
        kernel: KERNEL,
        gpu: GPU,
        queue: QUEUE,
        times: Some(times),
        results: Some(Results {
            group: 0,
            dwords: vec![1; 512],
        }),
        ..Dispatch::default()
    };
    let reports = [
        Report::Hello {
            version: gpmu_wire::VERSION,
            pid: 10,
            is_simulated: true,
        },
        Report::Queue,
        Report::Question(Question::Gpu(GPU)),
        Report::Question(Question::Queue {
            number: QUEUE,
            gpu: GPU,
            address: 0x1000,
        }),
        Report::Question(Question::Kernel("_Z5scalePf.kd".into())),
        Report::Gpu {
            id: GPU,
            chip: CHIP.into(),
        },
        Report::Code {
            id: CODE,
            uri: "file:///program#offset=4096&size=100".into(),
        },
        Report::Kernel {
            id: KERNEL,
            symbol: "_Z5scalePf.kd".into(),
            code: Some(CODE),
        },
        Report::Dispatch(dispatch),
        Report::Copy(Copy {
            direction: Direction::HostToDevice,
            bytes: Some(4096),
            gpu: Some(GPU),
            origin: Origin::default(),
            times,
        }),
        Report::VulkanGpu(vulkan::Gpu {
            name: "AMD Radeon RX 7900 XTX (RADV NAVI31)".into(),
            address: Some("0000:03:00.0".into()),
        }),
        Report::Shader(vulkan::Shader {
            id: KERNEL + 1,
            name: "blur".into(),
            workgroup: [64, 1, 1],
            statistics: Some(vulkan::Statistics::default()),
        }),
        Report::Label(vulkan::Label {
            name: "frame".into(),
            queue: QUEUE,
            times,
        }),
        Report::Lost(Loss::BufferFull, 3),
        Report::Notice(Notice::Panic("an index is wrong".into())),
        Report::Goodbye,
    ];
    // The last is a plain ELF file, as ROCr loads it.
    let code = seeds::code_objects().pop().unwrap_or_default();
    let mut stream = Vec::new();
    for report in &reports {
        let is_code = matches!(report, Report::Code { .. } | Report::Shader(_));
        frame::write(&mut stream, report, if is_code { &code } else { &[] });
    }
    vec![stream]
}
