//! Asks ROCr's loader what an executable holds.

use std::ffi::c_void;
use std::slice;

use super::rocr::{collect, info};
use super::table::{self, GetInfo};
use super::types::{STATUS_SUCCESS, Status};
use crate::kernels::{Executable, LoadedCode, LoadedKernel};

// The attributes of a symbol.
const SYMBOL_INFO_TYPE: u32 = 0;
const SYMBOL_INFO_NAME_LENGTH: u32 = 1;
const SYMBOL_INFO_NAME: u32 = 2;
const SYMBOL_INFO_KERNEL_OBJECT: u32 = 22;
const SYMBOL_KIND_KERNEL: u32 = 1;

// The attributes of a loaded code object, from `hsa_ven_amd_loader.h`.
const STORAGE_MEMORY_BASE: u32 = 5;
const STORAGE_MEMORY_SIZE: u32 = 6;
const LOAD_BASE: u32 = 9;
const LOAD_SIZE: u32 = 10;
const URI_LENGTH: u32 = 11;
const URI: u32 = 12;

const EXTENSION_AMD_LOADER: u16 = 0x201;
const LOADER_MAJOR_VERSION: u16 = 1;

type ExecutableVisitor = unsafe extern "C" fn(Executable, u64, *mut c_void) -> Status;

/// An `hsa_ven_amd_loader_1_01_pfn_t`.
#[repr(C)]
#[derive(Default)]
struct Loader {
    unused: [usize; 3],
    iterate_code_objects:
        Option<unsafe extern "C" fn(Executable, ExecutableVisitor, *mut c_void) -> Status>,
    get_info: Option<GetInfo>,
}

unsafe extern "C" fn collect_part(_: Executable, part: u64, list: *mut c_void) -> Status {
    // SAFETY: Whoever gives this function to ROCr gives it the list that `collect` expects.
    unsafe { collect(part, list) }
}

/// Returns a text, which has one attribute for its length and one for its bytes.
///
/// # Safety
///
/// `handle` must be valid for `get_info`, and must have the two attributes.
unsafe fn text(get_info: GetInfo, handle: u64, length: u32, bytes: u32) -> Option<String> {
    // SAFETY: A length has 32 bits.
    let length: u32 = unsafe { info(get_info, handle, length, 0) }?;
    let length = length as usize;
    // Some versions add a NUL.
    let mut text = vec![0; length + 1];
    // SAFETY: There is room for the text.
    let status = unsafe { get_info(handle, bytes, text.as_mut_ptr().cast()) };
    (status == STATUS_SUCCESS).then(|| String::from_utf8_lossy(&text[..length]).into())
}

/// Returns the kernels of an executable.
///
/// # Safety
///
/// The tables must have been read, and the executable must be frozen.
pub(crate) unsafe fn kernels(executable: Executable) -> Vec<LoadedKernel> {
    let mut symbols: Vec<u64> = Vec::new();
    let list = (&raw mut symbols).cast();
    // SAFETY: The executable is valid, and the visitor gets the list that it expects.
    unsafe { table::ITERATE_SYMBOLS.original()(executable, collect_part, list) };
    // SAFETY: The tables have been read.
    let get_info = unsafe { table::SYMBOL_GET_INFO.original() };
    let kernel = |symbol: u64| {
        // SAFETY: The symbol is ROCr's, and its kind has 32 bits.
        if unsafe { info(get_info, symbol, SYMBOL_INFO_TYPE, 0) } != Some(SYMBOL_KIND_KERNEL) {
            return None;
        }
        Some(LoadedKernel {
            // SAFETY: Every symbol has a name.
            symbol: unsafe { text(get_info, symbol, SYMBOL_INFO_NAME_LENGTH, SYMBOL_INFO_NAME) }?,
            // SAFETY: A kernel's address has 64 bits.
            address: unsafe { info(get_info, symbol, SYMBOL_INFO_KERNEL_OBJECT, 0) }?,
        })
    };
    symbols.into_iter().filter_map(kernel).collect()
}

/// Returns the code objects of an executable.
///
/// # Safety
///
/// The tables must have been read, and the executable must just have been frozen, so that the
/// program still has the memory that it was loaded from.
pub(crate) unsafe fn code_objects(executable: Executable) -> Vec<LoadedCode> {
    let mut loader = Loader::default();
    let bytes = size_of::<Loader>();
    let place = (&raw mut loader).cast();
    // SAFETY: The tables have been read.
    let get_table = unsafe { table::GET_MAJOR_EXTENSION_TABLE.original() };
    // SAFETY: The call writes at most `bytes` bytes of pointers to functions.
    unsafe { get_table(EXTENSION_AMD_LOADER, LOADER_MAJOR_VERSION, bytes, place) };
    let Some((iterate, get_info)) = loader.iterate_code_objects.zip(loader.get_info) else {
        return Vec::new();
    };

    let mut objects: Vec<u64> = Vec::new();
    // SAFETY: The executable is valid, and the visitor gets the list that it expects.
    unsafe { iterate(executable, collect_part, (&raw mut objects).cast()) };
    let code_object = |object: u64| {
        // SAFETY: The object is ROCr's, and each attribute that is asked for has 64 bits.
        let number = |attribute| unsafe { info::<u64>(get_info, object, attribute, 0) };
        let start = number(STORAGE_MEMORY_BASE).filter(|&start| start != 0)?;
        let size = number(STORAGE_MEMORY_SIZE)?;
        // SAFETY: ROCr has loaded the code from this memory, which the caller guarantees is there.
        let elf = unsafe { slice::from_raw_parts(start as *const u8, size as usize) };
        let load_base = number(LOAD_BASE)?;
        Some(LoadedCode {
            // SAFETY: The object is ROCr's, and has both attributes.
            uri: unsafe { text(get_info, object, URI_LENGTH, URI) }.unwrap_or_default(),
            elf: elf.to_vec(),
            addresses: load_base..load_base.saturating_add(number(LOAD_SIZE)?),
        })
    };
    objects.into_iter().filter_map(code_object).collect()
}
