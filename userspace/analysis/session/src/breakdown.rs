//! Where the time of a run went, as tables.

use std::collections::BTreeSet;

use gpmu_analysis::breakdown::{Breakdown, call_times};

use crate::columns;
use crate::session::Session;
use crate::table::{Detail, Table, TableId};

/// The columns of a GPU's row that people get as tables of their own.
const HOST_COLUMNS: [&str; 4] = [
    "launch_latency_ns",
    "queue_delay_ns",
    "synchronisations",
    "synchronisation_ns",
];
const WAIT_COLUMNS: [&str; 5] = [
    "collectives",
    "last_arrivals",
    "waited_ns",
    "delayed_others_ns",
    "slowest",
];

impl Session {
    /// Works out where the time of each GPU went, with at most `top` of the longest gaps.
    pub fn breakdown(&self, top: usize) -> Breakdown {
        Breakdown::new(&self.schedule(), top)
    }

    /// Returns the time that the host spent in each function of HIP, HSA and RCCL.
    pub fn call_times(&self) -> Table {
        columns::breakdown::calls()
            .table(TableId::Calls, &call_times(self.profile()))
            .titled("Calls of the host")
    }
}

/// Returns a row for each GPU. It has all columns, but shows people only the parts of the time.
pub fn gpus_table(breakdown: &Breakdown) -> Table {
    let mut table = columns::breakdown::gpus().table(TableId::Breakdown, &breakdown.gpus);
    table.set_detail(&HOST_COLUMNS, Detail::Hidden);
    table.set_detail(&WAIT_COLUMNS, Detail::Hidden);
    if breakdown.total().communication_ns == 0 {
        table.set_detail(&["communication_ns"], Detail::Hidden);
    }
    note_suspect_gpus(&mut table, breakdown);
    table.notes.extend_from_slice(&breakdown.notes);
    table.titled("Where the time went")
}

fn note_suspect_gpus(table: &mut Table, breakdown: &Breakdown) {
    let reasons = BTreeSet::from_iter(breakdown.gpus.iter().flat_map(|gpu| gpu.reason));
    for reason in reasons {
        table.notes.push(format!("suspect: {reason}"));
    }
}

/// Returns the same rows with some other columns shown, or no rows if none of those has a value.
fn view_of_gpus(breakdown: &Breakdown, id: TableId, shown: &[&str]) -> Table {
    let mut schema = columns::breakdown::gpus();
    schema.show_only(&[&["gpu"], shown].concat());
    let mut table = schema.table(id, &breakdown.gpus);
    if table.visible_columns().len() == 1 {
        table.truncate(0);
    } else {
        note_suspect_gpus(&mut table, breakdown);
    }
    table
}

/// Returns how long each GPU waited for the others in collectives, and they for it.
pub fn waits_table(breakdown: &Breakdown) -> Table {
    view_of_gpus(breakdown, TableId::CollectiveWaits, &WAIT_COLUMNS)
        .titled("Waiting in collectives")
}

fn without_only_gpu(mut table: Table, breakdown: &Breakdown) -> Table {
    if breakdown.gpus.len() < 2 {
        table.set_detail(&["gpu"], Detail::Hidden);
    }
    table
}

/// Returns a row for each GPU and class of sizes of its gaps.
pub fn gap_sizes_table(breakdown: &Breakdown) -> Table {
    let table = columns::breakdown::gap_sizes().table(TableId::GapSizes, &breakdown.gap_sizes);
    without_only_gpu(table, breakdown).titled("Gaps by size")
}

/// Returns a row for each GPU and cause of its gaps.
pub fn gap_causes_table(breakdown: &Breakdown) -> Table {
    let table = columns::breakdown::gap_causes().table(TableId::GapCauses, &breakdown.gap_causes);
    without_only_gpu(table, breakdown).titled("Gaps by cause")
}

/// Returns a row for each of the longest gaps.
pub fn gaps_table(breakdown: &Breakdown) -> Table {
    let table = columns::breakdown::gaps().table(TableId::Gaps, &breakdown.longest_gaps);
    without_only_gpu(table, breakdown).titled("Longest gaps")
}

/// Returns the tables that explain the idle time to people. Those without rows are left out.
pub fn idle_tables(breakdown: &Breakdown) -> Vec<Table> {
    let host = view_of_gpus(breakdown, TableId::HostTimes, &HOST_COLUMNS);
    let mut tables = vec![
        gap_sizes_table(breakdown),
        gap_causes_table(breakdown),
        gaps_table(breakdown),
        host.titled("Launches and synchronisation"),
    ];
    tables.retain(|table| !table.is_empty());
    tables
}
