//! ROCr's tables of functions, through which every call of the program goes.
//!
//! Each table has a header with its version and size, and then pointers to functions. New entries
//! are only ever appended, so those that the tracer knows are valid while the major version stays.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use gpmu_wire::Notice;

use super::types::{PacketHandler, ProfilingTime, QueueDescription, Status, Visitor};
use crate::kernels::Executable;
use crate::packet::Signal;
use crate::runtime::{Agent, QueueHandle};

// The major versions from ROCm 6.0 on. Before that, the entries for queues were elsewhere.
const ROOT_MAJOR_VERSION: u32 = 3;
const TABLE_MAJOR_VERSION: u32 = 2;
/// ROCr has marker packets from this step of AMD's table on, which is that of ROCm 6.1.
const FIRST_STEP_WITH_MARKERS: u32 = 1;
/// No entry that the tracer knows has a higher index.
const KNOWN_ENTRIES: usize = 104;

/// An `ApiTableVersion`, with which every table begins.
#[repr(C, align(8))]
#[derive(Clone, Copy)]
pub(crate) struct Header {
    major: u32,
    bytes: u32,
    step: u32,
    reserved: u32,
}

/// The start of an `HsaApiTable`.
#[repr(C)]
pub(crate) struct Root {
    header: Header,
    core: *mut Header,
    amd: *mut Header,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    Core,
    Amd,
}

/// The entries of each [`Table`] as they were before the tracer changed any.
static ORIGINALS: [[AtomicPtr<c_void>; KNOWN_ENTRIES]; 2] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; KNOWN_ENTRIES] }; 2];

/// An entry of a table, whose function has the type `F`.
pub(crate) struct Entry<F> {
    table: Table,
    index: usize,
    function: PhantomData<F>,
}

impl<F: Copy> Entry<F> {
    const fn new(table: Table, index: usize) -> Self {
        assert!(index < KNOWN_ENTRIES && size_of::<F>() == size_of::<*mut c_void>());
        Self {
            table,
            index,
            function: PhantomData,
        }
    }

    /// Returns the address of the function that the entry had before the tracer changed it.
    pub(crate) fn address(&self) -> *mut c_void {
        ORIGINALS[self.table as usize][self.index].load(Relaxed)
    }

    /// Returns the function that the entry had before the tracer changed it.
    ///
    /// # Safety
    ///
    /// [`Tables::read`] must have succeeded. An optional entry may be used only by its own hook.
    pub(crate) unsafe fn original(&self) -> F {
        // SAFETY: `F` is the type of the function, and the caller guarantees that there is one.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }
}

/// Declares entries by their table and index, and `$list`, which has the places of them all.
macro_rules! entries {
    ($list:ident: $($table:ident $index:literal $name:ident: $function:ty;)*) => {
        $(pub(crate) const $name: Entry<$function> = Entry::new(Table::$table, $index);)*
        const $list: &[(Table, usize)] = &[$((Table::$table, $index)),*];
    };
}

type Data = *mut c_void;
pub(crate) type QueueCreate =
    unsafe extern "C" fn(Agent, u32, u32, Data, Data, u32, u32, *mut QueueHandle) -> Status;
pub(crate) type AddWriteIndex = unsafe extern "C" fn(QueueHandle, u64) -> u64;
pub(crate) type SignalStore = unsafe extern "C" fn(Signal, i64);
pub(crate) type GetInfo = unsafe extern "C" fn(u64, u32, Data) -> Status;
type AsyncCopy = unsafe extern "C" fn(Data, Agent, Data, Agent, usize, u32, Data, Signal) -> Status;
type AsyncCopyOnEngine =
    unsafe extern "C" fn(Data, Agent, Data, Agent, usize, u32, Data, Signal, u32, bool) -> Status;
type AsyncCopyRect = unsafe extern "C" fn(
    Data,
    Data,
    Data,
    Data,
    *const [u32; 3],
    Agent,
    u32,
    u32,
    Data,
    Signal,
) -> Status;

entries! {
    REQUIRED:
    Core 0 INIT: unsafe extern "C" fn() -> Status;
    Core 1 SHUT_DOWN: unsafe extern "C" fn() -> Status;
    Core 2 SYSTEM_GET_INFO: unsafe extern "C" fn(u32, Data) -> Status;
    Core 5 ITERATE_AGENTS: unsafe extern "C" fn(Visitor, Data) -> Status;
    Core 6 AGENT_GET_INFO: GetInfo;
    Core 7 QUEUE_CREATE: QueueCreate;
    Core 9 QUEUE_DESTROY: unsafe extern "C" fn(QueueHandle) -> Status;
    Core 12 LOAD_READ_INDEX: unsafe extern "C" fn(QueueHandle) -> u64;
    Core 14 LOAD_WRITE_INDEX: unsafe extern "C" fn(QueueHandle) -> u64;
    Core 21 ADD_WRITE_INDEX_SCACQ_SCREL: AddWriteIndex;
    Core 22 ADD_WRITE_INDEX_SCACQUIRE: AddWriteIndex;
    Core 23 ADD_WRITE_INDEX_RELAXED: AddWriteIndex;
    Core 24 ADD_WRITE_INDEX_SCRELEASE: AddWriteIndex;
    Core 38 SIGNAL_DESTROY: unsafe extern "C" fn(Signal) -> Status;
    Core 40 SIGNAL_LOAD_SCACQUIRE: unsafe extern "C" fn(Signal) -> i64;
    Core 41 SIGNAL_STORE_RELAXED: SignalStore;
    Core 42 SIGNAL_STORE_SCRELEASE: SignalStore;
    Core 84 EXECUTABLE_DESTROY: unsafe extern "C" fn(Executable) -> Status;
    Core 86 EXECUTABLE_FREEZE: unsafe extern "C" fn(Executable, Data) -> Status;
    Core 93 SYMBOL_GET_INFO: GetInfo;
    Core 94 ITERATE_SYMBOLS: unsafe extern "C" fn(
        Executable,
        unsafe extern "C" fn(Executable, u64, Data) -> Status,
        Data,
    ) -> Status;
    Core 98 GET_MAJOR_EXTENSION_TABLE: unsafe extern "C" fn(u16, u16, usize, Data) -> Status;
    Core 102 SIGNAL_SILENT_STORE_RELAXED: SignalStore;
    Core 103 SIGNAL_SILENT_STORE_SCRELEASE: SignalStore;
    Amd 2 SET_PROFILER_ENABLED: unsafe extern "C" fn(QueueHandle, i32) -> Status;
    Amd 3 ASYNC_COPY_PROFILING: unsafe extern "C" fn(bool) -> Status;
    Amd 4 GET_DISPATCH_TIME: unsafe extern "C" fn(Agent, Signal, *mut ProfilingTime) -> Status;
    Amd 5 GET_ASYNC_COPY_TIME: unsafe extern "C" fn(Signal, *mut ProfilingTime) -> Status;
    Amd 10 QUEUE_CU_SET_MASK: unsafe extern "C" fn(QueueHandle, u32, *const u32) -> Status;
    Amd 11 MEMORY_POOL_GET_INFO: GetInfo;
    Amd 12 ITERATE_MEMORY_POOLS: unsafe extern "C" fn(Agent, Visitor, Data) -> Status;
    Amd 13 MEMORY_POOL_ALLOCATE: unsafe extern "C" fn(u64, usize, u32, *mut Data) -> Status;
    Amd 14 MEMORY_POOL_FREE: unsafe extern "C" fn(Data) -> Status;
    Amd 15 ASYNC_COPY: AsyncCopy;
    Amd 16 ASYNC_COPY_ON_ENGINE: AsyncCopyOnEngine;
    Amd 19 AGENTS_ALLOW_ACCESS: unsafe extern "C" fn(u32, *const Agent, Data, Data) -> Status;
    Amd 33 SIGNAL_CREATE: unsafe extern "C" fn(i64, u32, Data, u64, *mut Signal) -> Status;
    Amd 37 QUEUE_INTERCEPT_CREATE: QueueCreate;
    Amd 38 QUEUE_INTERCEPT_REGISTER:
        unsafe extern "C" fn(QueueHandle, PacketHandler, Data) -> Status;
    Amd 39 QUEUE_SET_PRIORITY: unsafe extern "C" fn(QueueHandle, u32) -> Status;
    Amd 40 ASYNC_COPY_RECT: AsyncCopyRect;
}

// These entries are optional, as only releases after ROCm 7.2 have them.
pub(crate) const ASYNC_BATCH_COPY: Entry<unsafe extern "C" fn(Data, u32, u32, Data) -> Status> =
    Entry::new(Table::Amd, 78);
/// ROCm 10's HIP creates its queues with this.
pub(crate) const AMD_QUEUE_CREATE: Entry<
    unsafe extern "C" fn(Agent, *mut QueueDescription, u32) -> Status,
> = Entry::new(Table::Amd, 86);

/// ROCr's two tables, whose versions are known and which have every entry that is required.
pub(crate) struct Tables {
    /// The start of each [`Table`].
    headers: [*mut Header; 2],
}

fn unknown_table(name: &str, header: Header) -> Notice {
    Notice::UnknownTable {
        table: name.into(),
        major: header.major,
        bytes: header.bytes,
    }
}

impl Tables {
    /// Checks the tables, and saves their entries. It changes nothing in them.
    ///
    /// # Safety
    ///
    /// `root` must be what ROCr gives to `OnLoad`, and the result must not outlive that call.
    pub(crate) unsafe fn read(root: *const Root) -> Result<Self, Notice> {
        // SAFETY: Every version of the root begins with its header.
        let header = unsafe { *root.cast::<Header>() };
        if header.major != ROOT_MAJOR_VERSION || (header.bytes as usize) < size_of::<Root>() {
            return Err(unknown_table("root", header));
        }
        // SAFETY: The root has the version whose layout is known, and is large enough.
        let root = unsafe { &*root };
        let tables = Self {
            headers: [root.core, root.amd],
        };
        for (table, name) in [(Table::Core, "core"), (Table::Amd, "AMD")] {
            let header = tables.header(table);
            if header.major != TABLE_MAJOR_VERSION {
                return Err(unknown_table(name, header));
            }
            for (index, original) in ORIGINALS[table as usize].iter().enumerate() {
                // SAFETY: `slot` returns only addresses within the table.
                let function = tables.slot(table, index).map(|slot| unsafe { *slot });
                let function = function.unwrap_or(ptr::null_mut());
                if function.is_null() && REQUIRED.contains(&(table, index)) {
                    return Err(unknown_table(name, header));
                }
                original.store(function, Relaxed);
            }
        }
        Ok(tables)
    }

    pub(crate) fn has_markers(&self) -> bool {
        self.header(Table::Amd).step >= FIRST_STEP_WITH_MARKERS
    }

    /// Puts `hook` into an entry, if this ROCr has that entry.
    pub(crate) fn replace<F: Copy>(&self, entry: Entry<F>, hook: F) {
        if entry.address().is_null() {
            return;
        }
        if let Some(slot) = self.slot(entry.table, entry.index) {
            // SAFETY: The slot is within the table and holds an `F`. ROCr lets a tool write it.
            unsafe { slot.cast::<F>().write(hook) };
        }
    }

    fn header(&self, table: Table) -> Header {
        // SAFETY: A root of the known version points to both tables.
        unsafe { *self.headers[table as usize] }
    }

    /// Returns the address of an entry, if the table is large enough to have it.
    fn slot(&self, table: Table, index: usize) -> Option<*mut *mut c_void> {
        let offset = size_of::<Header>() + index * size_of::<*mut c_void>();
        let fits = offset + size_of::<*mut c_void>() <= self.header(table).bytes as usize;
        fits.then(|| {
            self.headers[table as usize]
                .wrapping_byte_add(offset)
                .cast()
        })
    }
}
