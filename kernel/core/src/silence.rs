//! Noticing that the shader counters do not see the GPU's work.
//!
//! The [windowed](Block::is_windowed) blocks may count only the waves of queues that are enabled
//! for counting. If a GPU does not let the agent override that, those blocks read 0 for every other
//! program, and nothing reports an error. A count of 0 can also be true. To tell the two apart, the
//! agent runs a few *witnesses* beside the plan, in slots that are free:
//!
//! | Witness | Shows that |
//! |---|---|
//! | `grbm_spi_busy`, or else `ta_ta_busy` | Waves ran. Neither event is windowed |
//! | `sq_wave_cycles`, or `sq_insts_valu` where SQ's counters have 32 bits | SQ saw them |
//! | `spi_csn_busy` or `spi_cs0_busy`, on CDNA | SPI saw them |
//!
//! A poll is *silent* if waves ran and a block did not see them. The zeros of such a poll are lost
//! time. If the plan leaves SQ no slot for its witness, any of its events that moves will do, and a
//! poll in which none moves gets the verdict of the last poll that had one.
//!
//! Without RDNA's stable power state, a silent SQ shows that the counters' clock is gated, which
//! spoils the zeros of every block but GRBM.
//!
//! Silence may spare some counters of a block, as users report of `sq_waves`. A counter that has
//! moved in a silent poll is one of them, and its zeros are believed. Otherwise the waves that a
//! long kernel launches in its first poll would be scaled up for all its other polls.

use super::block::Block;
use super::chip::Arch;
use super::counter::{Counter, CounterSet};

/// Waves have run if a witness was busy for this many cycles, which are about 2 µs. Fewer may be a
/// poll's own packets, or a wave that had only just been launched.
const MIN_BUSY_CYCLES: u64 = 4096;
/// These events of SQ prove nothing by moving. The first two may follow the clock, and users of
/// AMD's profiler have seen the third count while all others read 0.
const UNTELLING_SQ_EVENTS: [&str; 3] = ["sq_cycles", "sq_busy_cycles", "sq_waves"];

/// The witnesses of one architecture.
#[derive(Clone, Copy)]
pub struct Witnesses {
    /// The counters that show that waves ran, the better one first.
    busy: [Option<Counter>; 2],
    sq: Option<Counter>,
    spi: Option<Counter>,
    untelling: [Option<Counter>; UNTELLING_SQ_EVENTS.len()],
}

/// Which blocks did not see the work in a poll.
#[derive(Clone, Copy, Default)]
pub(super) struct Silence {
    /// The silence of SQ stands for that of all windowed blocks.
    sq: bool,
    spi: bool,
    is_gated: bool,
}

impl Silence {
    /// Returns the silence of a poll that was taken without the stable power state.
    pub(super) fn without_stable_power(self) -> Self {
        Self {
            is_gated: self.sq,
            ..self
        }
    }

    /// Whether a count of 0 in `block` is not to be believed.
    pub(super) fn covers(self, block: Block) -> bool {
        (self.sq && block.is_windowed())
            || (self.spi && block == Block::Spi)
            || (self.is_gated && block != Block::Grbm)
    }
}

/// What a poll shows of the windowed blocks.
#[derive(Clone, Copy, Default)]
pub(super) struct Verdict {
    pub(super) silence: Silence,
    /// Whether SQ saw the work in the last poll that could tell, which may be this one.
    pub(super) is_sq_trusted: bool,
}

impl Witnesses {
    /// Looks up the witnesses of `arch`. This is too slow for every poll.
    pub fn of(arch: Arch) -> Self {
        // `sq_wave_cycles` is the surer witness, but it fills 32 bits between two polls.
        let has_narrow_sq = Block::Sq.spec(arch).is_some_and(|spec| spec.bits == 32);
        let sq_name = if has_narrow_sq {
            "sq_insts_valu"
        } else {
            "sq_wave_cycles"
        };
        // gfx950 has an event for each pipe, and AMD's own results show HIP's waves in the first.
        let spi = Counter::named("spi_cs0_busy", arch).or(Counter::named("spi_csn_busy", arch));
        Self {
            busy: ["grbm_spi_busy", "ta_ta_busy"].map(|name| Counter::named(name, arch)),
            sq: Counter::named(sq_name, arch),
            spi,
            untelling: UNTELLING_SQ_EVENTS.map(|name| Counter::named(name, arch)),
        }
    }

    /// Adds to `counters` the witnesses that they need and have room for.
    pub fn add_to(&self, counters: &mut CounterSet) {
        // The front end has no work that a witness could vouch for.
        let is_front_end = |block| matches!(block, Block::Grbm | Block::Cpc | Block::Cpf);
        if counters.iter().all(|counter| is_front_end(counter.block)) {
            return;
        }
        for busy in self.busy.into_iter().flatten() {
            let fits = counters.insert(busy);
            if fits {
                break;
            }
        }
        if let Some(sq) = self.sq {
            counters.insert(sq);
        }
        let uses_spi = counters.in_block(Block::Spi).next().is_some();
        if !uses_spi {
            return;
        }
        if let Some(spi) = self.spi {
            counters.insert(spi);
        }
    }

    /// Judges a poll of the `running` counters. `total` gives a counter's sum over the GPU, unless
    /// the poll lacks the counter.
    pub(super) fn judge(
        &self,
        running: &CounterSet,
        total: impl Fn(Counter) -> Option<u64>,
        was_sq_trusted: bool,
    ) -> Verdict {
        let has_moved = |counter| total(counter).is_some_and(|count| count > 0);
        let is_present = |witness: Option<Counter>| witness.and_then(&total).is_some();
        let mut busy_cycles = self.busy.into_iter().flatten().filter_map(&total);
        let waves_ran = busy_cycles.any(|cycles| cycles >= MIN_BUSY_CYCLES);

        let mut sq_counters = running.in_block(Block::Sq);
        let sq_saw_them = sq_counters
            .any(|counter| has_moved(counter) && !self.untelling.contains(&Some(counter)));
        let can_doubt_sq = is_present(self.sq) || !was_sq_trusted;
        let spi_saw_them = running.in_block(Block::Spi).any(has_moved);

        let silence = Silence {
            sq: waves_ran && !sq_saw_them && can_doubt_sq && counts_sq(running),
            spi: waves_ran && !spi_saw_them && is_present(self.spi),
            is_gated: false,
        };
        Verdict {
            silence,
            is_sq_trusted: sq_saw_them || (was_sq_trusted && !silence.sq),
        }
    }
}

/// Whether SQ is being counted. An agent that runs no witnesses may count other windowed blocks
/// without it, and then nothing is known.
fn counts_sq(running: &CounterSet) -> bool {
    running.in_block(Block::Sq).next().is_some()
}
