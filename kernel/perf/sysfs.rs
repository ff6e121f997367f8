// SPDX-License-Identifier: MIT

//! The read-only files in a PMU's sysfs directory.

use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering};

use kernel::{prelude::*, str::CString, sync::Arc};

use crate::sys::c;

enum Content {
    Text(CString),
    Number(Arc<AtomicU32>),
}

/// # Invariants
///
/// `raw` names `name`, and shows through [`Attribute::show`].
#[repr(C)]
struct Attribute {
    raw: c::device_attribute,
    name: CString,
    content: Content,
}

impl Attribute {
    /// # Safety
    ///
    /// `raw` must be the first field of a live `Attribute`, and `page` a sysfs buffer.
    unsafe extern "C" fn show(
        _device: *mut c::device,
        raw: *mut c::device_attribute,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: The caller vouches for the container, which is not changed while it is registered.
        let this = unsafe { &*raw.cast::<Attribute>() };
        let length = match &this.content {
            // SAFETY: `page` is a sysfs buffer, and the argument is a C string.
            Content::Text(text) => unsafe {
                c::sysfs_emit(page, c"%s\n".as_char_ptr(), text.as_char_ptr())
            },
            // SAFETY: `page` is a sysfs buffer, and the argument is an unsigned int.
            Content::Number(number) => unsafe {
                c::sysfs_emit(page, c"%u\n".as_char_ptr(), number.load(Ordering::Relaxed))
            },
        };
        length as isize
    }
}

/// A directory of files.
pub(crate) struct Group {
    name: Option<&'static CStr>,
    attributes: KVVec<Attribute>,
}

pub(super) fn text(arguments: core::fmt::Arguments<'_>) -> Result<CString> {
    CString::try_from_fmt(arguments)
}

impl Group {
    pub(crate) fn new(name: &'static CStr) -> Self {
        Self {
            name: Some(name),
            attributes: KVVec::new(),
        }
    }

    /// The files of the PMU's own directory.
    pub(super) fn cpumask(cpu: Arc<AtomicU32>) -> Result<Self> {
        let mut group = Self {
            name: None,
            attributes: KVVec::new(),
        };
        group.push(text(format_args!("cpumask"))?, Content::Number(cpu))?;
        Ok(group)
    }

    /// Adds a file of one line.
    pub(crate) fn add(
        &mut self,
        name: impl core::fmt::Display,
        line: impl core::fmt::Display,
    ) -> Result {
        self.push(
            text(format_args!("{name}"))?,
            Content::Text(text(format_args!("{line}"))?),
        )
    }

    fn push(&mut self, name: CString, content: Content) -> Result {
        let mut raw = c::device_attribute::default();
        raw.attr.name = name.as_char_ptr();
        // SAFETY: `raw` is valid for writing, and holds nothing that points into itself.
        unsafe { c::shim_attribute_init(&mut raw, Some(Attribute::show)) };
        // INVARIANT: The string's bytes are on the heap, so they stay where they are when it moves.
        Ok(self
            .attributes
            .push(Attribute { raw, name, content }, GFP_KERNEL)?)
    }
}

/// Groups in the form that the driver core takes.
///
/// # Invariants
///
/// The pointers lead only into the heap blocks of the other fields, which never change.
pub(super) struct Tree {
    _groups: KVec<Group>,
    _attribute_lists: KVec<KVVec<*mut c::attribute>>,
    _raw_groups: KVec<c::attribute_group>,
    list: KVec<*const c::attribute_group>,
}

impl Tree {
    pub(super) fn new(mut groups: KVec<Group>) -> Result<Self> {
        let (mut attribute_lists, mut raw_groups, mut list) =
            (KVec::new(), KVec::new(), KVec::new());
        for group in groups.iter_mut() {
            let mut attributes = KVVec::with_capacity(group.attributes.len() + 1, GFP_KERNEL)?;
            for attribute in group.attributes.iter_mut() {
                attributes.push(ptr::from_mut(attribute).cast::<c::attribute>(), GFP_KERNEL)?;
            }
            attributes.push(ptr::null_mut(), GFP_KERNEL)?;
            let mut raw = c::attribute_group {
                name: group.name.map_or(ptr::null(), |name| name.as_char_ptr()),
                ..Default::default()
            };
            raw.__bindgen_anon_2.attrs = attributes.as_mut_ptr();
            raw_groups.push(raw, GFP_KERNEL)?;
            attribute_lists.push(attributes, GFP_KERNEL)?;
        }
        for raw in raw_groups.iter() {
            list.push(ptr::from_ref(raw), GFP_KERNEL)?;
        }
        list.push(ptr::null(), GFP_KERNEL)?;
        Ok(Self {
            _groups: groups,
            _attribute_lists: attribute_lists,
            _raw_groups: raw_groups,
            list,
        })
    }

    /// A list that ends in null. It is valid for as long as the tree lives, wherever that moves.
    pub(super) fn as_raw(&self) -> *mut *const c::attribute_group {
        self.list.as_ptr().cast_mut()
    }
}
