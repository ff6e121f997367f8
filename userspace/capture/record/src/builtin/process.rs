//! Adds the kernels, dispatches, copies and labels of one connection to the profile.

use std::collections::HashMap;
use std::sync::Arc;

use gpmu_code::occupancy::Resources;
use gpmu_code::{CodeObject, name};
use gpmu_profile::{CopyOrigin, Dispatch, FILL, Launch, Name, Profile, Scope, Transfer};
use gpmu_wire::{Direction, Times, vulkan};

use crate::MAX_STORED;

/// A kernel that a process has described.
#[derive(Clone, Copy)]
struct Kernel {
    name: Name,
    /// What the kernel's code object says that it uses.
    compiled: Option<Resources>,
    memory: Memory,
}

/// Where the LDS and the scratch of a kernel's dispatches are given.
#[derive(Clone, Copy)]
enum Memory {
    InPacket,
    /// A shader's are fixed, and only its driver may know them.
    OfShader(Option<vulkan::Statistics>),
}

/// What one process has described, by the ids that it gave.
#[derive(Default)]
pub(super) struct Process {
    pub(super) pid: u32,
    /// The index of each GPU in the profile.
    pub(super) gpus: HashMap<u32, u16>,
    pub(super) code: HashMap<u32, Arc<CodeObject>>,
    kernels: HashMap<u32, Kernel>,
    pub(super) has_queue: bool,
    pub(super) has_said_goodbye: bool,
}

impl Process {
    pub(super) fn add_kernel(
        &mut self,
        id: u32,
        symbol: &str,
        code: Option<u32>,
        profile: &mut Profile,
    ) {
        let object = code.and_then(|code| self.code.get(&code));
        let mut kernels = object.iter().flat_map(|object| &object.kernels);
        let compiled = kernels.find(|kernel| name::plain(&kernel.symbol) == name::plain(symbol));
        let kernel = Kernel {
            name: profile.names.add(&name::demangle(symbol)),
            compiled: compiled.map(|kernel| kernel.resources),
            memory: Memory::InPacket,
        };
        self.kernels.insert(id, kernel);
    }

    pub(super) fn add_shader(
        &mut self,
        shader: &vulkan::Shader,
        object: Option<CodeObject>,
        profile: &mut Profile,
    ) {
        if let Some(object) = object {
            profile.add_code(object);
        }
        let kernel = Kernel {
            name: profile.names.add(&shader.name),
            compiled: shader.statistics.map(|used| Resources {
                vgpr: used.vgpr,
                sgpr: used.sgpr,
                wave: Some(used.wave),
                ..Resources::default()
            }),
            memory: Memory::OfShader(shader.statistics),
        };
        self.kernels.insert(shader.id, kernel);
    }

    pub(super) fn add_label(&self, label: &vulkan::Label, profile: &mut Profile) {
        if !are_valid(&label.times) {
            profile.problem("a tracer sent a label whose times are not valid");
            return;
        }
        let scope = Scope {
            name: profile.names.add(&label.name),
            pid: self.pid,
            tid: Scope::label_thread(self.pid, label.queue),
            start_ns: label.times.start_ns,
            end_ns: label.times.end_ns,
        };
        profile.scopes.push(scope);
    }

    /// Adds a dispatch, and returns the name of its kernel.
    pub(super) fn add_dispatch(
        &self,
        report: &gpmu_wire::Dispatch,
        profile: &mut Profile,
    ) -> Option<Name> {
        let Some((kernel, &gpu)) = self
            .kernels
            .get(&report.kernel)
            .zip(self.gpus.get(&report.gpu))
        else {
            profile.problem("a tracer sent a dispatch of an unknown kernel or GPU");
            return None;
        };
        let [lds_bytes, scratch_bytes] = match kernel.memory {
            Memory::InPacket => [report.shape.lds_bytes, report.shape.scratch_bytes].map(Some),
            Memory::OfShader(Some(used)) => [used.lds_bytes, used.scratch_bytes].map(Some),
            Memory::OfShader(None) => [None; 2],
        };
        let launch = profile.add_launch(Launch {
            name: kernel.name,
            gpu,
            queue: report.queue,
            pid: self.pid,
            tid: report.origin.tid,
            workgroup: report.shape.workgroup,
            lds_bytes,
            scratch_bytes,
            vgpr: kernel.compiled.map(|used| used.vgpr),
            agpr: kernel.compiled.map(|used| used.agpr),
            sgpr: kernel.compiled.map(|used| used.sgpr),
            wave: kernel.compiled.and_then(|used| used.wave),
        });
        let times = report.times.filter(are_valid).unwrap_or_default();
        let dispatch = Dispatch {
            start_ns: times.start_ns,
            end_ns: times.end_ns,
            launch,
            id: report.id,
            correlation: 0,
            grid: report.shape.grid,
        };
        profile.add_dispatch(dispatch, storable(report.origin.launched_ns));
        Some(kernel.name)
    }

    pub(super) fn add_copy(&self, report: &gpmu_wire::Copy, profile: &mut Profile) {
        if !are_valid(&report.times) {
            profile.problem("a tracer sent a copy whose times are not valid");
            return;
        }
        let copy = Transfer {
            direction: profile.names.add(direction_name(report.direction)),
            start_ns: report.times.start_ns,
            end_ns: report.times.end_ns,
            bytes: report.bytes.and_then(storable),
        };
        let mut origin = CopyOrigin::default();
        origin.gpu = report.gpu.and_then(|id| self.gpus.get(&id).copied());
        origin.tid = report.origin.tid;
        origin.launched_ns = storable(report.origin.launched_ns);
        profile.add_copy(copy, origin);
    }
}

fn storable(number: u64) -> Option<u64> {
    (number <= MAX_STORED).then_some(number)
}

fn are_valid(times: &Times) -> bool {
    times.start_ns <= times.end_ns && times.end_ns <= MAX_STORED
}

fn direction_name(direction: Direction) -> &'static str {
    match direction {
        Direction::HostToHost => "host_to_host",
        Direction::HostToDevice => "host_to_device",
        Direction::DeviceToHost => "device_to_host",
        Direction::DeviceToDevice => "device_to_device",
        Direction::Fill => FILL,
    }
}
