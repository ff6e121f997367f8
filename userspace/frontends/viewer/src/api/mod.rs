//! The page's questions. Each is a route with a JSON body, and all share one set of fields.

mod code;
pub(crate) mod global;
mod overview;
pub(crate) mod plots;
pub(crate) mod recording;
mod row;
mod unit;

use gpmu_analysis::trace::Selection;
use gpmu_analysis::trace::costs::Mode;
use gpmu_analysis::trace::flame::Stacking;
use gpmu_export::table::{Cell, heading, show, shown_columns};
use gpmu_profile::trace::Wave;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::capture::{Capture, Loaded};
use crate::server::Session;
use crate::track::Window;

const MAX_WIDTH: usize = 8192;
/// The most rows of a list in one answer.
const MAX_COUNT: usize = 500;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Query {
    capture: Option<usize>,
    /// An index of the capture's runs.
    run: Option<usize>,
    from: Option<f64>,
    to: Option<f64>,
    width: usize,
    se: Option<u32>,
    cu: Option<u8>,
    simd: Option<u8>,
    slot: Option<u8>,
    id: Option<u32>,
    time: Option<f64>,
    wave: Option<usize>,
    /// Whether figures are of that wave alone.
    one_wave: bool,
    iteration: Option<u32>,
    mode: Mode,
    line: Option<u32>,
    file: Option<usize>,
    source_line: Option<u32>,
    first: usize,
    count: usize,
    text: String,
    backwards: bool,
    stacking: Stacking,
    exposed: bool,
    definitions: String,
    hide: Vec<String>,
}

/// A question, with what it is about.
struct Ask<'a> {
    session: &'a Session,
    capture: &'a Capture,
    query: Query,
}

impl<'a> Ask<'a> {
    fn run(&self) -> usize {
        self.query
            .run
            .filter(|&run| run < self.capture.slots.len())
            .unwrap_or(self.capture.first)
    }

    fn loaded(&self) -> Result<&'a Loaded, String> {
        Ok(self
            .capture
            .slots
            .get(self.run())
            .ok_or("this capture has no thread trace")?
            .wait())
    }

    fn wave(&self) -> Result<Option<(usize, &'a Wave)>, String> {
        let (waves, index) = (&self.loaded()?.study.waves, self.query.wave.unwrap_or(0));
        Ok(waves.get(index).map(|wave| (index, wave)))
    }

    fn range(&self) -> Option<std::ops::Range<u64>> {
        let [from, to] = [self.query.from?, self.query.to?].map(|time| (time as u64).min(1 << 62));
        Some(from..to.max(from + 1))
    }

    fn window(&self) -> Window {
        Window {
            range: self.range().unwrap_or(0..1),
            width: self.query.width.clamp(1, MAX_WIDTH),
        }
    }

    fn selection(&self) -> Selection {
        let Query {
            wave,
            one_wave,
            iteration,
            ..
        } = self.query;
        Selection {
            wave: one_wave.then(|| wave.unwrap_or(0)),
            iteration,
            range: self.range(),
            ..Selection::default()
        }
    }

    /// The part of a list of so many that is asked for.
    fn page(&self, length: usize) -> std::ops::Range<usize> {
        self.query.first.min(length)
            ..self
                .query
                .first
                .saturating_add(self.query.count.min(MAX_COUNT))
                .min(length)
    }
}

/// Rows as the command line's table shows them.
fn table(title: &str, rows: &[Vec<Cell>], hidden: &[&str]) -> Value {
    let columns = shown_columns(rows, hidden);
    let names: Vec<Value> = columns.iter().map(|&(at, is_number)| json!({"name": heading(&rows[0][at].0).replace("_percent", " %").replace('_', " "), "number": is_number})).collect();
    let cells = |row: &Vec<Cell>| {
        columns
            .iter()
            .filter_map(|&(at, _)| row.get(at))
            .map(|(name, value)| show(name, value))
            .collect::<Vec<_>>()
    };
    json!({"title": title, "columns": names, "rows": rows.iter().map(cells).collect::<Vec<_>>()})
}

fn text(answer: Result<impl Serialize, String>) -> Result<String, String> {
    serde_json::to_string(&answer?).map_err(|error| error.to_string())
}

pub(crate) fn answer(session: &Session, route: &str, body: &[u8]) -> Result<String, String> {
    let query: Query = if body.is_empty() {
        Query::default()
    } else {
        serde_json::from_slice(body)
            .map_err(|error| format!("the question is malformed: {error}"))?
    };
    let capture = query
        .capture
        .and_then(|index| session.captures.get(index))
        .or(session.captures.last())
        .ok_or("there is no capture")?;
    let ask = Ask {
        session,
        capture,
        query,
    };
    match route {
        "status" => text(Ok(overview::status(&ask))),
        "summary" => text(Ok(overview::summary(&ask))),
        "compare" => text(overview::compare(&ask)),
        "wave" => text(unit::wave(&ask)),
        "event" => text(unit::event(&ask)),
        "pass" => text(unit::pass(&ask)),
        "rows/unit" => text(unit::slots(&ask, false)),
        "rows/wave" => text(unit::slots(&ask, true)),
        "rows/pipes" => text(unit::pipes(&ask)),
        "rows/global" => text(global::rows(&ask)),
        "rows/occupancy" => text(global::occupancy(&ask)),
        "rows/counters" => text(plots::rows(&ask)),
        "rows/recording" => text(Ok(recording::rows(&ask))),
        "definitions" => text(plots::check(&ask)),
        "code" => text(code::lines(&ask)),
        "source" => text(code::source(&ask)),
        "find" => text(code::find(&ask)),
        "hotspots" => text(code::hotspots(&ask)),
        "flame" => text(code::flame(&ask)),
        "heat" => text(Ok(recording::heat(&ask))),
        "kernels" => text(Ok(recording::kernels(&ask))),
        "kernel" => text(Ok(recording::kernel(&ask))),
        _ => Err("there is no such question".into()),
    }
}
