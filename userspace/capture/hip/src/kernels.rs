//! The kernels that the program has loaded, and the code objects that hold them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use gpmu_wire::frame::MAX_ATTACHMENT_BYTES;

/// The tracer keeps at most this much of the code that is loaded.
const MAX_KEPT_BYTES: usize = 2 << 30;

/// An `hsa_executable_t`, which is one or more code objects that have been loaded together.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Executable(pub(crate) u64);

/// A code object, as ROCr has just loaded it.
pub(crate) struct LoadedCode {
    pub(crate) uri: String,
    /// A copy of the ELF file, as the program may free its own at any time.
    pub(crate) elf: Vec<u8>,
    /// Where the code is on the GPU.
    pub(crate) addresses: Range<u64>,
}

/// A kernel, as ROCr has just loaded it.
pub(crate) struct LoadedKernel {
    pub(crate) symbol: String,
    /// The address of its descriptor, by which dispatch packets name it.
    pub(crate) address: u64,
}

pub(crate) struct Code {
    pub(crate) id: u32,
    pub(crate) loaded: LoadedCode,
}

pub(crate) struct Kernel {
    pub(crate) id: u32,
    pub(crate) symbol: String,
    pub(crate) code: Option<Arc<Code>>,
}

/// What goes when an executable is destroyed.
struct Contents {
    kernel_addresses: Vec<u64>,
    kept_bytes: usize,
}

/// The kernels that are loaded. Ids are never used again, though addresses are.
#[derive(Default)]
pub(crate) struct Kernels {
    by_address: HashMap<u64, Arc<Kernel>>,
    executables: HashMap<Executable, Contents>,
    kept_bytes: usize,
    last_id: u32,
}

impl Kernels {
    /// Adds an executable, and returns how many of its code objects there was no room for.
    pub(crate) fn load(
        &mut self,
        executable: Executable,
        objects: Vec<LoadedCode>,
        kernels: Vec<LoadedKernel>,
    ) -> usize {
        let object_count = objects.len();
        let kept_before = self.kept_bytes;
        let mut kept = Vec::new();
        for loaded in objects {
            let bytes = loaded.elf.len();
            if bytes <= MAX_ATTACHMENT_BYTES as usize && self.kept_bytes + bytes <= MAX_KEPT_BYTES {
                self.kept_bytes += bytes;
                let id = self.next_id();
                kept.push(Arc::new(Code { id, loaded }));
            }
        }

        let mut kernel_addresses = Vec::new();
        for LoadedKernel { symbol, address } in kernels {
            let holds_kernel = |code: &&Arc<Code>| code.loaded.addresses.contains(&address);
            self.add(address, symbol, kept.iter().find(holds_kernel).cloned());
            kernel_addresses.push(address);
        }
        let contents = Contents {
            kernel_addresses,
            kept_bytes: self.kept_bytes - kept_before,
        };
        self.executables.insert(executable, contents);
        object_count - kept.len()
    }

    pub(crate) fn unload(&mut self, executable: Executable) {
        let Some(contents) = self.executables.remove(&executable) else {
            return;
        };
        self.kept_bytes -= contents.kept_bytes;
        for address in contents.kernel_addresses {
            self.by_address.remove(&address);
        }
    }

    /// Returns the kernel at an address. One that ROCr's loader did not put there is named after
    /// the address.
    pub(crate) fn at(&mut self, address: u64) -> Arc<Kernel> {
        match self.by_address.get(&address) {
            Some(kernel) => Arc::clone(kernel),
            None => self.add(address, format!("kernel at {address:#x}"), None),
        }
    }

    fn add(&mut self, address: u64, symbol: String, code: Option<Arc<Code>>) -> Arc<Kernel> {
        let id = self.next_id();
        let kernel = Arc::new(Kernel { id, symbol, code });
        self.by_address.insert(address, Arc::clone(&kernel));
        kernel
    }

    fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }
}
