//! The target for amdgpu's binary table of sensors, `gpu_metrics`.

use gpmu_telemetry::table::{Table, fixed_layout};

/// The fields that are asked for are those of these revisions: a Radeon's, an Instinct's and an
/// APU's.
const REVISIONS: [(u8, u8); 3] = [(1, 3), (1, 8), (3, 0)];
/// The most partitions that a GPU has.
const MAX_PARTITIONS: usize = 8;

pub(crate) fn run(bytes: &[u8]) -> bool {
    let Ok(table) = Table::parse(bytes) else {
        return false;
    };
    for member in REVISIONS.into_iter().flat_map(fixed_layout).flatten() {
        assert!(table.get(member.field).is_none_or(f64::is_finite));
    }
    for count in 0..=MAX_PARTITIONS {
        let busy = table.partition_busy(count / 2, count);
        assert!(busy.is_none_or(f64::is_finite));
    }
    true
}

/// Returns a table of 256 bytes in each revision that is read at that size.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    const SIZE: u16 = 256;
    let mut seeds = Vec::new();
    for format_revision in 1..4 {
        for content_revision in 0..10 {
            let mut seed = SIZE.to_le_bytes().to_vec();
            seed.extend([format_revision, content_revision]);
            seed.resize(SIZE.into(), 2);
            if Table::parse(&seed).is_ok() {
                seeds.push(seed);
            }
        }
    }
    seeds
}
