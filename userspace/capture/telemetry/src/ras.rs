//! Reads the ECC error counts and the retired pages in a device's `ras` directory.
//!
//! Each hardware block has a file with lines such as `ce: 3`. MI300 and later call it `aca_BLOCK`,
//! and older chips call it `BLOCK_err_count`. Reading one queries the hardware, on MI200 engine by
//! engine, so they are read seldom. The file `event_state` costs nothing, and when it tells of a
//! new uncorrectable error the others are read at once.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use gpmu_metrics::gate;

use crate::quantity::Quantity;
use crate::retired_pages::RetiredPages;
use crate::sensors::{EccErrors, Sensors};
use crate::sysfs::DeviceFiles;

/// The driver counts an error a little after it has told of the event, so the files are read once
/// more after this time.
const SETTLING_TIME: Duration = Duration::from_secs(5);

/// Keeps the errors of one device from one query to the next.
#[derive(Debug)]
pub(crate) struct RasReader {
    period: Duration,
    last_query: Option<Instant>,
    /// How long after the last query the next is due.
    pause: Duration,
    /// Whether something has happened since the last query that may have come with errors.
    expects_errors: bool,
    /// The counts of `event_state` at the last reading.
    events: Option<Vec<String>>,
    errors_by_block: BTreeMap<String, Vec<EccErrors>>,
    retired_pages: Option<RetiredPages>,
    problems: Vec<String>,
}

impl RasReader {
    pub(crate) fn new(period: Duration) -> Self {
        Self {
            period,
            last_query: None,
            pause: period,
            expects_errors: false,
            events: None,
            errors_by_block: BTreeMap::new(),
            retired_pages: None,
            problems: Vec::new(),
        }
    }

    /// Has the next reading query the hardware.
    pub(crate) fn expire(&mut self) {
        self.last_query = None;
    }

    /// Has the next reading query the hardware, and another soon after.
    pub(crate) fn expect_errors(&mut self) {
        self.expects_errors = true;
    }

    /// Adds the latest errors of every block to `sensors`, both singly and to the totals.
    pub(crate) fn read(&mut self, files: &mut DeviceFiles<'_>, sensors: &mut Sensors) {
        if self.has_new_event(&mut files.with_own_problems()) {
            self.expect_errors();
        }
        let last_query = self.last_query;
        if self.expects_errors || last_query.is_none_or(|time| time.elapsed() >= self.pause) {
            self.query(&mut files.with_own_problems());
            self.last_query = Some(Instant::now());
            self.pause = if self.expects_errors {
                self.period.min(SETTLING_TIME)
            } else {
                self.period
            };
            self.expects_errors = false;
        }

        for errors in self.errors_by_block.values().flatten() {
            let total = sensors.get(errors.kind).unwrap_or(0.0) + errors.count as f64;
            sensors.set(errors.kind, Some(total));
            sensors.errors.push(errors.clone());
        }
        sensors.retired_pages = self.retired_pages;
        sensors.problems.extend_from_slice(&self.problems);
    }

    /// Returns whether `event_state` has counted an event since the last reading. Its lines are
    /// like
    /// `Poison Creation: count:1, last_seqno:7`.
    fn has_new_event(&mut self, files: &mut DeviceFiles<'_>) -> bool {
        let Some(text) = files.text("ras/event_state") else {
            return false;
        };
        let lines = text.lines().filter(|line| line.contains("count:"));
        let events: Vec<String> = lines.map(str::to_owned).collect();
        let is_new = self.events.as_ref().is_some_and(|seen| *seen != events);
        self.events = Some(events);
        is_new
    }

    fn query(&mut self, files: &mut DeviceFiles<'_>) {
        for (block, path) in file_by_block(files) {
            let errors = read_block(files, &block, &path);
            // During a reset the files have no counts. The earlier ones stay, since a total that
            // fell and rose again would look like new errors.
            if !errors.is_empty() {
                self.errors_by_block.insert(block, errors);
            }
        }
        if let Some(text) = files.text("ras/gpu_vram_bad_pages") {
            self.retired_pages = Some(RetiredPages::parse(&text));
        }
        self.problems = files.take_problems();
    }
}

fn read_block(files: &mut DeviceFiles<'_>, block: &str, path: &str) -> Vec<EccErrors> {
    let text = files.text(path).unwrap_or_default();
    let mut errors = Vec::new();
    for (kind, count) in text.lines().filter_map(parse_line) {
        match gate::check_sensor(kind.column(), count as f64) {
            Some(reason) => files.add_problem(path, reason),
            None => errors.push(EccErrors {
                block: block.into(),
                kind,
                count,
            }),
        }
    }
    errors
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
