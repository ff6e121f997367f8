//! Typed ioctls.
//!
//! Each structure and constant is declared once, together with its name in the kernel's headers,
//! so that a test can have the C compiler check it.

use nix::errno::Errno;

use crate::system::DeviceFile;

/// A C expression, and the value that this crate takes it to have.
pub type Fact = (String, u64);

/// The argument of an ioctl.
///
/// # Safety
///
/// `REQUEST` must take a structure that is as large as the larger of `Self` and `Output`, and both
/// types must be `repr(C)` and hold only integers.
pub unsafe trait Call: Copy {
    /// The ioctl's request number.
    const REQUEST: u32;
    /// What the kernel writes over the argument.
    type Output: Copy + Default;
}

/// The direction of an ioctl whose argument the kernel only reads, as in `_IOW()`.
pub(crate) const IOW: u32 = 1;
/// The direction of an ioctl whose argument the kernel reads and writes, as in `_IOWR()`.
pub(crate) const IOWR: u32 = 3;

/// Encodes a request number, as `_IOC()` of `asm-generic/ioctl.h` does.
pub(crate) const fn request_number(direction: u32, kind: u8, number: u32, size: usize) -> u32 {
    const TYPE_SHIFT: u32 = 8;
    const SIZE_SHIFT: u32 = 16;
    const DIRECTION_SHIFT: u32 = 30;
    (direction << DIRECTION_SHIFT)
        | ((size as u32) << SIZE_SHIFT)
        | ((kind as u32) << TYPE_SHIFT)
        | number
}

/// The memory that an ioctl reads its input from, and then writes its output to.
#[repr(C)]
union Argument<C: Call> {
    input: C,
    output: C::Output,
}

/// Makes an ioctl, and repeats it if a signal interrupts it.
///
/// # Safety
///
/// Every address in `input` must be valid for what the call does with it.
pub(crate) unsafe fn call<C: Call>(file: &dyn DeviceFile, input: C) -> Result<C::Output, Errno> {
    loop {
        // The output may be the larger of the two, so it is initialised first.
        let mut argument = Argument::<C> {
            output: C::Output::default(),
        };
        argument.input = input;
        // SAFETY: `Call` guarantees that the union is as large as the request's structure, and the
        // caller guarantees the addresses in it.
        let result = unsafe { file.ioctl(C::REQUEST, (&raw mut argument).cast()) };
        match result {
            // SAFETY: Every byte of the output was initialised, and the output holds only integers,
            // for which any bytes are valid.
            Ok(()) => return Ok(unsafe { argument.output }),
            Err(Errno::EINTR) => continue,
            Err(errno) => return Err(errno),
        }
    }
}

/// Declares structures, the ioctls that take them, and `layout_facts()`, which describes both.
///
/// Each structure, field and ioctl is followed by `=` and its counterpart in C. An ioctl's three
/// numbers are its direction, type and number, as in `_IOC()`.
macro_rules! interface {
    (
        $(struct $name:ident = $c_type:literal {
            $($field:ident: $type:ty = $c_field:literal,)*
        })*
        $(call $c_call:literal = ($direction:expr, $kind:expr, $number:expr)
            $input:ident -> $output:ty;)*
    ) => {
        $(
            #[doc = concat!("`", $c_type, "`, or its first fields.")]
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            #[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)]
            pub struct $name {
                $(
                    #[doc = concat!("`", $c_field, "`")]
                    pub $field: $type,
                )*
            }
        )*
        $(
            // SAFETY: The structures hold only integers. The request number encodes the size, and a
            // test checks it against the kernel's headers.
            unsafe impl $crate::ioctl::Call for $input {
                const REQUEST: u32 =
                    $crate::ioctl::request_number($direction, $kind, $number, size_of::<$input>());
                type Output = $output;
            }
        )*

        /// Lists the offset and size of each field, and the number of each ioctl.
        pub(crate) fn layout_facts() -> Vec<$crate::ioctl::Fact> {
            vec![
                $($(
                    (
                        format!("offsetof({}, {})", $c_type, $c_field),
                        std::mem::offset_of!($name, $field) as u64,
                    ),
                    (
                        format!("sizeof((({} *)0)->{})", $c_type, $c_field),
                        size_of::<$type>() as u64,
                    ),
                )*)*
                $(($c_call.to_owned(), <$input as $crate::ioctl::Call>::REQUEST.into()),)*
            ]
        }
    };
}

/// Declares constants, and `constant_facts()`, which lists them. A constant has its name in the
/// kernel's headers, less the given prefix.
macro_rules! constants {
    ($prefix:literal; $($name:ident: $type:ty = $value:expr;)*) => {
        $(
            #[doc = concat!("`", $prefix, stringify!($name), "`")]
            pub const $name: $type = $value;
        )*

        /// Lists the value of each constant.
        pub(crate) fn constant_facts() -> Vec<$crate::ioctl::Fact> {
            vec![$(
                (
                    format!("(uint{}_t){}{}", <$type>::BITS, $prefix, stringify!($name)),
                    $name.into(),
                ),
            )*]
        }
    };
}

pub(crate) use {constants, interface};
