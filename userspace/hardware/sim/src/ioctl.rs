//! What the simulated render node and the simulated KFD both need to answer an ioctl.

use std::fs::File;
use std::os::unix::fs::FileExt;

use gpmu_uapi::{Call, Errno};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::bitfield::Field;

// The fields of a request number, as `asm-generic/ioctl.h` has them.
const TYPE_AND_NUMBER: Field = Field::bits(15, 0);
const SIZE: Field = Field::bits(29, 16);

/// The memory of the process that makes an ioctl.
pub(crate) trait UserMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Errno>;

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Errno>;
}

/// Another process's memory, through its file `/proc/PID/mem`.
impl UserMemory for File {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Errno> {
        self.read_exact_at(bytes, address)
            .map_err(|_| Errno::EFAULT)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        self.write_all_at(bytes, address).map_err(|_| Errno::EFAULT)
    }
}

/// Whether the process whose `memory` this is has ended, or has run another program. Reading it
/// then gives nothing, where reading address 0 of a live one gives an error.
pub(crate) fn has_ended(memory: &File) -> bool {
    matches!(memory.read_at(&mut [0], 0), Ok(0))
}

/// The memory of this process, for one ioctl.
pub(crate) struct OwnMemory(());

impl OwnMemory {
    /// # Safety
    ///
    /// The result may be used only to answer one ioctl, whose argument and the addresses in that
    /// must be valid for what the call does with them.
    pub(crate) unsafe fn new() -> Self {
        Self(())
    }
}

impl UserMemory for OwnMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Errno> {
        // SAFETY: The caller of `new` guarantees the address. `bytes` belongs to the simulator, so
        // the two do not overlap.
        unsafe {
            bytes
                .as_mut_ptr()
                .copy_from_nonoverlapping(address as *const u8, bytes.len())
        };
        Ok(())
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        // SAFETY: The same holds as for `read`.
        unsafe {
            bytes
                .as_ptr()
                .copy_to_nonoverlapping(address as *mut u8, bytes.len())
        };
        Ok(())
    }
}

/// An argument whose ioctl is known by its driver and number alone. Like the kernel, the simulator
/// does not go by the size, which grows from version to version.
pub(crate) trait Numbered {
    const NUMBER: u32;
}

impl<C: Call> Numbered for C {
    const NUMBER: u32 = C::REQUEST & TYPE_AND_NUMBER.mask();
}

/// Returns what [`Ioctl::number`] gives for an ioctl of this driver and number.
pub(crate) const fn ioctl_number(driver: u8, number: u8) -> u32 {
    u16::from_be_bytes([driver, number]) as u32
}

/// An ioctl that is being answered.
pub(crate) struct Ioctl<'a> {
    pub(crate) request: u32,
    /// The address of the argument.
    pub(crate) argument: u64,
    pub(crate) memory: &'a dyn UserMemory,
}

impl Ioctl<'_> {
    /// Returns the driver and the number, without the size and the direction.
    pub(crate) fn number(&self) -> u32 {
        TYPE_AND_NUMBER.get(self.request)
    }

    /// Reads a value from the caller's memory.
    pub(crate) fn read<T: FromBytes + IntoBytes>(&self, address: u64) -> Result<T, Errno> {
        let mut value = T::new_zeroed();
        self.memory.read(address, value.as_mut_bytes())?;
        Ok(value)
    }

    /// Writes as much of a value to the caller's memory as fits into `room` bytes.
    pub(crate) fn write<T: IntoBytes + Immutable + ?Sized>(
        &self,
        address: u64,
        room: usize,
        value: &T,
    ) -> Result<(), Errno> {
        let bytes = value.as_bytes();
        self.memory.write(address, &bytes[..room.min(bytes.len())])
    }

    /// Reads the argument and gives it to `handler`. Unless that fails, its answer is written over
    /// the argument. Fields that the caller's structure is too old to have are 0.
    pub(crate) fn answer<Request: FromBytes + IntoBytes, Output: IntoBytes + Immutable>(
        &self,
        handler: impl FnOnce(Request) -> Result<Output, Errno>,
    ) -> Result<(), Errno> {
        let size = SIZE.get(self.request) as usize;
        let mut request = Request::new_zeroed();
        let bytes = request.as_mut_bytes();
        let known_size = size.min(bytes.len());
        self.memory.read(self.argument, &mut bytes[..known_size])?;
        self.write(self.argument, size, &handler(request)?)
    }
}

/// Fails with `EINVAL` unless the condition holds, as the kernel's checks of an argument do.
pub(crate) fn require(condition: bool) -> Result<(), Errno> {
    if !condition {
        return Err(Errno::EINVAL);
    }
    Ok(())
}
