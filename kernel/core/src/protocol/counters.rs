//! Counters and their counts, as they travel in messages.
//!
//! A counter is one word. In [`Counts`], the counts of its instances follow that word.
//!
//! | Bits | Content |
//! |---|---|
//! | 0-15 | The select |
//! | 16-31 | The accumulator's select, or 0 if there is none |
//! | 32-39 | The block |
//! | 40-47 | The cause for which the counter has no counts, or 0 if it has them |
//! | 48-63 | The number of counts that follow |

use super::super::block::Block;
use super::super::cause::Cause;
use super::super::chip::Arch;
use super::super::counter::{Counter, CounterSet};
use super::words::{Malformed, Reader, Sink};

const ACCUMULATOR_SHIFT: u32 = 16;
const BLOCK_SHIFT: u32 = 32;
const CAUSE_SHIFT: u32 = 40;
const LENGTH_SHIFT: u32 = 48;
/// The block and the cause each take 8 bits.
const BYTE_MASK: u64 = 0xff;

pub(super) fn counter_to_word(counter: Counter) -> u64 {
    let select = u64::from(counter.select);
    let accumulator = u64::from(counter.accumulator.unwrap_or(0));
    let block = counter.block as u64;
    select | (accumulator << ACCUMULATOR_SHIFT) | (block << BLOCK_SHIFT)
}

fn counter_from_word(word: u64) -> Result<Counter, Malformed> {
    // Each cast keeps the 16 bits of its field.
    let select = word as u16;
    let accumulator = (word >> ACCUMULATOR_SHIFT) as u16;
    let block_number = (word >> BLOCK_SHIFT) & BYTE_MASK;
    Ok(Counter {
        block: Block::by_number(block_number).ok_or(Malformed("a block is unknown"))?,
        select,
        accumulator: (accumulator != 0).then_some(accumulator),
    })
}

/// Decodes a cause that the agent has sent.
pub(super) fn agent_cause(number: u64) -> Result<Cause, Malformed> {
    match Cause::by_number(number) {
        // Only the module can know that the agent is gone.
        None | Some(Cause::NoAgent) => Err(Malformed("a cause is unknown")),
        Some(cause) => Ok(cause),
    }
}

/// Writes one counter of [`Counts`], with a count for each instance or the reason for having none.
/// With an empty list of counts, it writes an entry of a [`CounterList`].
pub fn encode_counter(sink: &mut impl Sink, counter: Counter, counts: Result<&[u64], Cause>) {
    let word = counter_to_word(counter);
    match counts {
        Ok(counts) => {
            sink.push_word(word | ((counts.len() as u64) << LENGTH_SHIFT));
            sink.all(counts.iter().copied());
        }
        Err(cause) => sink.push_word(word | ((cause as u64) << CAUSE_SHIFT)),
    }
}

/// Encoded counters, one in each word.
#[derive(Debug)]
pub struct CounterList<'a>(pub &'a [u64]);

impl CounterList<'_> {
    /// Decodes the counters, and checks that they fit the hardware together.
    pub fn decode(&self, arch: Arch) -> Result<CounterSet, Malformed> {
        let mut counters = CounterSet::new(arch);
        for &word in self.0 {
            let counter = counter_from_word(word)?;
            if !counters.insert(counter) {
                return Err(Malformed("its counters do not fit the hardware"));
            }
        }
        Ok(counters)
    }
}

/// Encoded counters, each followed by its counts.
#[derive(Debug)]
pub struct Counts<'a>(pub Reader<'a>);

/// A counter, with a count for each instance or the reason for having none.
type CounterWithCounts<'a> = (Counter, Result<&'a mut [u64], Cause>);

impl<'a> Counts<'a> {
    /// Takes the next counter, with a count for each instance or the reason for having none.
    /// Returns `None` at the end of the message.
    pub fn next_counter(&mut self) -> Result<Option<CounterWithCounts<'a>>, Malformed> {
        let Ok(word) = self.0.word() else {
            return Ok(None);
        };
        let cause_number = (word >> CAUSE_SHIFT) & BYTE_MASK;
        let counts = if cause_number == 0 {
            let length = (word >> LENGTH_SHIFT) as usize;
            Ok(self.0.take(length)?)
        } else {
            Err(agent_cause(cause_number)?)
        };
        let counter = counter_from_word(word)?;
        Ok(Some((counter, counts)))
    }
}
