// SPDX-License-Identifier: MIT

//! Files in `/proc` that take ioctls.
//!
//! Unlike a character device, such a file does not keep its module loaded. Removing it waits for
//! the calls in progress, releases every open copy, and makes later calls fail with `ENOTTY`.
//!
//! Everything here runs in process context, and may sleep.

use core::ffi::CStr;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use kernel::ffi::{c_int, c_long, c_uint, c_ulong};
use kernel::{prelude::*, str::CString, sync::Arc};

use super::{c, char_ptr};

/// Tells one open file from the others, for as long as it is open. It is the address of the
/// `struct file`, so it is never 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId(pub(crate) usize);

/// The behaviour of a file. `T` is the state that the files of a directory share.
pub(crate) trait ProcFile<T> {
    /// The file's name in its directory.
    const NAME: &'static CStr;
    /// The file's permission bits.
    const MODE: u16;

    /// Handles an ioctl. Dropping the directory waits for this call, so the directory's owner must
    /// have a way to end any sleep in it.
    fn ioctl(state: &T, file: FileId, command: u32, argument: usize) -> Result<usize>;

    /// Handles the last close of an open file, or its removal while it is open.
    fn release(_state: &T, _file: FileId) {}
}

/// A directory, which is removed with its files when it is dropped.
///
/// # Invariants
///
/// `entry` is a live proc directory, and the data of each file in it points to `state`.
pub(crate) struct Directory<T> {
    entry: NonNull<c::proc_dir_entry>,
    state: Arc<T>,
}

// SAFETY: Any thread may remove a proc entry, and `Arc<T>` is `Send` for such a `T`.
unsafe impl<T: Send + Sync> Send for Directory<T> {}
// SAFETY: A shared reference only lets a thread add files, and procfs does its own locking.
unsafe impl<T: Send + Sync> Sync for Directory<T> {}

impl<T: Send + Sync + 'static> Directory<T> {
    /// Makes an empty directory. `path` is relative to `/proc`.
    pub(crate) fn new(path: &CString, state: Arc<T>) -> Result<Self> {
        // SAFETY: `path` is a C string, which procfs copies. A null parent stands for `/proc`.
        let entry = unsafe { c::proc_mkdir(path.as_char_ptr(), ptr::null_mut()) };
        let entry = NonNull::new(entry).ok_or(ENOMEM)?;
        // INVARIANT: The directory has just been made, and has no files.
        Ok(Self { entry, state })
    }

    /// Adds the file `F`, which userspace can open at once.
    pub(crate) fn add<F: ProcFile<T> + 'static>(&self) -> Result {
        let name = char_ptr(F::NAME);
        let parent = self.entry.as_ptr();
        let operations = Operations::<T, F>::TABLE;
        let data = ptr::from_ref::<T>(&self.state).cast_mut().cast();
        // SAFETY: The parent is live by the type's invariant, and the operations are static. `data`
        // outlives the file, because `drop` removes the file before `state` is dropped.
        let file = unsafe { c::proc_create_data(name, F::MODE, parent, operations, data) };
        if file.is_null() {
            return Err(ENOMEM);
        }
        Ok(())
    }
}

impl<T> Drop for Directory<T> {
    fn drop(&mut self) {
        // SAFETY: The entry is live by the type's invariant, and is not used again.
        unsafe { c::proc_remove(self.entry.as_ptr()) };
    }
}

/// The C callbacks of the file `F`. A 32-bit process gets the same `ioctl`, so the file's arguments
/// must have one layout for both.
struct Operations<T, F>(PhantomData<(T, F)>);

impl<T, F: ProcFile<T>> Operations<T, F> {
    const TABLE: &'static c::proc_ops = &c::proc_ops {
        proc_ioctl: Some(Self::ioctl),
        #[cfg(CONFIG_COMPAT)]
        proc_compat_ioctl: Some(Self::ioctl),
        proc_release: Some(Self::release),
        // SAFETY: The other fields are flags and optional functions, for which zero is valid.
        ..unsafe { core::mem::zeroed() }
    };

    /// # Safety
    ///
    /// `file` must be an open file of a `Directory<T>` whose removal does not finish during `'a`.
    unsafe fn state_of<'a>(file: *mut c::file) -> &'a T {
        // SAFETY: The caller guarantees that `file` is an open file in procfs.
        let data = unsafe { c::shim_proc_data(file) };
        // SAFETY: By the invariant of `Directory`, the data points to the directory's state, which
        // lives until the removal has finished.
        unsafe { &*data.cast::<T>() }
    }

    /// # Safety
    ///
    /// Only procfs may call this, with an open file of a `Directory<T>`.
    unsafe extern "C" fn ioctl(file: *mut c::file, command: c_uint, argument: c_ulong) -> c_long {
        // SAFETY: The file is open, and the removal of its directory waits for this call.
        let state = unsafe { Self::state_of(file) };
        match F::ioctl(state, FileId(file as usize), command, argument) {
            Ok(value) => value as c_long,
            Err(error) => error.to_errno() as c_long,
        }
    }

    /// # Safety
    ///
    /// Only procfs may call this, with an open file of a `Directory<T>`.
    unsafe extern "C" fn release(_inode: *mut c::inode, file: *mut c::file) -> c_int {
        // SAFETY: The file is open, and the removal of its directory either makes this call or
        // waits for it.
        let state = unsafe { Self::state_of(file) };
        F::release(state, FileId(file as usize));
        0
    }
}
