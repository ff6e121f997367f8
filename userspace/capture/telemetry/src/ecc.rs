//! Reads the ECC error counts in a device's `ras` directory.
//!
//! Each hardware block has a file with lines such as `ce: 3`. MI300 and later call it `aca_BLOCK`,
//! and older chips call it `BLOCK_err_count`.

use std::collections::BTreeMap;

use gpmu_metrics::gate;

use crate::quantity::Quantity;
use crate::sensors::{EccErrors, Sensors};
use crate::sysfs::DeviceFiles;

/// Adds the errors of every block to `sensors`, both singly and to the totals.
pub(crate) fn read_errors(files: &mut DeviceFiles<'_>, sensors: &mut Sensors) {
    for (block, path) in file_by_block(files) {
        let text = files.text(&path).unwrap_or_default();
        for (kind, count) in text.lines().filter_map(parse_line) {
            if let Some(reason) = gate::check_sensor(kind.column(), count as f64) {
                files.add_problem(&path, reason);
                continue;
            }
            let total = sensors.get(kind).unwrap_or(0.0) + count as f64;
            sensors.set(kind, Some(total));
            sensors.errors.push(EccErrors {
                block: block.clone(),
                kind,
                count,
            });
        }
    }
}

/// Returns the path of each block's file. If a block has both kinds of file, `aca_BLOCK` wins.
fn file_by_block(files: &mut DeviceFiles<'_>) -> BTreeMap<String, String> {
    let mut by_block = BTreeMap::new();
    for name in files.list("ras") {
        let path = format!("ras/{name}");
        if let Some(block) = name.strip_prefix("aca_") {
            by_block.insert(block.to_owned(), path);
        } else if let Some(block) = name.strip_suffix("_err_count") {
            by_block.entry(block.to_owned()).or_insert(path);
        }
    }
    by_block
}

fn parse_line(line: &str) -> Option<(Quantity, u64)> {
    let (key, count) = line.split_once(':')?;
    let kind = match key.trim() {
        "ce" => Quantity::Correctable,
        "ue" => Quantity::Uncorrectable,
        "de" => Quantity::Deferred,
        _ => return None,
    };
    Some((kind, count.trim().parse().ok()?))
}
