//! Parses the fdinfo of a DRM file, in which amdgpu tells what one client uses:
//!
//! ```text
//! drm-driver:         amdgpu
//! drm-client-id:      12
//! drm-pdev:           0000:03:00.0
//! drm-resident-vram:  2048 KiB
//! drm-engine-gfx:     1500000 ns
//! ```

use std::collections::BTreeMap;

use gpmu_uapi::discover;
use pmu_core::protocol::PciAddress;

/// The keys of memory, from the best to the worst. Kernels differ in which of them they give.
const MEMORY_KINDS: [&str; 3] = ["resident", "memory", "total"];

/// Identifies one open DRM file, which several descriptors and processes may share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ClientId {
    pub(super) address: PciAddress,
    number: u64,
}

/// The total time of a client's jobs, by the name of the engine.
pub(super) type EngineTimes = BTreeMap<String, u64>;

/// What one open DRM file uses.
pub(super) struct Client {
    pub(super) id: ClientId,
    pub(super) vram_bytes: Option<u64>,
    pub(super) gtt_bytes: Option<u64>,
    pub(super) engine_ns: EngineTimes,
}

impl Client {
    /// Parses an fdinfo file, if it is that of a DRM file of amdgpu.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let mut fields = BTreeMap::new();
        for line in text.lines() {
            if let Some((key, value)) = line.split_once(':') {
                fields.insert(key.trim(), value.trim());
            }
        }
        if fields.get("drm-driver") != Some(&"amdgpu") {
            return None;
        }
        Some(Self {
            id: ClientId {
                address: discover::pci_address(fields.get("drm-pdev")?)?,
                number: discover::number(fields.get("drm-client-id")?)?,
            },
            vram_bytes: memory_bytes(&fields, "vram"),
            gtt_bytes: memory_bytes(&fields, "gtt"),
            engine_ns: engine_times(&fields),
        })
    }
}

fn memory_bytes(fields: &BTreeMap<&str, &str>, region: &str) -> Option<u64> {
    MEMORY_KINDS.iter().find_map(|kind| {
        let key = format!("drm-{kind}-{region}");
        parse_amount(fields.get(key.as_str())?)
    })
}

fn engine_times(fields: &BTreeMap<&str, &str>) -> EngineTimes {
    let mut times = EngineTimes::new();
    for (key, value) in fields {
        let Some(engine) = key.strip_prefix("drm-engine-") else {
            continue;
        };
        // `drm-engine-capacity-NAME` is a number of engines, and not a time.
        if engine.starts_with("capacity-") {
            continue;
        }
        if let Some(ns) = parse_amount(value) {
            times.insert(engine.into(), ns);
        }
    }
    times
}

/// Parses `12`, `12 ns` or `12 kib`, into nanoseconds or bytes.
fn parse_amount(text: &str) -> Option<u64> {
    let mut words = text.split_whitespace();
    let number: u64 = words.next()?.parse().ok()?;
    let unit = match words.next() {
        Some("kib") => 1 << 10,
        Some("mib") => 1 << 20,
        Some("gib") => 1 << 30,
        _ => 1,
    };
    number.checked_mul(unit)
}
