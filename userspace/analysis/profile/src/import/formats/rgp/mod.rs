//! `.rgp` files as Mesa's `ac_rgp.c` writes them: a header, and then chunks that are not aligned.
//!
//! One file is one run. Its GPU, code objects and command buffers go into the profile.

mod bytes;
mod chunks;
mod counters;
mod gpu;
mod names;

use self::bytes::Bytes;
use self::chunks::ChunkReader;
pub use self::names::name_rgp_pipelines;
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::runs::{RunKey, number_after};
use crate::input::InputFile;
use crate::profile::Profile;
use crate::trace::Run;

const MAGIC: &[u8] = b"B00P";
/// The file's header has the offset of the first chunk here. No chunk can start before its end.
const FIRST_CHUNK_FIELD: usize = 16;
const MIN_FIRST_CHUNK: usize = FIRST_CHUNK_FIELD + 4;
/// A chunk starts with its type in one byte, and has its whole size at this offset.
const CHUNK_SIZE_FIELD: usize = 8;
const CHUNK_HEADER_BYTES: usize = 16;
/// A real file has two chunks for each engine and a few more, so this only stops a hostile one.
const MAX_CHUNKS: usize = 4096;

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Signature(|file| file.head.starts_with(MAGIC))],
    import,
    is_companion: None,
};

#[derive(Debug, thiserror::Error)]
enum RgpError {
    #[error("it is cut short or damaged in its header; capture it again")]
    DamagedHeader,
    #[error("it has neither a thread trace nor counters; it may be cut short")]
    NoTrace,
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let bytes = file.map()?;
    let run = read_run(Bytes(&bytes), file, &mut import.profile).map_err(ReadError::format)?;
    // Mesa names a file after its submit or its frame, and `gpmu record` after its trigger.
    let name = file.name();
    let number = ["submit", "frame", "trigger"]
        .into_iter()
        .find_map(|unit| number_after(&name, unit));
    let key = RunKey {
        number,
        folder: file.display_path.clone(),
        ..RunKey::default()
    };
    import.runs.add_whole_run(key, run);
    Ok(())
}

/// One chunk of a file.
struct Chunk<'a> {
    chunk_type: u8,
    offset: usize,
    /// The size that its header gives. The last chunk may have fewer bytes.
    size: usize,
    bytes: Bytes<'a>,
}

/// Returns the chunks of a file up to the first that has no valid size.
fn chunks_of(file: Bytes<'_>) -> Result<Vec<Chunk<'_>>, RgpError> {
    let mut offset = file
        .size_at(FIRST_CHUNK_FIELD)
        .filter(|first| (MIN_FIRST_CHUNK..file.len()).contains(first))
        .ok_or(RgpError::DamagedHeader)?;
    let mut chunks = Vec::new();
    while chunks.len() < MAX_CHUNKS {
        let Some(size @ CHUNK_HEADER_BYTES..) = file.size_at(offset + CHUNK_SIZE_FIELD) else {
            break;
        };
        let bytes = &file.0[offset..file.len().min(offset + size)];
        chunks.push(Chunk {
            chunk_type: bytes[0],
            offset,
            size,
            bytes: Bytes(bytes),
        });
        offset += size;
    }
    Ok(chunks)
}

fn read_run(bytes: Bytes<'_>, file: &InputFile, profile: &mut Profile) -> Result<Run, RgpError> {
    let chunks = chunks_of(bytes)?;
    let mut end = bytes.size_at(FIRST_CHUNK_FIELD).unwrap_or_default();
    let mut reader = ChunkReader::new(file, profile);
    for chunk in chunks {
        let Chunk {
            chunk_type, offset, ..
        } = chunk;
        // The last chunk may be cut short, and a stream is of use even then.
        let is_damaged = reader.read(chunk_type, chunk.bytes, offset).is_none();
        if is_damaged && chunk.bytes.len() == chunk.size {
            reader.warn(format_args!(
                "the chunk of type {chunk_type} at byte {offset} is damaged, and is left out"
            ));
        }
        end = offset + chunk.size;
    }
    if end != bytes.len() {
        reader.warn(format_args!(
            "it is cut short or damaged at byte {}; all before that is used",
            end.min(bytes.len())
        ));
    }

    let run = reader.finish();
    if run.streams.is_empty() && run.spm.is_none() {
        return Err(RgpError::NoTrace);
    }
    Ok(run)
}
