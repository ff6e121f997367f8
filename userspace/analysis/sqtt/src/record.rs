//! Waves, and what else a stream tells.

use crate::{Event, Pc};

/// Where a wave runs in its engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The CU, or from gfx10 on the WGP. The second shader array adds 128.
    pub cu: u8,
    /// The SIMD.
    pub simd: u8,
    /// The wave slot.
    pub slot: u8,
}

/// A wave whose instructions were traced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wave {
    /// Where it ran.
    pub place: Place,
    /// When it started.
    pub begin: u64,
    /// When it ended, once it has.
    pub end: u64,
    /// Its first instruction.
    pub entry: Pc,
    /// How many of its events the sink has had.
    pub events: u64,
    /// How often it was switched out.
    pub contexts: u8,
    /// Whether its end is in the stream.
    pub complete: bool,
}

impl Wave {
    /// How many waves can be traced at once.
    pub const LANES: usize = 128;

    /// A number below [`Wave::LANES`] that no other wave has until this one ends.
    #[inline]
    pub fn lane(&self) -> usize {
        usize::from(self.place.simd & 3) * 32 + usize::from(self.place.slot & 31)
    }
}

/// A unit that starts instructions some time after they issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    /// Scalar ALU.
    Salu,
    /// Vector ALU.
    Valu,
    /// Local data share.
    Lds,
    /// Vector memory.
    Vmem,
}

/// Something in a stream that is no instruction of a traced wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Record {
    /// A wave started, anywhere in the engine. A `queue` is `4 × me + pipe`.
    WaveStart {
        time: u64,
        place: Place,
        queue: u8,
        entry: Pc,
    },
    /// A wave ended. Its start may be from before the trace.
    WaveEnd { time: u64, place: Place },
    /// A wave that had been switched out came back, anywhere in the engine. Its saving was a [`Record::WaveEnd`].
    WaveRestore { time: u64, place: Place },
    /// A kernel was dispatched.
    Dispatch {
        time: u64,
        queue: u8,
        entry: Pc,
        workgroup: [u32; 3],
    },
    /// On gfx9, counters `4 × bank` and the next three of a CU, over the interval that ends now.
    Perfmon {
        time: u64,
        cu: u8,
        bank: u8,
        counts: [u16; 4],
    },
    /// A reading of the realtime clock, which all engines share.
    Realtime { time: u64, ticks: u64 },
    /// A wave ran `s_ttracedata`.
    ShaderData { time: u64, place: Place, value: u32 },
    /// The driver wrote a word of a marker.
    UserData { time: u64, queue: u8, value: u32 },
    /// The SIMD that shares the traced one's memory pipes used one.
    OtherSimd(Event),
    /// A pipe started an instruction of some wave.
    Exec { time: u64, pipe: Pipe },
    /// The streaming counters were sampled.
    SpmSample { time: u64 },
    /// Tokens were lost before this time.
    Lost { time: u64 },
}
