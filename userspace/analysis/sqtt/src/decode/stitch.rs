//! Stitching: gives each event the address of its instruction, by walking the code beside the
//! events.
//!
//! A token tells only the category of an instruction. But the stream gives the address at which a
//! wave starts, whether each branch was taken, and the target of each indirect jump. That is enough
//! to follow the wave through its code.
//!
//! # Example
//!
//! A gfx12 wave runs this kernel. Suppose that the tokens of lines 4 and 7 are missing.
//!
//! ```text
//! line  instruction
//!  0    s_mov_b32
//!  1    v_cmp_lt_f32        the top of a loop
//!  2    s_delay_alu         leaves no token
//!  3    s_cbranch_vccnz     to line 1
//!  4    v_mov_b32
//!  5    s_swappc_b64        calls line 7
//!  6    s_endpgm
//!  7    ds_load_b32
//!  8    s_setpc_b64         returns to line 6
//! ```
//!
//! The *cursor* is the line that the next event should belong to. An *anchor* is an address that
//! the stream gives for an event, and it overrides the cursor.
//!
//! ```text
//! token       cursor  what the stitcher does                                          event's line
//! wave start  -       The kernel's entry, line 0, anchors the first event.
//! salu        0       The event fits.                                                 0
//! valu        1       The event fits. The cursor passes the silent line 2.            1
//! jump        3       The event fits, and the cursor follows the branch.              3
//! valu        1       Line 1 has had a valu event before, so the fast path takes it.  1
//! next        3       The event fits, and the cursor falls through.                   3
//! set PC      4       Mismatch. Line 4 is stepped over, and line 5 fits.              5
//! new PC      -       The target of the call, line 7, anchors the next event.
//! set PC      7       Mismatch. A load is never stepped over, so the cursor is lost.  none
//! new PC      -       The anchor at line 6 resynchronises the cursor.
//! wave end    6       The time since the last event is that of `s_endpgm`.            6
//! ```
//!
//! The summary then counts two mismatches and one unplaced event. `tests/decode.rs` runs this
//! example.
//!
//! # Special cases
//!
//! | Case | Chips | Function |
//! |---|---|---|
//! | A barrier wait leaves no token | from gfx12 on | [`Stitcher::insert_barrier_wait`] |
//! | A message was merged into the next event | gfx9 | [`Stitcher::match_event`] |
//! | Two events are in the wrong order | gfx9 | [`Stitcher::fits_when_swapped`] |
//! | Half of a scaled matrix instruction leaves no token | gfx9 | [`add_scale_load`] |

use std::ops::Range;

use super::matching::{can_give, may_step_over, normally_gives};
use super::sites::SiteTable;
use super::walk::{Cursor, Walk};
use crate::code::{Code, Pc};
use crate::event::{Category, Event, MAX_SITE, NO_SITE};
use crate::generation::Generation;
use crate::header::Header;
use crate::isa::Class;
use crate::layout::gfx9::CLOCK_STEP;
use crate::layout::rdna::HEADER_SILENT_BARRIERS;

/// The cursor is lost after this many attempts to match one event. AMD's decoder has this limit.
const MAX_ATTEMPTS: usize = 1000;
/// This many events decide whether an instruction left an event.
const LOOK_AHEAD_EVENTS: usize = 32;
/// The look-ahead tries both readings of at most this many further barrier waits, since each of
/// them doubles its work.
const LOOK_AHEAD_BARRIERS: u8 = 3;

/// The result of [`Stitcher::stitch`].
pub(super) struct Batch<'e> {
    /// How many of the wave's oldest events were stitched.
    pub(super) consumed: usize,
    /// The stitched events, and among them any barrier waits that were inserted.
    pub(super) events: &'e [Event],
}

/// Whether an instruction that may leave no event did leave one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Present,
    Absent,
    /// Both readings fit all the events so far, and the wave has not ended.
    Undecided,
}

/// Stitches the events of all the waves of one stream.
pub(super) struct Stitcher<'a> {
    sites: SiteTable<'a>,
    generation: Generation,
    /// Whether the header says that `s_barrier_wait` may leave no token.
    has_silent_barriers: bool,
    /// The latest anchor and its site. Most waves start where the one before did, so this saves a
    /// hash lookup.
    last_anchor_pc: Pc,
    last_anchor_site: u32,
    /// The present batch, if events had to be inserted into it. Otherwise this is empty, and the
    /// batch is stitched in place.
    with_insertions: Vec<Event>,
    pub(super) unplaced: u64,
    pub(super) mismatches: u64,
}

impl<'a> Stitcher<'a> {
    pub(super) fn new(code: &'a dyn Code, header: &Header) -> Self {
        Self {
            sites: SiteTable::new(code, header.generation),
            generation: header.generation,
            has_silent_barriers: header.generation >= Generation::Gfx12
                && HEADER_SILENT_BARRIERS.is_set(header.bits),
            last_anchor_pc: Pc::default(),
            last_anchor_site: NO_SITE,
            with_insertions: Vec::new(),
            unplaced: 0,
            mismatches: 0,
        }
    }

    /// Returns the address of each site.
    pub(super) fn into_addresses(self) -> Vec<Pc> {
        self.sites.into_addresses()
    }

    /// Stitches the first `settled` of a wave's events. The later ones are only looked at.
    ///
    /// This stops early at an anchor whose address is still due, and at a barrier wait that cannot
    /// be decided yet.
    pub(super) fn stitch<'e>(
        &'e mut self,
        walk: &mut Walk,
        events: &'e mut [Event],
        settled: usize,
        is_wave_complete: bool,
    ) -> Batch<'e> {
        self.with_insertions.clear();
        // The events before `done` are stitched. Those before `copied` are in `with_insertions`.
        let mut done = 0;
        let mut copied = 0;
        while done < settled {
            let until = walk.next_anchor_index().unwrap_or(settled).min(settled);
            if until <= done {
                let Some(pc) = walk.take_next_anchor() else {
                    break;
                };
                walk.cursor.site = self.site_of_anchor(pc);
                continue;
            }
            let cursor = &mut walk.cursor;
            if cursor.site == NO_SITE {
                self.count_unplaced(&events[done..until]);
                done = until;
                continue;
            }
            done = self.follow_known_path(cursor, events, done..until);
            if done == until {
                continue;
            }
            let presence = if self.may_be_silent(cursor.site) {
                self.decide_presence(cursor.site, &events[done..], is_wave_complete)
            } else {
                Presence::Present
            };
            match presence {
                Presence::Present => {
                    self.stitch_one(cursor, events, done);
                    done += 1;
                }
                Presence::Absent => {
                    self.with_insertions.extend(&events[copied..done]);
                    copied = done;
                    self.insert_barrier_wait(cursor, events, done);
                }
                Presence::Undecided => break,
            }
        }
        walk.cursor.previous_batch_end = walk.cursor.end_before(events, done);

        let events = if self.with_insertions.is_empty() {
            &events[..done]
        } else {
            self.with_insertions.extend(&events[copied..done]);
            &self.with_insertions
        };
        Batch {
            consumed: done,
            events,
        }
    }

    fn site_of_anchor(&mut self, pc: Pc) -> u32 {
        if pc != self.last_anchor_pc {
            self.last_anchor_pc = pc;
            self.last_anchor_site = self.sites.site_from(pc);
        }
        self.last_anchor_site
    }

    /// Counts events that get no site. A context event is no instruction, so it lacks none.
    fn count_unplaced(&mut self, events: &[Event]) {
        let instructions = events.iter().filter(|event| event.is_instruction());
        self.unplaced += instructions.count() as u64;
    }

    /// The fast path, which takes nearly every event: stitches the events in `range` for as long as
    /// each has a category that its site has matched before. Returns the index at which it stopped.
    #[inline(always)]
    fn follow_known_path(
        &self,
        cursor: &mut Cursor,
        events: &mut [Event],
        range: Range<usize>,
    ) -> usize {
        let mut site = cursor.site;
        // The `min` and the mask below change no value, but each saves a check in the loop.
        for index in range.start..range.end.min(events.len()) {
            let step = self.sites.step(site);
            let category = events[index].category_number();
            if !step.has_matched(category) {
                cursor.site = site;
                return index;
            }
            if step.loads_scales {
                add_scale_load(cursor, events, index);
            }
            events[index] = events[index].with_site(site & MAX_SITE);
            site = step.successor(category);
        }
        cursor.site = site;
        range.end
    }

    /// The slow path: stitches the event at `index`, whose category is new to the cursor's site.
    fn stitch_one(&mut self, cursor: &mut Cursor, events: &mut [Event], index: usize) {
        let site = self.match_event(cursor, &mut events[index..]);
        if site == NO_SITE {
            self.count_unplaced(&events[index..=index]);
        }
        if self.sites.step(site).loads_scales {
            add_scale_load(cursor, events, index);
        }
        events[index] = events[index].with_site(site);
    }

    /// Returns the site of the first of `events`, and moves the cursor past that site.
    fn match_event(&mut self, cursor: &mut Cursor, events: &mut [Event]) -> u32 {
        for _ in 0..MAX_ATTEMPTS {
            let site = cursor.site;
            let category = events[0].category();
            if site == NO_SITE || category == Category::Context {
                return NO_SITE;
            }
            let instruction = *self.sites.instruction(site);

            // On gfx9, a message and an immediate right after it have been merged, because that is
            // how `s_barrier` shows. For `s_sendmsg` before a wait, the merged event is the wait's.
            // This case follows from the merging, and is not in AMD's decoder.
            let may_be_merged_message = self.generation == Generation::Gfx9
                && instruction.class == Class::Message
                && category == Category::Immediate;
            if may_be_merged_message {
                let presence = self.decide_presence(site, events, true);
                cursor.site = self.sites.next(site);
                if presence == Presence::Absent {
                    continue;
                }
                return site;
            }

            if can_give(self.generation, instruction.class, category) {
                cursor.site = self.sites.successor(site, category);
                // A barrier wait that may be silent must be decided anew each time.
                if !self.may_be_silent(site) {
                    self.sites.remember_match(site, category);
                }
                return site;
            }

            if self.generation == Generation::Gfx9 && self.fits_when_swapped(site, events) {
                events.swap(0, 1);
            } else {
                cursor.site = self.step_over_mismatch(site);
            }
        }
        cursor.site = NO_SITE;
        NO_SITE
    }

    /// Returns whether the first two events fit the code from `site` on in reverse order.
    ///
    /// On gfx9 the tokens of two neighbouring instructions can be in the wrong order. AMD's decoder
    /// tries this swap too.
    fn fits_when_swapped(&mut self, site: u32, events: &[Event]) -> bool {
        let [first, second, ..] = events else {
            return false;
        };
        let next = self.sites.successor(site, second.category());
        next != NO_SITE
            && normally_gives(self.class_at(site), second.category())
            && can_give(self.generation, self.class_at(next), first.category())
    }

    /// Returns where the cursor goes when the instruction at `site` does not fit the next event.
    fn step_over_mismatch(&mut self, site: u32) -> u32 {
        let instruction = self.sites.instruction(site);
        // A message can lack an event of its own, so that is no sign of the wrong code (inferred).
        if instruction.class != Class::Message {
            self.mismatches += 1;
        }
        if may_step_over(instruction) {
            self.sites.next(site)
        } else {
            NO_SITE
        }
    }

    fn class_at(&self, site: u32) -> Class {
        self.sites.instruction(site).class
    }

    /// Returns whether the instruction at `site` is a barrier wait that may have left no token.
    fn may_be_silent(&self, site: u32) -> bool {
        self.has_silent_barriers && self.class_at(site) == Class::Barrier
    }

    /// Decides whether the first of `events` belongs to the instruction at `site`, which gives
    /// either an immediate or no event at all.
    ///
    /// If the event is an immediate, it could also belong to a later instruction. So both readings
    /// are followed, and the one that fits more events wins. Version 0.1.6 of AMD's decoder guesses
    /// wrongly when only immediates follow, as `gfx1201_tinygrad_wave_sync` shows.
    fn decide_presence(&mut self, site: u32, events: &[Event], must_decide: bool) -> Presence {
        if events[0].category() != Category::Immediate {
            return Presence::Absent;
        }
        let next = self.sites.next(site);
        let events = &events[..events.len().min(LOOK_AHEAD_EVENTS)];
        let fits_if_absent = self.count_fitting(next, events, LOOK_AHEAD_BARRIERS);
        let fits_if_present = 1 + self.count_fitting(next, &events[1..], LOOK_AHEAD_BARRIERS);

        let both_fit_all = fits_if_absent.min(fits_if_present) >= events.len();
        if both_fit_all && events.len() < LOOK_AHEAD_EVENTS && !must_decide {
            Presence::Undecided
        } else if fits_if_absent > fits_if_present {
            Presence::Absent
        } else {
            Presence::Present
        }
    }

    /// Returns how many of `events` the code from `site` on would give. At each of the next
    /// `barriers` waits that may be silent, the better of the two readings counts.
    fn count_fitting(&mut self, mut site: u32, events: &[Event], barriers: u8) -> usize {
        for (count, event) in events.iter().enumerate() {
            if barriers > 0 && self.may_be_silent(site) {
                let next = self.sites.next(site);
                let rest = &events[count..];
                let mut fits_if_present = 0;
                if event.category() == Category::Immediate {
                    fits_if_present = 1 + self.count_fitting(next, &rest[1..], barriers - 1);
                }
                let fits_if_absent = self.count_fitting(next, rest, barriers - 1);
                return count + fits_if_absent.max(fits_if_present);
            }
            if site == NO_SITE || !normally_gives(self.class_at(site), event.category()) {
                return count;
            }
            site = self.sites.successor(site, event.category());
        }
        events.len()
    }

    /// Makes up the event of the barrier wait at the cursor, which left no token before the event
    /// at `index`.
    ///
    /// As in AMD's decoder, the wait fills the gap before that event. If there is no gap, it takes
    /// that event's first cycle. `navi4_barriernop` has `s_barrier_wait` next to other immediates.
    fn insert_barrier_wait(&mut self, cursor: &mut Cursor, events: &mut [Event], index: usize) {
        let next = events[index];
        let start = match cursor.end_before(events, index) {
            // The wait is the wave's first event.
            0 => next.time(),
            previous_end => previous_end.min(next.time()),
        };
        if start == next.time() && next.duration() > 1 {
            let duration = u64::from(next.duration()) - 1;
            let stall = duration.min(next.stall().into());
            events[index] = Event::new(start + 1, duration, stall, next.category());
        }
        let wait = Event::new(start, events[index].time() - start, 0, Category::Immediate);
        self.with_insertions.push(wait.with_site(cursor.site));
        cursor.site = self.sites.next(cursor.site);
    }
}

/// Lengthens the event of a `v_mfma_scale_*`, whose first half loads scales and leaves no token.
///
/// As in AMD's decoder, the event gains one clock step at its start and one at its end, where its
/// neighbours leave room. `mi350_scale` has such instructions.
#[inline(always)]
fn add_scale_load(cursor: &Cursor, events: &mut [Event], index: usize) {
    let event = events[index];
    let room_after = match events.get(index + 1) {
        Some(next) => next.time().saturating_sub(event.end()),
        None => u64::MAX,
    };
    let has_room_before = event.time() > cursor.end_before(events, index).max(CLOCK_STEP - 1);

    let mut time = event.time();
    let mut duration = u64::from(event.duration());
    if has_room_before {
        time -= CLOCK_STEP;
        duration += CLOCK_STEP;
    }
    if room_after >= CLOCK_STEP || (has_room_before && room_after > 0) {
        duration += CLOCK_STEP;
    }
    events[index] = Event::new(time, duration, event.stall().into(), event.category());
}
