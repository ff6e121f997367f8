//! The traces of PyTorch's profiler (Kineto), which vLLM and SGLang write too.
//!
//! A trace is in Chrome's JSON, and is usually that of one rank. It can have gigabytes, so each
//! event is reduced at once to what the profile needs, and its pages are then given back.
//!
//! The times stay as the file has them. Their base, `baseTimeNanoseconds`, changes only once in
//! three months, so the ranks of a job have the same one.

mod event;
mod header;
mod process;
mod scan;
mod tensors;

use std::collections::BTreeMap;

use gpmu_text::thousands;
use serde_json::value::RawValue;

use self::event::Event;
use self::header::{Header, rank_in_name};
use self::process::{Category, Process};
use self::scan::{Scanner, Sink, Stop, find_events};
use crate::error::ReadError;
use crate::import::agents::Agent;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{Part, Source};
use crate::input::{InputFile, Mapped};

/// So many events that are left out get a warning each. The others are only counted.
const MAX_NAMED_EVENTS: usize = 3;
/// Lines are counted in pieces of this size, so that the file need not be in memory.
const COUNTED_BYTES: usize = 4 << 20;
/// The last of so many ranks in one file stands for all later ones.
const MAX_RANK: u64 = 65_535;

const OF_ANOTHER_TOOL: &str = "it is in Chrome's JSON, but has no events of PyTorch's profiler; \
    of rocprof, give results.db or results.csv, and of RPD the .rpd file";

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Resemblance(is_chrome_trace)],
    import,
    is_companion: None,
};

fn is_chrome_trace(file: &InputFile) -> bool {
    if file.head.trim_ascii_start().starts_with(b"[") {
        return file.head_contains("\"ph\"");
    }
    // The folder of a thread trace has thousands of large JSON files.
    let folder = file.folder().file_name().unwrap_or_default();
    if !file.is_json() || folder.to_string_lossy().starts_with("ui_output") {
        return false;
    }
    let names_events = |text: Mapped| find_events(&text).is_some();
    file.head_contains("\"deviceProperties\"") || file.map().is_ok_and(names_events)
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let text = file.map()?;
    let mut trace = Trace {
        file,
        header: Header::default(),
        processes: BTreeMap::new(),
        left_out: Vec::new(),
        left_out_count: 0,
        header_fault: None,
    };
    let outcome = Scanner::new(&text, file.text_start).scan(&mut trace);

    if let Some(offset) = trace.header_fault {
        let place = place_of(offset, &text);
        let warning =
            format!("its header is malformed at {place}, and the rest of that is not read");
        import.profile.problem(file.warning(warning));
    }
    for LeftOut { offset, why } in &trace.left_out {
        let place = place_of(*offset, &text);
        let warning = format!("the event at {place} is left out: {why}");
        import.profile.problem(file.warning(warning));
    }
    if trace.left_out_count > trace.left_out.len() {
        let count = thousands(trace.left_out_count as u64);
        let warning = format!("{count} events in all are left out");
        import.profile.problem(file.warning(warning));
    }
    if trace.processes.is_empty() && trace.left_out.is_empty() && outcome.is_ok() {
        import.unread.add(file, OF_ANOTHER_TOOL);
    }
    import.parts.parts.extend(trace.into_parts());

    outcome.map_err(|stop| {
        ReadError::format(match stop {
            Stop::Cut(offset) => format!(
                "it is cut short at {}, and what comes before is read; the profiler writes the \
                 kernels last, so copy the file again if you can",
                place_of(offset, &text)
            ),
            Stop::Malformed(offset) => format!(
                "its JSON is malformed at {}, and only what comes before is read",
                place_of(offset, &text)
            ),
        })
    })
}

/// Names a place by its line, and also by its byte, since many traces have only one line.
fn place_of(offset: usize, text: &Mapped) -> String {
    let mut line = 1;
    for start in (0..offset).step_by(COUNTED_BYTES) {
        let piece = start..offset.min(start + COUNTED_BYTES);
        line += memchr::memchr_iter(b'\n', &text[piece.clone()]).count();
        text.release(piece);
    }
    format!("line {line}, byte {offset}")
}

struct LeftOut {
    offset: usize,
    why: String,
}

/// What has been read of one file.
struct Trace<'a> {
    file: &'a InputFile,
    header: Header,
    /// The events, by the rank that they name. Only those of a merged trace name one.
    processes: BTreeMap<Option<u32>, Process>,
    left_out: Vec<LeftOut>,
    left_out_count: usize,
    /// The offset from which the header could not be read.
    header_fault: Option<usize>,
}

impl<'text> Sink<'text> for Trace<'_> {
    fn member(&mut self, name: &str, value: &'text RawValue) {
        self.header.read(name, value);
    }

    #[inline]
    fn event(&mut self, event: &Event<'text>, offset: usize) {
        if event.ph.json() != "\"X\"" {
            return;
        }
        let Some(category) = Category::of(event.cat.json().trim_matches('"')) else {
            return;
        };
        let Some(span) = event.span() else {
            return self.malformed(offset, "its ts or its dur is no time".into());
        };
        let rank = event.args.as_ref().and_then(|args| args.rank.number());
        let process = self
            .processes
            .entry(rank.map(|rank| rank.min(MAX_RANK) as u32));
        let process = process.or_insert_with(|| Process::new(Part::new(self.file, Source::Json)));
        process.add(category, event, span);
    }

    fn malformed(&mut self, offset: usize, why: String) {
        self.left_out_count += 1;
        if self.left_out.len() < MAX_NAMED_EVENTS {
            self.left_out.push(LeftOut { offset, why });
        }
    }

    fn malformed_header(&mut self, offset: usize) {
        self.header_fault = Some(offset);
    }
}

impl Trace<'_> {
    fn into_parts(self) -> Vec<Part> {
        let rank_of_file = self.header.rank.or(rank_in_name(&self.file.name()));
        let mut parts = Vec::new();
        for (rank, process) in self.processes {
            let mut part = process.finish();
            part.rank = rank.or(rank_of_file);
            for &number in &part.gpu_numbers {
                let mut device = self.header.device(number);
                if let Some(rank) = part.rank {
                    device.set_rank(rank);
                }
                part.agents.push(Agent::new(device, Some(number)));
            }
            parts.push(part);
        }
        parts
    }
}
