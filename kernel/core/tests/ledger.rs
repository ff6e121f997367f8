//! The ledger, against an agent and a clock that the test drives. Every instance counts 1 a microsecond.

mod common;

use common::{encode, gfx1201};
use pmu_core::account::{Account, Total};
use pmu_core::cause::Cause;
use pmu_core::counter::Counter;
use pmu_core::ledger::{EventId, Ledger, Request};
use pmu_core::protocol::*;
use pmu_core::refusal::Refusal;

const MS: u64 = 1_000_000;
const GAP: u64 = 200_000;
const WGP: &str = "sq_waves,by_wgp";

struct Bench {
    ledger: Ledger<Vec<Option<Account>>>,
    now: u64,
    seen: Seen,
    running: Vec<Counter>,
    latched: u64,
}

impl Bench {
    fn new() -> Self {
        let device = Device {
            address: PciAddress::default(),
            partition: 0,
            simulated: true,
            topology: gfx1201(),
        };
        Self {
            ledger: Ledger::new(device, 10 * MS, vec![None; 64]),
            now: MS,
            seen: Seen::default(),
            running: vec![],
            latched: 0,
        }
    }

    fn counts_message(&self) -> Vec<u64> {
        let mut counts = Vec::new();
        for &counter in &self.running {
            let values = vec![(self.now - self.latched) / 1000; gfx1201().instances(counter.block)];
            encode_counter(&mut counts, counter, Ok(&values));
        }
        let (seen, start, end, counts) = (
            self.seen,
            self.latched,
            self.now,
            Counts(Reader::new(&mut counts)),
        );
        let mut words = Vec::new();
        Message::Update(Update::Counts {
            seen,
            start,
            end,
            unstable_power: false,
            counts,
        })
        .encode(0, &mut words);
        words
    }

    fn deliver(&mut self, words: &mut [u64]) -> bool {
        let Ok((_, Message::Update(update))) = Message::decode(words) else {
            return false;
        };
        self.ledger.receive(update, self.now).is_ok()
    }

    /// One round of the agent: a poll, and a restart if the plan has changed.
    fn serve(&mut self) {
        let work = self.ledger.work();
        let restart = std::mem::replace(&mut self.seen, work.asked).plan != work.asked.plan;
        if !self.running.is_empty() {
            assert!(self.deliver(&mut self.counts_message()));
        }
        if restart {
            self.now += GAP;
            self.running = work.counters.iter().collect();
            let mut words = Vec::new();
            self.running
                .iter()
                .for_each(|&counter| encode_counter(&mut words, counter, Ok(&[])));
            let started = Update::Started {
                seen: self.seen,
                at: self.now,
                unstable_power: false,
                counters: CounterList(&words),
            };
            self.ledger.receive(started, self.now).unwrap();
        }
        self.latched = self.now;
    }

    fn polls(&mut self, count: usize) {
        for _ in 0..count {
            self.now += 10 * MS;
            self.serve();
        }
    }

    fn try_open(&mut self, text: &str, after: Option<EventId>) -> Result<EventId, Refusal> {
        let (id, ticket) = self.ledger.open(Request {
            encoding: encode(text),
            pinned: false,
            after,
        })?;
        self.serve();
        assert_eq!(self.ledger.outcome(ticket), Some(Ok(())));
        Ok(id)
    }

    fn start(&mut self, text: &str) -> EventId {
        let id = self.try_open(text, None).unwrap();
        self.ledger.begin();
        self.ledger.add(id, self.now).unwrap();
        self.ledger.commit();
        id
    }

    fn stop(&mut self, id: EventId) -> Total {
        self.ledger.begin();
        let total = self.ledger.remove(id, self.now);
        self.ledger.commit();
        total
    }
}

#[test]
fn ordinary_lag_is_not_lost_time() {
    let mut bench = Bench::new();
    let id = bench.start("sq_waves,se=1,by_se");
    bench.polls(3);
    bench.now += 7 * MS;
    assert_eq!(
        bench.stop(id),
        Total {
            count: 8 * 30_000,
            lost_ns: 0
        }
    );
}

#[test]
fn an_event_that_no_poll_reached_is_not_a_zero() {
    let mut bench = Bench::new();
    let id = bench.start(WGP);
    bench.now += 3 * MS;
    assert_eq!(bench.stop(id).lost_ns, u64::MAX);
}

#[test]
fn another_event_costs_one_gap_if_it_needs_a_slot_and_else_nothing() {
    let mut bench = Bench::new();
    let id = bench.start(WGP);
    bench.polls(1);
    let same_slot = bench.start("sq_waves,se=3");
    let new_slot = bench.start("ta_busy");
    bench.polls(1);
    [same_slot, new_slot]
        .into_iter()
        .for_each(|other| bench.ledger.close(other));
    bench.polls(1);
    assert_eq!(
        bench.stop(id),
        Total {
            count: 30_000,
            lost_ns: GAP
        }
    );
    bench.ledger.close(id);
    assert!(bench.ledger.work().counters.is_empty());
}

#[test]
fn a_batch_that_puts_an_event_back_loses_nothing() {
    let mut bench = Bench::new();
    let id = bench.start(WGP);
    bench.now += 4 * MS;
    bench.ledger.begin();
    bench.ledger.remove(id, bench.now);
    bench.polls(1);
    bench.ledger.add(id, bench.now).unwrap();
    assert!(!bench.ledger.commit());
    assert_eq!(
        bench.ledger.read(id, bench.now),
        Total {
            count: 14_000,
            lost_ns: 0
        }
    );
}

#[test]
fn a_late_poll_counts_unless_a_reader_saw_its_time_as_lost() {
    let mut bench = Bench::new();
    let [unread, read] = [WGP; 2].map(|text| bench.start(text));
    bench.polls(1);
    bench.now += 200 * MS;
    assert_eq!(bench.ledger.read(read, bench.now).lost_ns, 200 * MS);
    assert_eq!(bench.ledger.status(bench.now).fault, Some(Cause::Stalled));
    bench.polls(1);
    assert_eq!(
        bench.stop(unread),
        Total {
            count: 220_000,
            lost_ns: 0
        }
    );
    assert_eq!(
        bench.stop(read),
        Total {
            count: 10_000,
            lost_ns: 210 * MS
        }
    );
}

#[test]
fn time_without_an_agent_is_lost_and_opening_fails() {
    let mut bench = Bench::new();
    let id = bench.start(WGP);
    bench.polls(2);
    bench.ledger.detach();
    bench.now += 15 * MS;
    let flush = bench.ledger.flush();
    assert_eq!(bench.ledger.outcome(flush), Some(Err(Cause::NoAgent)));
    assert!(bench.ledger.attach(*bench.ledger.device()));
    (bench.seen, bench.running) = Default::default();
    bench.serve();
    bench.polls(1);
    assert_eq!(
        bench.stop(id),
        Total {
            count: 30_000,
            lost_ns: 15 * MS + GAP
        }
    );
}

#[test]
fn a_group_is_checked_when_it_is_made() {
    let mut bench = Bench::new();
    let mut last = None;
    for text in ["ta_busy", "ta_busy,se=1", "sq_waves", "ta_total_wavefronts"] {
        last = Some(bench.try_open(text, last).unwrap());
    }
    assert!(matches!(
        bench.try_open("ta_buffer_load_wavefronts", last),
        Err(Refusal::GroupTooLarge(_, 2))
    ));
    assert!(bench.try_open("ta_buffer_load_wavefronts", None).is_ok());
}

#[test]
fn under_rotation_the_running_time_is_the_time_that_the_count_covers() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut bench = Bench::new();
    let mut line: Vec<_> = (2..8)
        .map(|select| {
            bench
                .try_open(&format!("block=7,select={select},by_cu"), None)
                .unwrap()
        })
        .collect();
    let mut on_ns = vec![0; line.len()];
    let (ids, mut totals) = (line.clone(), vec![Total::default(); line.len()]);
    let index = |id| ids.iter().position(|&known| known == id).unwrap();
    bench.ledger.begin();
    for _ in 0..60 {
        let on: Vec<_> = line
            .iter()
            .copied()
            .take_while(|&id| bench.ledger.add(id, bench.now).is_some())
            .collect();
        assert_eq!(on.len(), 2);
        bench.ledger.commit();
        let began = bench.now;
        bench.now += random.u64(..2000) * 1000;
        bench.serve();
        bench.polls(9);
        bench.now += random.u64(..9000) * 1000;
        bench.ledger.begin();
        for id in on {
            totals[index(id)] = bench.ledger.remove(id, bench.now);
            on_ns[index(id)] += bench.now - began;
        }
        line.rotate_left(1);
    }
    for (total, on_ns) in totals.into_iter().zip(on_ns) {
        assert_eq!(total.count * 1000, on_ns - total.lost_ns);
        assert!(total.lost_ns < on_ns / 10);
    }
}

#[test]
fn a_damaged_message_is_rejected_whole_or_stays_plausible() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut rejected = 0;
    for _ in 0..3000 {
        let mut bench = Bench::new();
        let id = bench.start("gl2c_hit");
        bench.start("sq_waves");
        bench.now += 10 * MS;
        let mut words = bench.counts_message();
        for _ in 0..random.usize(1..4) {
            let at = if random.bool() {
                random.usize(..9)
            } else {
                random.usize(..words.len())
            };
            words[at] = [
                0,
                u64::MAX,
                words[at] ^ (1 << random.u32(..64)),
                random.u64(..20),
            ][random.usize(..4)];
        }
        words.truncate(if random.u8(..8) == 0 {
            random.usize(..words.len())
        } else {
            words.len()
        });
        let accepted = bench.deliver(&mut words);
        let count = bench.ledger.read(id, bench.now).count;
        assert!(if accepted {
            count < 1 << 46
        } else {
            count == 0
        });
        rejected += usize::from(!accepted);
    }
    assert!((1000..3000).contains(&rejected), "{rejected}");
}

#[test]
fn any_order_of_calls_keeps_totals_rising_and_plans_within_the_slots() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut bench = Bench::new();
    let mut open: Vec<(EventId, u64)> = Vec::new();
    for _ in 0..20_000 {
        bench.now += random.u64(..3000) * 1000;
        let pick = random.usize(..open.len().max(1));
        bench.ledger.begin();
        match (random.u8(..8), open.get(pick).copied()) {
            (0, after) if open.len() < 40 => {
                let encoding = encode(&format!(
                    "block={},select={}",
                    [1, 5, 7][random.usize(..3)],
                    random.u8(..12)
                ));
                let request = Request {
                    encoding,
                    pinned: random.bool(),
                    after: after.map(|a| a.0).filter(|_| random.bool()),
                };
                open.extend(bench.ledger.open(request).map(|(id, _)| (id, 0)));
            }
            (1, Some((id, _))) if random.bool() => {
                bench.ledger.close(id);
                open.swap_remove(pick);
            }
            (2 | 3, Some((id, _))) => _ = bench.ledger.add(id, bench.now),
            (4, Some((id, _))) => _ = bench.ledger.remove(id, bench.now),
            (5, Some((id, before))) => {
                open[pick].1 = bench.ledger.read(id, bench.now).count;
                assert!(open[pick].1 >= before);
            }
            // The ledger checks the plan against the slots again when the agent echoes it.
            _ => bench.serve(),
        }
        bench.ledger.commit();
    }
    assert!(open.iter().any(|&(_, count)| count > 0));
}

#[test]
fn text_for_the_log_is_bounded_and_printable() {
    let mut words = Vec::new();
    Message::Log(Text::new(&format!("a\n\x1b[2J%s{}", "é".repeat(500)))).encode(0, &mut words);
    let Ok((_, Message::Log(text))) = Message::decode(&mut words) else {
        panic!("not a log message")
    };
    assert_eq!(text.to_string(), format!("a??[2J%s{}", "?".repeat(248)));
}
