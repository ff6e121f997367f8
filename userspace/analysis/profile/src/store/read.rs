//! Loading a recording.

use std::path::Path;
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_metrics::{Gpu, Quality};
use rusqlite::{Result, Row};

use super::VERSION;
use super::sql::Database;
use crate::{
    Count, Counter, Device, Dispatch, Error, Kind, Launch, Name, Profile, QualityNote, Sample,
    Scope, SeriesKey, Transfer,
};

/// The table that a recording may lack.
const OPTIONAL: &str = "compiled_kernels";
/// Stands for the end of a scope that has none.
const OPEN: u64 = 0;

/// A column that refers to one of `count` rows of another table.
fn index<T: TryFrom<usize>>(row: &Row<'_>, column: usize, count: usize) -> Result<T> {
    let index: usize = row.get(column)?;
    (index < count)
        .then(|| index.try_into().ok())
        .flatten()
        .ok_or(rusqlite::Error::IntegralValueOutOfRange(
            column,
            index as i64,
        ))
}

/// Columns in which NULL stands for 0.
fn numbers<T: rusqlite::types::FromSql + Default + Copy, const N: usize>(
    row: &Row<'_>,
    first: usize,
) -> Result<[T; N]> {
    let mut values = [T::default(); N];
    for (offset, value) in values.iter_mut().enumerate() {
        *value = row.get::<_, Option<T>>(first + offset)?.unwrap_or_default();
    }
    Ok(values)
}

/// Reads a row into the profile.
type Load = fn(&mut Profile, &Row<'_>) -> Result<()>;

/// Each table comes after those that it refers to.
const TABLES: [(&str, Load); 16] = [
    ("about", |profile, row| {
        row.try_into()
            .map(|(key, value)| drop(profile.about.insert(key, value)))
    }),
    ("problems", |profile, row| {
        row.get(0).map(|text: String| profile.problem(text))
    }),
    ("gpus", |profile, row| {
        profile.gpus.push(Device {
            name: row.get(1)?,
            product: row.get(3)?,
            gpu: Gpu::new(&row.get::<_, String>(2)?),
        });
        Ok(())
    }),
    ("constants", |profile, row| {
        let gpu: usize = index(row, 0, profile.gpus.len())?;
        profile.gpus[gpu].gpu.set(
            &row.get::<_, String>(1)?,
            row.get(2)?,
            &row.get::<_, String>(3)?,
        );
        Ok(())
    }),
    ("names", |profile, row| {
        row.get(1).map(|text: String| _ = profile.names.add(&text))
    }),
    ("launches", |profile, row| {
        let (name, gpu) = (
            Name(index(row, 1, profile.names.count())?),
            index(row, 2, profile.gpus.len())?,
        );
        let ([queue, pid, tid], workgroup) = (numbers(row, 3)?, numbers(row, 6)?);
        let (lds_bytes, scratch_bytes, vgpr, agpr, sgpr, wave) = (
            row.get(9)?,
            row.get(10)?,
            row.get(11)?,
            row.get(12)?,
            row.get(13)?,
            row.get(14)?,
        );
        profile.launches.push(Launch {
            name,
            gpu,
            queue,
            pid,
            tid,
            workgroup,
            lds_bytes,
            scratch_bytes,
            vgpr,
            agpr,
            sgpr,
            wave,
        });
        Ok(())
    }),
    ("dispatches", |profile, row| {
        let (launch, [id], [start_ns, end_ns]) = (
            index(row, 1, profile.launches.len())?,
            numbers(row, 2)?,
            numbers(row, 4)?,
        );
        profile.add_dispatch(
            Dispatch {
                start_ns,
                end_ns,
                launch,
                id,
                correlation: 0,
                grid: numbers(row, 6)?,
            },
            row.get(3)?,
        );
        Ok(())
    }),
    ("counters", |profile, row| {
        row.try_into()
            .map(|(_, name, pass): (u32, _, _)| profile.counters.push(Counter { name, pass }))
    }),
    ("counts", |profile, row| {
        let (dispatch, counter) = (
            index(row, 0, profile.dispatches.len())?,
            index(row, 1, profile.counters.len())?,
        );
        profile.counts.push(Count {
            dispatch,
            counter,
            value: row.get(2)?,
        });
        Ok(())
    }),
    ("copies", |profile, row| {
        let (direction, [start_ns, end_ns]) = (
            Name(index(row, 0, profile.names.count())?),
            numbers::<u64, 2>(row, 1)?,
        );
        profile.transfers.push(Transfer {
            direction,
            start_ns,
            end_ns: end_ns.max(start_ns),
            bytes: row.get(3)?,
        });
        Ok(())
    }),
    ("scopes", |profile, row| {
        let (name, [pid, tid], [start_ns, end_ns]) = (
            Name(index(row, 0, profile.names.count())?),
            numbers(row, 1)?,
            numbers(row, 3)?,
        );
        profile.scopes.push(Scope {
            name,
            pid,
            tid,
            start_ns,
            end_ns,
        });
        Ok(())
    }),
    ("series", |profile, row| {
        let gpu = row
            .get::<_, Option<u16>>(1)?
            .map(|_| index(row, 1, profile.gpus.len()))
            .transpose()?;
        let (kind, place): (String, String) = (row.get(2)?, row.get(5)?);
        let kind = Kind::ALL
            .into_iter()
            .find(|known| known.name() == kind)
            .unwrap_or(Kind::Derived);
        profile.add_series(&SeriesKey {
            gpu,
            kind,
            name: row.get(3)?,
            pass: row.get(4)?,
            place: SeriesKey::parse_place(&place),
            instances: row.get(6)?,
        });
        Ok(())
    }),
    ("doubts", |profile, row| {
        let status: String = row.get(1)?;
        let quality = Quality::ALL
            .into_iter()
            .find(|quality| quality.name() == status)
            .unwrap_or(Quality::Suspect);
        profile.doubts.push(QualityNote {
            quality,
            reason: row.get(2)?,
        });
        Ok(())
    }),
    ("samples", |profile, row| {
        let (series, [end_ns, span_ns]): (usize, [u64; 2]) =
            (index(row, 0, profile.series.len())?, numbers(row, 1)?);
        let doubt = row
            .get::<_, Option<u16>>(5)?
            .map(|_| index(row, 5, profile.doubts.len()))
            .transpose()?;
        profile.series[series].samples.push(Sample {
            start_ns: end_ns.saturating_sub(span_ns),
            end_ns,
            value: row.get(3)?,
            lost_ns: row.get(4)?,
            doubt,
        });
        Ok(())
    }),
    ("code_objects", |profile, row| {
        match CodeObject::parse(&row.get::<_, String>(1)?, &row.get::<_, Vec<u8>>(2)?) {
            Ok(object) => drop(profile.add_code(object)),
            Err(why) => profile.problem(why),
        }
        Ok(())
    }),
    (OPTIONAL, |profile, row| {
        let checksum: String = row.get(0)?;
        let symbol: String = row.get(2)?;
        let Some(object) = profile
            .code
            .iter_mut()
            .find(|object| object.checksum == checksum)
        else {
            return Ok(());
        };
        let object = Arc::make_mut(object);
        object.chip = row.get(1)?;
        if let Some(kernel) = object
            .kernels
            .iter_mut()
            .find(|kernel| kernel.symbol == symbol)
        {
            kernel.resources.workgroup = row.get(3)?;
            kernel.resources.lds_bytes = row.get(4)?;
            kernel.scratch_bytes = row.get(5)?;
        }
        Ok(())
    }),
];

pub(crate) fn load(path: &Path) -> Result<Profile, Error> {
    let (database, mut version) = (
        Database::open(path).map_err(|why| Error::new(path, why))?,
        0,
    );
    let damaged = |why| {
        Error::new(
            path,
            format!("it is damaged ({why}); 'sqlite3 FILE .recover' may save some of it"),
        )
    };
    database
        .each("PRAGMA user_version", |row| {
            row.get(0).map(|found| version = found)
        })
        .map_err(damaged)?;
    if version > VERSION {
        return Err(Error::new(
            path,
            format!(
                "it has format version {version}, and this gpmu reads up to {VERSION}; upgrade gpmu"
            ),
        ));
    }
    let mut profile = Profile::default();
    for (table, load) in TABLES {
        if table == OPTIONAL && database.has(table) != Ok(true) {
            continue;
        }
        match database.each(&format!("SELECT * FROM {table} ORDER BY rowid"), |row| {
            load(&mut profile, row)
        }) {
            Err(why) if table == "about" => return Err(damaged(why)),
            Err(why) => profile.problem(format!(
                "{}: the table {table} is damaged, and was read up to there: {why}",
                path.display()
            )),
            Ok(()) => {}
        }
    }
    profile.simulated = profile.about.remove("simulated").is_some();
    if profile.about.remove("unfinished").is_some() {
        profile.problem(
            "the recording was cut off, or is still going on; its last second may be missing",
        );
    }
    profile
        .series
        .iter_mut()
        .for_each(|series| series.samples.sort_by_key(|sample| sample.end_ns));
    let last = profile.span_ns().map_or(0, |(_, end)| end);
    profile.scopes.iter_mut().for_each(|scope| {
        scope.end_ns = if scope.end_ns == OPEN {
            last
        } else {
            scope.end_ns
        }
        .max(scope.start_ns)
    });
    Ok(profile)
}
