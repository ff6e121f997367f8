//! Changes the environment of a program whose other threads may be reading it.

use std::ffi::{CStr, CString, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

unsafe extern "C" {
    /// The C library's list of `NAME=VALUE` strings, which ends with a null pointer.
    static environ: AtomicPtr<*const c_char>;
}

/// A variable's name, and the value that it should have.
pub(crate) struct Setting {
    pub(crate) name: OsString,
    /// With `None`, the variable is removed.
    pub(crate) value: Option<OsString>,
}

impl Setting {
    /// Returns the setting that would undo this one.
    pub(crate) fn inverse(&self) -> Self {
        Self {
            name: self.name.clone(),
            value: std::env::var_os(&self.name),
        }
    }

    fn replaces(&self, entry: &CStr) -> bool {
        let rest = entry.to_bytes().strip_prefix(self.name.as_bytes());
        rest.is_some_and(|rest| rest.starts_with(b"="))
    }

    fn to_entry(&self) -> Option<CString> {
        CString::new([self.name.as_bytes(), b"=", self.value.as_ref()?.as_bytes()].concat()).ok()
    }
}

/// Applies the settings. `setenv` may free the list under a thread that is in `getenv`, so this
/// makes a new list, and frees neither that nor the old one.
pub(crate) fn apply(settings: &[Setting]) {
    // SAFETY: The C library defines the variable as a pointer, which has this layout.
    let list = unsafe { &environ };
    let mut entries = Vec::new();
    let mut cursor = list.load(Ordering::Acquire);
    // SAFETY: The cursor is null for an empty environment, and otherwise within the list.
    while let Some(&entry) = unsafe { cursor.as_ref() }.filter(|entry| !entry.is_null()) {
        // SAFETY: Each entry is a string that ends in a NUL.
        let text = unsafe { CStr::from_ptr(entry) };
        if !settings.iter().any(|setting| setting.replaces(text)) {
            entries.push(entry);
        }
        cursor = cursor.wrapping_add(1);
    }
    for entry in settings.iter().filter_map(Setting::to_entry) {
        entries.push(entry.into_raw());
    }
    entries.push(ptr::null());
    list.store(entries.leak().as_mut_ptr(), Ordering::Release);
}
