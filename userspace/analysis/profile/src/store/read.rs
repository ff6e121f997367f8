//! Opens a recording of any version. A damaged table is read up to the damage, and named in a
//! warning.

use std::sync::Arc;

use rusqlite::{Result, Row, Statement};

use super::read_definitions as definitions;
use super::read_events::EventReader;
use super::read_polls::Directory;
use super::schema::{SIMULATED_KEY, UNFINISHED_KEY, VERSION};
use crate::error::Error;
use crate::input::InputFile;
use crate::model::Span;
use crate::polls::stored::{PollFile, StoredPolls};
use crate::profile::Profile;
use crate::selection::TimeRange;
use crate::sql::{Database, DatabaseFile};

/// From this version on, samples are stored as polls. Version 1 has a row for each sample.
const POLLS_VERSION: u32 = 2;
/// From this version on, a recording has the host's calls, and the origins of its copies.
const CALLS_VERSION: u32 = 3;
const COPIES_WITH_ORIGINS: &str =
    "SELECT * FROM copies LEFT JOIN copy_origins ON copy = copies.rowid ORDER BY copies.rowid";
/// Each GPU's polls are read by one thread, so more connections than this would seldom be used.
const MAX_CONNECTIONS: usize = 16;

/// A file in which even this table cannot be read is no recording any more.
const ESSENTIAL_TABLE: &str = "about";
/// A recording may lack this table.
const OPTIONAL_TABLE: &str = "compiled_kernels";

type RowReader = fn(&mut Profile, &Row<'_>) -> Result<()>;

/// Each table comes after those that it refers to.
const DEFINITIONS: [(&str, RowReader); 11] = [
    (ESSENTIAL_TABLE, definitions::read_fact),
    ("problems", definitions::read_problem),
    ("gpus", definitions::read_gpu),
    ("constants", definitions::read_constant),
    ("names", definitions::read_name),
    ("launches", definitions::read_launch),
    ("counters", definitions::read_counter),
    ("series", definitions::read_series),
    ("doubts", definitions::read_quality_note),
    ("code_objects", definitions::read_code_object),
    (OPTIONAL_TABLE, definitions::read_compiled_kernel),
];
/// These come after those, from [`CALLS_VERSION`] on.
const LATER_DEFINITIONS: [(&str, RowReader); 2] = [
    ("functions", definitions::read_function),
    ("kernel_totals", definitions::read_kernel_total),
];

/// Reads the part of a recording that is in a range of time. Polls are left in the file.
pub(crate) fn load(input: &InputFile, range: TimeRange) -> Result<Profile, Error> {
    let path = &input.display_path;
    let damaged = |why: rusqlite::Error| {
        let why = format!("it is damaged ({why}); 'sqlite3 FILE .recover' may save some of it");
        Error::new(path, why)
    };
    let file = DatabaseFile::find(&input.path).map_err(|why| Error::new(path, why))?;
    let database = file.connect().map_err(damaged)?;
    let mut reader = RecordingReader {
        input,
        file: &file,
        database: &database,
        damage: Vec::from_iter(file.warning.iter().map(|warning| input.warning(warning))),
    };

    let transaction = database.begin().map_err(damaged)?;
    let version = reader.version().map_err(damaged)?;
    if version > VERSION {
        let why = format!(
            "it has format version {version}, and this gpmu reads up to {VERSION}; upgrade gpmu"
        );
        return Err(Error::new(path, why));
    }
    let mut profile = reader.read_definitions(version).map_err(damaged)?;
    let directory = reader.read_directory(version, &profile);
    let origin_ns = (!range.is_everything()).then(|| reader.start_ns(version, &directory));
    let time = origin_ns.map(|origin_ns| range.on_clock(origin_ns));
    reader.read_events(version, time, &mut profile);
    profile.add_problems(reader.damage);
    drop(transaction);

    note_state(&mut profile, file.is_growing);
    let is_in_order = directory.is_in_order();
    let groups = directory.into_groups();
    if !groups.is_empty() {
        let threads = rayon::current_num_threads().min(MAX_CONNECTIONS);
        let mut connections = vec![database];
        connections.extend((1..threads.min(groups.len())).flat_map(|_| file.connect()));
        let file = Arc::new(PollFile::new(
            path.clone(),
            connections,
            profile.doubts.len(),
        ));
        profile.stored = Some(StoredPolls { file, groups });
    }
    if !is_in_order || version < POLLS_VERSION {
        profile.load_samples();
    }
    close_open_scopes(&mut profile);
    if let Some(origin_ns) = origin_ns {
        profile.keep_time_since(range, origin_ns);
    }
    Ok(profile)
}

/// Reads the tables of one recording.
struct RecordingReader<'a> {
    input: &'a InputFile,
    file: &'a DatabaseFile,
    database: &'a Database,
    /// The warnings about what could not be read.
    damage: Vec<String>,
}

impl<'a> RecordingReader<'a> {
    fn version(&self) -> Result<u32> {
        let mut query = self.database.prepare("PRAGMA user_version")?;
        query.query_row([], |row| row.get("user_version"))
    }

    fn all_rows(&self, table: &str) -> Result<Statement<'a>> {
        let query = format!("SELECT * FROM {table} ORDER BY rowid");
        self.database.prepare(&query)
    }

    fn note_damage(&mut self, table: &str, outcome: Result<()>) {
        if let Err(why) = outcome {
            self.damage.push(self.input.warning(format_args!(
                "the table {table} is damaged, and was read up to there: {why}"
            )));
        }
    }

    fn read_definitions(&mut self, version: u32) -> Result<Profile> {
        let mut tables = DEFINITIONS.to_vec();
        if version >= CALLS_VERSION {
            tables.extend(LATER_DEFINITIONS);
        }
        let mut profile = Profile::default();
        for (table, read_row) in tables {
            if table == OPTIONAL_TABLE && self.database.has_table(table) != Ok(true) {
                continue;
            }
            let outcome = self.read_each_row(table, read_row, &mut profile);
            if table == ESSENTIAL_TABLE {
                outcome?;
            } else {
                self.note_damage(table, outcome);
            }
        }
        Ok(profile)
    }

    fn read_each_row(&self, table: &str, read_row: RowReader, profile: &mut Profile) -> Result<()> {
        let mut query = self.all_rows(table)?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            read_row(profile, row)?;
        }
        Ok(())
    }

    fn read_directory(&mut self, version: u32, profile: &Profile) -> Directory {
        let mut directory = Directory::default();
        if version >= POLLS_VERSION {
            let outcome = directory.read_layouts(self.database, &profile.series);
            self.note_damage("layouts", outcome);
            let outcome = directory.read_chunks(self.database, self.file.bytes);
            self.note_damage("chunks", outcome);
        }
        directory
    }

    /// Returns the first moment of the recording, without loading its events.
    fn start_ns(&self, version: u32, directory: &Directory) -> u64 {
        let mut queries = vec![
            "SELECT start_ns FROM dispatches WHERE end_ns >= start_ns AND end_ns > 0",
            "SELECT start_ns FROM copies",
            "SELECT start_ns FROM scopes",
        ];
        if version < POLLS_VERSION {
            queries.push("SELECT max(end_ns - span_ns, 0) FROM samples");
        }
        let mut start_ns = directory.start_ns();
        for query in queries {
            // A damaged table gives its rows up to the damage, here as when it is read.
            let Ok(mut query) = self.database.prepare(query) else {
                continue;
            };
            let starts = query.query_map([], |row| row.get(0)).into_iter().flatten();
            start_ns = starts.map_while(Result::ok).chain(start_ns).min();
        }
        start_ns.unwrap_or(0)
    }

    fn read_events(&mut self, version: u32, time: Option<Span>, profile: &mut Profile) {
        type TableReader<'p> = fn(&mut EventReader<'p>, &mut Statement<'_>) -> Result<()>;

        let mut tables: Vec<(&str, TableReader<'_>)> = vec![
            ("dispatches", EventReader::read_dispatches),
            ("counts", EventReader::read_counts),
            ("copies", EventReader::read_copies),
            ("scopes", EventReader::read_scopes),
        ];
        if version < POLLS_VERSION {
            tables.push(("samples", EventReader::read_samples));
        } else {
            tables.push(("other_dispatches", EventReader::read_other_dispatches));
        }
        if version >= CALLS_VERSION {
            tables.push(("collectives", EventReader::read_collectives));
            tables.push(("calls", EventReader::read_calls));
        }
        let mut events = EventReader::new(profile, time);
        for (table, read) in tables {
            let query = if table == "copies" && version >= CALLS_VERSION {
                self.database.prepare(COPIES_WITH_ORIGINS)
            } else {
                self.all_rows(table)
            };
            let outcome = query.and_then(|mut query| read(&mut events, &mut query));
            self.note_damage(table, outcome);
        }
    }
}

/// Turns the facts that only the file has into the profile's own fields and warnings.
fn note_state(profile: &mut Profile, has_writer: bool) {
    profile.simulated = profile.about.remove(SIMULATED_KEY).is_some();
    if profile.about.remove(UNFINISHED_KEY).is_none() {
        return;
    }
    profile.is_growing = has_writer;
    profile.problem(if has_writer {
        "the recording is still going on; this is what it has so far"
    } else {
        "the recording was cut off; its last second may be missing"
    });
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
