//! A profile's events as flat tables, for CSV, JSON and Parquet.
//!
//! These tables can have many millions of rows, so they hold no values. Each column is a function
//! from the number of a row to its value in the profile.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::ops::Range;
use std::rc::Rc;

use gpmu_analysis::schedule::HostCalls;
use gpmu_metrics::Quality;
use gpmu_profile::sampled::{PollQuery, SeriesReader};
use gpmu_profile::{Profile, Sample, SeriesKey};
use gpmu_session::table::{self as typed, Cell, Row, TableId, Unit};

#[allow(deprecated)]
#[doc(hidden)]
pub use crate::compat::TABLES;

/// The names of the tables, as [`table`] takes them.
pub const TABLE_NAMES: &[&str] = &[
    "dispatches",
    "counts",
    "copies",
    "scopes",
    "samples",
    "calls",
];

type Getter<'a, T> = Box<dyn Fn(usize) -> Option<T> + 'a>;

/// The function that gives a column's value in each row, or `None` where the value is missing.
pub enum Column<'a> {
    /// A column of whole numbers.
    Integer(Getter<'a, u64>),
    /// A column of other numbers.
    Real(Getter<'a, f64>),
    /// A column of text.
    Text(Getter<'a, Cow<'a, str>>),
}

/// One table of events.
pub struct Table<'a> {
    /// The number of rows.
    pub rows: usize,
    /// The columns, each with its name.
    pub columns: Vec<(&'static str, Column<'a>)>,
}

impl<'a> Table<'a> {
    fn with_rows(rows: usize) -> Self {
        Self {
            rows,
            columns: Vec::new(),
        }
    }

    fn integer<T: Into<u64>>(&mut self, name: &'static str, get: impl Fn(usize) -> Option<T> + 'a) {
        let getter = Box::new(move |row| get(row).map(Into::into));
        self.columns.push((name, Column::Integer(getter)));
    }

    fn real(&mut self, name: &'static str, get: impl Fn(usize) -> Option<f64> + 'a) {
        self.columns.push((name, Column::Real(Box::new(get))));
    }

    fn text<T>(&mut self, name: &'static str, get: impl Fn(usize) -> Option<T> + 'a)
    where
        T: Into<Cow<'a, str>>,
    {
        let getter = Box::new(move |row| get(row).map(Into::into));
        self.columns.push((name, Column::Text(getter)));
    }

    /// Returns some of the rows as a typed table, which is internal to `gpmu`.
    #[doc(hidden)]
    pub fn batch(&self, rows: Range<usize>) -> typed::Table {
        let mut columns = Vec::new();
        for (name, column) in &self.columns {
            let unit = match column {
                Column::Integer(_) | Column::Real(_) => Unit::Number,
                Column::Text(_) => Unit::Text,
            };
            columns.push(typed::Column::new(name, unit));
        }
        let mut batch = typed::Table::new(TableId::Plain, columns);
        for row in rows {
            let cells = self.columns.iter().map(|(_, column)| column.cell(row));
            batch.push(Row::from(Vec::from_iter(cells)));
        }
        batch
    }
}

impl Column<'_> {
    fn cell(&self, row: usize) -> Cell {
        match self {
            Column::Integer(get) => get(row).into(),
            Column::Real(get) => get(row).into(),
            Column::Text(get) => get(row).map(Cow::into_owned).into(),
        }
    }
}

/// Returns the table with this name, which is one of [`TABLE_NAMES`].
pub fn table<'a>(profile: &'a Profile, name: &str) -> Option<Table<'a>> {
    let mut table = match name {
        "dispatches" => dispatches(profile),
        "counts" => counts(profile),
        "copies" => copies(profile),
        "scopes" => scopes(profile),
        "samples" => samples(profile),
        "calls" => calls(profile),
        _ => return None,
    };
    table.integer("simulated", |_| Some(profile.simulated));
    // These come last, so that the released columns keep their positions in CSV.
    match name {
        "dispatches" => add_origins_of_dispatches(profile, &mut table),
        "copies" => add_origins_of_copies(profile, &mut table),
        _ => {}
    }
    Some(table)
}

/// A profile holds 0 for a pid, a tid or a size that is not known.
fn known(value: u32) -> Option<u32> {
    (value != 0).then_some(value)
}

fn gpu_name(profile: &Profile, gpu: u16) -> &str {
    &profile.gpus[usize::from(gpu)].name
}

fn dispatches(profile: &Profile) -> Table<'_> {
    let dispatch = move |row: usize| &profile.dispatches[row];
    let launch = move |row: usize| profile.launch(dispatch(row));
    let timed = move |row: usize| dispatch(row).duration_ns().map(|_| dispatch(row));

    let mut table = Table::with_rows(profile.dispatches.len());
    table.integer("dispatch", |row| Some(row as u64));
    table.text("name", move |row| Some(profile.names.get(launch(row).name)));
    table.text("gpu", move |row| Some(gpu_name(profile, launch(row).gpu)));
    table.integer("queue", move |row| Some(launch(row).queue));
    table.integer("pid", move |row| known(launch(row).pid));
    table.integer("tid", move |row| known(launch(row).tid));
    table.integer("launched_ns", move |row| profile.launched(row));
    table.integer("start_ns", move |row| Some(timed(row)?.start_ns));
    table.integer("end_ns", move |row| Some(timed(row)?.end_ns));
    table.integer("duration_ns", move |row| dispatch(row).duration_ns());
    table.integer("lds_bytes", move |row| launch(row).lds_bytes);
    table.integer("scratch_bytes", move |row| launch(row).scratch_bytes);
    table.integer("vgpr", move |row| launch(row).vgpr);
    table.integer("agpr", move |row| launch(row).agpr);
    table.integer("sgpr", move |row| launch(row).sgpr);
    for (axis, name) in ["grid_x", "grid_y", "grid_z"].into_iter().enumerate() {
        table.integer(name, move |row| known(dispatch(row).grid[axis]));
    }
    let workgroup_names = ["workgroup_x", "workgroup_y", "workgroup_z"];
    for (axis, name) in workgroup_names.into_iter().enumerate() {
        table.integer(name, move |row| known(launch(row).workgroup[axis]));
    }
    table
}

fn add_origins_of_dispatches<'a>(profile: &'a Profile, table: &mut Table<'a>) {
    let launch = move |row: usize| profile.launch(&profile.dispatches[row]);
    let host = Rc::new(LazyCell::new(move || HostCalls::new(profile)));
    let call_of = move |host: &HostCalls<'_>, row: usize| {
        host.launching_call(launch(row).tid, profile.launched(row)?)
    };
    let calls = Rc::clone(&host);
    let operator = move |row: usize| {
        let call = host.operator_around(call_of(&host, row)?)?;
        Some(host.function(call))
    };
    let inputs = operator.clone();

    table.integer("rank", move |row| {
        profile.gpus[usize::from(launch(row).gpu)].rank()
    });
    table.integer(
        "call",
        move |row| Some(call_of(&calls, row)?.index() as u64),
    );
    table.text("operator", move |row| {
        Some(profile.names.get(operator(row)?.name))
    });
    table.text("inputs", move |row| {
        Some(profile.names.get(inputs(row)?.inputs?))
    });
}

fn add_origins_of_copies<'a>(profile: &'a Profile, table: &mut Table<'a>) {
    table.text("gpu", |row| {
        Some(gpu_name(profile, profile.copy_origin(row).gpu?))
    });
    table.integer("tid", |row| known(profile.copy_origin(row).tid));
    table.integer("launched_ns", |row| profile.copy_origin(row).launched_ns);
}

fn calls(profile: &Profile) -> Table<'_> {
    let calls = &profile.calls;
    let function = move |row: usize| profile.function(&calls[row]);
    let mut table = Table::with_rows(calls.len());
    table.integer("call", |row| Some(row as u64));
    table.text("api", move |row| Some(function(row).api.name()));
    table.text("name", move |row| {
        Some(profile.names.get(function(row).name))
    });
    table.text("inputs", move |row| {
        Some(profile.names.get(function(row).inputs?))
    });
    table.integer("pid", move |row| known(function(row).pid));
    table.integer("tid", move |row| known(function(row).tid));
    table.integer("start_ns", |row| Some(calls[row].start_ns));
    table.integer("end_ns", |row| Some(calls[row].end_ns));
    table
}

fn counts(profile: &Profile) -> Table<'_> {
    let counts = &profile.counts;
    let mut table = Table::with_rows(counts.len());
    table.integer("dispatch", |row| Some(counts[row].dispatch));
    table.text("name", |row| {
        let dispatch = &profile.dispatches[counts[row].dispatch as usize];
        Some(profile.names.get(profile.launch(dispatch).name))
    });
    table.text("counter", |row| {
        let counter = &profile.counters[counts[row].counter as usize];
        Some(counter.name.as_str())
    });
    table.real("value", |row| Some(counts[row].value));
    table
}

fn copies(profile: &Profile) -> Table<'_> {
    let copies = &profile.transfers;
    let mut table = Table::with_rows(copies.len());
    table.text("direction", |row| {
        Some(profile.names.get(copies[row].direction))
    });
    table.integer("start_ns", |row| Some(copies[row].start_ns));
    table.integer("end_ns", |row| Some(copies[row].end_ns));
    table.integer("bytes", |row| copies[row].bytes);
    table
}

fn scopes(profile: &Profile) -> Table<'_> {
    let scopes = &profile.scopes;
    let mut table = Table::with_rows(scopes.len());
    table.text("name", |row| Some(profile.names.get(scopes[row].name)));
    table.integer("pid", |row| Some(scopes[row].pid));
    table.integer("tid", |row| Some(scopes[row].tid));
    table.integer("start_ns", |row| Some(scopes[row].start_ns));
    table.integer("end_ns", |row| Some(scopes[row].end_ns));
    table
}

/// The samples of all series, numbered as one list.
#[derive(Clone)]
struct SampleRows<'a> {
    profile: &'a Profile,
    /// For each series, the number of its first row.
    first_rows: Rc<[usize]>,
    reader: Rc<SeriesReader<'a>>,
}

/// One sample, with the series that it belongs to.
struct SampleRow<'a> {
    key: &'a SeriesKey,
    sample: Sample,
}

impl<'a> SampleRows<'a> {
    /// Returns a column's function, given one that picks the value from a sample.
    fn getter<T, Pick>(&self, pick: Pick) -> impl Fn(usize) -> Option<T> + use<'a, T, Pick>
    where
        Pick: Fn(SampleRow<'a>) -> Option<T>,
    {
        let rows = self.clone();
        move |row| pick(rows.get(row)?)
    }

    fn get(&self, row: usize) -> Option<SampleRow<'a>> {
        let index = self.first_rows.partition_point(|&first| first <= row) - 1;
        let samples = self.reader.samples(index);
        Some(SampleRow {
            key: &self.profile.series[index].key,
            sample: *samples.get(row - self.first_rows[index])?,
        })
    }
}

fn sample_quality(profile: &Profile, sample: &Sample) -> Quality {
    match sample.doubt {
        Some(note) => profile.doubts[usize::from(note)].quality,
        None => Quality::Measured,
    }
}

fn samples(profile: &Profile) -> Table<'_> {
    let mut first_rows = Vec::new();
    let mut count = 0;
    for samples in profile.samples_in_each_series() {
        first_rows.push(count);
        count += samples;
    }
    let rows = SampleRows {
        profile,
        first_rows: first_rows.into(),
        reader: Rc::new(profile.series_reader(PollQuery::default(), |_| true)),
    };

    let gpu = rows.getter(|row| Some(gpu_name(profile, row.key.gpu?)));
    let place = rows.getter(|row| Some(row.key.place_text()).filter(|place| !place.is_empty()));
    let value = rows.getter(|row| (row.sample.counted() > 0.0).then_some(row.sample.value));
    let status = rows.getter(|row| Some(sample_quality(profile, &row.sample).name()));

    let mut table = Table::with_rows(count);
    table.text("gpu", gpu);
    table.text("kind", rows.getter(|row| Some(row.key.kind.name())));
    table.text("name", rows.getter(|row| Some(row.key.name.as_str())));
    table.text("place", place);
    table.integer("start_ns", rows.getter(|row| Some(row.sample.start_ns)));
    table.integer("end_ns", rows.getter(|row| Some(row.sample.end_ns)));
    table.real("value", value);
    table.integer("lost_ns", rows.getter(|row| Some(row.sample.lost_ns)));
    table.text("status", status);
    table
}
