//! Gives each kernel of a trace the 16-bit index by which waves and lifetimes refer to it.

use std::collections::HashMap;
use std::hash::Hash;

use super::model::UNKNOWN_KERNEL;

/// The distinct kernels, each identified by a `K`, in the order in which they were met.
pub(super) struct KernelTable<K> {
    kernels: Vec<K>,
    indices: HashMap<K, u16>,
}

impl<K: Clone + Eq + Hash> KernelTable<K> {
    /// Makes a table whose first kernel, [`UNKNOWN_KERNEL`], is `unknown`.
    pub(super) fn new(unknown: K) -> Self {
        Self {
            kernels: vec![unknown.clone()],
            indices: HashMap::from([(unknown, UNKNOWN_KERNEL)]),
        }
    }

    /// Returns the index of a kernel, and adds the kernel if it is new. Once the table is full, new
    /// kernels are the unknown one.
    pub(super) fn add(&mut self, kernel: K) -> u16 {
        if let Some(&index) = self.indices.get(&kernel) {
            return index;
        }
        let Ok(index) = u16::try_from(self.kernels.len()) else {
            return UNKNOWN_KERNEL;
        };
        self.kernels.push(kernel.clone());
        self.indices.insert(kernel, index);
        index
    }

    pub(super) fn get(&self, index: u16) -> &K {
        &self.kernels[usize::from(index)]
    }

    pub(super) fn into_kernels(self) -> Vec<K> {
        self.kernels
    }
}
