//! Numbers the instructions that waves reach, and caches which instruction follows which.
//!
//! A *site* is the number of one instruction that leaves a token. Sites are given out as waves
//! reach them, so only code that ran is ever decoded.

use std::collections::HashMap;

use crate::code::{Code, Pc};
use crate::event::{Category, MAX_SITE, NO_SITE};
use crate::generation::Generation;
use crate::isa::{Class, Instruction};

/// A search for an instruction that leaves a token gives up after this many that leave none.
const MAX_SILENT_INSTRUCTIONS: usize = 1000;
/// On gfx9, a matrix instruction of this length is a pair, whose first half loads scales.
const SCALED_MATRIX_BYTES: u8 = 16;

/// All that the stitcher's fast path needs to know of a site. It is small, so that the steps of a
/// whole kernel stay in the cache.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    /// A bit for each category of event that has been matched to this site. When a bit is set, the
    /// successor for that category has been looked up.
    matched_categories: u16,
    /// Whether the instruction is a matrix instruction with scales, on gfx9.
    pub(super) loads_scales: bool,
    /// The site that follows in the code, and then the site that a taken branch leads to. Each is
    /// [`NO_SITE`] if there is none, or if it has not been looked up yet.
    successors: [u32; 2],
}

impl Step {
    #[inline(always)]
    pub(super) fn has_matched(&self, category_number: u32) -> bool {
        self.matched_categories & (1 << category_number) != 0
    }

    /// Returns the cached successor for a category that [has matched](Self::has_matched).
    #[inline(always)]
    pub(super) fn successor(&self, category_number: u32) -> u32 {
        self.successors[usize::from(category_number == Category::Jump as u32)]
    }
}

/// The sites of one stream. The three vectors are indexed by site, and start with a placeholder for
/// [`NO_SITE`], which matches no event.
pub(super) struct SiteTable<'a> {
    code: &'a dyn Code,
    generation: Generation,
    by_address: HashMap<Pc, u32>,
    addresses: Vec<Pc>,
    instructions: Vec<Instruction>,
    steps: Vec<Step>,
}

impl<'a> SiteTable<'a> {
    pub(super) fn new(code: &'a dyn Code, generation: Generation) -> Self {
        Self {
            code,
            generation,
            by_address: HashMap::new(),
            addresses: vec![Pc::default()],
            instructions: vec![Instruction::default()],
            steps: vec![Step::default()],
        }
    }

    pub(super) fn into_addresses(self) -> Vec<Pc> {
        self.addresses
    }

    #[inline]
    pub(super) fn instruction(&self, site: u32) -> &Instruction {
        &self.instructions[site as usize]
    }

    #[inline(always)]
    pub(super) fn step(&self, site: u32) -> &Step {
        &self.steps[site as usize]
    }

    /// Returns the site of the first instruction from `pc` on that leaves a token.
    pub(super) fn site_from(&mut self, mut pc: Pc) -> u32 {
        for _ in 0..MAX_SILENT_INSTRUCTIONS {
            if let Some(&site) = self.by_address.get(&pc) {
                return site;
            }
            let Some(instruction) = self.code.instruction(pc) else {
                break;
            };
            if !matches!(instruction.class, Class::Silent | Class::Export) {
                return self.add(pc, instruction);
            }
            pc.vaddr = pc.vaddr.wrapping_add(instruction.size.into());
        }
        NO_SITE
    }

    /// Gives an instruction the next site, unless an event could not hold that number.
    fn add(&mut self, pc: Pc, instruction: Instruction) -> u32 {
        let site = self.addresses.len() as u32;
        if site > MAX_SITE {
            return NO_SITE;
        }
        let loads_scales = self.generation == Generation::Gfx9
            && instruction.class == Class::Matrix
            && instruction.size == SCALED_MATRIX_BYTES;
        self.by_address.insert(pc, site);
        self.addresses.push(pc);
        self.instructions.push(instruction);
        self.steps.push(Step {
            loads_scales,
            ..Step::default()
        });
        site
    }

    /// Returns the site that follows `site` in the code, if no branch is taken.
    pub(super) fn next(&mut self, site: u32) -> u32 {
        self.successor(site, Category::Next)
    }

    /// Returns the site to which a wave goes after an event of this category at `site`.
    ///
    /// That is [`NO_SITE`] after the end of the program, and after an instruction that sets the PC,
    /// whose target only a new-PC token can give.
    pub(super) fn successor(&mut self, site: u32, category: Category) -> u32 {
        let index = site as usize;
        let is_taken = category == Category::Jump;
        let cached = self.steps[index].successors[usize::from(is_taken)];
        if cached != NO_SITE || site == NO_SITE {
            return cached;
        }
        let pc = self.addresses[index];
        let instruction = self.instructions[index];
        let vaddr = match instruction.class {
            Class::SetPc | Class::End => None,
            _ if is_taken => instruction.target(pc.vaddr),
            _ => pc.vaddr.checked_add(instruction.size.into()),
        };
        let successor = vaddr.map_or(NO_SITE, |vaddr| self.site_from(Pc { vaddr, ..pc }));
        self.steps[index].successors[usize::from(is_taken)] = successor;
        successor
    }

    /// Lets the fast path take this category at this site from now on. The caller must have looked
    /// up the [successor](Self::successor).
    pub(super) fn remember_match(&mut self, site: u32, category: Category) {
        self.steps[site as usize].matched_categories |= 1 << category as u16;
    }
}
