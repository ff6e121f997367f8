//! The tools, their arguments, and the bounds of their answers.

use std::path::PathBuf;

use gpmu_export::table::Cell;
use rmcp::model::{Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Map, Value, json};

const USUAL_ROWS: usize = 30;
const MAX_ROWS: usize = 200;
const MAX_PAGE_BYTES: usize = 24 << 10;
const MAX_CHARACTERS: usize = 600;

/// The arguments of all tools.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Call {
    pub(super) path: PathBuf,
    pub(super) baseline: PathBuf,
    pub(super) run: Option<u32>,
    pub(super) wave: Option<usize>,
    pub(super) from: Option<u64>,
    pub(super) to: Option<u64>,
    pub(super) kernel: Option<String>,
    pub(super) definitions: String,
    offset: usize,
    limit: Option<usize>,
    pub(super) command: Vec<String>,
    pub(super) kind: String,
    pub(super) window_ms: Option<u32>,
}

#[rustfmt::skip]
const ARGUMENTS: [(&str, &str, &str); 13] = [
    ("path", "string", "A recording, a thread trace's folder, an .rgp file, or a profiler's output"),
    ("baseline", "string", "The capture to compare with"),
    ("run", "integer", "The thread trace's number, as open lists them; by default the largest"),
    ("wave", "integer", "Only this traced wave, from 0"),
    ("from", "integer", "Only from this cycle on"),
    ("to", "integer", "Only before this cycle"),
    ("kernel", "string", "Only the kernels with this in their name"),
    ("definitions", "string", "Lines of 'name := expression', in Compute Viewer's language"),
    ("offset", "integer", "The first row, from 0"),
    ("limit", "integer", "At most so many rows, up to 200"),
    ("command", "array", "The program and its arguments; no shell reads them"),
    ("kind", "string", "thread-trace (HIP, through rocprofv3), vulkan (each submit in a window), or vulkan-frames (one frame a trigger)"),
    ("window_ms", "integer", "How long each trigger captures for; 2000 by default"),
];

/// The name, the description, the arguments that it needs, and the others.
#[rustfmt::skip]
const TOOLS: [(&str, &str, &str, &str); 11] = [
    ("open", "Reads a capture again, and lists its thread traces and its problems", "path", "offset limit"),
    ("summary", "Says what stands out in a capture, with the evidence and the next step", "path", "run"),
    ("kernels", "Lists the kernels by their time, with their occupancy", "path", "run kernel offset limit"),
    ("hotspots", "Lists a thread trace's instructions by the cycles that no other work hid", "path", "run wave from to offset limit"),
    ("source", "Lists the lines of source that ran, with their cycles", "path", "run wave from to offset limit"),
    ("isa", "Lists instructions in order of address, with their cycles if there is a thread trace", "path", "run wave from to kernel offset limit"),
    ("counters", "Lists counters and metrics: for each kernel of a recording, or over a thread trace", "path", "run kernel definitions offset limit"),
    ("diff", "Compares a capture with a baseline: by instruction if both are thread traces, or else by kernel", "path baseline", "run offset limit"),
    ("profile_start", "Starts a program, ready to capture into the folder at path", "path command kind", "kernel window_ms"),
    ("profile_trigger", "Captures from the program that was started", "", ""),
    ("profile_stop", "Ends that program, and says what was captured", "", ""),
];

pub(super) fn all() -> Vec<Tool> {
    let tool = |(name, description, needed, others): (&'static str, &'static str, &str, &str)| {
        let own = ARGUMENTS.iter().filter(|(argument, ..)| {
            needed
                .split(' ')
                .chain(others.split(' '))
                .any(|own| own == *argument)
        });
        let schema = |&(argument, kind, description): &(&str, &str, &str)| {
            let items = (kind == "array").then(|| ("items".to_owned(), json!({"type": "string"})));
            (
                argument.to_owned(),
                [
                    ("type".into(), kind.into()),
                    ("description".into(), description.into()),
                ]
                .into_iter()
                .chain(items)
                .collect::<Map<_, _>>()
                .into(),
            )
        };
        let schema = [
            ("type", json!("object")),
            ("properties", own.map(schema).collect::<Map<_, _>>().into()),
            ("required", needed.split_whitespace().collect()),
        ];
        Tool::new(
            name,
            description,
            schema
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value))
                .collect::<Map<_, _>>(),
        )
        .annotate(ToolAnnotations::new().read_only(!name.starts_with("profile")))
    };
    TOOLS.into_iter().map(tool).collect()
}

/// Cuts long texts and long lists, and leaves out what is missing.
pub(super) fn bounded(value: Value) -> Value {
    match value {
        Value::String(text) if text.len() > MAX_CHARACTERS => text
            .chars()
            .take(MAX_CHARACTERS)
            .chain(['…'])
            .collect::<String>()
            .into(),
        Value::Array(items) => items.into_iter().take(MAX_ROWS).map(bounded).collect(),
        Value::Object(fields) => Value::Object(
            fields
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key, bounded(value)))
                .collect(),
        ),
        other => other,
    }
}

impl Call {
    /// The rows that are asked for, as far as they fit.
    pub(super) fn page(&self, rows: Vec<Vec<Cell>>) -> Value {
        let (total, mut bytes) = (rows.len(), 0);
        let wanted = rows
            .into_iter()
            .skip(self.offset)
            .take(self.limit.unwrap_or(USUAL_ROWS).clamp(1, MAX_ROWS));
        let objects = wanted.map(|row| {
            bounded(Value::Object(
                row.into_iter()
                    .map(|(name, value)| (name.into(), value))
                    .collect(),
            ))
        });
        let page: Vec<Value> = objects
            .take_while(|row| {
                let before = bytes;
                bytes += row.to_string().len();
                before < MAX_PAGE_BYTES
            })
            .collect();
        let next = Some(self.offset.saturating_add(page.len())).filter(|&next| next < total);
        json!({"total": total, "next_offset": next, "rows": page})
    }
}
