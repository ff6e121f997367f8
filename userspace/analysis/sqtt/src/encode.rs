//! Writes streams, for tests and samples.

use crate::layout::ops::{self, Effect};
use crate::layout::rdna::{self, LAYOUTS, Layout};
use crate::layout::{Row, Token, gfx9, register};
use crate::{Category, Generation, Header, Load, Place};

/// The user data with which a stream says that no GPU wrote it.
pub const SYNTHETIC: [u32; 2] = [u32::from_le_bytes(*b"gpmu"), u32::from_le_bytes(*b"SYNT")];

/// A stream that is being written. It traces CU 0, and from gfx10 on its SIMD 0.
///
/// Everything happens at the time of the last [`at`](Self::at). What a generation has no token for is left out.
#[derive(Clone, Debug)]
pub struct Encoder {
    generation: Generation,
    nibbles: Vec<u8>,
    /// The time of the last token, and of the next.
    clock: u64,
    now: u64,
}

impl Encoder {
    /// A stream that has only its header.
    pub fn new(generation: Generation) -> Self {
        let mut stream = Self {
            generation,
            nibbles: Vec::new(),
            clock: 0,
            now: 0,
        };
        let header = match generation {
            Generation::Gfx9 => u64::from_le_bytes(Header::for_gfx9(0, 0)).into(),
            _ => 0x11 | rdna::HEADER_VERSION.put(generation as u64 + 1),
        };
        stream.append(header, 64);
        stream
    }

    fn layout(&self) -> Option<&'static Layout> {
        const ALL: &[Layout] = &LAYOUTS;
        ALL.get((self.generation as usize).wrapping_sub(1))
    }

    fn append(&mut self, bits: u128, count: u8) {
        self.nibbles.extend(
            (0..count)
                .step_by(4)
                .map(|shift| (bits >> shift) as u8 & 15),
        );
    }

    fn row(&self, token: Token) -> Option<Row> {
        let lists = self
            .layout()
            .map_or(&[gfx9::ROWS][..], |layout| layout.rows);
        lists
            .iter()
            .rev()
            .find_map(|rows| rows.iter().find(|row| row.token == token).copied())
    }

    fn put(&mut self, token: Token, fields: u128) -> &mut Self {
        let Some(row) = self.row(token) else {
            return self;
        };
        let unit = if self.generation == Generation::Gfx9 {
            4
        } else {
            1
        };
        let mut delta = (self.now - self.clock) / unit;
        self.clock += delta * unit;
        while delta > row.delta.max() {
            let (Some(filler), layout) = (
                self.row(self.layout().map_or(Token::Misc, |_| Token::Timestamp)),
                self.layout(),
            ) else {
                break;
            };
            let field = layout.map_or(filler.delta, |layout| layout.stamp);
            // On gfx10 a timestamp has a bit that says that it is a delta.
            let is_delta = u128::from(self.generation == Generation::Gfx10) << 14;
            self.append(
                u128::from(filler.pattern.0) | is_delta | field.put(delta.min(field.max())),
                filler.bits,
            );
            delta -= delta.min(field.max());
        }
        self.append(
            u128::from(row.pattern.0) | row.delta.put(delta) | fields,
            row.bits,
        );
        self
    }

    /// Moves the clock forward. On gfx9 it moves in steps of 4.
    pub fn at(&mut self, time: u64) -> &mut Self {
        self.now = self.now.max(time);
        self
    }

    fn register(&mut self, address: u16, value: u32) -> &mut Self {
        let (is_compute, address, value) = (
            address < register::USER_DATA_2,
            address.into(),
            value.into(),
        );
        match self.layout() {
            Some(_) => self.put(
                Token::Register,
                rdna::REGISTER_IS_COMPUTE.put(is_compute.into())
                    | rdna::REGISTER_ADDRESS.put(address)
                    | rdna::REGISTER_VALUE.put(value),
            ),
            None if is_compute => self.put(
                Token::ComputeRegister,
                gfx9::REGISTER_ME.put(1)
                    | gfx9::COMPUTE_ADDRESS.put(address)
                    | gfx9::DATA_VALUE.put(value),
            ),
            None => self.put(
                Token::Register,
                gfx9::REGISTER_ME.put(1)
                    | gfx9::REGISTER_ADDRESS.put(address)
                    | gfx9::REGISTER_VALUE.put(value),
            ),
        }
    }

    /// Writes a word of a driver's marker.
    pub fn user_data(&mut self, value: u32) -> &mut Self {
        self.register(register::USER_DATA_2, value)
    }

    /// Says where a code object is, as rocprofv3 does.
    pub fn load(&mut self, load: Load) -> &mut Self {
        let values = [
            (register::SIZE, load.size),
            (register::BASE, load.base),
            (register::ID, load.object),
        ];
        let halves = values
            .into_iter()
            .flat_map(|(kinds, value)| kinds.into_iter().zip([value as u32, (value >> 32) as u32]));
        for (kind, word) in halves.chain([(0, 0)]) {
            self.user_data(
                (register::OPCODE.put(register::CODE_OBJECT) | register::KIND.put(kind as u64))
                    as u32,
            )
            .user_data(word);
        }
        self
    }

    /// Dispatches the kernel at an address, which is a multiple of 256.
    pub fn dispatch(&mut self, address: u64, workgroup: [u32; 3]) -> &mut Self {
        self.register(register::PROGRAM_LOW, (address >> 8) as u32)
            .register(register::PROGRAM_HIGH, (address >> 40) as u32);
        for (address, size) in register::WORKGROUP.zip(workgroup) {
            self.register(address, size);
        }
        match self.layout() {
            Some(_) => self.put(Token::Initiator, rdna::INITIATOR_KIND.put(rdna::DISPATCH)),
            None => self.register(register::INITIATOR, 1),
        }
    }

    /// Starts a wave of the last dispatch.
    pub fn wave_start(&mut self, place: Place) -> &mut Self {
        self.put(
            Token::WaveStart,
            self.layout()
                .map_or(gfx9::PLACE, |layout| layout.start)
                .put(place),
        )
    }

    /// Ends a wave.
    pub fn wave_end(&mut self, place: Place) -> &mut Self {
        self.put(
            Token::WaveEnd,
            self.layout()
                .map_or(gfx9::PLACE, |layout| layout.end)
                .put(place),
        )
    }

    /// Switches a wave out, and leaves its restored context just before the return to its code.
    pub fn switch_context(&mut self, place: Place) -> &mut Self {
        let announcement = match self.layout() {
            Some(_) => rdna::MISC_CONTEXT_SAVE.put(1),
            None => gfx9::MISC_KIND.put(gfx9::CONTEXT_SAVE),
        };
        self.put(Token::Misc, announcement);
        self.context_start(place, rdna::SAVE_COUNTS[0]);
        self.wave_end(place);
        self.restore(place)
    }

    /// Restores a wave's context, and leaves the wave just before the return to its code.
    pub fn restore(&mut self, place: Place) -> &mut Self {
        self.context_start(place, rdna::RESTORE_COUNTS[0])
    }

    /// Writes a wave start with the count of a save or a restore. gfx9 takes any count above 64 for either.
    fn context_start(&mut self, place: Place, count: u64) -> &mut Self {
        let fields = match self.layout() {
            Some(layout) => layout.start.put(place) | rdna::START_COUNT.put(count),
            None => gfx9::PLACE.put(place) | gfx9::START_COUNT.put(count),
        };
        self.put(Token::WaveStart, fields)
    }

    /// On gfx10 and gfx11, a wave arrives at `s_barrier`.
    pub fn barrier(&mut self, place: Place) -> &mut Self {
        self.op(place, Effect::Barrier, Category::Immediate)
    }

    /// Returns from a context switch. A new PC should follow.
    pub fn resume(&mut self, place: Place) -> &mut Self {
        match self.layout() {
            Some(_) => self.op(place, Effect::Return, Category::Context),
            None => self.put(
                Token::Inst,
                gfx9::LANE.put(place) | gfx9::INST_CLASS.put(gfx9::SET_PC as u64),
            ),
        }
    }

    fn status(&mut self, place: Place, status: u64) -> &mut Self {
        self.put(
            Token::Issue,
            gfx9::ISSUE_SIMD.put(place.simd.into())
                | gfx9::ISSUE_SLOTS.put(status << (2 * (place.slot % 16))),
        )
    }

    /// A wave has an instruction that cannot issue yet.
    pub fn ready(&mut self, place: Place) -> &mut Self {
        match self.layout() {
            Some(_) => self.put(Token::Ready, rdna::SLOT_MASK.put(1 << (place.slot % 32))),
            None => self.status(place, gfx9::STALLED),
        }
    }

    fn op(&mut self, place: Place, effect: Effect, category: Category) -> &mut Self {
        let header = Header {
            generation: self.generation,
            target: place,
            se: None,
            bits: 0,
        };
        let op = ops::table(&header)
            .iter()
            .position(|op| op.effect == effect && op.category == category);
        match self.layout().zip(op) {
            Some((layout, op)) => self.put(
                Token::Inst,
                layout.inst_slot.put(place.slot.into()) | layout.inst_op.put(op as u64),
            ),
            None => self,
        }
    }

    fn class(&mut self, place: Place, class: Option<usize>) -> &mut Self {
        let class = class.unwrap_or(gfx9::MESSAGE) as u64;
        self.status(place, gfx9::ISSUED).put(
            Token::Inst,
            gfx9::LANE.put(place) | gfx9::INST_CLASS.put(class),
        )
    }

    /// A wave issues the shortest instruction of a category. For an immediate, this is the end of the wait.
    pub fn issue(&mut self, place: Place, category: Category) -> &mut Self {
        match (self.layout(), category) {
            (None, Category::Immediate) => self.status(place, gfx9::IMMEDIATE),
            (None, _) => self.class(
                place,
                gfx9::CLASSES
                    .iter()
                    .position(|(known, _)| *known == category),
            ),
            (Some(layout), Category::Immediate) => self.put(
                Token::Immediate,
                layout.immediate_slot.put(place.slot.into()),
            ),
            (Some(layout), Category::Valu) if self.generation != Generation::Gfx1250 => {
                self.put(Token::Valu, layout.valu_slot.put(place.slot.into()))
            }
            _ => self.op(place, Effect::Issue, category),
        }
    }

    /// A wave issues a call, a return or an indirect jump. A new PC should follow.
    pub fn set_pc(&mut self, place: Place) -> &mut Self {
        match self.layout() {
            Some(_) => self.op(place, Effect::SetPc, Category::Salu),
            None => self.class(place, Some(gfx9::SET_PC)),
        }
    }

    /// Says where a wave went.
    pub fn new_pc(&mut self, place: Place, address: u64) -> &mut Self {
        let fields = match self.layout() {
            Some(layout) => {
                rdna::NEW_PC_SLOT.put(place.slot.into()) | layout.new_pc.put(address >> 2)
            }
            None => gfx9::LANE.put(place) | gfx9::WIDE_VALUE.put(address >> 2),
        };
        self.put(Token::NewPc, fields)
    }

    /// The vector ALU starts an instruction.
    pub fn execute(&mut self) -> &mut Self {
        self.put(Token::AluExec, rdna::EXEC_VECTOR.put(1))
    }

    /// The other SIMD uses a memory pipe.
    pub fn other_simd(&mut self, category: Category) -> &mut Self {
        self.op(Place::default(), Effect::Elsewhere, category)
    }

    /// A wave runs `s_ttracedata`.
    pub fn shader_data(&mut self, place: Place, value: u32) -> &mut Self {
        let (fields, field) = self
            .layout()
            .map_or((gfx9::PLACE, gfx9::DATA_VALUE), |layout| {
                (layout.data, layout.data_value)
            });
        self.put(
            Token::ShaderData,
            fields.put(place) | field.put(value.into()),
        )
    }

    /// Reads the realtime clock.
    pub fn realtime(&mut self, ticks: u64) -> &mut Self {
        let Some(layout) = self.layout() else {
            let words = [
                register::REALTIME,
                ticks as u32,
                (ticks >> 32) as u32,
                ticks as u32,
            ];
            return words.into_iter().fold(self, |stream, word| {
                stream.register(register::USER_DATA_3, word)
            });
        };
        self.put(
            Token::Timestamp,
            layout.stamp_is_realtime.put(1) | layout.stamp.put(ticks),
        )
    }

    /// Samples four counters of CU 0.
    pub fn perfmon(&mut self, bank: u8, counts: [u16; 4]) -> &mut Self {
        let counts = gfx9::PERFMON_COUNTS
            .into_iter()
            .zip(counts)
            .map(|(field, count)| field.put(count.into()));
        self.put(
            Token::Perfmon,
            gfx9::PERFMON_BANK.put(bank.into()) | counts.sum::<u128>(),
        )
    }

    /// Says that tokens were lost.
    pub fn lost(&mut self) -> &mut Self {
        match self.layout() {
            None => self.put(Token::Misc, gfx9::MISC_KIND.put(gfx9::PACKETS_LOST)),
            Some(_) if self.generation == Generation::Gfx10 => {
                self.put(Token::Misc, rdna::MISC_SPM_SAMPLE.put(1))
            }
            Some(layout) => self.put(Token::Timestamp, layout.stamp_lost.put(1)),
        }
    }

    /// The stream so far.
    pub fn finish(&self) -> Vec<u8> {
        self.nibbles
            .chunks(2)
            .map(|pair| pair[0] | (pair.get(1).unwrap_or(&0) << 4))
            .collect()
    }
}
