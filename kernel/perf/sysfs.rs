// SPDX-License-Identifier: MIT

//! The read-only files in a PMU's sysfs directory.
//!
//! The files depend on the device, so they are built at run time. Everything here runs in process
//! context, and may sleep.

use core::ffi::CStr;
use core::fmt::Display;
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering};

use kernel::ffi::c_char;
use kernel::{prelude::*, str::CString, sync::Arc};

use crate::sys::{c, char_ptr, to_c_string};

/// The one line that a file shows.
enum Content {
    /// A text that never changes.
    Text(CString),
    /// A number that is loaded whenever the file is read.
    Number(Arc<AtomicU32>),
}

/// One file.
///
/// # Invariants
///
/// The name in `raw` points into `name`, and its callback is [`Attribute::show`].
#[repr(C)]
struct Attribute {
    /// This must be the first field, because `show` casts a pointer to it.
    raw: c::device_attribute,
    name: CString,
    content: Content,
}

impl Attribute {
    fn new(name: CString, content: Content) -> Self {
        let mut raw = c::device_attribute::default();
        raw.attr.name = name.as_char_ptr();
        // SAFETY: `raw` is valid for writing. The shim stores nothing that points into `raw`, so it
        // may move afterwards.
        unsafe { c::shim_attribute_init(&mut raw, Some(Self::show)) };
        // INVARIANT: The bytes of `name` are on the heap, so they stay where they are when the
        // attribute moves.
        Self { raw, name, content }
    }

    /// # Safety
    ///
    /// `raw` must be the first field of a live `Attribute`, and `page` must be a sysfs buffer.
    unsafe extern "C" fn show(
        _device: *mut c::device,
        raw: *mut c::device_attribute,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: `raw` is at the start of a `repr(C)` `Attribute`, which is neither changed nor
        // freed while its file exists.
        let this = unsafe { &*raw.cast::<Attribute>() };
        let length = match &this.content {
            Content::Text(text) => {
                // SAFETY: `page` is a sysfs buffer, and the argument for `%s` is a C string.
                unsafe { c::sysfs_emit(page, char_ptr(c"%s\n"), text.as_char_ptr()) }
            }
            Content::Number(number) => {
                let number = number.load(Ordering::Relaxed);
                // SAFETY: `page` is a sysfs buffer, and the argument for `%u` is an unsigned int.
                unsafe { c::sysfs_emit(page, char_ptr(c"%u\n"), number) }
            }
        };
        length as isize
    }
}

/// A directory of files.
pub(crate) struct AttributeGroup {
    /// The name of the subdirectory, or `None` for the PMU's own directory.
    name: Option<&'static CStr>,
    attributes: KVVec<Attribute>,
}

impl AttributeGroup {
    /// Makes an empty subdirectory.
    pub(crate) fn new(name: &'static CStr) -> Self {
        Self {
            name: Some(name),
            attributes: KVVec::new(),
        }
    }

    /// Makes the group of the PMU's own directory. Its one file, `cpumask`, shows `cpu`.
    pub(super) fn cpumask(cpu: Arc<AtomicU32>) -> Result<Self> {
        let attribute = Attribute::new(to_c_string("cpumask")?, Content::Number(cpu));
        let mut attributes = KVVec::new();
        attributes.push(attribute, GFP_KERNEL)?;
        Ok(Self {
            name: None,
            attributes,
        })
    }

    /// Adds a file of one line.
    pub(crate) fn add(&mut self, name: impl Display, line: impl Display) -> Result {
        let name = to_c_string(name)?;
        let line = to_c_string(line)?;
        let attribute = Attribute::new(name, Content::Text(line));
        self.attributes.push(attribute, GFP_KERNEL)?;
        Ok(())
    }

    /// Returns a pointer to each attribute, followed by a null pointer.
    fn attribute_list(&mut self) -> Result<KVVec<*mut c::attribute>> {
        let mut list = KVVec::with_capacity(self.attributes.len() + 1, GFP_KERNEL)?;
        for attribute in self.attributes.iter_mut() {
            // An `Attribute` begins with a `device_attribute`, which begins with an `attribute`.
            list.push(ptr::from_mut(attribute).cast::<c::attribute>(), GFP_KERNEL)?;
        }
        list.push(ptr::null_mut(), GFP_KERNEL)?;
        Ok(list)
    }
}

/// Groups in the form that the driver core takes: `group_list` points into `_raw_groups`, those
/// point into `_attribute_lists`, and those point into `_groups`.
///
/// # Invariants
///
/// The pointers lead only into the heap blocks of the other fields, which never change.
pub(super) struct AttributeTree {
    _groups: KVec<AttributeGroup>,
    _attribute_lists: KVec<KVVec<*mut c::attribute>>,
    _raw_groups: KVec<c::attribute_group>,
    group_list: KVec<*const c::attribute_group>,
}

impl AttributeTree {
    pub(super) fn new(mut groups: KVec<AttributeGroup>) -> Result<Self> {
        let mut attribute_lists = KVec::new();
        let mut raw_groups = KVec::new();
        for group in groups.iter_mut() {
            let mut attribute_list = group.attribute_list()?;
            let mut raw_group = c::attribute_group {
                name: group.name.map_or(ptr::null(), char_ptr),
                ..Default::default()
            };
            // SAFETY: `raw_group` is valid for writing, and the shim only stores the pointer.
            unsafe { c::shim_group_set_attributes(&mut raw_group, attribute_list.as_mut_ptr()) };
            raw_groups.push(raw_group, GFP_KERNEL)?;
            attribute_lists.push(attribute_list, GFP_KERNEL)?;
        }

        // `raw_groups` may move while it grows, so pointers into it are taken only when it is full.
        let mut group_list = KVec::new();
        for raw_group in raw_groups.iter() {
            group_list.push(ptr::from_ref(raw_group), GFP_KERNEL)?;
        }
        group_list.push(ptr::null(), GFP_KERNEL)?;

        Ok(Self {
            _groups: groups,
            _attribute_lists: attribute_lists,
            _raw_groups: raw_groups,
            group_list,
        })
    }

    /// Returns the list of groups, which ends in a null pointer. It is valid for as long as the
    /// tree lives, even if the tree moves.
    pub(super) fn as_raw(&self) -> *mut *const c::attribute_group {
        self.group_list.as_ptr().cast_mut()
    }
}
