//! The route `trail`: what to call each thing on the path from the run down to a line of source.

use gpmu_session::report::SENTENCE_NAME_WIDTH;
use gpmu_session::table::{clip, kernel_labels};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use crate::error::Result;
use crate::run::LoadedRun;

/// An instruction is cut to this many characters.
const INSTRUCTION_WIDTH: usize = 32;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct TrailRequest {
    /// The name of the chosen kernel. In a thread trace, the default is the kernel that it is of.
    kernel: String,
    /// The index of the chosen call among the dispatches.
    call: Option<usize>,
    /// Whether the page shows the thread trace.
    in_trace: bool,
    /// The index of the chosen line of that trace's listing.
    line: Option<usize>,
}

/// The names of the chosen things. Each is null if none is chosen, or if there is no such thing.
#[derive(Default, Serialize, TS)]
pub(super) struct Trail {
    /// The kernel's whole name.
    kernel: Option<String>,
    kernel_label: Option<String>,
    /// The call's position among those of its kernel, from 1.
    call_number: Option<usize>,
    /// The number of the step that the call is in.
    step: Option<u32>,
    /// The instruction's address and text.
    instruction: Option<String>,
    source: Option<SourcePlace>,
}

/// The innermost place of an instruction in the source.
#[derive(Serialize, TS)]
struct SourcePlace {
    /// The index of the file, as the route `source` lists them.
    file: Option<usize>,
    path: String,
    line: u32,
}

pub(super) fn trail(context: &Context<'_>, request: TrailRequest) -> Result<Trail> {
    let mut trail = Trail::default();
    if !request.kernel.is_empty() {
        trail.kernel = Some(request.kernel);
    }
    if let Some(index) = request.call {
        add_call(context, index, &mut trail);
    }
    if request.in_trace {
        add_instruction(context.run()?, request.line, &mut trail);
    }
    let label = |name: &String| kernel_labels(&[name], SENTENCE_NAME_WIDTH).concat();
    trail.kernel_label = trail.kernel.as_ref().map(label);
    Ok(trail)
}

fn add_call(context: &Context<'_>, index: usize, trail: &mut Trail) {
    let session = &context.capture.session;
    let profile = session.kernel_profile();
    let Some(dispatch) = profile.dispatches.get(index) else {
        return;
    };
    let kernel = profile.names.get(profile.launch(dispatch).name);
    let mut calls = session.calls_of(kernel).calls.into_iter();
    trail.call_number = calls
        .find(|call| call.index == index)
        .map(|call| call.number);
    trail.kernel = Some(kernel.into());
    let steps = context.capture.recording().items.steps;
    trail.step = steps.step_of_call.get(index).copied().flatten();
}

fn add_instruction(run: &LoadedRun, index: Option<usize>, trail: &mut Trail) {
    let kernels = &run.summary.kernels;
    let line = index.and_then(|index| run.trace.lines.get(index));
    if trail.call_number.is_none() {
        let of_line = line.and_then(|line| kernels.iter().find(|name| **name == *line.function));
        trail.kernel = match kernels.as_slice() {
            [only] => Some(only.clone()),
            _ => of_line.cloned(),
        };
    }
    let Some(line) = line else {
        return;
    };
    let text = clip(&line.shown(), INSTRUCTION_WIDTH);
    trail.instruction = Some(match line.address() {
        Some(pc) => format!("{:#x} {text}", pc.vaddr),
        None => text,
    });
    trail.source = line.stack.first().map(|frame| SourcePlace {
        file: run.source_file_index(&frame.file),
        path: frame.file.clone(),
        line: frame.line,
    });
}
