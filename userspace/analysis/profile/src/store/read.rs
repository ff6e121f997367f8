//! Loads a recording. A damaged table is read up to the damage, and named in a warning.

use std::path::Path;
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_metrics::{Gpu, Quality};
use rusqlite::types::FromSql;
use rusqlite::{Result, Row, RowIndex, Statement};

use super::schema::{SIMULATED_KEY, UNFINISHED_KEY, VERSION};
use crate::error::Error;
use crate::model::{Count, Counter, Device, Dispatch, Launch, Name, Scope, Transfer};
use crate::profile::Profile;
use crate::series::{Kind, QualityNote, Sample, SeriesKey};
use crate::sql::Database;

/// The way in which a table is read.
enum TableReader {
    /// The function takes each row, and looks its columns up by name.
    EachRow(fn(&mut Profile, &Row<'_>) -> Result<()>),
    /// The function takes the query, so that it can look the columns up once. These tables can have
    /// millions of rows, and a look-up by name compares strings.
    Whole(fn(&mut Profile, &mut Statement<'_>) -> Result<()>),
}

/// A file in which even this table cannot be read is no recording any more.
const ESSENTIAL_TABLE: &str = "about";
/// A recording may lack this table.
const OPTIONAL_TABLE: &str = "compiled_kernels";

/// Each table comes after those that it refers to.
const TABLES: [(&str, TableReader); 16] = [
    (ESSENTIAL_TABLE, TableReader::EachRow(read_fact)),
    ("problems", TableReader::EachRow(read_problem)),
    ("gpus", TableReader::EachRow(read_gpu)),
    ("constants", TableReader::EachRow(read_constant)),
    ("names", TableReader::EachRow(read_name)),
    ("launches", TableReader::EachRow(read_launch)),
    ("dispatches", TableReader::Whole(read_dispatches)),
    ("counters", TableReader::EachRow(read_counter)),
    ("counts", TableReader::Whole(read_counts)),
    ("copies", TableReader::Whole(read_copies)),
    ("scopes", TableReader::Whole(read_scopes)),
    ("series", TableReader::EachRow(read_series)),
    ("doubts", TableReader::EachRow(read_quality_note)),
    ("samples", TableReader::Whole(read_samples)),
    ("code_objects", TableReader::EachRow(read_code_object)),
    (OPTIONAL_TABLE, TableReader::EachRow(read_compiled_kernel)),
];

pub(crate) fn load(path: &Path) -> Result<Profile, Error> {
    let database = Database::open(path).map_err(|why| Error::new(path, why))?;
    let version = read_version(&database).map_err(|why| damaged(path, &why))?;
    if version > VERSION {
        let why = format!(
            "it has format version {version}, and this gpmu reads up to {VERSION}; upgrade gpmu"
        );
        return Err(Error::new(path, why));
    }

    let mut profile = Profile::default();
    for (table, reader) in &TABLES {
        if *table == OPTIONAL_TABLE && database.has_table(table) != Ok(true) {
            continue;
        }
        match read_table(&database, table, reader, &mut profile) {
            Ok(()) => {}
            Err(why) if *table == ESSENTIAL_TABLE => return Err(damaged(path, &why)),
            Err(why) => profile.problem(format!(
                "{}: the table {table} is damaged, and was read up to there: {why}",
                path.display()
            )),
        }
    }

    profile.simulated = profile.about.remove(SIMULATED_KEY).is_some();
    if profile.about.remove(UNFINISHED_KEY).is_some() {
        profile.problem(
            "the recording was cut off, or is still going on; its last second may be missing",
        );
    }
    for series in &mut profile.series {
        series.samples.sort_by_key(|sample| sample.end_ns);
    }
    close_open_scopes(&mut profile);
    Ok(profile)
}

fn damaged(path: &Path, why: &rusqlite::Error) -> Error {
    let why = format!("it is damaged ({why}); 'sqlite3 FILE .recover' may save some of it");
    Error::new(path, why)
}

fn read_version(database: &Database) -> Result<u32> {
    let mut query = database.prepare("PRAGMA user_version")?;
    query.query_row([], |row| row.get("user_version"))
}

fn read_table(
    database: &Database,
    table: &str,
    reader: &TableReader,
    profile: &mut Profile,
) -> Result<()> {
    let mut query = database.prepare(&format!("SELECT * FROM {table} ORDER BY rowid"))?;
    match reader {
        TableReader::Whole(read) => read(profile, &mut query),
        TableReader::EachRow(read) => {
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                read(profile, row)?;
            }
            Ok(())
        }
    }
}

/// Ends the scopes that were still open, whose end was read as 0, at the end of the recording.
fn close_open_scopes(profile: &mut Profile) {
    let last_ns = profile.span().map_or(0, |span| span.end_ns);
    for scope in &mut profile.scopes {
        if scope.end_ns == 0 {
            scope.end_ns = last_ns;
        }
        scope.end_ns = scope.end_ns.max(scope.start_ns);
    }
}

/// Reads a column that refers to one of the `count` rows of another table. This check is what keeps
/// the indices of a loaded profile valid.
fn reference<T: TryFrom<usize>>(row: &Row<'_>, column: impl RowIndex, count: usize) -> Result<T> {
    let column = column.idx(row.as_ref())?;
    let index: usize = row.get(column)?;
    match T::try_from(index) {
        Ok(reference) if index < count => Ok(reference),
        _ => Err(rusqlite::Error::IntegralValueOutOfRange(
            column,
            index as i64,
        )),
    }
}

/// Reads a [`reference()`] that may be NULL.
fn optional_reference(
    row: &Row<'_>,
    column: impl RowIndex + Copy,
    count: usize,
) -> Result<Option<u16>> {
    match row.get::<_, Option<u16>>(column)? {
        Some(_) => reference(row, column, count).map(Some),
        None => Ok(None),
    }
}

/// Reads a number that is NULL in the file where the model has 0 for unknown.
fn or_zero<T: FromSql + Default>(row: &Row<'_>, column: impl RowIndex) -> Result<T> {
    let value: Option<T> = row.get(column)?;
    Ok(value.unwrap_or_default())
}

fn text(row: &Row<'_>, column: &str) -> Result<String> {
    row.get(column)
}

fn read_fact(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.about.insert(row.get("key")?, row.get("value")?);
    Ok(())
}

fn read_problem(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.problem(text(row, "text")?);
    Ok(())
}

fn read_gpu(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.gpus.push(Device {
        name: row.get("name")?,
        product: row.get("product")?,
        gpu: Gpu::new(&text(row, "arch")?),
    });
    Ok(())
}

fn read_constant(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let gpu: usize = reference(row, "gpu", profile.gpus.len())?;
    let name = text(row, "name")?;
    let value = row.get("value")?;
    let source = text(row, "source")?;
    profile.gpus[gpu].gpu.set(&name, value, &source);
    Ok(())
}

fn read_name(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.names.add(&text(row, "text")?);
    Ok(())
}

fn read_launch(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.launches.push(Launch {
        name: Name(reference(row, "name", profile.names.count())?),
        gpu: reference(row, "gpu", profile.gpus.len())?,
        queue: or_zero(row, "queue")?,
        pid: or_zero(row, "pid")?,
        tid: or_zero(row, "tid")?,
        workgroup: [
            or_zero(row, "workgroup_x")?,
            or_zero(row, "workgroup_y")?,
            or_zero(row, "workgroup_z")?,
        ],
        lds_bytes: row.get("lds_bytes")?,
        scratch_bytes: row.get("scratch_bytes")?,
        vgpr: row.get("vgpr")?,
        agpr: row.get("agpr")?,
        sgpr: row.get("sgpr")?,
        wave: row.get("wave")?,
    });
    Ok(())
}

fn read_dispatches(profile: &mut Profile, query: &mut Statement<'_>) -> Result<()> {
    let launch = query.column_index("launch")?;
    let number = query.column_index("number")?;
    let launched_ns = query.column_index("launched_ns")?;
    let start_ns = query.column_index("start_ns")?;
    let end_ns = query.column_index("end_ns")?;
    let grid_x = query.column_index("grid_x")?;
    let grid_y = query.column_index("grid_y")?;
    let grid_z = query.column_index("grid_z")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let dispatch = Dispatch {
            launch: reference(row, launch, profile.launches.len())?,
            id: or_zero(row, number)?,
            start_ns: or_zero(row, start_ns)?,
            end_ns: or_zero(row, end_ns)?,
            correlation: 0,
            grid: [
                or_zero(row, grid_x)?,
                or_zero(row, grid_y)?,
                or_zero(row, grid_z)?,
            ],
        };
        profile.add_dispatch(dispatch, row.get(launched_ns)?);
    }
    Ok(())
}

fn read_counter(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.counters.push(Counter {
        name: row.get("name")?,
        pass: row.get("pass")?,
    });
    Ok(())
}

fn read_counts(profile: &mut Profile, query: &mut Statement<'_>) -> Result<()> {
    let dispatch = query.column_index("dispatch")?;
    let counter = query.column_index("counter")?;
    let value = query.column_index("value")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        profile.counts.push(Count {
            dispatch: reference(row, dispatch, profile.dispatches.len())?,
            counter: reference(row, counter, profile.counters.len())?,
            value: row.get(value)?,
        });
    }
    Ok(())
}

fn read_copies(profile: &mut Profile, query: &mut Statement<'_>) -> Result<()> {
    let direction = query.column_index("direction")?;
    let start_ns = query.column_index("start_ns")?;
    let end_ns = query.column_index("end_ns")?;
    let bytes = query.column_index("bytes")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let mut copy = Transfer {
            direction: Name(reference(row, direction, profile.names.count())?),
            start_ns: or_zero(row, start_ns)?,
            end_ns: or_zero(row, end_ns)?,
            bytes: row.get(bytes)?,
        };
        copy.end_ns = copy.end_ns.max(copy.start_ns);
        profile.transfers.push(copy);
    }
    Ok(())
}

fn read_scopes(profile: &mut Profile, query: &mut Statement<'_>) -> Result<()> {
    let name = query.column_index("name")?;
    let pid = query.column_index("pid")?;
    let tid = query.column_index("tid")?;
    let start_ns = query.column_index("start_ns")?;
    let end_ns = query.column_index("end_ns")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        profile.scopes.push(Scope {
            name: Name(reference(row, name, profile.names.count())?),
            pid: or_zero(row, pid)?,
            tid: or_zero(row, tid)?,
            start_ns: or_zero(row, start_ns)?,
            end_ns: or_zero(row, end_ns)?,
        });
    }
    Ok(())
}

fn read_series(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let gpu = optional_reference(row, "gpu", profile.gpus.len())?;
    let kind_name = text(row, "kind")?;
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == kind_name);
    profile.add_series(&SeriesKey {
        gpu,
        kind: kind.unwrap_or(Kind::Derived),
        name: row.get("name")?,
        pass: row.get("pass")?,
        place: SeriesKey::parse_place(&text(row, "place")?),
        instances: row.get("instances")?,
    });
    Ok(())
}

fn read_quality_note(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let status = text(row, "status")?;
    let quality = Quality::ALL
        .into_iter()
        .find(|quality| quality.name() == status);
    profile.doubts.push(QualityNote {
        quality: quality.unwrap_or(Quality::Suspect),
        reason: row.get("reason")?,
    });
    Ok(())
}

fn read_samples(profile: &mut Profile, query: &mut Statement<'_>) -> Result<()> {
    let series = query.column_index("series")?;
    let end_ns = query.column_index("end_ns")?;
    let span_ns = query.column_index("span_ns")?;
    let value = query.column_index("value")?;
    let lost_ns = query.column_index("lost_ns")?;
    let quality_note = query.column_index("doubt")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let series: usize = reference(row, series, profile.series.len())?;
        let end_ns: u64 = or_zero(row, end_ns)?;
        profile.series[series].samples.push(Sample {
            start_ns: end_ns.saturating_sub(or_zero(row, span_ns)?),
            end_ns,
            doubt: optional_reference(row, quality_note, profile.doubts.len())?,
            value: row.get(value)?,
            lost_ns: row.get(lost_ns)?,
        });
    }
    Ok(())
}

fn read_code_object(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let origin = text(row, "origin")?;
    let elf: Vec<u8> = row.get("elf")?;
    match CodeObject::from_bytes(&origin, &elf) {
        Ok(object) => {
            profile.add_code(object);
        }
        Err(why) => profile.problem(why),
    }
    Ok(())
}

/// Restores what was known of a kernel beyond its ELF file, such as the LDS that Triton sets.
fn read_compiled_kernel(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let checksum = text(row, "sha256")?;
    let symbol = text(row, "symbol")?;
    let mut objects = profile.code.iter_mut();
    let Some(object) = objects.find(|object| object.checksum == checksum) else {
        return Ok(());
    };
    let object = Arc::make_mut(object);
    object.chip = row.get("arch")?;
    let mut kernels = object.kernels.iter_mut();
    if let Some(kernel) = kernels.find(|kernel| kernel.symbol == symbol) {
        kernel.resources.workgroup = row.get("workgroup")?;
        kernel.resources.lds_bytes = row.get("lds_bytes")?;
        kernel.scratch_bytes = row.get("scratch_bytes")?;
    }
    Ok(())
}
