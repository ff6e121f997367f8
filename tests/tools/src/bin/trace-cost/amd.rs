//! Times AMD's decoder, `librocprof-trace-decoder`, through its C interface.
//!
//! The decoder calls back for the stream, for the text of each instruction, and with its results.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

// The statuses that the callbacks return.
const SUCCESS: u32 = 0;
const OUT_OF_RESOURCES: u32 = 2;
const INVALID_ARGUMENT: u32 = 3;

/// The type of the record that describes one wave.
const WAVE_RECORD: u32 = 3;
/// The 64-bit word of that record which counts the wave's instructions.
const INSTRUCTION_COUNT_WORD: usize = 5;

/// The address of an instruction: an offset in a code object, or an absolute one in object 0.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pc {
    pub address: u64,
    pub object: u64,
}

#[derive(Clone)]
pub struct Instruction {
    pub text: String,
    pub bytes: u64,
}

pub type Program = HashMap<Pc, Instruction>;

/// What the callbacks share.
struct State {
    stream: Vec<u8>,
    stream_was_given: bool,
    program: Program,
    events: u64,
}

type StreamCallback = extern "C" fn(&mut *const u8, &mut u64, &mut State) -> u64;
type RecordCallback = extern "C" fn(u32, *const u64, u64, &mut State) -> u32;
type IsaCallback = extern "C" fn(*mut c_char, &mut u64, &mut u64, Pc, &mut State) -> u32;
type ParseData =
    unsafe extern "C" fn(StreamCallback, RecordCallback, IsaCallback, &mut State) -> u32;

/// Gives the whole stream at the first call, and nothing at the next.
extern "C" fn give_stream(buffer: &mut *const u8, size: &mut u64, state: &mut State) -> u64 {
    if state.stream_was_given {
        return 0;
    }
    state.stream_was_given = true;
    *buffer = state.stream.as_ptr();
    *size = state.stream.len() as u64;
    *size
}

extern "C" fn count_events(kind: u32, records: *const u64, _count: u64, state: &mut State) -> u32 {
    if kind == WAVE_RECORD {
        let instructions = records.wrapping_add(INSTRUCTION_COUNT_WORD);
        // SAFETY: The decoder passes one whole record of a wave, and this word is inside it.
        state.events += unsafe { *instructions };
    }
    SUCCESS
}

/// Copies an instruction's text into `text`. `text_length` comes in as the size of that buffer,
/// and goes out as the length of the text.
extern "C" fn give_instruction(
    text: *mut c_char,
    instruction_bytes: &mut u64,
    text_length: &mut u64,
    pc: Pc,
    state: &mut State,
) -> u32 {
    let Some(instruction) = state.program.get(&pc) else {
        return INVALID_ARGUMENT;
    };
    let capacity = *text_length;
    *text_length = instruction.text.len() as u64;
    if capacity < *text_length {
        return OUT_OF_RESOURCES;
    }
    // SAFETY: The decoder's buffer has `capacity` bytes, and the text is no longer.
    unsafe { text.copy_from(instruction.text.as_ptr().cast(), instruction.text.len()) };
    *instruction_bytes = instruction.bytes;
    SUCCESS
}

/// The result of decoding one stream.
pub struct Decoded {
    /// The time of decoding alone. It includes neither reading a file nor adding anything up.
    pub seconds: f64,
    pub events: u64,
}

pub struct AmdDecoder {
    parse_data: ParseData,
}

impl AmdDecoder {
    /// Loads the library, which then stays loaded.
    pub fn load(path: &str) -> Result<Self> {
        let path = CString::new(path)?;
        // SAFETY: The path is a C string. The user has chosen the library, and so trusts its
        // initialisers.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        ensure!(!library.is_null(), "AMD's decoder does not load");
        // SAFETY: The handle is open, and the name is a C string.
        let symbol = unsafe { libc::dlsym(library, c"rocprof_trace_decoder_parse_data".as_ptr()) };
        // SAFETY: The library's header gives the function this signature. Null becomes `None`.
        let parse_data = unsafe { std::mem::transmute::<*mut c_void, Option<ParseData>>(symbol) };
        let parse_data = parse_data.context("that library is not AMD's decoder")?;
        Ok(Self { parse_data })
    }

    pub fn decode(&self, stream: &[u8], program: &Program) -> Result<Decoded> {
        let mut state = State {
            stream: stream.into(),
            stream_was_given: false,
            program: program.clone(),
            events: 0,
        };
        let parse_data = self.parse_data;
        let start = Instant::now();
        // SAFETY: The callbacks have the signatures in the library's header, and the state outlives
        // the call.
        let status = unsafe { parse_data(give_stream, count_events, give_instruction, &mut state) };
        ensure!(status == SUCCESS, "AMD's decoder failed");
        Ok(Decoded {
            seconds: start.elapsed().as_secs_f64(),
            events: state.events,
        })
    }
}
