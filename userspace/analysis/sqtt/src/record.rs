//! Waves, their places on the GPU, and the records of everything that is not a traced instruction.

use crate::code::Pc;
use crate::event::Event;

/// The SIMDs of a CU on gfx9, or of a WGP on later chips.
const SIMDS: usize = 4;
/// A token has at most five bits for a wave slot.
pub(crate) const SLOTS_PER_SIMD: usize = 32;

/// Where a wave runs in its shader engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The CU, or from gfx10 on the WGP. In the second shader array, 128 is added to it.
    pub cu: u8,
    /// The SIMD in that CU or WGP.
    pub simd: u8,
    /// The wave slot in that SIMD.
    pub slot: u8,
}

impl Place {
    /// Numbers the wave slots of all SIMDs of a CU. The result is below [`Wave::SLOTS`].
    #[inline]
    pub fn slot_index(self) -> usize {
        usize::from(self.simd) % SIMDS * SLOTS_PER_SIMD + usize::from(self.slot) % SLOTS_PER_SIMD
    }
}

/// A wave whose instructions were traced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wave {
    /// Where the wave ran.
    pub place: Place,
    /// The cycle in which the wave started.
    pub begin: u64,
    /// The cycle in which the wave ended. Until it is `complete`, this is the end of the latest
    /// batch of events that the sink has received.
    pub end: u64,
    /// The address of the wave's first instruction.
    pub entry: Pc,
    /// How many of the wave's events the sink has received.
    pub events: u64,
    /// How often the wave was switched out.
    pub contexts: u8,
    /// Whether the wave's end is in the stream.
    pub complete: bool,
}

impl Wave {
    /// The wave slots of the traced CU, and so the most waves that can be traced at once.
    pub const SLOTS: usize = SIMDS * SLOTS_PER_SIMD;

    /// Returns a number below [`Wave::SLOTS`] that no other traced wave has until this one ends.
    #[inline]
    pub fn slot_index(&self) -> usize {
        self.place.slot_index()
    }
}

/// A unit that starts instructions some time after they issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    /// The scalar ALU.
    Salu,
    /// The vector ALU.
    Valu,
    /// The local data share.
    Lds,
    /// Vector memory.
    Vmem,
}

/// Anything in a stream that is not an instruction of a traced wave. Times are cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record {
    /// A wave started, anywhere in the shader engine.
    WaveStart {
        /// When the wave started.
        time: u64,
        /// Where the wave runs.
        place: Place,
        /// The compute queue that launched the wave, as `4 × me + pipe`.
        queue: u8,
        /// The address of the wave's first instruction.
        entry: Pc,
    },
    /// A wave ended or was switched out. Its start may be from before the trace.
    WaveEnd {
        /// When the wave left its slot.
        time: u64,
        /// Where the wave ran.
        place: Place,
    },
    /// A wave that had been switched out came back, anywhere in the shader engine. When it was
    /// switched out, it gave a [`Record::WaveEnd`].
    WaveRestore {
        /// When the wave came back.
        time: u64,
        /// Where the wave runs from then on.
        place: Place,
    },
    /// A kernel was dispatched.
    Dispatch {
        /// When the kernel was dispatched.
        time: u64,
        /// The compute queue, as `4 × me + pipe`.
        queue: u8,
        /// The address of the kernel's first instruction.
        entry: Pc,
        /// The size of a workgroup in x, y and z.
        workgroup: [u32; 3],
    },
    /// On gfx9, a sample of four performance counters of a CU.
    Perfmon {
        /// The end of the interval that the counts cover.
        time: u64,
        /// The CU that was sampled.
        cu: u8,
        /// Which counters these are: `4 × bank` and the next three.
        bank: u8,
        /// The counts in the interval.
        counts: [u16; 4],
    },
    /// A reading of the realtime clock, which all shader engines share.
    Realtime {
        /// The shader clock at the reading.
        time: u64,
        /// The realtime clock at the reading.
        ticks: u64,
    },
    /// A wave ran `s_ttracedata`, anywhere in the shader engine.
    ShaderData {
        /// When the wave ran the instruction.
        time: u64,
        /// Where the wave runs.
        place: Place,
        /// The value that the wave wrote.
        value: u32,
    },
    /// The driver wrote one word of a marker.
    UserData {
        /// When the word was written.
        time: u64,
        /// The queue that wrote the word, as `4 × me + pipe`.
        queue: u8,
        /// The word.
        value: u32,
    },
    /// The SIMD that shares the traced SIMD's memory pipes used one of them.
    OtherSimd(Event),
    /// A pipe started an instruction. The token does not say of which wave.
    Exec {
        /// When the pipe started the instruction.
        time: u64,
        /// The pipe.
        pipe: Pipe,
    },
    /// The streaming performance counters (SPM) were sampled.
    SpmSample {
        /// When the sample was taken.
        time: u64,
    },
    /// The hardware lost tokens.
    Lost {
        /// A time after the lost tokens.
        time: u64,
    },
}
