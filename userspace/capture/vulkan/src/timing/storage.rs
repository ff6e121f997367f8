//! The query pools that take timestamps, and the pages of the host's memory that they are copied
//! to. Both are made as they are needed, used again, and destroyed with the device.

use std::mem::offset_of;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ash::prelude::VkResult;
use ash::vk;
use parking_lot::Mutex;

use super::ticket::Ticket;
use crate::driver::Driver;

/// A pool, and a page, has room for this many commands.
pub(super) const SLOTS: u32 = 128;
/// A command has a timestamp before it, and one after it.
pub(super) const QUERIES_PER_SLOT: u32 = 2;
/// A device has at most this many pools, and as many pages, which take 88 MiB.
const MAX_ITEMS: usize = 16_384;
/// Drivers allow few allocations, so pages are made this many at a time.
const PAGES_PER_SLAB: usize = 64;

/// A query, as `vkCmdCopyQueryPoolResults` writes it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct QueryResult {
    pub(super) ticks: u64,
    pub(super) is_available: u64,
}

/// What is in a page.
#[repr(C)]
pub(super) struct Contents {
    times: [[QueryResult; QUERIES_PER_SLOT as usize]; SLOTS as usize],
    /// The workgroups of each indirect dispatch, along each axis.
    groups: [[u32; 3]; SLOTS as usize],
}

impl Contents {
    pub(super) const BYTES: u64 = size_of::<Self>() as u64;
    pub(super) const TIMES_OFFSET: u64 = offset_of!(Self, times) as u64;
    pub(super) const GROUPS_OFFSET: u64 = offset_of!(Self, groups) as u64;
    pub(super) const GROUPS_BYTES: u64 = size_of::<[u32; 3]>() as u64;
}

/// A part of a buffer that is mapped, and coherent with the host.
#[derive(Clone)]
pub(super) struct Page {
    pub(super) buffer: vk::Buffer,
    pub(super) offset: u64,
    address: usize,
}

impl Page {
    /// Returns the two timestamps of a slot, and its workgroups.
    ///
    /// # Safety
    ///
    /// The device must exist, and must have finished with the page.
    pub(super) unsafe fn read(&self, slot: u32) -> ([QueryResult; 2], [u32; 3]) {
        // SAFETY: The page is mapped and aligned, nothing writes to it, and any bits are valid.
        let contents = unsafe { &*(self.address as *const Contents) };
        (
            contents.times[slot as usize],
            contents.groups[slot as usize],
        )
    }
}

/// A pool of timestamps.
pub(super) struct QueryPool {
    pub(super) handle: vk::QueryPool,
    /// Whether all its queries will be reset once what has been submitted has run.
    pub(super) is_reset: AtomicBool,
    /// The submits that may still be using it.
    pub(super) users: Mutex<Vec<Arc<Ticket>>>,
}

/// Something that goes back to its stock when it is dropped.
pub(super) struct Lease<T: Clone> {
    item: T,
    stock: Stock<T>,
}

type Stock<T> = Arc<Mutex<Vec<T>>>;

impl<T: Clone> Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

impl<T: Clone> Drop for Lease<T> {
    fn drop(&mut self) {
        self.stock.lock().push(self.item.clone());
    }
}

/// Takes an item from a stock, which `make` fills if it is empty.
fn lease<T: Clone>(stock: &Stock<T>, make: impl FnOnce() -> Option<Vec<T>>) -> Option<Lease<T>> {
    let mut free = stock.lock();
    if free.is_empty() {
        *free = make()?;
    }
    Some(Lease {
        item: free.pop()?,
        stock: Arc::clone(stock),
    })
}

/// The buffer and the memory of some pages. Either is null if it could not be made.
#[derive(Default)]
struct Slab {
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
}

/// All pools and pages of a device.
pub(super) struct Storage {
    driver: Arc<Driver>,
    free_pools: Stock<Arc<QueryPool>>,
    free_pages: Stock<Page>,
    pools: Mutex<Vec<vk::QueryPool>>,
    slabs: Mutex<Vec<Slab>>,
}

impl Storage {
    pub(super) fn new(driver: Arc<Driver>) -> Self {
        Self {
            driver,
            free_pools: Stock::default(),
            free_pages: Stock::default(),
            pools: Mutex::default(),
            slabs: Mutex::default(),
        }
    }

    /// Returns `None` at the limit, or if the device has no room.
    pub(super) fn pool(&self) -> Option<Lease<Arc<QueryPool>>> {
        lease(&self.free_pools, || {
            let mut pools = self.pools.lock();
            if pools.len() >= MAX_ITEMS {
                return None;
            }
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(SLOTS * QUERIES_PER_SLOT);
            // SAFETY: Any device can make such a pool.
            let handle = unsafe { self.driver.vk.create_query_pool(&info, None) }.ok()?;
            pools.push(handle);
            Some(vec![Arc::new(QueryPool {
                handle,
                is_reset: AtomicBool::new(false),
                users: Mutex::default(),
            })])
        })
    }

    /// Returns `None` at the limit, or if the host has no room.
    pub(super) fn page(&self) -> Option<Lease<Page>> {
        lease(&self.free_pages, || {
            let mut slabs = self.slabs.lock();
            if slabs.len() * PAGES_PER_SLAB >= MAX_ITEMS {
                return None;
            }
            // A slab that fails halfway is kept too, so that the limit also bounds the failures.
            let mut slab = Slab::default();
            let pages = slab.make_pages(&self.driver);
            slabs.push(slab);
            pages.ok()
        })
    }

    /// # Safety
    ///
    /// The device must be idle, and no pool or page may be used again.
    pub(super) unsafe fn destroy(&self) {
        let driver = &self.driver;
        for pool in self.pools.lock().drain(..) {
            // SAFETY: The caller guarantees that it is not in use.
            unsafe { driver.vk.destroy_query_pool(pool, None) };
        }
        for slab in self.slabs.lock().drain(..) {
            // SAFETY: The caller guarantees that they are not in use, and either may be null.
            unsafe {
                driver.vk.destroy_buffer(slab.buffer, None);
                driver.vk.free_memory(slab.memory, None);
            }
        }
    }
}

impl Slab {
    fn make_pages(&mut self, driver: &Driver) -> VkResult<Vec<Page>> {
        let vk = &driver.vk;
        let size = Contents::BYTES * PAGES_PER_SLAB as u64;
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: Any device can make such a buffer.
        self.buffer = unsafe { vk.create_buffer(&info, None) }?;
        // SAFETY: The buffer exists.
        let needs = unsafe { vk.get_buffer_memory_requirements(self.buffer) };
        let memory_type = readable_type(&driver.gpu.memory_types, needs.memory_type_bits);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(memory_type.ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)?);
        // SAFETY: The memory has the type and the size that the buffer needs, and can be mapped.
        let start = unsafe {
            self.memory = vk.allocate_memory(&info, None)?;
            vk.bind_buffer_memory(self.buffer, self.memory, 0)?;
            vk.map_memory(self.memory, 0, size, Default::default())?
        };
        // SAFETY: So much has been mapped, and nothing uses it yet.
        unsafe { start.cast::<u8>().write_bytes(0, size as usize) };

        let page_at = |offset: u64| Page {
            buffer: self.buffer,
            offset,
            address: start as usize + offset as usize,
        };
        Ok((0..size)
            .step_by(Contents::BYTES as usize)
            .map(page_at)
            .collect())
    }
}

/// Returns a type of memory that the host can read, and if possible one that it caches.
fn readable_type(types: &[vk::MemoryPropertyFlags], allowed: u32) -> Option<u32> {
    let coherent = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let first_with = |wanted| {
        let mut numbered = (0..).zip(types);
        let found =
            numbered.find(|(index, has)| allowed & (1 << index) != 0 && has.contains(wanted));
        found.map(|(index, _)| index)
    };
    first_with(coherent | vk::MemoryPropertyFlags::HOST_CACHED).or_else(|| first_with(coherent))
}
