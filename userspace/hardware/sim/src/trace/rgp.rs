//! Writes synthetic `.rgp` files, in the layout of Mesa's `ac_rgp.c`.
//!
//! A file is a header and then chunks. Each chunk has a header of four 32-bit fields: its type, its
//! version, its whole size, and padding. Offsets in a chunk count from the start of that header.

use gpmu_sqtt::{Encoder, Generation, Place};

/// The reading of the realtime clock at the start of each stream.
pub const FIRST_TICK: u64 = 1 << 40;
const REALTIME_HZ: u64 = 100_000_000;
/// The shaders run at 2 GHz.
const CYCLES_PER_TICK: u64 = 20;
/// Each stream reads the realtime clock at these cycles, after its start.
const REALTIME_READING_CYCLES: [u64; 3] = [10_000, 20_000, 30_000];
/// The CPU's time at [`FIRST_TICK`].
const CALIBRATION_CPU_NS: u64 = 7_000_000;

const MAGIC: &[u8] = b"B00P";
const FILE_HEADER_BYTES: usize = 56;
const FIRST_CHUNK_OFFSET_FIELD: usize = 16;
const CHUNK_HEADER_BYTES: usize = 16;

// The types of chunks.
const GPU_CHUNK: u32 = 0;
const STREAM_HEADER_CHUNK: u32 = 1;
const STREAM_CHUNK: u32 = 2;
const CALIBRATION_CHUNK: u32 = 6;
const LOADS_CHUNK: u32 = 10;
const PIPELINES_CHUNK: u32 = 11;

// The chunk that describes the GPU, and the offsets of the fields that are set in it.
const GPU_CHUNK_BYTES: usize = 768;
const ENGINES_FIELD: usize = 56;
const CUS_PER_ENGINE_FIELD: usize = 60;
const SIMDS_PER_CU_FIELD: usize = 64;
const GFX_LEVEL_FIELD: usize = 96;
const REALTIME_HZ_FIELD: usize = 424;
const GFX_LEVEL_GFX12: u32 = 16;

// The file's one pipeline.
const CODE_ADDRESS: u64 = 0x8000_1000_0000;
/// A load record has the 48-bit address extended by its sign.
const SIGN_EXTENSION: u64 = 0xffff << 48;
const API_HASH: u64 = 0xabc;
const PIPELINE_HASH: [u64; 2] = [5, 6];
const PIPELINE_NAME_BYTES: usize = 64;

// The first word of a marker has its kind in the low four bits, and these fields above.
const EVENT_MARKER: u32 = 0;
const EVENT_API_CALL_SHIFT: u32 = 7;
const EVENT_HAS_DIMENSIONS: u32 = 1 << 31;
const LABEL_MARKER: u32 = 5;
const LABEL_KIND_SHIFT: u32 = 12;

/// The bytes of an `.rgp` file that is being written. It has the chunks that Mesa writes, but no
/// code objects.
#[derive(Clone, Debug)]
pub struct Rgp(pub Vec<u8>);

/// Returns the bytes of 64-bit fields.
pub fn longs(values: &[u64]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn set_field(bytes: &mut [u8], offset: usize, value: &[u8]) {
    bytes[offset..offset + value.len()].copy_from_slice(value);
}

fn file_header() -> Vec<u8> {
    let mut header = vec![0; FILE_HEADER_BYTES];
    set_field(&mut header, 0, MAGIC);
    let first_chunk_offset = FILE_HEADER_BYTES as u32;
    set_field(
        &mut header,
        FIRST_CHUNK_OFFSET_FIELD,
        &first_chunk_offset.to_le_bytes(),
    );
    header
}

fn gpu_chunk_body() -> Vec<u8> {
    let mut chunk = vec![0; GPU_CHUNK_BYTES];
    set_field(&mut chunk, ENGINES_FIELD, &4u32.to_le_bytes());
    set_field(&mut chunk, CUS_PER_ENGINE_FIELD, &16u32.to_le_bytes());
    set_field(&mut chunk, SIMDS_PER_CU_FIELD, &2u32.to_le_bytes());
    set_field(&mut chunk, GFX_LEVEL_FIELD, &GFX_LEVEL_GFX12.to_le_bytes());
    set_field(&mut chunk, REALTIME_HZ_FIELD, &REALTIME_HZ.to_le_bytes());
    chunk.split_off(CHUNK_HEADER_BYTES)
}

/// Returns the record that says where the pipeline's code was loaded.
fn load_record() -> Vec<u8> {
    const KIND_LOAD: u64 = 0;
    const TIME: u64 = 0;
    let mut record = longs(&[KIND_LOAD, CODE_ADDRESS | SIGN_EXTENSION]);
    record.extend(longs(&PIPELINE_HASH));
    record.extend(longs(&[TIME]));
    record
}

/// Returns the record that ties the pipeline's two hashes together. Its name is left empty.
fn pipeline_record() -> Vec<u8> {
    let mut record = longs(&[API_HASH]);
    record.extend(longs(&PIPELINE_HASH));
    record.extend([0; PIPELINE_NAME_BYTES]);
    record
}

/// The default file has a gfx12 GPU with one pipeline, whose API hash is 0xabc, and no stream.
impl Default for Rgp {
    fn default() -> Self {
        let mut file = Self(file_header());
        file.chunk(GPU_CHUNK, &[], &gpu_chunk_body());
        file.table_of_one_record(LOADS_CHUNK, &load_record());
        file.table_of_one_record(PIPELINES_CHUNK, &pipeline_record());
        let calibration = longs(&[CALIBRATION_CPU_NS, FIRST_TICK, 0]);
        file.chunk(CALIBRATION_CHUNK, &[], &calibration);
        file
    }
}

impl Rgp {
    /// Adds a chunk of the type `kind`, whose body is some 32-bit `fields` and then any bytes.
    pub fn chunk(&mut self, kind: u32, fields: &[u32], rest: &[u8]) -> &mut Self {
        let Self(bytes) = self;
        let size = CHUNK_HEADER_BYTES + size_of_val(fields) + rest.len();
        let header = [kind, 0, size as u32, 0];
        for field in header.iter().chain(fields) {
            bytes.extend(field.to_le_bytes());
        }
        bytes.extend(rest);
        self
    }

    fn table_of_one_record(&mut self, kind: u32, record: &[u8]) {
        let record_size = record.len() as u32;
        let record_count = 1;
        self.chunk(kind, &[0, 0, record_size, record_count], record);
    }

    /// Adds the stream of the shader engine `se`, whose tokens `write` produces.
    ///
    /// After those tokens, the stream reads the realtime clock three times, which shows shaders at
    /// 2 GHz. It then has a further reading for each pair in `more`, which is a cycle and the ticks
    /// since [`FIRST_TICK`].
    pub fn stream(
        &mut self,
        se: u32,
        more: &[(u64, u64)],
        write: impl FnOnce(&mut Encoder),
    ) -> &mut Self {
        let mut stream = Encoder::new(Generation::Gfx12);
        stream.realtime(FIRST_TICK);
        write(&mut stream);
        for cycle in REALTIME_READING_CYCLES {
            stream
                .at(cycle)
                .realtime(FIRST_TICK + cycle / CYCLES_PER_TICK);
        }
        for &(cycle, ticks) in more {
            stream.at(cycle).realtime(FIRST_TICK + ticks);
        }
        let tokens = stream.finish();

        self.chunk(STREAM_HEADER_CHUNK, &[se, 0, 0, 0], &[]);
        // The chunk's two fields are the offset of the tokens in the whole file, and their size.
        let chunk_offset = self.0.len();
        let tokens_offset = chunk_offset + CHUNK_HEADER_BYTES + 2 * size_of::<u32>();
        let fields = [tokens_offset as u32, tokens.len() as u32];
        self.chunk(STREAM_CHUNK, &fields, &tokens)
    }
}

/// Writes what the API call number `call` leaves in a stream at the cycle `time`: its marker, and a
/// dispatch of one wave that runs for 200 cycles. `body` writes the wave's instructions.
pub fn dispatch(stream: &mut Encoder, time: u64, call: u32, body: impl FnOnce(&mut Encoder)) {
    const COMMAND_BUFFER_ID: u32 = 0;
    const SEQUENCE_NUMBER: u32 = 0;
    const WORKGROUPS: [u32; 3] = [4, 1, 1];
    const WORKGROUP_SIZE: [u32; 3] = [64, 1, 1];
    const FIRST_INSTRUCTION_CYCLES: u64 = 10;
    const WAVE_CYCLES: u64 = 200;

    stream.at(time);
    stream.user_data(EVENT_MARKER | (call << EVENT_API_CALL_SHIFT) | EVENT_HAS_DIMENSIONS);
    stream.user_data(COMMAND_BUFFER_ID);
    stream.user_data(SEQUENCE_NUMBER);
    for count in WORKGROUPS {
        stream.user_data(count);
    }
    stream.dispatch(CODE_ADDRESS, WORKGROUP_SIZE);
    stream.wave_start(Place::default());
    body(stream.at(time + FIRST_INSTRUCTION_CYCLES));
    stream.at(time + WAVE_CYCLES).wave_end(Place::default());
}

/// Writes a debug label. A label of `kind` 0 names one command, and one of `kind` 2 lasts until it
/// is popped.
pub fn label(stream: &mut Encoder, kind: u32, name: &str) {
    const WORD_BYTES: usize = size_of::<u32>();

    stream.user_data(LABEL_MARKER | (kind << LABEL_KIND_SHIFT));
    stream.user_data(name.len().next_multiple_of(WORD_BYTES) as u32);
    for part in name.as_bytes().chunks(WORD_BYTES) {
        // The last word is padded with zeros.
        let mut word = [0; WORD_BYTES];
        word[..part.len()].copy_from_slice(part);
        stream.user_data(u32::from_le_bytes(word));
    }
}
