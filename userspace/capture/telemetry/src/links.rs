//! The links of a GPU: those to the other GPUs of its XGMI hive, and the errors of the one to its
//! host.

use crate::table::{Statistic, Table};

const BYTES_PER_KIB: u64 = 1024;

/// One XGMI link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct XgmiLink {
    /// The position of the link in the GPU's table, as AMD's tools number it.
    pub index: usize,
    /// The bytes read over the link since the firmware started.
    pub read_bytes: Option<u64>,
    /// The bytes written over the link since the firmware started.
    pub written_bytes: Option<u64>,
    /// Whether the link is up. Tables before revision 1.7 do not say.
    pub is_up: Option<bool>,
}

impl XgmiLink {
    fn has_carried_data(&self) -> bool {
        self.read_bytes.unwrap_or(0) > 0 || self.written_bytes.unwrap_or(0) > 0
    }
}

/// Reads the XGMI links of one GPU again and again.
///
/// The table has room for eight links, and ports that lead nowhere look like links that are down.
/// So a port counts as a link once it has been up or has carried data, and from then on.
#[derive(Debug, Default)]
pub(crate) struct XgmiReader {
    known_links: Vec<usize>,
}

impl XgmiReader {
    pub(crate) fn read(&mut self, table: &Table<'_>) -> Vec<XgmiLink> {
        let read = table.statistic(Statistic::XgmiRead);
        let written = table.statistic(Statistic::XgmiWritten);
        let status = table.statistic(Statistic::XgmiStatus);
        let element = |values: &[Option<u64>], index: usize| *values.get(index)?;
        let to_bytes = |kib: u64| kib.checked_mul(BYTES_PER_KIB);

        let mut links = Vec::new();
        for index in 0..read.len().max(status.len()) {
            let link = XgmiLink {
                index,
                read_bytes: element(&read, index).and_then(to_bytes),
                written_bytes: element(&written, index).and_then(to_bytes),
                is_up: element(&status, index).map(|status| status == 1),
            };
            let is_known = self.known_links.contains(&index);
            if is_known || link.is_up == Some(true) || link.has_carried_data() {
                links.push(link);
            }
        }
        self.known_links = links.iter().map(|link| link.index).collect();
        links
    }
}

/// The running totals of the errors on a GPU's PCIe link, beside its replays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PcieErrors {
    /// How often the link has left its working state to recover.
    pub recoveries: Option<u64>,
    /// How often a packet was sent again so many times that the link had to be trained anew.
    pub replay_rollovers: Option<u64>,
    /// How many packets the GPU has refused as damaged.
    pub naks_sent: Option<u64>,
    /// How many packets of the GPU have been refused as damaged.
    pub naks_received: Option<u64>,
}

impl PcieErrors {
    pub(crate) fn read(table: &Table<'_>) -> Self {
        Self {
            recoveries: table.scalar(Statistic::PcieRecoveries),
            replay_rollovers: table.scalar(Statistic::PcieReplayRollovers),
            naks_sent: table.scalar(Statistic::PcieNaksSent),
            naks_received: table.scalar(Statistic::PcieNaksReceived),
        }
    }
}
