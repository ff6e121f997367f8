//! A profile's events as flat tables, for CSV and Parquet.

use std::borrow::Cow;

use gpmu_profile::{Dispatch, Profile};

/// A table's name.
pub const TABLES: [&str; 5] = ["dispatches", "counts", "copies", "scopes", "samples"];

type Getter<'a, T> = Box<dyn Fn(usize) -> Option<T> + 'a>;

/// What gives a column's value in each row.
pub enum Column<'a> {
    /// Whole numbers.
    Integer(Getter<'a, u64>),
    /// Other numbers.
    Real(Getter<'a, f64>),
    /// Text.
    Text(Getter<'a, Cow<'a, str>>),
}

/// One table.
pub struct Table<'a> {
    /// How many rows it has.
    pub rows: usize,
    /// Its columns.
    pub columns: Vec<(&'static str, Column<'a>)>,
}

fn integer<'a, T: Into<u64>>(
    name: &'static str,
    get: impl Fn(usize) -> Option<T> + 'a,
) -> (&'static str, Column<'a>) {
    (
        name,
        Column::Integer(Box::new(move |row| get(row).map(Into::into))),
    )
}

fn real<'a>(
    name: &'static str,
    get: impl Fn(usize) -> Option<f64> + 'a,
) -> (&'static str, Column<'a>) {
    (name, Column::Real(Box::new(get)))
}

fn text<'a, T: Into<Cow<'a, str>>>(
    name: &'static str,
    get: impl Fn(usize) -> Option<T> + 'a,
) -> (&'static str, Column<'a>) {
    (
        name,
        Column::Text(Box::new(move |row| get(row).map(Into::into))),
    )
}

fn dispatches(profile: &Profile) -> Table<'_> {
    let (one, known) = (
        move |row: usize| -> &Dispatch { &profile.dispatches[row] },
        |value: u32| (value != 0).then_some(value),
    );
    let launch = move |row| profile.launch(one(row));
    let mut columns = vec![
        integer("dispatch", |row| Some(row as u64)),
        text("name", move |row| Some(profile.names.get(launch(row).name))),
        text("gpu", move |row| {
            Some(profile.gpus[usize::from(launch(row).gpu)].name.as_str())
        }),
        integer("queue", move |row| Some(launch(row).queue)),
        integer("pid", move |row| known(launch(row).pid)),
        integer("tid", move |row| known(launch(row).tid)),
        integer("launched_ns", move |row| profile.launched(row)),
        integer("start_ns", move |row| {
            one(row).duration_ns().map(|_| one(row).start_ns)
        }),
        integer("end_ns", move |row| {
            one(row).duration_ns().map(|_| one(row).end_ns)
        }),
        integer("duration_ns", move |row| one(row).duration_ns()),
        integer("lds_bytes", move |row| launch(row).lds_bytes),
        integer("scratch_bytes", move |row| launch(row).scratch_bytes),
        integer("vgpr", move |row| launch(row).vgpr),
        integer("agpr", move |row| launch(row).agpr),
        integer("sgpr", move |row| launch(row).sgpr),
    ];
    columns.extend(
        (0..)
            .zip(["grid_x", "grid_y", "grid_z"])
            .map(|(axis, name)| integer(name, move |row| known(one(row).grid[axis]))),
    );
    columns.extend(
        (0..)
            .zip(["workgroup_x", "workgroup_y", "workgroup_z"])
            .map(|(axis, name)| integer(name, move |row| known(launch(row).workgroup[axis]))),
    );
    Table {
        rows: profile.dispatches.len(),
        columns,
    }
}

fn samples(profile: &Profile) -> Table<'_> {
    let starts: std::rc::Rc<[usize]> = profile
        .series
        .iter()
        .scan(0, |next, series| {
            Some(std::mem::replace(next, *next + series.samples.len()))
        })
        .collect();
    let finder = || {
        let starts = starts.clone();
        move |row: usize| {
            let index = starts.partition_point(|&start| start <= row) - 1;
            (
                &profile.series[index].key,
                &profile.series[index].samples[row - starts[index]],
            )
        }
    };
    let [gpu, kind, name, place, start, end, value, lost, status] =
        std::array::from_fn(|_| finder());
    let columns = vec![
        text("gpu", move |row| {
            gpu(row)
                .0
                .gpu
                .map(|gpu| profile.gpus[usize::from(gpu)].name.as_str())
        }),
        text("kind", move |row| Some(kind(row).0.kind.name())),
        text("name", move |row| Some(name(row).0.name.as_str())),
        text("place", move |row| {
            Some(place(row).0.place_text()).filter(|place| !place.is_empty())
        }),
        integer("start_ns", move |row| Some(start(row).1.start_ns)),
        integer("end_ns", move |row| Some(end(row).1.end_ns)),
        real("value", move |row| {
            Some(value(row).1)
                .filter(|sample| sample.counted() > 0.0)
                .map(|sample| sample.value)
        }),
        integer("lost_ns", move |row| Some(lost(row).1.lost_ns)),
        text("status", move |row| {
            Some(status(row).1.doubt.map_or("measured", |doubt| {
                profile.doubts[usize::from(doubt)].quality.name()
            }))
        }),
    ];
    Table {
        rows: profile
            .series
            .iter()
            .map(|series| series.samples.len())
            .sum(),
        columns,
    }
}

/// The table with this name.
pub fn table<'a>(profile: &'a Profile, name: &str) -> Option<Table<'a>> {
    let (counts, copies, scopes) = (&profile.counts, &profile.transfers, &profile.scopes);
    let (rows, mut columns) = match name {
        "dispatches" | "samples" => {
            let Table { rows, columns } = if name == "samples" {
                samples(profile)
            } else {
                dispatches(profile)
            };
            (rows, columns)
        }
        "counts" => (
            counts.len(),
            vec![
                integer("dispatch", |row| Some(counts[row].dispatch)),
                text("name", |row| {
                    Some(
                        profile.names.get(
                            profile
                                .launch(&profile.dispatches[counts[row].dispatch as usize])
                                .name,
                        ),
                    )
                }),
                text("counter", |row| {
                    Some(profile.counters[counts[row].counter as usize].name.as_str())
                }),
                real("value", |row| Some(counts[row].value)),
            ],
        ),
        "copies" => (
            copies.len(),
            vec![
                text("direction", |row| {
                    Some(profile.names.get(copies[row].direction))
                }),
                integer("start_ns", |row| Some(copies[row].start_ns)),
                integer("end_ns", |row| Some(copies[row].end_ns)),
                integer("bytes", |row| copies[row].bytes),
            ],
        ),
        "scopes" => (
            scopes.len(),
            vec![
                text("name", |row| Some(profile.names.get(scopes[row].name))),
                integer("pid", |row| Some(scopes[row].pid)),
                integer("tid", |row| Some(scopes[row].tid)),
                integer("start_ns", |row| Some(scopes[row].start_ns)),
                integer("end_ns", |row| Some(scopes[row].end_ns)),
            ],
        ),
        _ => return None,
    };
    columns.push(integer("simulated", |_| Some(profile.simulated)));
    Some(Table { rows, columns })
}
