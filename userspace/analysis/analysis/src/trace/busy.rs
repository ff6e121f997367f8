//! The cycles in which something was busy, as a bitmap that can count them in any span.
//!
//! A pipe does one thing at a time, so work that finds it busy is queued: it takes the next cycles
//! that are free. The result does not depend on the order in which work is added, so the events of
//! the waves need no sorting.
//!
//! ```text
//! cycle             0 1 2 3 4 5 6 7 8 9
//! add 2..5              # # #
//! add 7..8              # # #     #
//! add 3..6              # # # # # # #      It takes the free cycles 5, 6 and 8.
//! ```
//!
//! Only the blocks of time in which some work starts are stored, so a long pause costs nothing.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

const WORD_CYCLES: u64 = u64::BITS as u64;
const BLOCK_WORDS: usize = 32;
const BLOCK_CYCLES: u64 = BLOCK_WORDS as u64 * WORD_CYCLES;

/// Returns a word whose lowest `count` bits are set. `count` is from 1 to 64.
#[inline(always)]
fn low_bits(count: u64) -> u64 {
    u64::MAX >> (WORD_CYCLES - count)
}

/// The cycles from a multiple of [`BLOCK_CYCLES`] until the next block.
#[derive(Clone, Debug)]
struct Block {
    start: u64,
    /// A bit for each of the first [`BLOCK_CYCLES`], which is set if the cycle is busy.
    words: [u64; BLOCK_WORDS],
    /// The work that is still queued after those. It fills the cycles that follow.
    backlog: u64,
    /// The busy cycles of all earlier blocks.
    busy_before: u64,
    /// The bits that are set before each word, and last those of all words.
    busy_before_word: [u16; BLOCK_WORDS + 1],
}

impl Block {
    fn new(start: u64) -> Self {
        Self {
            start,
            words: [0; BLOCK_WORDS],
            backlog: 0,
            busy_before: 0,
            busy_before_word: [0; BLOCK_WORDS + 1],
        }
    }

    /// Takes the first free `cycles` from `offset` on. There must be at least one.
    #[inline(always)]
    fn queue(&mut self, offset: u64, mut cycles: u64) {
        let mut first_bit = offset % WORD_CYCLES;
        let words = &mut self.words[(offset / WORD_CYCLES) as usize..];
        // Most work is short and finds the pipe free.
        if cycles <= WORD_CYCLES - first_bit {
            let wanted = low_bits(cycles) << first_bit;
            if words[0] & wanted == 0 {
                words[0] |= wanted;
                return;
            }
        }
        for word in words {
            let mut free = !*word & (u64::MAX << first_bit);
            while free != 0 {
                let start = free.trailing_zeros();
                let length = cycles.min((free >> start).trailing_ones().into());
                let taken = low_bits(length) << start;
                *word |= taken;
                free &= !taken;
                cycles -= length;
                if cycles == 0 {
                    return;
                }
            }
            first_bit = 0;
        }
        self.backlog = self.backlog.saturating_add(cycles);
    }

    /// Returns the bits of the 64 cycles from `offset` on, which must not be in the last word.
    #[inline(always)]
    fn word_from(&self, offset: u64) -> u64 {
        let word = (offset / WORD_CYCLES) as usize;
        let pair = u128::from(self.words[word]) | (u128::from(self.words[word + 1]) << WORD_CYCLES);
        (pair >> (offset % WORD_CYCLES)) as u64
    }

    /// Returns how much of the backlog is left at the start of a later block.
    fn backlog_at(&self, later_start: u64) -> u64 {
        let gap = later_start - self.start - BLOCK_CYCLES;
        self.backlog.saturating_sub(gap)
    }

    /// Returns the busy cycles before `time`, which must not be after the next block's start.
    #[inline(always)]
    fn before(&self, time: u64) -> u64 {
        let offset = time.saturating_sub(self.start);
        let in_block = if offset < BLOCK_CYCLES {
            let word = (offset / WORD_CYCLES) as usize;
            let earlier_bits = self.words[word] & !(u64::MAX << (offset % WORD_CYCLES));
            u64::from(self.busy_before_word[word]) + u64::from(earlier_bits.count_ones())
        } else {
            let in_words = u64::from(self.busy_before_word[BLOCK_WORDS]);
            in_words + self.backlog.min(offset - BLOCK_CYCLES)
        };
        self.busy_before + in_block
    }
}

/// Collects the work of a pipe, in any order.
#[derive(Default)]
pub(super) struct WorkQueue {
    blocks: Vec<Block>,
    index_of_start: HashMap<u64, usize>,
    /// The block that was used last. The next work most likely starts there too.
    latest: usize,
}

impl WorkQueue {
    /// Adds work that takes as many cycles as the span has, and cannot begin before its start.
    #[inline(always)]
    pub(super) fn add(&mut self, span: Range<u64>) {
        if span.is_empty() {
            return;
        }
        let offset = span.start % BLOCK_CYCLES;
        let start = span.start - offset;
        let latest = self.blocks.get(self.latest);
        if latest.is_none_or(|block| block.start != start) {
            self.latest = self.find_or_add_block(start);
        }
        self.blocks[self.latest].queue(offset, span.end - span.start);
    }

    #[inline(never)]
    fn find_or_add_block(&mut self, start: u64) -> usize {
        *self.index_of_start.entry(start).or_insert_with(|| {
            self.blocks.push(Block::new(start));
            self.blocks.len() - 1
        })
    }

    pub(super) fn finish(self) -> BusyIntervals {
        let mut blocks = self.blocks;
        blocks.sort_by_cached_key(|block| block.start);
        for index in 1..blocks.len() {
            let arriving = blocks[index - 1].backlog_at(blocks[index].start);
            if arriving > 0 {
                blocks[index].queue(0, arriving);
            }
        }
        BusyIntervals::from_blocks(blocks)
    }
}

/// The intervals of cycles in which something was busy.
#[derive(Clone, Debug, Default)]
pub struct BusyIntervals {
    /// The blocks are in order, and each has a busy cycle.
    blocks: Vec<Block>,
    /// The start of each block. A search through these stays in the cache.
    starts: Vec<u64>,
}

impl BusyIntervals {
    /// Counts the busy cycles before each block and each word.
    fn from_blocks(mut blocks: Vec<Block>) -> Self {
        for index in 0..blocks.len() {
            if index > 0 {
                blocks[index].busy_before = blocks[index - 1].before(blocks[index].start);
            }
            let block = &mut blocks[index];
            for (word, bits) in block.words.into_iter().enumerate() {
                let busy = bits.count_ones() as u16;
                block.busy_before_word[word + 1] = block.busy_before_word[word] + busy;
            }
        }
        let starts = blocks.iter().map(|block| block.start).collect();
        Self { blocks, starts }
    }

    /// The cycles that are in any of some spans. Those that several spans have count once.
    pub(super) fn covered_by(mut spans: Vec<Range<u64>>) -> Self {
        spans.sort_by_key(|span| span.start);
        let mut queue = WorkQueue::default();
        let mut covered_until = 0;
        for span in spans {
            queue.add(span.start.max(covered_until)..span.end);
            covered_until = covered_until.max(span.end);
        }
        queue.finish()
    }

    /// When one pipe would have been busy, had it done the work of all these pipes.
    pub(super) fn queued_together<'a>(pipes: &[&'a Self]) -> Cow<'a, Self> {
        let used = Vec::from_iter(pipes.iter().filter(|pipe| !pipe.is_empty()));
        if let [only] = used[..] {
            return Cow::Borrowed(only);
        }
        let mut queue = WorkQueue::default();
        for pipe in used {
            pipe.visit_spans(|span| queue.add(span));
        }
        Cow::Owned(queue.finish())
    }

    /// The cycles in which `self` or `other` was busy.
    pub(super) fn union(&self, other: &Self) -> Self {
        let mut starts = [&self.starts[..], &other.starts].concat();
        starts.sort();
        starts.dedup();

        let mut own_hint = 0;
        let mut other_hint = 0;
        let mut blocks = Vec::with_capacity(starts.len());
        for start in starts {
            let mut block = self.block_from(start, &mut own_hint);
            let other_block = other.block_from(start, &mut other_hint);
            for (word, other_word) in block.words.iter_mut().zip(other_block.words) {
                *word |= other_word;
            }
            block.backlog = block.backlog.max(other_block.backlog);
            block.busy_before = 0;
            blocks.push(block);
        }
        Self::from_blocks(blocks)
    }

    /// Returns the block with this start. If there is none, it is made from the backlog before it.
    fn block_from(&self, start: u64, hint: &mut usize) -> Block {
        let mut block = Block::new(start);
        match self.block_at(start, hint) {
            Some(stored) if stored.start == start => return stored.clone(),
            Some(earlier) if earlier.start < start && earlier.backlog_at(start) > 0 => {
                block.queue(0, earlier.backlog_at(start));
            }
            _ => {}
        }
        block
    }

    /// Returns the last block that starts at or before `time`, or else the first.
    #[inline(always)]
    fn block_at(&self, time: u64, hint: &mut usize) -> Option<&Block> {
        let hinted = self.blocks.get(*hint);
        if hinted.is_some_and(|block| time.wrapping_sub(block.start) < BLOCK_CYCLES) {
            return hinted;
        }
        *hint = self.search(time, *hint);
        self.blocks.get(*hint)
    }

    /// Returns the index of the last block that starts at or before `time`, or 0 if there is none.
    /// Lookups mostly move by little, so the blocks near `hint` are tried first.
    fn search(&self, time: u64, hint: usize) -> usize {
        let has_started = |&start: &u64| start <= time;
        let has_started_at = |index: usize| self.starts.get(index).is_some_and(has_started);
        for index in [hint, hint.saturating_add(1), hint.saturating_sub(1)] {
            if has_started_at(index) && !has_started_at(index + 1) {
                return index;
            }
        }
        self.starts.partition_point(has_started).saturating_sub(1)
    }

    /// Whether there was no busy cycle at all.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The number of busy cycles before the cycle `time`.
    ///
    /// `hint` remembers where the last lookup ended, which makes a lookup near it fast. Start it at
    /// 0. It has no effect on the result.
    #[inline(always)]
    pub fn before(&self, time: u64, hint: &mut usize) -> u64 {
        match self.block_at(time, hint) {
            Some(block) => block.before(time),
            None => 0,
        }
    }

    /// The number of busy cycles in a span. `hint` is as in [`Self::before`].
    #[inline(always)]
    pub fn within(&self, span: &Range<u64>, hint: &mut usize) -> u64 {
        if self.is_empty() {
            return 0;
        }
        // Most spans are short, and then need only one count of bits.
        let length = span.end.saturating_sub(span.start);
        if let Some(block) = self.blocks.get(*hint) {
            let offset = span.start.wrapping_sub(block.start);
            if offset < BLOCK_CYCLES - WORD_CYCLES && length < WORD_CYCLES {
                let bits = block.word_from(offset) & !(u64::MAX << length);
                return bits.count_ones().into();
            }
        }
        if length == 0 {
            return 0;
        }
        let before_start = self.before(span.start, hint);
        let before_end = self.before(span.end, hint);
        before_end - before_start
    }

    /// The number of all busy cycles.
    pub fn cycles(&self) -> u64 {
        self.before(u64::MAX, &mut 0)
    }

    /// The number of cycles in which both `self` and `other` were busy.
    pub fn cycles_during(&self, other: &Self) -> u64 {
        // The cost is that of the side which is walked, and the viewer's is often a short window.
        if other.blocks.len() < self.blocks.len() {
            return other.cycles_during(self);
        }
        let mut hint = 0;
        let mut cycles = 0;
        for (index, block) in self.blocks.iter().enumerate() {
            let other_block = other.block_from(block.start, &mut hint);
            for (word, other_word) in block.words.into_iter().zip(other_block.words) {
                cycles += u64::from((word & other_word).count_ones());
            }
            cycles += other.within(&self.backlog_span(index), &mut hint);
        }
        cycles
    }

    /// Calls `visit` with each gap between two busy cycles, in order.
    #[inline]
    pub(super) fn visit_gaps(&self, mut visit: impl FnMut(Range<u64>)) {
        let mut busy_until = u64::MAX;
        self.visit_spans(|span| {
            if busy_until < span.start {
                visit(busy_until..span.start);
            }
            busy_until = span.end;
        });
    }

    /// Calls `visit` with spans that together have all busy cycles, in order. They may touch.
    #[inline]
    fn visit_spans(&self, mut visit: impl FnMut(Range<u64>)) {
        for (index, block) in self.blocks.iter().enumerate() {
            let mut word_start = block.start;
            for mut bits in block.words {
                while bits != 0 {
                    let first = u64::from(bits.trailing_zeros());
                    let end = first + u64::from((bits >> first).trailing_ones());
                    visit(word_start + first..word_start + end);
                    bits &= !low_bits(end);
                }
                word_start += WORD_CYCLES;
            }
            let backlog = self.backlog_span(index);
            if !backlog.is_empty() {
                visit(backlog);
            }
        }
    }

    /// Returns the cycles that the backlog of the block at an index fills, up to the next block.
    fn backlog_span(&self, index: usize) -> Range<u64> {
        let block = &self.blocks[index];
        let start = block.start + BLOCK_CYCLES;
        let limit = self.starts.get(index + 1).copied().unwrap_or(u64::MAX);
        start..start.saturating_add(block.backlog).min(limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CYCLES: usize = 40_000;

    /// Makes work that is short, long, clustered and sparse, and queues it in both ways.
    fn random_work(random: &mut fastrand::Rng) -> (BusyIntervals, Vec<bool>) {
        let mut queue = WorkQueue::default();
        let mut is_busy = vec![false; CYCLES];
        let latest_start = random.u64(1..20_000);
        for _ in 0..random.usize(..60) {
            let start = random.u64(..latest_start);
            let longest = if random.u8(..30) == 0 { 3000 } else { 70 };
            let cycles = random.u64(..longest);
            queue.add(start..start + cycles);
            let free = is_busy[start as usize..].iter_mut().filter(|busy| !**busy);
            for cycle in free.take(cycles as usize) {
                *cycle = true;
            }
        }
        (queue.finish(), is_busy)
    }

    fn assert_same(intervals: &BusyIntervals, is_busy: &[bool]) {
        let mut hint = 0;
        let mut before = 0;
        let mut gaps = Vec::new();
        let mut busy_until = None;
        for (cycle, &busy) in (0..).zip(is_busy) {
            assert_eq!(intervals.before(cycle, &mut hint), before, "cycle {cycle}");
            let end = (cycle + cycle % 67).min(CYCLES as u64);
            let flags = is_busy[cycle as usize..end as usize].iter();
            let within = flags.filter(|&&busy| busy).count() as u64;
            assert_eq!(intervals.within(&(cycle..end), &mut hint), within);
            if busy {
                before += 1;
                match busy_until {
                    Some(end) if end < cycle => gaps.push(end..cycle),
                    _ => {}
                }
                busy_until = Some(cycle + 1);
            }
        }
        assert_eq!(intervals.cycles(), before);
        assert_eq!(intervals.is_empty(), before == 0);
        let mut visited = Vec::new();
        intervals.visit_gaps(|gap| visited.push(gap));
        assert_eq!(visited, gaps);
    }

    #[test]
    fn blocks_agree_with_a_flag_for_each_cycle() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..100 {
            let (first, first_flags) = random_work(&mut random);
            let (second, second_flags) = random_work(&mut random);
            assert_same(&first, &first_flags);

            let pairs = || first_flags.iter().zip(&second_flags);
            let either: Vec<bool> = pairs().map(|(a, b)| a | b).collect();
            assert_same(&first.union(&second), &either);
            let both = pairs().filter(|(a, b)| **a && **b).count();
            assert_eq!(first.cycles_during(&second), both as u64);
        }
    }

    #[test]
    fn pipes_that_are_queued_together_equal_one_queue_of_all_their_work() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..100 {
            let mut shared = WorkQueue::default();
            let mut separate = [WorkQueue::default(), WorkQueue::default()];
            for _ in 0..random.usize(..100) {
                let start = random.u64(..10_000);
                let span = start..start + random.u64(..200);
                shared.add(span.clone());
                separate[random.usize(..2)].add(span);
            }
            let shared = shared.finish();
            let [first, second] = separate.map(WorkQueue::finish);
            let together = BusyIntervals::queued_together(&[&first, &second]);
            assert_eq!(together.cycles(), shared.cycles());
            assert_eq!(together.cycles_during(&shared), shared.cycles());
        }
    }

    #[test]
    fn a_long_pause_or_a_long_span_takes_no_blocks() {
        let late = 1 << 41;
        let intervals = BusyIntervals::covered_by(vec![late..late + 5, 0..1 << 40, 7..9]);
        assert_eq!(intervals.blocks.len(), 2);
        assert_eq!(intervals.cycles(), (1 << 40) + 5);
    }
}
