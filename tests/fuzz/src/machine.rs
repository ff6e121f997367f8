//! What the kernel tells userspace, and what the agent tells the kernel.

use gpmu_telemetry::table::{Table, layout};
use pmu_core::account::Account;
use pmu_core::cause::Cause;
use pmu_core::chip::Chip;
use pmu_core::event::Event;
use pmu_core::format::{EVENT, Encoding};
use pmu_core::ledger::{EventId, Ledger, Request};
use pmu_core::protocol::{
    CounterList, Counts, Device, Message, PciAddress, Reader, Status, Text, Update, Work,
    encode_counter,
};
use pmu_core::topology::{CuMasks, Topology};

const POLL_NS: u64 = 10_000_000;

pub(crate) fn gpu_metrics(bytes: &[u8]) -> bool {
    let Ok(table) = Table::new(bytes) else {
        return false;
    };
    let members = [(1, 3), (1, 8), (3, 0)]
        .into_iter()
        .flat_map(layout)
        .flatten();
    assert!(
        members
            .filter_map(|(field, ..)| table.get(field))
            .all(f64::is_finite)
    );
    assert!(
        (0..9)
            .filter_map(|part| table.partition_busy(part / 2, part))
            .all(f64::is_finite)
    );
    true
}

pub(crate) fn gpu_metrics_seeds() -> Vec<Vec<u8>> {
    let revisions = (1..4).flat_map(|format| (0..10).map(move |content| [0, 1, format, content]));
    revisions
        .map(|header| [&header[..], &[2; 252]].concat())
        .filter(|seed| Table::new(seed).is_ok())
        .collect()
}

/// A small RDNA chip, and one with two XCCs.
pub(crate) fn devices() -> [Device; 2] {
    [(120001, 1, [0xf; 2]), (90402, 2, [0x1ff, 0])].map(|(target, xccs, engine)| {
        let mut masks = CuMasks::default();
        masks[..2].fill(engine);
        let topology =
            Chip::by_target(target).and_then(|chip| Topology::new(chip, xccs, 16, masks));
        let topology = topology.expect("the shape is possible");
        Device {
            address: PciAddress::default(),
            partition: 0,
            simulated: true,
            topology,
        }
    })
}

fn counting(device: Device) -> (Ledger<Vec<Option<Account>>>, [EventId; 2]) {
    let mut ledger = Ledger::new(device, POLL_NS, vec![None; 4]);
    let events = ["sq_waves", "grbm_count"].map(|name| {
        let encoding =
            Encoding::default().with(EVENT, Event::by_name(name).expect(name).config.into());
        let (id, _) = ledger
            .open(Request {
                encoding,
                pinned: false,
                after: None,
            })
            .expect(name);
        ledger.begin();
        ledger.add(id, 0);
        ledger.commit();
        id
    });
    (ledger, events)
}

/// Messages, each after its length, that reach a ledger with open events one poll apart.
pub(crate) fn protocol(bytes: &[u8]) -> bool {
    let mut words: Vec<u64> = bytes
        .chunks(8)
        .filter_map(<[u8]>::first_chunk)
        .map(|word| u64::from_le_bytes(*word))
        .collect();
    let (mut rest, (mut ledger, events), mut now, mut totals) =
        (&mut words[..], counting(devices()[0]), 0, [0; 2]);
    while let Some((length, after)) = rest.split_first_mut() {
        let message;
        (message, rest) = after.split_at_mut((*length as usize).min(after.len()));
        now += POLL_NS;
        let _ = (
            Status::decode(message),
            Work::decode(message, devices()[1].topology.arch()),
        );
        let is_taken = match Message::decode(message) {
            Ok((_, Message::Update(update))) => ledger.receive(update, now).is_ok(),
            Ok((_, Message::Attach(device))) => {
                ledger.detach();
                ledger.attach(device)
            }
            _ => false,
        };
        let before = std::mem::replace(&mut totals, events.map(|id| ledger.read(id, now).count));
        assert!(before == totals || (is_taken && before[0] <= totals[0] && before[1] <= totals[1]));
        assert!(totals.iter().all(|&total| total < now << 24));
    }
    totals[0] > 0
}

pub(crate) fn protocol_seeds() -> Vec<Vec<u8>> {
    let (device, mut words) = (devices()[0], Vec::new());
    let Work {
        asked: seen,
        counters,
    } = counting(device).0.work();
    let (mut list, mut counts, unstable_power) = (Vec::new(), Vec::new(), false);
    for counter in counters.iter() {
        encode_counter(&mut list, counter, Ok(&[]));
        encode_counter(
            &mut counts,
            counter,
            Ok(&vec![5; device.topology.instances(counter.block)]),
        );
    }
    let counts = Counts(Reader::new(&mut counts));
    for message in [
        Message::Update(Update::Started {
            seen,
            at: POLL_NS,
            unstable_power,
            counters: CounterList(&list),
        }),
        Message::Update(Update::Counts {
            seen,
            start: POLL_NS,
            end: 2 * POLL_NS,
            unstable_power,
            counts,
        }),
        Message::Update(Update::Fault {
            seen,
            cause: Cause::Failed,
        }),
        Message::Attach(device),
        Message::Wait {
            seen,
            deadline_ns: 0,
        },
        Message::Log(Text::new("a line")),
    ] {
        let mut own = Vec::new();
        message.encode(0, &mut own);
        words.extend([own.len() as u64].into_iter().chain(own));
    }
    vec![words.iter().flat_map(|word| word.to_le_bytes()).collect()]
}
