//! Which instances of each block a GPU has, numbered as the hardware numbers them.

use pmu_core::block::Scope;
use pmu_core::chip::Arch;

use crate::model::Model;

/// On RDNA, `INSTANCE_INDEX` has the WGP from this bit on, and the CU of that WGP below it.
const WGP_SHIFT: u32 = 2;
const CUS_PER_WGP: u8 = 2;
const MAX_CUS_PER_ARRAY: u8 = u16::BITS as u8;

/// An instance of a block. A level at which the block has no separate instances is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instance {
    pub(crate) xcc: u8,
    pub(crate) se: u8,
    pub(crate) sa: u8,
    /// The `INSTANCE_INDEX` that reaches the instance.
    pub(crate) index: u8,
}

impl Instance {
    /// Returns a number that is different for every instance of a block, and never 0. In decimal it
    /// reads as the XCC plus one, the engine, the array, and three digits of the index.
    pub(crate) fn fingerprint(self) -> u64 {
        (u64::from(self.xcc) + 1) * 100_000
            + u64::from(self.se) * 10_000
            + u64::from(self.sa) * 1000
            + u64::from(self.index)
    }

    /// Returns the lowest place at which a CU that this instance serves can be.
    pub(crate) fn first_cu(self, scope: Scope) -> Instance {
        match scope {
            Scope::Channel | Scope::Array => Instance { index: 0, ..self },
            Scope::Xcc | Scope::Engine | Scope::Wgp | Scope::Cu => self,
        }
    }

    /// Whether this instance of a block with the given scope sees the work of a CU.
    pub(crate) fn serves(self, scope: Scope, cu: Instance) -> bool {
        let same_xcc = cu.xcc == self.xcc;
        let same_engine = same_xcc && cu.se == self.se;
        let same_array = same_engine && cu.sa == self.sa;
        match scope {
            Scope::Xcc | Scope::Channel => same_xcc,
            Scope::Engine => same_engine,
            Scope::Array => same_array,
            Scope::Wgp => same_array && cu.index >> WGP_SHIFT == self.index >> WGP_SHIFT,
            Scope::Cu => cu == self,
        }
    }
}

/// Whether the CUs of `arch` are grouped into WGPs, and those into shader arrays. Otherwise a CU is
/// numbered directly within its shader engine.
pub(crate) fn has_wgps(arch: Arch) -> bool {
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => false,
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => true,
    }
}

/// Returns the instances of a scope that are not fused off, sorted.
pub(crate) fn instances(model: &Model, scope: Scope) -> Vec<Instance> {
    let mut instances = Vec::new();
    for xcc in 0..model.xccs {
        for se in 0..model.engines() {
            for sa in 0..model.arrays_per_engine() {
                for index in indices_at(model, scope, xcc, se, sa) {
                    instances.push(Instance {
                        xcc,
                        se: se as u8,
                        sa: sa as u8,
                        index,
                    });
                }
            }
        }
    }
    instances
}

/// Returns the `INSTANCE_INDEX` of each instance that is numbered with this engine and array.
fn indices_at(model: &Model, scope: Scope, xcc: u8, se: usize, sa: usize) -> Vec<u8> {
    let mask = model.cu_mask(xcc, se, sa);
    let cus = (0..MAX_CUS_PER_ARRAY).filter(|cu| mask & (1 << cu) != 0);
    let is_first_array = se == 0 && sa == 0;
    match scope {
        Scope::Xcc if is_first_array => vec![0],
        Scope::Channel if is_first_array => (0..model.channels).collect(),
        Scope::Engine if sa == 0 && engine_has_cus(model, xcc, se) => vec![0],
        Scope::Array if mask != 0 => (0..model.gl1cs).collect(),
        Scope::Xcc | Scope::Channel | Scope::Engine | Scope::Array => Vec::new(),
        Scope::Wgp => cus
            .filter(|cu| cu % CUS_PER_WGP == 0)
            .map(index_within_wgps)
            .collect(),
        Scope::Cu if has_wgps(model.arch()) => cus.map(index_within_wgps).collect(),
        Scope::Cu => cus.collect(),
    }
}

fn engine_has_cus(model: &Model, xcc: u8, se: usize) -> bool {
    (0..model.arrays_per_engine()).any(|sa| model.cu_mask(xcc, se, sa) != 0)
}

/// Returns the `INSTANCE_INDEX` on RDNA of the CU at a position in its array.
fn index_within_wgps(cu: u8) -> u8 {
    ((cu / CUS_PER_WGP) << WGP_SHIFT) | (cu % CUS_PER_WGP)
}
