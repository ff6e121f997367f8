//! Decodes streams that the encoder wrote, for the rules that no real capture shows, and real
//! streams that were cut or corrupted.

use std::collections::HashMap;

use gpmu_sqtt::Category::{Context, Immediate, Jump, Lds, Message, Next, Salu, Valu, Vmem};
use gpmu_sqtt::isa::Instruction;
use gpmu_sqtt::{
    Category, Code, Encoder, Event, Generation, Header, Load, NoCode, Pc, Place, Record, Sink,
    Stop, Summary, Wave, decode,
};

/// The code object that holds the program of every test.
const LOAD: Load = Load {
    object: 7,
    base: 0x7f12_3400_0000,
    size: 4096,
};
/// Every instruction of a test's program is taken to have this length.
const LINE_BYTES: u64 = 4;
/// The place of the traced wave.
const TRACED: Place = Place {
    cu: 0,
    simd: 0,
    slot: 3,
};
/// A place in the second shader array, whose instructions are not traced.
const UNTRACED: Place = Place {
    cu: 129,
    simd: 2,
    slot: 9,
};

/// A program that starts at address 0 of [`LOAD`].
struct Listing<'a> {
    generation: Generation,
    lines: &'a [&'a str],
}

impl Code for Listing<'_> {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        if pc.object != LOAD.object {
            return None;
        }
        let text = self.lines.get((pc.vaddr / LINE_BYTES) as usize)?;
        Some(Instruction::parse(self.generation, text, LINE_BYTES as u8))
    }
}

/// A program that has the same instruction throughout the first 4 KiB of every MiB.
struct Repeated(Instruction);

impl Code for Repeated {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        (pc.vaddr % (1 << 20) < 4096).then_some(self.0)
    }
}

struct TracedWave {
    wave: Wave,
    events: Vec<Event>,
}

/// Everything that a stream holds.
#[derive(Default)]
struct Decoded {
    /// The events of the waves that have not ended, by slot.
    unfinished: HashMap<usize, Vec<Event>>,
    waves: Vec<TracedWave>,
    records: Vec<Record>,
    largest_batch: usize,
    summary: Summary,
}

impl Sink for Decoded {
    fn events(&mut self, wave: &Wave, events: &[Event]) {
        self.largest_batch = self.largest_batch.max(events.len());
        let so_far = self.unfinished.entry(wave.slot_index()).or_default();
        so_far.extend(events);
    }

    fn wave(&mut self, wave: &Wave) {
        let events = self.unfinished.remove(&wave.slot_index());
        self.waves.push(TracedWave {
            wave: *wave,
            events: events.unwrap_or_default(),
        });
    }

    fn record(&mut self, record: Record) {
        self.records.push(record);
    }
}

impl Decoded {
    fn from_bytes(stream: &[u8], code: &dyn Code) -> Self {
        let mut decoded = Self::default();
        decoded.summary = decode(stream, code, &mut decoded).unwrap();
        decoded
    }

    fn with_program(stream: &Encoder, lines: &[&str]) -> Self {
        let bytes = stream.finish();
        let generation = Header::parse(&bytes).unwrap().generation;
        Self::from_bytes(&bytes, &Listing { generation, lines })
    }

    /// Returns the line of the program that each event of the first wave was stitched to.
    fn lines(&self) -> Vec<Option<u64>> {
        let events = self.waves[0].events.iter();
        events.map(|event| self.line_of(event.site())).collect()
    }

    fn line_of(&self, site: u32) -> Option<u64> {
        (site != 0).then(|| self.summary.sites[site as usize].vaddr / LINE_BYTES)
    }
}

fn address_of_line(line: u64) -> u64 {
    LOAD.base + line * LINE_BYTES
}

/// Returns a stream in which the traced wave starts at line 0, in cycle 100.
fn start_wave(generation: Generation) -> Encoder {
    let mut stream = Encoder::new(generation);
    stream.load(LOAD).dispatch(LOAD.base, [64, 2, 1]);
    stream.at(100).wave_start(TRACED);
    stream
}

/// Makes the traced wave issue one instruction every 40 cycles.
fn issue_all(stream: &mut Encoder, first_time: u64, categories: &[Category]) {
    for (time, &category) in (first_time..).step_by(40).zip(categories) {
        stream.at(time).issue(TRACED, category);
    }
}

/// Ends the traced wave, and writes a later token so that the stream does not end with it.
fn end_wave(generation: Generation, stream: &mut Encoder, time: u64) {
    // Only on gfx9 does `s_endpgm` have a token.
    if generation == Generation::Gfx9 {
        stream.at(time).issue(TRACED, Message);
    }
    stream.at(time).wave_end(TRACED);
    stream.at(time + 8).realtime(1);
}

/// Returns the time, stall and duration of each event.
fn timings(events: &[Event]) -> Vec<[u64; 3]> {
    let timing = |event: &Event| [event.time(), event.stall().into(), event.duration().into()];
    events.iter().map(timing).collect()
}

/// This is the example at the top of `src/decode/stitch.rs`.
#[test]
fn stitching_follows_a_branch_steps_over_a_mismatch_and_resynchronises_at_a_new_pc() {
    let program = [
        "s_mov_b32",
        "v_cmp_lt_f32",
        "s_delay_alu",
        "s_cbranch_vccnz -3",
        "v_mov_b32",
        "s_swappc_b64",
        "s_endpgm",
        "ds_load_b32",
        "s_setpc_b64",
    ];
    let mut stream = start_wave(Generation::Gfx12);
    issue_all(&mut stream, 120, &[Salu, Valu, Jump, Valu, Next]);
    stream.at(400).set_pc(TRACED);
    stream.new_pc(TRACED, address_of_line(7));
    stream.at(440).set_pc(TRACED);
    stream.new_pc(TRACED, address_of_line(6));
    stream.at(480).wave_end(TRACED);

    let decoded = Decoded::with_program(&stream, &program);
    let lines = decoded.lines();
    assert_eq!(lines[..6], [0, 1, 3, 1, 3, 5].map(Some));
    assert_eq!(lines[6..], [None, Some(6)]);
    assert_eq!(decoded.summary.mismatches, 2);
    assert_eq!(decoded.summary.unplaced, 1);
}

/// These are the examples at the top of `gfx9/events.rs` and `rdna/events.rs` in `src/decode`.
#[test]
fn a_stalled_instruction_and_a_wait_get_their_documented_times() {
    // The encoder writes gfx9's issue and inst tokens in one cycle, so these two are built by hand.
    // Each has a delta of 4 cycles, and names slot 3.
    let issued = (0b1101_u32 | (1 << 4) | (2 << (8 + 2 * 3))).to_le_bytes();
    let valu = (0b1010_u16 | (1 << 4) | (3 << 5) | (5 << 11)).to_le_bytes();
    let mut before = start_wave(Generation::Gfx9);
    before.ready(TRACED);
    // This token only brings the clock to 104.
    before.at(104).user_data(0);
    let mut after = Encoder::new(Generation::Gfx9);
    after
        .at(140 - 112)
        .issue(TRACED, Immediate)
        .wave_end(TRACED);
    let after = &after.finish()[Header::SIZE..];
    let stream = [&before.finish(), &issued[..], &valu, after].concat();
    let decoded = Decoded::from_bytes(&stream, &NoCode);
    assert_eq!(
        timings(&decoded.waves[0].events),
        [[100, 8, 12], [112, 32, 32]]
    );

    let mut stream = start_wave(Generation::Gfx12);
    stream.ready(TRACED);
    stream.at(108).issue(TRACED, Valu);
    stream.at(140).issue(TRACED, Immediate).wave_end(TRACED);
    let decoded = Decoded::from_bytes(&stream.finish(), &NoCode);
    assert_eq!(
        timings(&decoded.waves[0].events),
        [[100, 8, 9], [109, 31, 32]]
    );
}

/// Decodes a wave that stalls, waits and loops once, while another wave runs on an untraced CU.
fn decode_loop_beside_untraced_wave(generation: Generation) -> Decoded {
    let mut stream = start_wave(generation);
    stream.at(200).ready(TRACED);
    stream.at(240).wave_start(UNTRACED);
    stream.issue(TRACED, Lds);
    stream.shader_data(UNTRACED, 0xdead_beef);
    issue_all(&mut stream, 100_000, &[Immediate, Valu, Jump, Valu, Next]);
    stream.wave_end(UNTRACED).realtime(0x9_8765_4321);
    end_wave(generation, &mut stream, 200_000);
    let program = [
        "ds_read_b32",
        "s_waitcnt lgkmcnt(0)",
        "s_delay_alu",
        "v_add_f32",
        "s_cbranch_scc0 65533",
        "s_endpgm",
    ];
    Decoded::with_program(&stream, &program)
}

#[test]
fn every_generation_gives_events_and_their_addresses() {
    for generation in Generation::ALL {
        let decoded = decode_loop_beside_untraced_wave(generation);
        let expected_lines = [0, 1, 3, 4, 3, 4, 5].map(Some);
        assert_eq!(decoded.lines(), expected_lines, "{generation:?}");

        let TracedWave { wave, events } = &decoded.waves[0];
        assert_eq!(wave.place, TRACED);
        assert_eq!(wave.begin..wave.end, 100..200_000);
        assert!(wave.complete);

        let has_late_ready = matches!(generation, Generation::Gfx10 | Generation::Gfx11);
        let ready_time = if has_late_ready { 199 } else { 200 };
        assert_eq!(events[0].time(), ready_time, "{generation:?}");
        assert_eq!(events[0].issued(), 240, "{generation:?}");
        assert_eq!(events[1].time(), events[0].end(), "{generation:?}");

        assert_eq!(decoded.summary.stop, None);
        assert_eq!(decoded.summary.unknown, None);
        assert_eq!(decoded.summary.started, 2);
        assert_eq!(decoded.summary.mismatches, 0);
    }
}

#[test]
fn every_generation_gives_records() {
    let entry = Pc {
        object: LOAD.object,
        vaddr: 0,
    };
    let expected = [
        Record::Dispatch {
            time: 0,
            queue: 0,
            entry,
            workgroup: [64, 2, 1],
        },
        Record::WaveStart {
            time: 240,
            place: UNTRACED,
            queue: 0,
            entry,
        },
        Record::ShaderData {
            time: 240,
            place: UNTRACED,
            value: 0xdead_beef,
        },
        Record::WaveEnd {
            time: 100_160,
            place: UNTRACED,
        },
        Record::Realtime {
            time: 100_160,
            ticks: 0x9_8765_4321,
        },
    ];
    for generation in Generation::ALL {
        let records = decode_loop_beside_untraced_wave(generation).records;
        for record in expected {
            assert!(records.contains(&record), "{generation:?}: {record:?}");
        }
    }
}

#[test]
fn a_call_goes_to_the_address_in_a_late_new_pc_token() {
    let program = [
        "s_swappc_b64",
        "s_mov_b32",
        "s_endpgm",
        "v_mov_b32",
        "s_setpc_b64",
    ];
    for generation in Generation::ALL {
        let mut stream = start_wave(generation);
        stream.at(120).set_pc(TRACED);
        stream.at(160).issue(TRACED, Valu);
        stream.new_pc(TRACED, address_of_line(3));
        stream.at(200).set_pc(TRACED);
        stream.at(240).issue(TRACED, Salu);
        end_wave(generation, &mut stream, 300);
        stream.new_pc(TRACED, address_of_line(1));

        let lines = Decoded::with_program(&stream, &program).lines();
        assert_eq!(lines, [0, 3, 4, 1, 2].map(Some), "{generation:?}");
    }
}

#[test]
fn a_context_switch_is_one_event_of_the_same_wave() {
    for generation in Generation::ALL {
        let mut stream = start_wave(generation);
        stream.at(120).issue(TRACED, Valu);
        stream.at(200).switch_context(TRACED);
        // This instruction is the trap handler's, and gives no event.
        stream.at(400).issue(TRACED, Vmem);
        stream.at(1000).resume(TRACED);
        stream.new_pc(TRACED, address_of_line(1));
        stream.at(1100).issue(TRACED, Salu);
        end_wave(generation, &mut stream, 1200);

        let decoded = Decoded::with_program(&stream, &["v_mov_b32", "s_mov_b32", "s_endpgm"]);
        let expected_lines = [Some(0), None, Some(1), Some(2)];
        assert_eq!(decoded.lines(), expected_lines, "{generation:?}");
        assert_eq!(decoded.summary.waves, 1);
        assert_eq!(decoded.summary.unplaced, 0);
        let TracedWave { wave, events } = &decoded.waves[0];
        assert_eq!(wave.contexts, 1);
        assert_eq!(events[1].category(), Context);
        assert!((800..808).contains(&events[1].duration()));
    }
}

#[test]
fn an_entry_address_has_48_bits() {
    for generation in [Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
        let mut stream = Encoder::new(generation);
        stream
            .load(LOAD)
            .dispatch(LOAD.base | (1 << 48), [64, 1, 1]);
        stream.at(100).wave_start(TRACED);
        stream.at(120).issue(TRACED, Valu);
        end_wave(generation, &mut stream, 200);

        let lines = Decoded::with_program(&stream, &["v_mov_b32", "s_endpgm"]).lines();
        assert_eq!(lines[0], Some(0), "{generation:?}");
    }
}

#[test]
fn on_gfx10_and_gfx11_a_barrier_lasts_until_the_waves_next_token() {
    for generation in [Generation::Gfx10, Generation::Gfx11] {
        let mut stream = start_wave(generation);
        stream.at(120).barrier(TRACED);
        stream.at(900).issue(TRACED, Valu);
        end_wave(generation, &mut stream, 1000);

        let decoded = Decoded::with_program(&stream, &["s_barrier", "v_mov_b32", "s_endpgm"]);
        let events = &decoded.waves[0].events;
        assert_eq!(events[0].end(), 900, "{generation:?}");
        assert_eq!(events[1].time(), 900, "{generation:?}");
    }
}

#[test]
fn on_gfx9_swapped_neighbours_and_merged_messages_are_stitched() {
    let program = [
        "ds_read_b32",
        "v_mov_b32",
        "s_sendmsg",
        "s_waitcnt lgkmcnt(0)",
        "v_mov_b32",
        "s_sendmsg",
        "s_mov_b32",
        "s_barrier",
        "s_endpgm",
    ];
    let categories = [
        Valu, Lds, Message, Immediate, Valu, Message, Salu, Message, Immediate,
    ];
    let mut stream = start_wave(Generation::Gfx9);
    issue_all(&mut stream, 120, &categories);
    end_wave(Generation::Gfx9, &mut stream, 900);

    let lines = Decoded::with_program(&stream, &program).lines();
    assert_eq!(lines, [0, 1, 3, 4, 5, 6, 7, 8].map(Some));
}

#[test]
fn code_that_is_not_what_ran_gives_no_addresses() {
    let mut stream = start_wave(Generation::Gfx12);
    issue_all(&mut stream, 120, &[Valu, Lds, Lds]);
    end_wave(Generation::Gfx12, &mut stream, 900);

    let program = ["v_mov_b32", "global_load_b32", "ds_load_b32"];
    let lines = Decoded::with_program(&stream, &program).lines();
    assert_eq!(lines, [Some(0), None, None, None]);
}

#[test]
fn on_gfx1250_a_valu_token_names_a_slot_by_how_recently_it_was_used() {
    let second = Place { slot: 5, ..TRACED };
    let mut stream = start_wave(Generation::Gfx1250);
    stream.wave_start(second);
    stream.issue(TRACED, Valu).issue(second, Valu);
    let mut bytes = stream.finish();
    bytes.push(0x43); // Code 4: the second latest slot, after 1 cycle.
    bytes.push(0x53); // Code 5: the second latest slot, after 2 cycles.
    bytes.push(0x33); // Code 3: the latest slot, after 4 cycles.

    let mut times = Vec::new();
    for TracedWave { events, .. } in Decoded::from_bytes(&bytes, &NoCode).waves {
        times.push(Vec::from_iter(events.into_iter().map(Event::time)));
    }
    assert_eq!(times, [vec![100, 101], vec![100, 103, 107]]);
}

#[test]
fn a_wave_whose_start_was_lost_keeps_its_events() {
    for generation in Generation::ALL {
        let mut stream = Encoder::new(generation);
        stream.at(80).lost();
        issue_all(&mut stream, 120, &[Salu, Salu, Salu]);
        end_wave(generation, &mut stream, 900);

        let decoded = Decoded::from_bytes(&stream.finish(), &NoCode);
        let lost = Record::Lost { time: 80 };
        assert_eq!(decoded.records[0], lost, "{generation:?}");
        assert_eq!(decoded.summary.losses, 1, "{generation:?}");
        assert_eq!(decoded.summary.waves, 1, "{generation:?}");
        assert!(decoded.summary.unplaced >= 3);
    }
}

#[test]
fn an_endless_wave_comes_in_small_batches() {
    for generation in [Generation::Gfx9, Generation::Gfx11] {
        let mut stream = start_wave(generation);
        issue_all(&mut stream, 120, &[Valu, Jump].repeat(20_000));

        let decoded = Decoded::with_program(&stream, &["v_mov_b32", "s_branch 65534"]);
        // The last event is dropped, since a later token could still have changed it.
        assert_eq!(decoded.summary.events, 39_999);
        assert_eq!(decoded.summary.unplaced, 0);
        assert_eq!(decoded.summary.incomplete, 1);
        assert!(decoded.largest_batch < 1000);
    }
}

/// Returns the largest stream of each of four real captures.
fn real_streams() -> Vec<Vec<u8>> {
    let corpus = gpmu_corpus::Corpus::open();
    let mut streams = Vec::new();
    for capture in [
        "gfx942_aster_load_x8_waves1",
        "gfx950_hipkittens_dispatch6",
        "gfx1151_tinygrad_elementwise",
        "gfx1200_tinygrad_elementwise",
    ] {
        let files = corpus.list(&format!("traces/raw/{capture}"));
        let largest = files
            .iter()
            .filter(|file| file.extension().is_some_and(|extension| extension == "att"))
            .map(|file| std::fs::read(file).unwrap())
            .max_by_key(Vec::len);
        streams.push(largest.unwrap());
    }
    streams
}

/// Compares two records, but only the times of dispatches. A kernel's code object can be named
/// later in the stream than its dispatch, and so be missing from a cut stream.
fn is_same_record(cut: &Record, whole: &Record) -> bool {
    match (cut, whole) {
        (Record::Dispatch { time, .. }, Record::Dispatch { time: expected, .. }) => {
            time == expected
        }
        _ => cut == whole,
    }
}

/// Checks that what was decoded from the first `length` bytes is a prefix of the whole stream's.
fn assert_is_prefix(cut: &Decoded, whole: &Decoded, length: usize) {
    for (record, expected) in cut.records.iter().zip(&whole.records) {
        assert!(is_same_record(record, expected), "{length}");
    }

    let summary = &cut.summary;
    assert!(length - summary.offset <= 128, "{length}: {summary:?}");
    if summary.offset != length {
        assert!(summary.stop.is_some(), "{length}: {summary:?}");
    }

    for TracedWave { wave, events } in &cut.waves {
        let mut candidates = whole.waves.iter();
        let same_wave = candidates
            .find(|other| other.wave.place == wave.place && other.wave.begin == wave.begin);
        let all_events = &same_wave.unwrap().events;
        let last = events.last();
        assert!(all_events.starts_with(events), "{length}: {last:?}");
        if wave.complete {
            assert_eq!(events.len(), all_events.len(), "{length}: {last:?}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_stream_cut_at_any_byte_gives_a_prefix() {
    for stream in real_streams() {
        let whole = Decoded::from_bytes(&stream, &NoCode);
        for length in (Header::SIZE..stream.len()).step_by(1 + stream.len() / 8192) {
            let cut = Decoded::from_bytes(&stream[..length], &NoCode);
            assert_is_prefix(&cut, &whole, length);
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn decoding_a_corrupt_stream_ends_and_gives_only_valid_sites() {
    let streams = real_streams();
    let mut random = fastrand::Rng::with_seed(6);
    let programs = [
        "s_delay_alu",
        "s_barrier_wait",
        "v_mov_b32",
        "s_branch 65535",
    ]
    .map(|text| Repeated(Instruction::parse(Generation::Gfx12, text, 4)));

    let mut runaway_clocks = 0;
    for (round, stream) in streams.iter().cycle().take(600).enumerate() {
        let mut stream = stream.clone();
        let corrupt_bytes = 1 << (round % 13);
        for _ in 0..corrupt_bytes {
            let offset = random.usize(Header::SIZE..stream.len());
            stream[offset] = random.u8(..);
        }
        if round % 5 == 0 {
            let generation = Generation::ALL[random.usize(..Generation::ALL.len())];
            stream[..Header::SIZE].copy_from_slice(&Encoder::new(generation).finish());
        }

        let decoded = Decoded::from_bytes(&stream, &programs[random.usize(..programs.len())]);
        for event in decoded.waves.iter().flat_map(|traced| &traced.events) {
            assert!((event.site() as usize) < decoded.summary.sites.len());
        }
        if decoded.summary.stop == Some(Stop::Clock) {
            runaway_clocks += 1;
        }
    }
    assert!(runaway_clocks > 0);
}
