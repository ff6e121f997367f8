//! Writes the names of pipelines into an `.rgp` file, which has a field for each that RADV leaves
//! empty.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::bytes::Bytes;
use super::chunks::{chunk_type, pipeline, table_records};
use super::{MAGIC, chunks_of};
use crate::input::Mapped;

/// Names the pipelines of a file, by their API hashes. A name is cut to 63 bytes. What is damaged
/// in the file is left as it is.
#[doc(hidden)]
pub fn name_rgp_pipelines(path: &Path, names: &HashMap<u64, String>) -> io::Result<()> {
    let fields = name_fields(Bytes(&Mapped::open(path)?), names);
    let file = File::options().write(true).open(path)?;
    for (offset, name) in fields {
        let mut field = String::new();
        for character in name.chars() {
            if field.len() + character.len_utf8() >= pipeline::NAME_BYTES {
                break;
            }
            field.push(character);
        }
        file.write_all_at(field.as_bytes(), offset as u64)?;
    }
    Ok(())
}

/// Returns the offset in the file of each empty field for which there is a name, with that name.
fn name_fields<'a>(file: Bytes<'_>, names: &'a HashMap<u64, String>) -> Vec<(usize, &'a str)> {
    let mut chunks = chunks_of(file).unwrap_or_default();
    chunks.retain(|chunk| file.0.starts_with(MAGIC) && chunk.chunk_type == chunk_type::PIPELINES);
    let tables = chunks.iter().filter_map(|chunk| table_records(chunk.bytes));

    let mut fields = Vec::new();
    for record in tables.flatten() {
        let name = record
            .u64_at(pipeline::API_HASH)
            .and_then(|hash| names.get(&hash));
        let field = record.slice(pipeline::NAME, pipeline::NAME_BYTES);
        if let Some((name, Bytes(field))) = name.zip(field) {
            if field.iter().all(|&byte| byte == 0) {
                fields.push((
                    field.as_ptr().addr() - file.0.as_ptr().addr(),
                    name.as_str(),
                ));
            }
        }
    }
    fields
}
