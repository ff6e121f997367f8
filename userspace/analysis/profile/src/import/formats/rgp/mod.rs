//! `.rgp` files as Mesa's `ac_rgp.c` writes them: a header, and then chunks that are not aligned.
//!
//! One file is one run. Its GPU, code objects and command buffers go into the profile.

mod bytes;
mod chunks;
mod counters;
mod gpu;

use self::bytes::Bytes;
use self::chunks::ChunkReader;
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
    // Mesa names a file after its submit or its frame.
    let name = file.name();
    let key = RunKey {
        number: number_after(&name, "submit").or_else(|| number_after(&name, "frame")),
        folder: file.display_path.clone(),
        ..RunKey::default()
    };
    import.runs.add_whole_run(key, run);
    Ok(())
}

fn read_run(bytes: Bytes<'_>, file: &InputFile, profile: &mut Profile) -> Result<Run, RgpError> {
    let mut offset = bytes
        .size_at(FIRST_CHUNK_FIELD)
        .filter(|first| (MIN_FIRST_CHUNK..bytes.len()).contains(first))
        .ok_or(RgpError::DamagedHeader)?;

    let mut reader = ChunkReader::new(file, profile);
    for _ in 0..MAX_CHUNKS {
        let Some(size @ CHUNK_HEADER_BYTES..) = bytes.size_at(offset + CHUNK_SIZE_FIELD) else {
            break;
        };
        // The last chunk may be cut short, and a stream is of use even then.
        let chunk = &bytes.0[offset..bytes.len().min(offset + size)];
        let chunk_type = chunk[0];
        let is_damaged = reader.read(chunk_type, Bytes(chunk), offset).is_none();
        if is_damaged && chunk.len() == size {
            reader.warn(format_args!(
                "the chunk of type {chunk_type} at byte {offset} is damaged, and is left out"
            ));
        }
        offset += size;
    }
    if offset != bytes.len() {
        reader.warn(format_args!(
            "it is cut short or damaged at byte {}; all before that is used",
            offset.min(bytes.len())
        ));
    }

    let run = reader.finish();
    if run.streams.is_empty() && run.spm.is_none() {
        return Err(RgpError::NoTrace);
    }
    Ok(run)
}
