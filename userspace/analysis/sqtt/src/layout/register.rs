//! The registers whose writes appear in a stream, and the records that rocprofv3 writes to them.

use std::ops::RangeInclusive;

use super::field::{Field, field};

// The registers of a compute queue.
pub(crate) const COMPUTE_DISPATCH_INITIATOR: u16 = 0x00;
/// The registers for the workgroup's size in x, y and z.
pub(crate) const COMPUTE_NUM_THREAD: RangeInclusive<u16> = 0x07..=0x09;
/// The bits of those registers that hold the size.
pub(crate) const NUM_THREAD_FULL: Field = field(0, 16);
pub(crate) const COMPUTE_PGM_LO: u16 = 0x0c;
pub(crate) const COMPUTE_PGM_HI: u16 = 0x0d;
/// The two `COMPUTE_PGM` registers hold a kernel's address without this many low bits.
pub(crate) const PGM_SHIFT: u32 = 8;
/// A GPU address has 48 bits, which AMD's decoder also keeps. On RDNA, ROCm sets a flag above them
/// in `COMPUTE_PGM_HI`, as rocprofv3's captures from those chips show.
pub(crate) const ADDRESS_MASK: u64 = (1 << 48) - 1;

// Software writes to these two registers only to put data into the stream.
pub(crate) const USER_DATA_2: u16 = 0xc342;
pub(crate) const USER_DATA_3: u16 = 0xc343;
/// On gfx9, this value in [`USER_DATA_3`] announces a reading of the realtime clock.
pub(crate) const REALTIME_FOLLOWS: u32 = 5;

// rocprofv3's records in `USER_DATA_2` start with a header word that has these fields.
pub(crate) const RECORD_OPCODE: Field = field(0, 8);
pub(crate) const RECORD_KIND: Field = field(8, 4);
pub(crate) const RECORD_DATA: Field = field(12, 20);

/// A record about a code object. One word of payload follows its header.
pub(crate) const OPCODE_CODE_OBJECT: u64 = 4;
/// The last record about a code object, which loads or unloads it.
pub(crate) const KIND_COMMIT: usize = 0;
pub(crate) const KINDS_OF_SIZE: HalfKinds = HalfKinds { low: 1, high: 4 };
pub(crate) const KINDS_OF_BASE: HalfKinds = HalfKinds { low: 2, high: 3 };
pub(crate) const KINDS_OF_ID: HalfKinds = HalfKinds { low: 5, high: 6 };
/// How many kinds of record there are about a code object.
pub(crate) const CODE_OBJECT_KINDS: usize = 7;
pub(crate) const COMMIT_UNLOAD: Field = field(0, 1);
/// The id of the code object, or 0 if the records of [`KINDS_OF_ID`] gave it.
pub(crate) const COMMIT_ID: Field = field(2, 30);

/// A record that gives a setting in [`RECORD_DATA`]. It has no payload.
pub(crate) const OPCODE_INFO: u64 = 6;
pub(crate) const KIND_REALTIME_KHZ: usize = 0;
pub(crate) const KIND_PERFMON_INTERVAL: usize = 1;

/// The two kinds of record that carry the halves of a 64-bit value.
#[derive(Clone, Copy)]
pub(crate) struct HalfKinds {
    pub(crate) low: usize,
    pub(crate) high: usize,
}
