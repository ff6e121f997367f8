//! The agent's packets against those of AMD's aqlprofile, dword for dword.
//!
//! Each departure from AMD's sequences is a named edit to AMD's packets. After those edits nothing
//! may differ. `docs/hardware.md` gives the reason for each.

use std::collections::{BTreeSet, HashMap};

use gpmu_agent::pm4::{Job, Program, RESULTS_BYTES, registers};
use gpmu_corpus::{Corpus, hex, packets, pinned, target};
use pmu_core::block::{Block, Scope};
use pmu_core::chip::{Arch, Chip};
use pmu_core::counter::Counter;
use pmu_core::topology::{CuMasks, Topology};
use serde_json::Value;

const CHIPS: [&str; 6] = [
    "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx90a", "gfx942",
];
/// AMD's results start at 2^32, and ours after a header of 256 bytes.
const ADDRESS: u64 = (1 << 32) - 256;
const BROADCAST: u32 = 0xe000_0000;

type Packet = Vec<u32>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Departure {
    /// gfx10.3 and gfx11: TA, TD and TCP are addressed by array, WGP and CU, as AMD does on gfx12.
    CusAreAddressedWithinTheirArray,
    /// gfx10.3: an array has four GL1C instances, not eight.
    FourGl1cInstances,
    /// gfx10.3: AMD's extra read of the first GRBM counter, before the wait, is left out.
    NoEarlyClockRead,
    /// gfx10.3: the counter clock is ungated.
    ClockControlOnGfx103,
    /// gfx10.3: the counters are reset, never stopped.
    NeverStopOnGfx103,
    /// The SQ controls are written once, for all stages and with FORCE_EN, which the stop clears.
    SqControlsOnceAndForced,
    /// gfx11: each SQ counter is zeroed after its select.
    SqCountersZeroed,
}

/// One file of AMD's packets, on its way to becoming ours.
struct Case {
    chip: &'static Chip,
    addresses: HashMap<String, u32>,
    file: Value,
    counters: Vec<Counter>,
    topology: Topology,
    lists: [Vec<Packet>; 3],
    departures: BTreeSet<Departure>,
}

fn write(register: u32, value: u32) -> Packet {
    vec![0xc001_7900, register - 0xc000, value]
}

fn index(value: u32) -> Packet {
    write(0xc200, value)
}

fn written(packet: &Packet) -> Option<u32> {
    (packet[0] == 0xc001_7900).then(|| packet[1] + 0xc000)
}

fn copied(packet: &Packet) -> Option<u32> {
    (packet[0] == 0xc004_4000).then(|| packet[2])
}

fn split(mut dwords: &[u32]) -> Vec<Packet> {
    let mut packets = Vec::new();
    while let Some(header) = dwords.first() {
        let (packet, rest) = dwords.split_at(((header >> 16) & 0x3fff) as usize + 2);
        packets.push(packet.to_vec());
        dwords = rest;
    }
    packets
}

impl Case {
    fn new(corpus: &Corpus, name: &str, file: Value) -> Self {
        let chip = Chip::by_target(target(name)).unwrap();
        let registers = corpus.json(format!("tables/registers_{name}.json"));
        let address = |(name, register): (&String, &Value)| {
            (name.clone(), hex(register["address"].as_str().unwrap()))
        };
        let counter = |entry: &Value| {
            let block = Block::ALL
                .into_iter()
                .find(|block| entry["block"] == block.name())
                .unwrap();
            Counter::plain(block, entry["select"].as_u64().unwrap() as u16)
        };
        let counters = file["counters"]
            .as_array()
            .unwrap()
            .iter()
            .map(counter)
            .collect();

        // The invented device has no fused-off units, and as many L2 channels and CDNA CUs as AMD reads.
        let [xccs, engines, cus, arrays] = ["xcc", "se_total", "cu_total", "sa_per_se"]
            .map(|key| file["agent"][key].as_u64().unwrap() as usize);
        let in_array = if chip.arch.is_cdna() {
            16
        } else {
            cus / engines / arrays
        };
        let mut masks = CuMasks::default();
        masks[..engines / xccs]
            .iter_mut()
            .for_each(|engine| engine[..arrays].fill(((1u32 << in_array) - 1) as u16));
        let topology = Topology::new(
            chip,
            xccs as u8,
            if chip.arch.has_xccs() { 16 } else { 32 },
            masks,
        )
        .unwrap();
        Self {
            chip,
            addresses: registers["registers"]
                .as_object()
                .unwrap()
                .iter()
                .map(address)
                .collect(),
            lists: ["start", "read", "stop"].map(|list| packets(&file, list)),
            file,
            counters,
            topology,
            departures: BTreeSet::new(),
        }
    }

    fn depart(&mut self, departure: Departure, edit: impl FnOnce(&Self, &mut [Vec<Packet>; 3])) {
        let mut lists = self.lists.clone();
        edit(self, &mut lists);
        if std::mem::replace(&mut self.lists, lists) != self.lists {
            self.departures.insert(departure);
        }
    }

    /// The addresses of a block's registers whose names end in `suffix`.
    fn registers(&self, block: Block, suffix: &str) -> Vec<u32> {
        let matches = |name: &str| {
            name.starts_with(&format!("{}_PERFCOUNTER", block.name())) && name.ends_with(suffix)
        };
        self.addresses
            .iter()
            .filter(|(name, _)| matches(name))
            .map(|(_, &address)| address)
            .collect()
    }

    fn uses(&self, wanted: impl Fn(Block) -> bool) -> bool {
        self.counters.iter().any(|counter| wanted(counter.block))
    }

    /// Keeps the first `keep` rounds of each of a block's counters, and lets `replace` rewrite a round's reads.
    fn rounds(
        &self,
        [start, read, _]: &mut [Vec<Packet>; 3],
        block: Block,
        keep: u32,
        replace: impl Fn(u32, &[Packet]) -> Vec<Packet>,
    ) {
        let (selects, lows) = (
            self.registers(block, "_SELECT"),
            self.registers(block, "_LO"),
        );
        let mut at = 0;
        while at + 1 < start.len() {
            if written(&start[at + 1]).is_some_and(|register| selects.contains(&register)) {
                if start[at][2] & 0xff >= keep {
                    start.drain(at..at + 2);
                    continue;
                }
                start[at][2] = if block == Block::Gl1c {
                    start[at][2]
                } else {
                    BROADCAST
                };
            }
            at += 1;
        }
        let rounds: Vec<Vec<Packet>> = read
            .chunk_by(|_, next| *next != index(BROADCAST))
            .map(<[Packet]>::to_vec)
            .collect();
        let edit = |round: Vec<Packet>| match round.get(2).and_then(copied) {
            Some(register) if lows.contains(&register) && round[1][2] & 0xff >= keep => Vec::new(),
            Some(register) if lows.contains(&register) => replace(round[1][2] & 0xff, &round),
            _ => round,
        };
        *read = rounds.into_iter().flat_map(edit).collect();
        // The results stay packed, 8 bytes each, so later ones move.
        let (mut next, mut after_index) = (0, false);
        for packet in read.iter_mut() {
            if copied(packet).is_some() {
                packet[4] = if after_index { next } else { next - 4 };
                next += if after_index { 8 } else { 0 };
            }
            after_index = written(packet) == Some(0xc200);
        }
        read.last_mut().unwrap()[2] = next.div_ceil(256);
    }

    fn apply_departures(&mut self) {
        use Departure::*;
        let arch = self.chip.arch;
        if arch == Arch::Gfx103 {
            // AMD adds a clock counter to every set here. The agent does the same, one level up.
            if !self.uses(|block| block == Block::Grbm) {
                self.counters.push(Counter::plain(Block::Grbm, 0));
            }
            self.depart(NoEarlyClockRead, |_, [_, read, _]| _ = read.drain(2..4));
            self.depart(FourGl1cInstances, |case, lists| {
                case.rounds(lists, Block::Gl1c, 4, |_, round| round.to_vec())
            });
            self.depart(NeverStopOnGfx103, |_, [_, _, stop]| stop[1][2] = 0);
            self.depart(ClockControlOnGfx103, |case, [start, _, stop]| {
                start.insert(2, write(case.addresses["RLC_PERFMON_CLK_CNTL"], 1));
                stop.insert(2, write(case.addresses["RLC_PERFMON_CLK_CNTL"], 0));
            });
        }
        for block in [Block::Ta, Block::Tcp]
            .into_iter()
            .filter(|_| matches!(arch, Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115))
        {
            self.depart(CusAreAddressedWithinTheirArray, |case, lists| {
                let [engines, cus] = ["se_total", "cu_total"]
                    .map(|key| case.file["agent"][key].as_u64().unwrap() as u32);
                case.rounds(lists, block, 2, |cu, round| {
                    let arrays = (0..engines).flat_map(|se| [se << 16, (se << 16) | (1 << 8)]);
                    let units = arrays.flat_map(|array| {
                        (0..cus / engines / 4).map(move |wgp| array | (wgp << 2) | cu)
                    });
                    let reads =
                        units.flat_map(|unit| [index(unit), round[2].clone(), round[3].clone()]);
                    [index(BROADCAST)].into_iter().chain(reads).collect()
                });
            });
        }
        self.depart(SqControlsOnceAndForced, |case, [start, _, stop]| {
            let mut controls = vec![];
            if case.uses(|block| block != Block::Grbm) {
                let stages = if arch.is_cdna() {
                    0xffff_007f
                } else if arch == Arch::Gfx103 {
                    0x7f
                } else {
                    0x55
                };
                controls.push(("SQ_PERFCOUNTER_CTRL", stages));
                controls.extend(arch.is_cdna().then_some(("SQ_PERFCOUNTER_MASK", u32::MAX)));
                controls.extend(
                    case.uses(|block| block == Block::Sqg)
                        .then_some(("SQG_PERFCOUNTER_CTRL", stages)),
                );
                controls.push((
                    "SQ_PERFCOUNTER_CTRL2",
                    if arch >= Arch::Gfx110 { 0x1ffff } else { 1 },
                ));
                controls.extend(
                    case.uses(|block| block == Block::Sqg)
                        .then_some(("SQG_PERFCOUNTER_CTRL2", 0x1ffff)),
                );
            }
            start.retain(|packet| {
                controls
                    .iter()
                    .all(|(name, _)| written(packet) != Some(case.addresses[*name]))
            });
            let reset = start
                .iter()
                .position(|packet| *packet == write(0xd808, 0))
                .unwrap();
            start.splice(
                reset + 1..reset + 1,
                controls
                    .iter()
                    .map(|(name, value)| write(case.addresses[*name], *value)),
            );
            let forcing = controls.iter().filter(|(name, _)| name.ends_with("CTRL2"));
            stop.splice(
                2..2,
                forcing.map(|(name, value)| write(case.addresses[*name], value & !1)),
            );
        });
        if matches!(arch, Arch::Gfx110 | Arch::Gfx115) {
            self.depart(SqCountersZeroed, |case, [start, ..]| {
                for slot in 0..8 {
                    let select = case.addresses[&format!("SQ_PERFCOUNTER{}_SELECT", 2 * slot)];
                    if let Some(at) = start
                        .iter()
                        .position(|packet| written(packet) == Some(select))
                    {
                        start.insert(
                            at + 1,
                            write(case.addresses[&format!("SQ_PERFCOUNTER{slot}_LO")], 0),
                        );
                    }
                }
            });
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn our_packets_equal_amds_but_for_the_named_departures() {
    use Departure::*;
    let corpus = Corpus::open();
    let gfx11 = vec![
        CusAreAddressedWithinTheirArray,
        SqControlsOnceAndForced,
        SqCountersZeroed,
    ];
    let expected = [
        vec![
            CusAreAddressedWithinTheirArray,
            FourGl1cInstances,
            NoEarlyClockRead,
            ClockControlOnGfx103,
            NeverStopOnGfx103,
            SqControlsOnceAndForced,
        ],
        gfx11.clone(),
        gfx11,
        vec![SqControlsOnceAndForced],
        vec![SqControlsOnceAndForced],
        vec![SqControlsOnceAndForced],
    ];
    let mut files = 0;
    for (name, expected) in CHIPS.into_iter().zip(expected) {
        let mut departures = BTreeSet::new();
        for path in corpus.list(&format!("pm4/{name}")) {
            let mut case = Case::new(&corpus, name, corpus.json(&path));
            case.apply_departures();
            let program = Program::new(&case.topology, &case.counters, ADDRESS).unwrap();
            for (ours, amds) in [&program.start()[..], program.sample(), &program.stop()]
                .into_iter()
                .zip(&case.lists)
            {
                let ours = split(ours);
                let at = ours
                    .iter()
                    .zip(amds)
                    .take_while(|(ours, amds)| ours == amds)
                    .count();
                assert!(
                    ours == *amds,
                    "{}: packet {at} is {:08x?}, not {:08x?}",
                    path.display(),
                    ours.get(at),
                    amds.get(at)
                );
            }
            departures.append(&mut case.departures);
            files += 1;
        }
        assert_eq!(Vec::from_iter(departures), expected, "{name}");
    }
    assert_eq!(files, 79);
}

#[test]
#[ignore = "needs the corpus"]
fn slots_are_at_the_addresses_of_the_kernels_headers() {
    let rows = Corpus::open().csv("tables/slots.csv");
    let total: usize = Arch::ALL
        .iter()
        .flat_map(|&arch| Block::ALL.map(|block| registers::slots(arch, block).len()))
        .sum();
    assert_eq!(total, rows.len());
    for row in rows {
        let block = Block::ALL
            .into_iter()
            .find(|block| block.name() == row["block"])
            .unwrap();
        let slot = registers::slots(Chip::by_target(target(&row["arch"])).unwrap().arch, block)
            [row["slot"].parse::<usize>().unwrap()];
        let high = Some(&row["hi"])
            .filter(|high| !high.is_empty())
            .map(|high| hex(high));
        assert_eq!(
            (slot.select, slot.low, slot.high),
            (hex(&row["select"]), hex(&row["lo"]), high),
            "{row:?}"
        );
    }
}

/// The two tests above have confirmed the addresses, and the code that makes these packets.
#[test]
fn registers_and_packets_are_as_pinned() {
    let mut text = String::new();
    for chip in ["gfx950"]
        .iter()
        .chain(&CHIPS)
        .map(|name| Chip::by_target(target(name)).unwrap())
    {
        let mut masks = CuMasks::default();
        masks[..2].fill([0xff, if chip.arch.is_cdna() { 0 } else { 0xff }]);
        let topology = Topology::new(chip, 1, 4, masks).unwrap();
        for block in Block::ALL
            .into_iter()
            .filter(|block| block.spec(chip.arch).is_some())
        {
            let slots = registers::slots(chip.arch, block);
            let counters: Vec<Counter> = (1..=slots.len() as u16)
                .map(|select| Counter::plain(block, select))
                .collect();
            let program = Program::new(&topology, &counters, ADDRESS).unwrap();
            let digests =
                [&program.start()[..], program.sample(), &program.stop()].map(pinned::digest);
            text += &format!(
                "{chip} {} start, sample and stop {digests:016x?}\n",
                block.name()
            );
            for slot in slots {
                text += &format!(
                    "  select {:#x} low {:#x} high {:x?}\n",
                    slot.select, slot.low, slot.high
                );
            }
        }
    }
    pinned::check("packets.txt", &text);
}

fn gfx1151_with_holes() -> Topology {
    let mut masks = CuMasks::default();
    masks[1] = [0x30c, 0];
    Topology::new(Chip::by_target(110501).unwrap(), 1, 3, masks).unwrap()
}

/// Two more departures, which AMD's invented devices cannot show: fused-off units are skipped, and
/// only the L2 channels that exist are read.
#[test]
fn only_units_that_exist_are_read() {
    let counters = [Counter::plain(Block::Sq, 4), Counter::plain(Block::Gl2c, 3)];
    let sample = split(
        Program::new(&gfx1151_with_holes(), &counters, ADDRESS)
            .unwrap()
            .sample(),
    );
    let indices: Vec<u32> = sample
        .iter()
        .filter(|p| written(p) == Some(0xc200) && p[2] != BROADCAST)
        .map(|p| p[2])
        .collect();
    assert_eq!(
        indices,
        [0x10004, 0x10010, 0xa000_0000, 0xa000_0001, 0xa000_0002]
    );
    assert_eq!(gfx1151_with_holes().count(Scope::Wgp), 2);
}

/// The last departure: a poll is AMD's sample with a timestamp before it and the selects after it.
#[test]
fn a_poll_adds_a_timestamp_and_reads_the_selects_back() {
    let program = Program::new(
        &gfx1151_with_holes(),
        &[Counter::plain(Block::Sq, 4)],
        0x1000,
    )
    .unwrap();
    let timestamp = vec![0xc004_4000, 0x0011_0509, 0, 0, 0x1000, 0];
    let select = [
        index(0x10004),
        vec![0xc004_4000, 0x200, 0xd9c0, 0, 0x1008, 0],
        index(BROADCAST),
    ];
    assert_eq!(
        split(&program.poll()),
        [vec![timestamp], split(program.sample()), select.to_vec()].concat()
    );
}

#[test]
fn the_allow_list_stops_everything_else() {
    let job = |packets: &[Packet]| {
        Job::new(
            Arch::Gfx115,
            0x1000..0x1000 + RESULTS_BYTES as u64,
            packets.concat(),
        )
    };
    let copy = |register, to| vec![0xc004_4000, 0x200, register, 0, to, 0];
    let padded = job(&[index(4), copy(0xd1c0, 0x1000), index(BROADCAST)]).unwrap();
    assert_eq!(padded.dwords()[12..], [0xffff_1000; 4]);
    for bad in [
        vec![write(0xc201, 0)],
        vec![write(0xdce4, 1)],
        vec![index(4)],
        vec![copy(0xd1c1, 0x1000)],
        vec![copy(0xd1c0, 0xffc)],
        vec![copy(0xd1c0, 0x1002)],
        vec![copy(0xd1c0, 0x1000 + RESULTS_BYTES as u32)],
        vec![vec![0xc000_2300, 0x0100_0000]],
        vec![vec![0xc003_1500, 1, 1, 1, 1]],
        vec![vec![0xc001_7900, 0x200]],
        vec![vec![0x8000_0000]],
    ] {
        assert!(job(&bad).is_err(), "{bad:08x?}");
    }
}

#[test]
fn the_allow_list_survives_damage() {
    let (mut random, topology) = (fastrand::Rng::with_seed(1), gfx1151_with_holes());
    let program = Program::new(
        &topology,
        &[Counter::plain(Block::Sq, 4), Counter::plain(Block::Ta, 15)],
        0x1000,
    )
    .unwrap();
    let good = [program.start(), program.poll()].concat();
    let refused = (0..5000).filter(|_| {
        let mut dwords = good.clone();
        dwords[random.usize(..good.len())] ^= 1 << random.u32(..32);
        Job::new(topology.arch(), 0x1000..0x2000, dwords).is_err()
    });
    assert!(refused.count() > 3500);
}
