// SPDX-License-Identifier: MIT

//! Files in `/proc` that take ioctls.
//!
//! Unlike a character device, such a file does not pin its module: removing it waits for the calls
//! in progress, releases every open copy, and makes later calls fail with `ENOTTY`.

use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use kernel::{prelude::*, sync::Arc};

use super::c;

/// Tells one open file from the others, for as long as it is open. It is never 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId(pub(crate) usize);

/// The behaviour of a file. `T` is the state that the files of a directory share.
pub(crate) trait Handler<T> {
    const NAME: &'static CStr;
    const MODE: u16;

    /// May sleep, but must return once the directory's owner wants to drop it.
    fn ioctl(state: &T, file: FileId, command: u32, argument: usize) -> Result<usize>;

    fn release(_state: &T, _file: FileId) {}
}

/// A directory, which is removed with its files when dropped.
///
/// # Invariants
///
/// `entry` is a live proc directory, and the data of each file in it points to `state`.
pub(crate) struct Directory<T> {
    entry: NonNull<c::proc_dir_entry>,
    state: Arc<T>,
}

// SAFETY: procfs does its own locking, and any thread may remove an entry.
unsafe impl<T: Send + Sync> Send for Directory<T> {}
// SAFETY: As above.
unsafe impl<T: Send + Sync> Sync for Directory<T> {}

impl<T: Send + Sync + 'static> Directory<T> {
    pub(crate) fn new(path: &CStr, state: Arc<T>) -> Result<Self> {
        // SAFETY: `path` is a C string, which procfs copies.
        let entry = unsafe { c::proc_mkdir(path.as_char_ptr(), ptr::null_mut()) };
        Ok(Self {
            entry: NonNull::new(entry).ok_or(ENOMEM)?,
            state,
        })
    }

    pub(crate) fn add<H: Handler<T> + 'static>(&self) -> Result {
        let (name, data) = (
            H::NAME.as_char_ptr(),
            ptr::from_ref::<T>(&self.state).cast_mut().cast(),
        );
        // SAFETY: The parent is live and the operations are static. `data` outlives the file,
        // because `drop` removes the file before it lets go of `state`.
        let file = unsafe {
            c::proc_create_data(
                name,
                H::MODE,
                self.entry.as_ptr(),
                Operations::<T, H>::TABLE,
                data,
            )
        };
        NonNull::new(file).map(|_| ()).ok_or(ENOMEM)
    }
}

impl<T> Drop for Directory<T> {
    fn drop(&mut self) {
        // SAFETY: The entry is live, and is not used again.
        unsafe { c::proc_remove(self.entry.as_ptr()) };
    }
}

struct Operations<T, H>(PhantomData<(T, H)>);

impl<T, H: Handler<T>> Operations<T, H> {
    const TABLE: &'static c::proc_ops = &c::proc_ops {
        proc_ioctl: Some(Self::ioctl),
        proc_release: Some(Self::release),
        // SAFETY: The other fields are flags and optional functions, for which zero is valid.
        ..unsafe { core::mem::zeroed() }
    };

    /// # Safety
    ///
    /// `file` must be an open file of a `Directory<T>` that has not been removed.
    unsafe extern "C" fn ioctl(file: *mut c::file, command: c_uint, argument: c_ulong) -> c_long {
        // SAFETY: The data of such a file points to the directory's state.
        let state = unsafe { &*c::shim_proc_data(file).cast::<T>() };
        match H::ioctl(state, FileId(file.addr()), command, argument) {
            Ok(value) => value as c_long,
            Err(error) => error.to_errno() as c_long,
        }
    }

    /// # Safety
    ///
    /// `file` must be an open file of a `Directory<T>` whose removal has not finished.
    unsafe extern "C" fn release(_inode: *mut c::inode, file: *mut c::file) -> c_int {
        // SAFETY: The data of such a file points to the directory's state.
        H::release(
            unsafe { &*c::shim_proc_data(file).cast::<T>() },
            FileId(file.addr()),
        );
        0
    }
}
