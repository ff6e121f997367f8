//! Typed ioctls. Each structure is declared once, with its names in the kernel's headers, so that
//! a test can have the C compiler check it.

use crate::{DeviceFile, Errno};

/// A C expression, and the value that this crate takes it to have.
pub type Fact = (String, u64);

/// The argument of an ioctl.
///
/// # Safety
///
/// `REQUEST` must take a structure that is as large as the larger of `Self` and `Output`, and both
/// must be `repr(C)` and hold only integers.
pub unsafe trait Call: Copy {
    /// The ioctl's number.
    const REQUEST: u32;
    /// What the kernel writes over the argument.
    type Output: Copy + Default;
}

pub(crate) const WRITE: u32 = 1;
pub(crate) const BOTH: u32 = 3;

pub(crate) const fn request(direction: u32, kind: u8, number: u32, size: usize) -> u32 {
    (direction << 30) | ((size as u32) << 16) | ((kind as u32) << 8) | number
}

/// Makes an ioctl, again if a signal interrupts it.
///
/// # Safety
///
/// Every address in `input` must be valid for what the call does with it.
pub(crate) unsafe fn call<C: Call>(file: &dyn DeviceFile, input: C) -> Result<C::Output, Errno> {
    #[repr(C)]
    union Argument<C: Call> {
        input: C,
        output: C::Output,
    }
    loop {
        let mut argument = Argument::<C> {
            output: C::Output::default(),
        };
        argument.input = input;
        // SAFETY: `Call` vouches for the size, and the caller for the addresses.
        match unsafe { file.ioctl(C::REQUEST, (&raw mut argument).cast()) } {
            Err(Errno::EINTR) => {}
            // SAFETY: Every byte of the output was initialised, and any bytes make its integers.
            result => return result.map(|()| unsafe { argument.output }),
        }
    }
}

/// Declares structures and the calls that take them, and `facts()`, which lists their layout.
macro_rules! interface {
    (
        $(struct $name:ident = $c_type:literal { $($field:ident: $type:ty = $c_field:literal,)* })*
        $(call $c_call:literal = ($direction:expr, $kind:expr, $number:expr) $input:ident -> $output:ty;)*
    ) => {
        $(
            #[doc = concat!("`", $c_type, "`, or its start.")]
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name {
                $(#[doc = concat!("`", $c_field, "`")] pub $field: $type,)*
            }
        )*
        $(
            // SAFETY: The structures hold only integers, and the number, which encodes the size, is
            // checked against the kernel's headers.
            unsafe impl $crate::Call for $input {
                const REQUEST: u32 = $crate::call::request($direction, $kind, $number, size_of::<$input>());
                type Output = $output;
            }
        )*

        pub(crate) fn facts() -> Vec<$crate::Fact> {
            vec![
                $($(
                    (format!("offsetof({}, {})", $c_type, $c_field), std::mem::offset_of!($name, $field) as u64),
                    (format!("sizeof((({} *)0)->{})", $c_type, $c_field), size_of::<$type>() as u64),
                )*)*
                $(($c_call.to_owned(), <$input as $crate::Call>::REQUEST.into()),)*
            ]
        }
    };
}

/// Declares constants under their names in the kernel's headers, less a prefix, and `constants()`.
macro_rules! constants {
    ($prefix:literal; $($name:ident: $type:ty = $value:expr;)*) => {
        $(#[doc = concat!("`", $prefix, stringify!($name), "`")] pub const $name: $type = $value;)*

        pub(crate) fn constants() -> Vec<$crate::Fact> {
            vec![$((format!("(uint{}_t){}{}", <$type>::BITS, $prefix, stringify!($name)), $name.into()),)*]
        }
    };
}

pub(crate) use {constants, interface};
