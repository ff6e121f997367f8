//! rocprofv3's `.pftrace`, which is in Perfetto's format.
//!
//! Each dispatch, copy and call is a slice. Its category tells which it is, and its annotations
//! have what the CSV has in columns. The file does not describe the GPUs.

mod proto;
mod slices;

use prost::Message;

use self::proto::{PACKET_KEY, TracePacket};
use self::slices::{Slice, SliceReader};
use crate::error::ReadError;
use crate::import::agents::Numbering;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{ApiCall, CopyRecord, Part, Source};
use crate::import::producer::lists_gpus_of;
use crate::input::{InputFile, ReadPages};
use crate::model::{Dispatch, Launch};

const EXTENSIONS: [&str; 3] = [".pftrace", ".perfetto-trace", ".proto"];
const OF_ANOTHER_TOOL: &str = "it is a Perfetto trace with no kernels, copies or calls of \
    rocprofv3; give the file that it was made from";

const TID: &[&str] = &["tid"];
const CORRELATION: &[&str] = &["corr_id"];
const AGENT: &[&str] = &["agent"];
const SOURCE: &[&str] = &["src_agent"];
const DESTINATION: &[&str] = &["dst_agent"];

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Signature(is_perfetto)],
    import,
    is_companion: Some(lists_gpus_of),
};

/// A trace that Perfetto's library wrote has its settings near the start, which name the source.
fn is_perfetto(file: &InputFile) -> bool {
    let name = file.name();
    let has_extension = EXTENSIONS.iter().any(|ending| name.ends_with(ending));
    let names_its_source = file.is_binary() && file.head_contains("track_event");
    file.head.first() == Some(&PACKET_KEY) && (has_extension || names_its_source)
}

/// The reason why the reading of a trace stopped before its end.
#[derive(Debug, thiserror::Error)]
enum Damage {
    #[error("it is cut short in the packet at byte {0}; what comes before is read")]
    Cut(usize),
    #[error("there is no packet at byte {0}; what comes before is read")]
    NoPacket(usize),
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let mut part = Part::new(file, Source::Perfetto);
    let outcome = read_packets(file, &mut part);
    let events = &part.events;
    let is_empty = events.dispatches.is_empty() && events.calls.is_empty();
    if is_empty && events.span().is_none() && outcome.is_ok() {
        import.unread.add(file, OF_ANOTHER_TOOL);
        return Ok(());
    }
    import.parts.parts.push(part);
    outcome
}

fn read_packets(file: &InputFile, part: &mut Part) -> Result<(), ReadError> {
    let bytes = file.map()?;
    let mut pages = ReadPages::new(&bytes);
    let mut reader = SliceReader::default();
    let mut rest: &[u8] = &bytes;
    while !rest.is_empty() {
        let offset = bytes.len() - rest.len();
        pages.advance_to(offset);
        let packet = split_packet(&mut rest, offset).map_err(ReadError::format)?;
        match TracePacket::decode(packet) {
            Ok(packet) => {
                if let Some(slice) = reader.read(packet) {
                    add_slice(&slice, reader.pid, part);
                }
            }
            Err(why) => part.warn(format_args!(
                "the packet at byte {offset} is left out: {why}"
            )),
        }
    }
    Ok(())
}

/// Takes the packet off the start of `rest`, which is at `offset` in the file.
fn split_packet<'a>(rest: &mut &'a [u8], offset: usize) -> Result<&'a [u8], Damage> {
    let mut after_key = rest
        .strip_prefix(&[PACKET_KEY])
        .ok_or(Damage::NoPacket(offset))?;
    let length = prost::decode_length_delimiter(&mut after_key).or(Err(Damage::Cut(offset)))?;
    let (packet, after) = after_key
        .split_at_checked(length)
        .ok_or(Damage::Cut(offset))?;
    *rest = after;
    Ok(packet)
}

fn add_slice(slice: &Slice, pid: u32, part: &mut Part) {
    let agents = [AGENT, SOURCE, DESTINATION];
    if agents
        .iter()
        .any(|agent| slice.has_text_starting(agent, "GPU"))
    {
        part.numbering = Numbering::Gpu;
    }
    let tid = slice.short(TID).unwrap_or(0);
    let correlation = slice.short(CORRELATION).unwrap_or(0);
    match &*slice.category {
        "kernel_dispatch" => add_dispatch(slice, pid, part),
        "memory_copy" => part.add_copy(CopyRecord {
            direction: &slice.name,
            span: slice.span,
            bytes: slice.number(&["copy_bytes"]),
            source: slice.number(SOURCE),
            destination: slice.number(DESTINATION),
            tid,
            correlation,
            launched_ns: None,
        }),
        // ROCTx's functions that are neither a range nor a mark are listed under their own names.
        "marker_api" if slice.name.starts_with("roctx") => {}
        "marker_api" => part.add_scope(&slice.name, pid, tid, slice.span),
        domain if domain.ends_with("_api") => part.add_call(ApiCall {
            domain,
            name: &slice.name,
            pid,
            tid,
            correlation,
            span: slice.span,
        }),
        _ => {}
    }
}

/// The file has only the work-items of a whole grid and workgroup, and not their axes.
fn add_dispatch(slice: &Slice, pid: u32, part: &mut Part) {
    if slice.has_counters() {
        part.warn("its counters are not read; run rocprofv3 with --output-format csv or rocpd");
    }
    let size = |name| slice.short(&[name]).map_or([0; 3], |items| [items, 1, 1]);
    let launch = Launch {
        name: part.events.names.add(&slice.name),
        gpu: part.gpu_index(slice.number(AGENT).unwrap_or(0)),
        queue: slice.short(&["queue"]).unwrap_or(0),
        pid,
        tid: slice.short(TID).unwrap_or(0),
        workgroup: size("workgroup_size"),
        lds_bytes: slice.short(&["group_segment_size", "LDS_Block_Size"]),
        scratch_bytes: slice.short(&["private_segment_size", "Scratch_Size"]),
        vgpr: slice.short(&["VGPR_Count"]),
        agpr: slice.short(&["Accum_VGPR_Count"]),
        sgpr: slice.short(&["SGPR_Count"]),
        wave: None,
    };
    let dispatch = Dispatch {
        start_ns: slice.span.start_ns,
        end_ns: slice.span.end_ns,
        launch: part.events.add_launch(launch),
        id: part.events.dispatches.len() as u32 + 1,
        correlation: slice.short(CORRELATION).unwrap_or(0),
        grid: size("grid_size"),
    };
    part.events.add_dispatch(dispatch, None);
}
