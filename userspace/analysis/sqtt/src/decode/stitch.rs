//! Gives events their addresses, by walking the code beside them.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use crate::event::MAX_SITE;
use crate::isa::{Class, Instruction};
use crate::layout::rdna::HEADER_SILENT_BARRIERS;
use crate::{Category, Code, Event, Generation, Header, Pc};

/// How many instructions in a row may be stepped over.
const MAX_SKIPPED: usize = 1000;
/// How many events decide whether a barrier wait left one.
const LOOK_AHEAD: usize = 32;
/// The site of a walk that has lost its way. It also stands for a successor that has not been looked up.
const NOWHERE: u32 = 0;

/// The event at an index is at this address, which may not be known yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anchor {
    pub(super) index: usize,
    pub(super) pc: Option<Pc>,
}

/// Where a wave is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    site: u32,
    /// When its last event ended.
    reached: u64,
}

/// All that the common case needs of an instruction.
#[derive(Clone, Copy, Debug, Default)]
struct Step {
    /// A bit for each category that has been here before and has a successor.
    known: u16,
    /// Whether it is a matrix instruction with scales, on gfx9.
    is_scaled: bool,
    /// The next site, and the one that a jump leads to.
    next: [u32; 2],
}

pub(super) struct Walker<'a> {
    code: &'a dyn Code,
    generation: Generation,
    silent_barriers: bool,
    steps: Vec<Step>,
    instructions: Vec<Instruction>,
    index: HashMap<Pc, u32>,
    /// Most waves start where the last one did.
    last_anchor: (Pc, u32),
    /// For the batches that get events added.
    longer: Vec<Event>,
    pub(super) sites: Vec<Pc>,
    pub(super) unplaced: u64,
    pub(super) mismatches: u64,
}

/// Whether this is how the instruction normally shows.
fn is_usual(class: Class, category: Category) -> bool {
    use Category as Seen;
    match class {
        Class::Salu | Class::SetPc => category == Seen::Salu,
        Class::Control => matches!(category, Seen::Salu | Seen::Immediate | Seen::Message),
        Class::Branch => matches!(category, Seen::Jump | Seen::Next),
        Class::Smem => category == Seen::Smem,
        Class::Valu | Class::Matrix => category == Seen::Valu,
        Class::Lds => matches!(category, Seen::Lds | Seen::Bvh),
        Class::Flat | Class::Vmem => matches!(category, Seen::Flat | Seen::Vmem),
        Class::Bvh => category == Seen::Bvh,
        Class::Immediate | Class::Wait | Class::Barrier => category == Seen::Immediate,
        Class::Message | Class::End => category == Seen::Message,
        Class::Silent | Class::Export => false,
    }
}

/// The half of a matrix instruction that loads its scales leaves no token. It takes the 4 cycles before
/// the other half, and 4 after, where there is room.
#[inline(always)]
fn add_scale_load(events: &mut [Event], index: usize, reached: u64) {
    let (event, before) = (
        events[index],
        index
            .checked_sub(1)
            .map_or(reached, |last| events[last].end()),
    );
    let room = events
        .get(index + 1)
        .map_or(u64::MAX, |next| next.time().saturating_sub(event.end()));
    let (earlier, later) = if event.time() > before.max(3) {
        (4, room > 0)
    } else {
        (0, room >= 4)
    };
    let duration = u64::from(event.duration()) + earlier + 4 * u64::from(later);
    events[index] = Event::new(
        event.time() - earlier,
        duration,
        event.stall().into(),
        event.category(),
    );
}

impl<'a> Walker<'a> {
    pub(super) fn new(code: &'a dyn Code, header: &Header) -> Self {
        Self {
            code,
            generation: header.generation,
            silent_barriers: header.generation >= Generation::Gfx12
                && HEADER_SILENT_BARRIERS.is_set(header.bits),
            steps: vec![Step::default()],
            instructions: vec![Instruction::default()],
            index: HashMap::new(),
            last_anchor: (Pc::default(), NOWHERE),
            longer: Vec::new(),
            sites: vec![Pc::default()],
            unplaced: 0,
            mismatches: 0,
        }
    }

    /// The site of the first instruction from here on that leaves a token.
    fn site(&mut self, mut pc: Pc) -> u32 {
        for _ in 0..MAX_SKIPPED {
            if let Some(&site) = self.index.get(&pc) {
                return site;
            }
            let has_room = self.sites.len() <= MAX_SITE as usize;
            let Some(instruction) = self.code.instruction(pc).filter(|_| has_room) else {
                break;
            };
            if matches!(instruction.class, Class::Silent | Class::Export) {
                pc.vaddr = pc.vaddr.wrapping_add(instruction.size.into());
                continue;
            }
            self.index.insert(pc, self.sites.len() as u32);
            self.sites.push(pc);
            self.instructions.push(instruction);
            let is_scaled = (self.generation, instruction.class, instruction.size)
                == (Generation::Gfx9, Class::Matrix, 16);
            self.steps.push(Step {
                is_scaled,
                ..Step::default()
            });
        }
        NOWHERE
    }

    fn next(&mut self, site: u32, is_taken: bool) -> u32 {
        let (at, way) = (site as usize, usize::from(is_taken));
        if site != NOWHERE && self.steps[at].next[way] == NOWHERE {
            let (pc, instruction) = (self.sites[at], self.instructions[at]);
            let vaddr = match instruction.class {
                Class::SetPc | Class::End => None,
                _ if is_taken => instruction.target(pc.vaddr),
                _ => pc.vaddr.checked_add(instruction.size.into()),
            };
            self.steps[at].next[way] = vaddr.map_or(NOWHERE, |vaddr| self.site(Pc { vaddr, ..pc }));
        }
        self.steps[at].next[way]
    }

    fn fits(&self, site: u32, category: Category) -> bool {
        let class = self.instructions[site as usize].class;
        // From gfx10 on, what is skipped for an empty EXEC mask shows as an immediate, as do prefetches.
        let is_skipped = self.generation != Generation::Gfx9
            && !matches!(class, Class::Salu | Class::SetPc | Class::Branch);
        is_usual(class, category)
            || match category {
                Category::Message => {
                    matches!(class, Class::Immediate | Class::Wait | Class::Barrier)
                }
                Category::Immediate => is_skipped || matches!(class, Class::Message | Class::End),
                _ => false,
            }
    }

    fn may_be_silent(&self, site: u32) -> bool {
        self.silent_barriers && self.instructions[site as usize].class == Class::Barrier
    }

    /// How many of these events are as the code from a site would give them.
    fn agreement(&mut self, mut site: u32, events: &[Event], choices: u8) -> usize {
        for (count, event) in events.iter().enumerate() {
            if self.may_be_silent(site) && choices > 0 {
                let (next, rest) = (self.next(site, false), &events[count..]);
                let with = (event.category() == Category::Immediate)
                    .then(|| 1 + self.agreement(next, &rest[1..], choices - 1));
                return count
                    + self
                        .agreement(next, rest, choices - 1)
                        .max(with.unwrap_or(0));
            }
            if site == NOWHERE
                || !is_usual(self.instructions[site as usize].class, event.category())
            {
                return count;
            }
            site = self.next(site, event.category() == Category::Jump);
        }
        events.len()
    }

    /// Whether the instruction at a site left no event. It cannot be told if the wave is cut off too soon.
    fn was_silent(&mut self, site: u32, events: &[Event], is_whole: bool) -> Option<bool> {
        if events[0].category() != Category::Immediate {
            return Some(true);
        }
        let (next, events) = (
            self.next(site, false),
            &events[..events.len().min(LOOK_AHEAD)],
        );
        let (without, with) = (
            self.agreement(next, events, 3),
            1 + self.agreement(next, &events[1..], 3),
        );
        (is_whole || events.len() == LOOK_AHEAD || without.min(with) < events.len())
            .then_some(without > with)
    }

    /// The site of an event that is not one of those that the cursor's site has had before.
    fn place(&mut self, cursor: &mut Cursor, events: &mut [Event]) -> u32 {
        for _ in 0..MAX_SKIPPED {
            let (site, category) = (cursor.site, events[0].category());
            if site == NOWHERE || category == Category::Context {
                return NOWHERE;
            }
            // On gfx9 a message that an immediate follows has become part of that.
            if (
                self.generation,
                self.instructions[site as usize].class,
                category,
            ) == (Generation::Gfx9, Class::Message, Category::Immediate)
            {
                let is_merged = self.was_silent(site, events, true) == Some(true);
                cursor.site = self.next(site, false);
                if is_merged { continue } else { return site }
            }
            if self.fits(site, category) {
                cursor.site = self.next(site, category == Category::Jump);
                self.steps[site as usize].known |=
                    u16::from(!self.may_be_silent(site)) << category as u16;
                return site;
            }
            // On gfx9 the tokens of two neighbours can be in the wrong order.
            if let (Generation::Gfx9, Some(second)) =
                (self.generation, events.get(1).map(|event| event.category()))
            {
                let next = self.next(site, second == Category::Jump);
                if is_usual(self.instructions[site as usize].class, second)
                    && next != NOWHERE
                    && self.fits(next, category)
                {
                    events.swap(0, 1);
                    continue;
                }
            }
            let instruction = self.instructions[site as usize];
            let is_sure =
                matches!(instruction.class, Class::Branch | Class::Wait) || instruction.raises != 0;
            let is_message = instruction.class == Class::Message;
            self.mismatches += u64::from(!is_message);
            cursor.site = if is_sure && !is_message {
                NOWHERE
            } else {
                self.next(site, false)
            };
        }
        cursor.site = NOWHERE;
        NOWHERE
    }

    /// Places events for as long as each is at a site that has had its category before.
    #[inline(always)]
    fn follow(&self, cursor: &mut Cursor, events: &mut [Event], span: Range<usize>) -> usize {
        let mut site = cursor.site;
        for index in span.start..span.end.min(events.len()) {
            let (step, category) = (&self.steps[site as usize], events[index].number());
            if step.known & (1 << category) == 0 {
                cursor.site = site;
                return index;
            }
            if step.is_scaled {
                add_scale_load(events, index, cursor.reached);
            }
            events[index] = events[index].with_site(site & MAX_SITE);
            site = step.next[usize::from(category == Category::Jump as u32)];
        }
        cursor.site = site;
        span.end
    }

    /// Places the first `settled` events, or as many as can be placed yet. Returns how many those are, and the result.
    pub(super) fn walk<'e>(
        &'e mut self,
        cursor: &mut Cursor,
        anchors: &mut VecDeque<Anchor>,
        events: &'e mut [Event],
        settled: usize,
        is_whole: bool,
    ) -> (usize, &'e [Event]) {
        let (mut done, mut copied) = (0, 0);
        self.longer.clear();
        while done < settled {
            let until = anchors
                .front()
                .map_or(settled, |anchor| anchor.index.min(settled));
            if until <= done {
                let Some(pc) = anchors[0].pc else { break };
                if pc != self.last_anchor.0 {
                    self.last_anchor = (pc, self.site(pc));
                }
                cursor.site = self.last_anchor.1;
                anchors.pop_front();
                continue;
            }
            if cursor.site == NOWHERE {
                self.unplaced += events[done..until]
                    .iter()
                    .filter(|event| event.category() != Category::Context)
                    .count() as u64;
                done = until;
                continue;
            }
            done = self.follow(cursor, events, done..until);
            if done == until {
                continue;
            }
            let is_silent = self
                .may_be_silent(cursor.site)
                .then(|| self.was_silent(cursor.site, &events[done..], is_whole));
            match is_silent {
                Some(None) => break,
                Some(Some(true)) => {
                    // The wait fills the gap before the next event, or else takes that one's first cycle.
                    let next = events[done];
                    let start = done
                        .checked_sub(1)
                        .map_or(cursor.reached, |last| events[last].end());
                    let start = if start == 0 {
                        next.time()
                    } else {
                        start.min(next.time())
                    };
                    if start == next.time() && next.duration() > 1 {
                        let duration = u64::from(next.duration()) - 1;
                        events[done] = Event::new(
                            start + 1,
                            duration,
                            duration.min(next.stall().into()),
                            next.category(),
                        );
                    }
                    self.longer
                        .extend_from_slice(&events[std::mem::replace(&mut copied, done)..done]);
                    self.longer.push(
                        Event::new(start, events[done].time() - start, 0, Category::Immediate)
                            .with_site(cursor.site),
                    );
                    cursor.site = self.next(cursor.site, false);
                }
                _ => {
                    let site = self.place(cursor, &mut events[done..]);
                    self.unplaced +=
                        u64::from(site == NOWHERE && events[done].category() != Category::Context);
                    if self.steps[site as usize].is_scaled {
                        add_scale_load(events, done, cursor.reached);
                    }
                    events[done] = events[done].with_site(site);
                    done += 1;
                }
            }
        }
        cursor.reached = events[..done]
            .last()
            .map_or(cursor.reached, |last| last.end());
        if self.longer.is_empty() {
            return (done, &events[..done]);
        }
        self.longer.extend_from_slice(&events[copied..done]);
        (done, &self.longer)
    }
}
