//! Rules that no real capture shows, cut streams and corrupt ones.

use gpmu_sqtt::Category::{self, *};
use gpmu_sqtt::isa::Instruction;
use gpmu_sqtt::{
    Code, Encoder, Event, Generation, Load, Pc, Place, Record, Sink, Stop, Summary, Wave, decode,
};

const BASE: u64 = 0x7f12_3400_0000;
const HERE: Place = Place {
    cu: 0,
    simd: 0,
    slot: 3,
};

/// Instructions of four bytes each, from address 0.
struct Program(Generation, Vec<&'static str>);

impl Code for Program {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        self.1
            .get(pc.vaddr as usize / 4)
            .filter(|_| pc.object == 7)
            .map(|text| Instruction::parse(self.0, text, 4))
    }
}

/// Every address has the same instruction.
struct Endless(Instruction);

impl Code for Endless {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        (pc.vaddr % (1 << 20) < 4096).then_some(self.0)
    }
}

#[derive(Default)]
struct All {
    growing: std::collections::HashMap<usize, Vec<Event>>,
    waves: Vec<(Wave, Vec<Event>)>,
    records: Vec<Record>,
    largest_batch: usize,
}

impl Sink for All {
    fn events(&mut self, wave: &Wave, events: &[Event]) {
        self.largest_batch = self.largest_batch.max(events.len());
        self.growing
            .entry(wave.slot_index())
            .or_default()
            .extend(events);
    }

    fn wave(&mut self, wave: &Wave) {
        self.waves.push((
            *wave,
            self.growing.remove(&wave.slot_index()).unwrap_or_default(),
        ));
    }

    fn record(&mut self, record: Record) {
        self.records.push(record);
    }
}

fn read(stream: &[u8], code: &dyn Code) -> (All, Summary) {
    let mut all = All::default();
    let summary = decode(stream, code, &mut all).unwrap();
    (all, summary)
}

fn begin(generation: Generation) -> Encoder {
    let mut stream = Encoder::new(generation);
    stream
        .load(Load {
            object: 7,
            base: BASE,
            size: 4096,
        })
        .dispatch(BASE, [64, 2, 1])
        .at(100)
        .wave_start(HERE);
    stream
}

/// Issues one event every 40 cycles.
fn issue(stream: &mut Encoder, from: u64, categories: &[Category]) {
    for (time, &category) in (from..).step_by(40).zip(categories) {
        stream.at(time).issue(HERE, category);
    }
}

/// The lines that the one wave went through.
fn path(generation: Generation, stream: &Encoder, program: &[&'static str]) -> Vec<Option<u64>> {
    let (all, summary) = read(&stream.finish(), &Program(generation, program.into()));
    all.waves[0]
        .1
        .iter()
        .map(|event| (event.site() != 0).then(|| summary.sites[event.site() as usize].vaddr / 4))
        .collect()
}

fn end(generation: Generation, stream: &mut Encoder, time: u64) {
    if generation == Generation::Gfx9 {
        stream.at(time).issue(HERE, Message);
    }
    stream.at(time).wave_end(HERE).at(time + 8).realtime(1);
}

#[test]
fn every_generation_gives_events_addresses_and_records() {
    for generation in Generation::ALL {
        let (mut stream, elsewhere) = (
            begin(generation),
            Place {
                cu: 129,
                simd: 2,
                slot: 9,
            },
        );
        stream
            .at(200)
            .ready(HERE)
            .at(240)
            .wave_start(elsewhere)
            .issue(HERE, Lds)
            .shader_data(elsewhere, 0xdead_beef);
        issue(&mut stream, 100_000, &[Immediate, Valu, Jump, Valu, Next]);
        end(
            generation,
            stream.wave_end(elsewhere).realtime(0x9_8765_4321),
            200_000,
        );
        let program = [
            "ds_read_b32",
            "s_waitcnt lgkmcnt(0)",
            "s_delay_alu",
            "v_add_f32",
            "s_cbranch_scc0 65533",
            "s_endpgm",
        ];
        assert_eq!(
            path(generation, &stream, &program),
            [0, 1, 3, 4, 3, 4, 5].map(Some),
            "{generation:?}"
        );
        let (all, summary) = read(&stream.finish(), &Program(generation, program.into()));
        let (wave, events) = &all.waves[0];
        assert_eq!(
            (wave.place, wave.begin, wave.end, wave.complete),
            (HERE, 100, 200_000, true)
        );
        let late = u64::from(matches!(generation, Generation::Gfx10 | Generation::Gfx11));
        assert_eq!(
            (events[0].time(), events[0].issued(), events[1].time()),
            (200 - late, 240, events[0].end()),
            "{generation:?}"
        );
        let entry = Pc {
            object: 7,
            vaddr: 0,
        };
        for record in [
            Record::Dispatch {
                time: 0,
                queue: 0,
                entry,
                workgroup: [64, 2, 1],
            },
            Record::WaveStart {
                time: 240,
                place: elsewhere,
                queue: 0,
                entry,
            },
            Record::ShaderData {
                time: 240,
                place: elsewhere,
                value: 0xdead_beef,
            },
            Record::WaveEnd {
                time: 100_160,
                place: elsewhere,
            },
            Record::Realtime {
                time: 100_160,
                ticks: 0x9_8765_4321,
            },
        ] {
            assert!(all.records.contains(&record), "{generation:?}: {record:?}");
        }
        assert_eq!(
            (
                summary.stop,
                summary.unknown,
                summary.started,
                summary.mismatches
            ),
            (Option::None, Option::None, 2, 0)
        );
    }
}

#[test]
fn a_call_goes_where_a_late_token_says() {
    for generation in Generation::ALL {
        let mut stream = begin(generation);
        stream
            .at(120)
            .set_pc(HERE)
            .at(160)
            .issue(HERE, Valu)
            .new_pc(HERE, BASE + 12)
            .at(200)
            .set_pc(HERE)
            .at(240)
            .issue(HERE, Salu);
        end(generation, &mut stream, 300);
        stream.new_pc(HERE, BASE + 4);
        let program = [
            "s_swappc_b64",
            "s_mov_b32",
            "s_endpgm",
            "v_mov_b32",
            "s_setpc_b64",
        ];
        assert_eq!(
            path(generation, &stream, &program),
            [0, 3, 4, 1, 2].map(Some),
            "{generation:?}"
        );
    }
}

#[test]
fn a_context_switch_is_one_event_of_the_same_wave() {
    for generation in Generation::ALL {
        let mut stream = begin(generation);
        stream
            .at(120)
            .issue(HERE, Valu)
            .at(200)
            .switch_context(HERE)
            .at(400)
            .issue(HERE, Vmem)
            .at(1000)
            .resume(HERE)
            .new_pc(HERE, BASE + 4);
        end(generation, stream.at(1100).issue(HERE, Salu), 1200);
        let program = ["v_mov_b32", "s_mov_b32", "s_endpgm"];
        assert_eq!(
            path(generation, &stream, &program),
            [Some(0), Option::None, Some(1), Some(2)],
            "{generation:?}"
        );
        let (all, summary) = read(&stream.finish(), &Program(generation, program.into()));
        let (wave, events) = &all.waves[0];
        assert_eq!(
            (
                summary.waves,
                summary.unplaced,
                wave.contexts,
                events[1].category(),
                events[1].duration() / 8
            ),
            (1, 0, 1, Context, 100)
        );
    }
}

#[test]
fn an_entry_address_has_48_bits() {
    for generation in [Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
        let mut stream = Encoder::new(generation);
        stream.load(Load {
            object: 7,
            base: BASE,
            size: 4096,
        });
        stream
            .dispatch(BASE | (1 << 48), [64, 1, 1])
            .at(100)
            .wave_start(HERE);
        end(generation, stream.at(120).issue(HERE, Valu), 200);
        assert_eq!(
            path(generation, &stream, &["v_mov_b32", "s_endpgm"])[0],
            Some(0),
            "{generation:?}"
        );
    }
}

#[test]
fn on_gfx10_and_gfx11_a_barrier_lasts_until_the_waves_next_token() {
    for generation in [Generation::Gfx10, Generation::Gfx11] {
        let mut stream = begin(generation);
        stream.at(120).barrier(HERE).at(900).issue(HERE, Valu);
        end(generation, &mut stream, 1000);
        let (all, _) = read(
            &stream.finish(),
            &Program(generation, vec!["s_barrier", "v_mov_b32", "s_endpgm"]),
        );
        let events = &all.waves[0].1;
        assert_eq!(
            (events[0].end(), events[1].time()),
            (900, 900),
            "{generation:?}"
        );
    }
}

#[test]
fn on_gfx9_swapped_neighbours_and_messages_are_placed() {
    let mut stream = begin(Generation::Gfx9);
    issue(
        &mut stream,
        120,
        &[
            Valu, Lds, Message, Immediate, Valu, Message, Salu, Message, Immediate,
        ],
    );
    end(Generation::Gfx9, &mut stream, 900);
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
    assert_eq!(
        path(Generation::Gfx9, &stream, &program),
        [0, 1, 3, 4, 5, 6, 7, 8].map(Some)
    );
}

#[test]
fn code_that_is_not_what_ran_gives_no_addresses() {
    let mut stream = begin(Generation::Gfx12);
    issue(&mut stream, 120, &[Valu, Lds, Lds]);
    end(Generation::Gfx12, &mut stream, 900);
    assert_eq!(
        path(
            Generation::Gfx12,
            &stream,
            &["v_mov_b32", "global_load_b32", "ds_load_b32"]
        ),
        [Some(0), Option::None, Option::None, Option::None]
    );
}

#[test]
fn on_gfx1250_a_valu_token_names_a_slot_by_how_recently_it_was_used() {
    let (mut stream, other) = (begin(Generation::Gfx1250), Place { slot: 5, ..HERE });
    stream
        .wave_start(other)
        .issue(HERE, Valu)
        .issue(other, Valu);
    // Codes 4, 5 and 3: the second latest slot after 1 cycle and after 2, and then the latest after 4.
    let (all, _) = read(
        &[stream.finish(), vec![0x43, 0x53, 0x33]].concat(),
        &gpmu_sqtt::NoCode,
    );
    let times: Vec<Vec<u64>> = all
        .waves
        .iter()
        .map(|(_, events)| events.iter().map(|event| event.time()).collect())
        .collect();
    assert_eq!(times, [vec![100, 101], vec![100, 103, 107]]);
}

#[test]
fn a_wave_whose_start_was_lost_keeps_its_events() {
    for generation in Generation::ALL {
        let mut stream = Encoder::new(generation);
        issue(stream.at(80).lost(), 120, &[Salu, Salu, Salu]);
        end(generation, &mut stream, 900);
        let (all, summary) = read(&stream.finish(), &gpmu_sqtt::NoCode);
        assert_eq!(
            (summary.losses, summary.waves, all.records[0]),
            (1, 1, Record::Lost { time: 80 }),
            "{generation:?}"
        );
        assert!(summary.unplaced >= 3);
    }
}

#[test]
fn one_endless_wave_comes_in_small_batches() {
    for generation in [Generation::Gfx9, Generation::Gfx11] {
        let mut stream = begin(generation);
        issue(&mut stream, 120, &[Valu, Jump].repeat(20_000));
        let (all, summary) = read(
            &stream.finish(),
            &Program(generation, vec!["v_mov_b32", "s_branch 65534"]),
        );
        assert_eq!(
            (summary.events, summary.unplaced, summary.incomplete),
            (39_999, 0, 1)
        );
        assert!(all.largest_batch < 1000);
    }
}

fn real_streams() -> Vec<Vec<u8>> {
    let corpus = gpmu_corpus::Corpus::open();
    let largest = |name| {
        corpus
            .list(&format!("traces/raw/{name}"))
            .into_iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "att"))
            .map(|file| std::fs::read(file).unwrap())
            .max_by_key(Vec::len)
            .unwrap()
    };
    [
        "gfx942_aster_load_x8_waves1",
        "gfx950_hipkittens_dispatch6",
        "gfx1151_tinygrad_elementwise",
        "gfx1200_tinygrad_elementwise",
    ]
    .into_iter()
    .map(largest)
    .collect()
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_stream_cut_at_any_byte_gives_a_prefix() {
    for stream in real_streams() {
        let (whole, _) = read(&stream, &gpmu_sqtt::NoCode);
        for length in (8..stream.len()).step_by(1 + stream.len() / 8192) {
            let (part, summary) = read(&stream[..length], &gpmu_sqtt::NoCode);
            // A kernel's code object can be named later in the stream than its dispatch.
            let is_same = |pair: (&Record, &Record)| {
                pair.0 == pair.1
                    || matches!(pair, (Record::Dispatch { time: a, .. }, Record::Dispatch { time: b, .. }) if a == b)
            };
            assert!(
                part.records.iter().zip(&whole.records).all(is_same),
                "{length}"
            );
            assert!(
                length - summary.offset <= 128
                    && (summary.offset == length || summary.stop.is_some()),
                "{length}: {summary:?}"
            );
            for (wave, events) in part.waves {
                let (_, all) = whole
                    .waves
                    .iter()
                    .find(|(known, _)| (known.place, known.begin) == (wave.place, wave.begin))
                    .unwrap();
                assert!(
                    all.starts_with(&events) && (!wave.complete || all.len() == events.len()),
                    "{length}: {:?}",
                    events.last()
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corrupt_streams_end() {
    let streams = real_streams();
    let mut random = fastrand::Rng::with_seed(6);
    let codes = [
        "s_delay_alu",
        "s_barrier_wait",
        "v_mov_b32",
        "s_branch 65535",
    ]
    .map(|text| Endless(Instruction::parse(Generation::Gfx12, text, 4)));
    let mut stopped = 0;
    for (round, stream) in streams.iter().cycle().take(600).enumerate() {
        let mut stream = stream.clone();
        for _ in 0..1 << (round % 13) {
            let at = random.usize(8..stream.len());
            stream[at] = random.u8(..);
        }
        if round % 5 == 0 {
            stream[..8].copy_from_slice(&Encoder::new(Generation::ALL[random.usize(..5)]).finish());
        }
        let (all, summary) = read(&stream, &codes[random.usize(..codes.len())]);
        assert!(
            all.waves
                .iter()
                .flat_map(|(_, events)| events)
                .all(|event| (event.site() as usize) < summary.sites.len())
        );
        stopped += usize::from(summary.stop == Some(Stop::Clock));
    }
    assert!(stopped > 0);
}
