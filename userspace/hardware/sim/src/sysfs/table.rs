//! The binary file `gpu_metrics` of an Instinct. A member that is not set is all ones, as in a real
//! table whose firmware does not give it.
//!
//! The offsets are those of Linux's `gpu_metrics_v1_3` and `gpu_metrics_v1_7`.

use super::device::Conditions;
use crate::gpu::{Gpu, mean_busy_s};

const ENERGY_COUNTS_PER_JOULE: f64 = 65536.0;
/// How often the firmware adds to its residency counters.
const TICKS_PER_SECOND: f64 = 1000.0;
const HBM_STACKS: usize = 4;
/// The position of the GPU itself in the list of its links, at which it has none.
const OWN_XGMI_POSITION: usize = 0;
const XGMI_POSITIONS: usize = 8;
/// The link that the quirk `xgmi-down` takes down.
const FAULTY_XGMI_LINK: usize = 3;
/// What a busy GPU reads and writes on each link, in KiB a second.
const XGMI_READ_KIB_PER_S: f64 = 20e6;
const XGMI_WRITE_KIB_PER_S: f64 = 10e6;

struct TableWriter {
    bytes: Vec<u8>,
}

impl TableWriter {
    fn new(size: u16, content_revision: u8) -> Self {
        let mut table = Self {
            bytes: vec![u8::MAX; size.into()],
        };
        table.put(0, &size.to_le_bytes());
        table.put(2, &[1, content_revision]);
        table
    }

    fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..offset + bytes.len()].copy_from_slice(bytes);
    }

    fn put_u16(&mut self, offset: usize, value: u64) {
        self.put(offset, &(value as u16).to_le_bytes());
    }

    fn put_u32(&mut self, offset: usize, value: u64) {
        self.put(offset, &(value as u32).to_le_bytes());
    }

    fn put_u64(&mut self, offset: usize, value: u64) {
        self.put(offset, &value.to_le_bytes());
    }
}

/// Returns the table of the PCI device with these partitions, if its model has one.
pub(super) fn read(partitions: &[&Gpu], now: &Conditions) -> Option<Vec<u8>> {
    let gpu = partitions.first()?;
    let arch = gpu.model.arch();
    if !arch.is_cdna() {
        return None;
    }
    let mut table = if arch.has_xccs() {
        revision_1_7(gpu, partitions, now)
    } else {
        revision_1_3(now)
    };
    let totals = gpu.package.firmware_totals(mean_busy_s(partitions));
    let energy = gpu.package.energy_j(totals) * ENERGY_COUNTS_PER_JOULE;
    let energy_accumulator = 24;
    table.put_u64(energy_accumulator, energy as u64);
    Some(table.bytes)
}

fn revision_1_3(now: &Conditions) -> TableWriter {
    let temperature_hbm = 88;
    let mut table = TableWriter::new(120, 3);
    for stack in 0..HBM_STACKS {
        table.put_u16(temperature_hbm + 2 * stack, now.memory_temperature_c());
    }
    table
}

fn revision_1_7(gpu: &Gpu, partitions: &[&Gpu], now: &Conditions) -> TableWriter {
    let mut table = TableWriter::new(2208, 7);
    let totals = gpu.package.firmware_totals(mean_busy_s(partitions));

    let ticks = |seconds: f64| (seconds * TICKS_PER_SECOND) as u64;
    let accumulation_counter = 40;
    let residency_counters = [44, 48, 52, 56, 60];
    let socket_thm_residency_acc = 52;
    table.put_u32(accumulation_counter, ticks(totals.elapsed_s));
    for offset in residency_counters {
        table.put_u32(offset, 0);
    }
    table.put_u32(socket_thm_residency_acc, ticks(totals.overheated_s));

    let pcie_bandwidth_inst = 96;
    let pcie_recovery_and_replay_counts = [104, 112, 120];
    let pcie_nak_counts = [128, 132];
    table.put_u64(pcie_bandwidth_inst, now.by_load(18, 40_000));
    for offset in pcie_recovery_and_replay_counts {
        table.put_u64(offset, 0);
    }
    for offset in pcie_nak_counts {
        table.put_u32(offset, 0);
    }

    put_links(&mut table, totals.busy_s, gpu.package.lock().has_link_down);
    put_busy_xccs(&mut table, partitions, now);
    table
}

fn put_links(table: &mut TableWriter, busy_s: f64, has_link_down: bool) {
    let xgmi_read_data_acc = 136;
    let xgmi_write_data_acc = 200;
    let xgmi_link_status = 264;
    for link in 0..XGMI_POSITIONS {
        table.put_u64(xgmi_read_data_acc + 8 * link, 0);
        table.put_u64(xgmi_write_data_acc + 8 * link, 0);
        if link == OWN_XGMI_POSITION {
            continue;
        }
        // Training a link moves a little data.
        let read_kib = 1 + (busy_s * XGMI_READ_KIB_PER_S) as u64;
        let written_kib = 1 + (busy_s * XGMI_WRITE_KIB_PER_S) as u64;
        let is_down = has_link_down && link == FAULTY_XGMI_LINK;
        table.put_u64(xgmi_read_data_acc + 8 * link, read_kib);
        table.put_u64(xgmi_write_data_acc + 8 * link, written_kib);
        table.put_u16(xgmi_link_status + 2 * link, u64::from(!is_down));
    }
}

fn put_busy_xccs(table: &mut TableWriter, partitions: &[&Gpu], now: &Conditions) {
    let xcp_stats = 344;
    let xcp_stats_bytes = 232;
    for (gpu, &is_busy) in partitions.iter().zip(&now.busy_partitions) {
        let gfx_busy_inst = xcp_stats + xcp_stats_bytes * usize::from(gpu.partition);
        for xcc in 0..usize::from(gpu.model.xccs) {
            table.put_u32(gfx_busy_inst + 4 * xcc, 100 * u64::from(is_busy));
        }
    }
}
