//! Inserts the records of a profile into the tables of a recording.
//!
//! A profile has two kinds of table. *Definitions*, such as GPUs and names, only grow, so each
//! append inserts the rows that are new. *Events*, such as dispatches and samples, are cleared by
//! the recorder after each append, so all of their rows are new.

use rusqlite::{Result, Transaction, params};

use super::schema::SIMULATED_KEY;
use crate::model::{Name, Scope};
use crate::profile::Profile;

/// The number of rows of each table that are in the file.
#[derive(Clone, Copy, Default)]
pub(super) struct RowCounts {
    problems: usize,
    gpus: usize,
    names: usize,
    launches: usize,
    functions: usize,
    dispatches: usize,
    counters: usize,
    series: usize,
    quality_notes: usize,
    code_objects: usize,
}

/// Inserts all that is new in a profile but its scopes and samples, and returns the new counts of
/// rows.
pub(super) fn insert_new_rows(
    sql: &Transaction<'_>,
    profile: &Profile,
    written: RowCounts,
) -> Result<RowCounts> {
    update_facts(sql, profile)?;
    insert_problems(sql, profile, written.problems)?;
    insert_gpus(sql, profile, written.gpus)?;
    insert_names(sql, profile, written.names)?;
    insert_launches(sql, profile, written.launches)?;
    insert_functions(sql, profile, written.functions)?;
    insert_counters(sql, profile, written.counters)?;
    insert_series(sql, profile, written.series)?;
    insert_quality_notes(sql, profile, written.quality_notes)?;
    insert_code_objects(sql, profile, written.code_objects)?;

    insert_dispatches(sql, profile, written.dispatches)?;
    insert_counts(sql, profile, written.dispatches)?;
    insert_collectives(sql, profile, written.dispatches)?;
    insert_copies(sql, profile)?;
    insert_calls(sql, profile)?;
    insert_kernel_totals(sql, profile)?;
    insert_other_dispatches(sql, profile)?;
    Ok(RowCounts {
        problems: profile.problems.len(),
        gpus: profile.gpus.len(),
        names: profile.names.count(),
        launches: profile.launches.len(),
        functions: profile.functions.len(),
        dispatches: written.dispatches + profile.dispatches.len(),
        counters: profile.counters.len(),
        series: profile.series.len(),
        quality_notes: profile.doubts.len(),
        code_objects: profile.code.len(),
    })
}

/// Turns the model's 0 for unknown into NULL.
fn nonzero<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

fn update_facts(sql: &Transaction<'_>, profile: &Profile) -> Result<()> {
    let mut upsert = sql.prepare_cached(
        "INSERT INTO about (key, value) VALUES (?1, ?2)
         ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2",
    )?;
    for (key, value) in &profile.about {
        upsert.execute([key, value])?;
    }
    if profile.simulated {
        upsert.execute([SIMULATED_KEY, "true"])?;
    }
    Ok(())
}

fn insert_problems(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    for problem in profile.problems.iter().skip(first) {
        sql.execute("INSERT INTO problems (text) VALUES (?)", [problem])?;
    }
    Ok(())
}

fn insert_gpus(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    for (id, device) in profile.gpus.iter().enumerate().skip(first) {
        sql.execute(
            "INSERT INTO gpus (id, name, arch, product) VALUES (?, ?, ?, ?)",
            params![id, device.name, device.gpu.target, device.product],
        )?;
        let mut insert =
            sql.prepare("INSERT INTO constants (gpu, name, value, source) VALUES (?, ?, ?, ?)")?;
        for (name, constant) in device.gpu.constants() {
            insert.execute(params![id, name, constant.value, constant.source])?;
        }
    }
    Ok(())
}

fn insert_names(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    let mut insert = sql.prepare_cached("INSERT INTO names (id, text) VALUES (?, ?)")?;
    for id in first..profile.names.count() {
        insert.execute(params![id, profile.names.get(Name(id as u32))])?;
    }
    Ok(())
}

fn insert_launches(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    let mut insert = sql.prepare_cached(
        "INSERT INTO launches (
           id, name, gpu, queue, pid, tid, workgroup_x, workgroup_y, workgroup_z,
           lds_bytes, scratch_bytes, vgpr, agpr, sgpr, wave)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    for (id, launch) in profile.launches.iter().enumerate().skip(first) {
        let [workgroup_x, workgroup_y, workgroup_z] = launch.workgroup.map(nonzero);
        insert.execute(params![
            id,
            launch.name.0,
            launch.gpu,
            launch.queue,
            nonzero(launch.pid),
            nonzero(launch.tid),
            workgroup_x,
            workgroup_y,
            workgroup_z,
            launch.lds_bytes,
            launch.scratch_bytes,
            launch.vgpr,
            launch.agpr,
            launch.sgpr,
            launch.wave,
        ])?;
    }
    Ok(())
}

fn insert_functions(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    let mut insert = sql.prepare_cached(
        "INSERT INTO functions (id, api, name, inputs, pid, tid) VALUES (?, ?, ?, ?, ?, ?)",
    )?;
    for (id, function) in profile.functions.iter().enumerate().skip(first) {
        insert.execute(params![
            id,
            function.api.name(),
            function.name.0,
            function.inputs.map(|Name(inputs)| inputs),
            nonzero(function.pid),
            nonzero(function.tid),
        ])?;
    }
    Ok(())
}

fn insert_counters(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    let mut insert =
        sql.prepare_cached("INSERT INTO counters (id, name, pass) VALUES (?, ?, ?)")?;
    for (id, counter) in profile.counters.iter().enumerate().skip(first) {
        insert.execute(params![id, counter.name, counter.pass])?;
    }
    Ok(())
}

fn insert_series(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    let mut insert = sql.prepare_cached(
        "INSERT INTO series (id, gpu, kind, name, pass, place, instances)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
    )?;
    for (id, series) in profile.series.iter().enumerate().skip(first) {
        let key = &series.key;
        insert.execute(params![
            id,
            key.gpu,
            key.kind.name(),
            key.name,
            key.pass,
            key.place_text(),
            key.instances,
        ])?;
    }
    Ok(())
}

fn insert_quality_notes(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    for (id, note) in profile.doubts.iter().enumerate().skip(first) {
        sql.execute(
            "INSERT INTO doubts (id, status, reason) VALUES (?, ?, ?)",
            params![id, note.quality.name(), note.reason],
        )?;
    }
    Ok(())
}

fn insert_code_objects(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    for object in profile.code.iter().skip(first) {
        sql.execute(
            "INSERT INTO code_objects (sha256, origin, elf) VALUES (?, ?, ?)",
            params![object.checksum, object.origin, object.bytes()],
        )?;
        let mut insert = sql.prepare_cached(
            "INSERT INTO compiled_kernels (
               sha256, arch, symbol, workgroup, lds_bytes, scratch_bytes)
             VALUES (?, ?, ?, ?, ?, ?)",
        )?;
        for kernel in &object.kernels {
            insert.execute(params![
                object.checksum,
                object.chip,
                kernel.symbol,
                kernel.resources.workgroup,
                kernel.resources.lds_bytes,
                kernel.scratch_bytes,
            ])?;
        }
    }
    Ok(())
}

/// `first_id` is the id in the file of the profile's first dispatch.
fn insert_dispatches(sql: &Transaction<'_>, profile: &Profile, first_id: usize) -> Result<()> {
    let mut insert = sql.prepare_cached(
        "INSERT INTO dispatches (
           id, launch, number, launched_ns, start_ns, end_ns, grid_x, grid_y, grid_z)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    for (index, dispatch) in profile.dispatches.iter().enumerate() {
        let has_times = dispatch.end_ns != 0;
        let [grid_x, grid_y, grid_z] = dispatch.grid.map(nonzero);
        insert.execute(params![
            first_id + index,
            dispatch.launch,
            dispatch.id,
            profile.launched(index),
            has_times.then_some(dispatch.start_ns),
            has_times.then_some(dispatch.end_ns),
            grid_x,
            grid_y,
            grid_z,
        ])?;
    }
    Ok(())
}

/// `first_id` is the id in the file of the profile's first dispatch.
fn insert_counts(sql: &Transaction<'_>, profile: &Profile, first_id: usize) -> Result<()> {
    let mut insert =
        sql.prepare_cached("INSERT INTO counts (dispatch, counter, value) VALUES (?, ?, ?)")?;
    for count in &profile.counts {
        let dispatch = first_id + count.dispatch as usize;
        insert.execute(params![dispatch, count.counter, count.value])?;
    }
    Ok(())
}

/// `first_id` is the id in the file of the profile's first dispatch.
fn insert_collectives(sql: &Transaction<'_>, profile: &Profile, first_id: usize) -> Result<()> {
    let mut insert = sql
        .prepare_cached("INSERT INTO collectives (dispatch, operation, ranks) VALUES (?, ?, ?)")?;
    for collective in &profile.collectives {
        let dispatch = first_id + collective.dispatch as usize;
        insert.execute(params![
            dispatch,
            collective.operation.0,
            collective.group.0
        ])?;
    }
    Ok(())
}

fn insert_copies(sql: &Transaction<'_>, profile: &Profile) -> Result<()> {
    let mut insert = sql.prepare_cached(
        "INSERT INTO copies (direction, start_ns, end_ns, bytes) VALUES (?, ?, ?, ?)",
    )?;
    let mut insert_origin = sql.prepare_cached(
        "INSERT INTO copy_origins (copy, gpu, tid, launched_ns) VALUES (?, ?, ?, ?)",
    )?;
    for (index, copy) in profile.transfers.iter().enumerate() {
        let Name(direction) = copy.direction;
        let row = insert.insert(params![direction, copy.start_ns, copy.end_ns, copy.bytes])?;
        let origin = profile.copy_origin(index);
        let tid = nonzero(origin.tid);
        insert_origin.execute(params![row, origin.gpu, tid, origin.launched_ns])?;
    }
    Ok(())
}

fn insert_calls(sql: &Transaction<'_>, profile: &Profile) -> Result<()> {
    let mut insert =
        sql.prepare_cached("INSERT INTO calls (function, start_ns, end_ns) VALUES (?, ?, ?)")?;
    for call in &profile.calls {
        insert.execute(params![call.function, call.start_ns, call.end_ns])?;
    }
    Ok(())
}

fn insert_kernel_totals(sql: &Transaction<'_>, profile: &Profile) -> Result<()> {
    let mut insert = sql.prepare_cached(
        "INSERT INTO kernel_totals (name, calls, total_ns, min_ns, max_ns, stddev_ns)
         VALUES (?, ?, ?, ?, ?, ?)",
    )?;
    for total in &profile.kernel_totals {
        insert.execute(params![
            total.name.0,
            total.calls,
            total.total_ns,
            total.min_ns,
            total.max_ns,
            total.stddev_ns,
        ])?;
    }
    Ok(())
}

fn insert_other_dispatches(sql: &Transaction<'_>, profile: &Profile) -> Result<()> {
    let mut insert = sql.prepare_cached(
        "INSERT INTO other_dispatches (name, gpu, start_ns, end_ns) VALUES (?, ?, ?, ?)",
    )?;
    for other in &profile.other_dispatches {
        insert.execute(params![
            other.name.0,
            other.gpu,
            other.start_ns,
            other.end_ns
        ])?;
    }
    Ok(())
}

/// Fills the constant tables with which the view `samples` unpacks a record.
pub(super) fn insert_constant_tables(sql: &Transaction<'_>) -> Result<()> {
    /// The exponent of a double has 11 bits. With the exponent 1, its mantissa counts in units of
    /// the least double, and each higher exponent doubles that unit.
    const EXPONENTS: u32 = 1 << 11;

    let mut insert = sql.prepare("INSERT INTO bytes (n, byte) VALUES (?, ?)")?;
    for byte in 0..=u8::MAX {
        insert.execute(params![byte, [byte]])?;
    }
    let mut insert = sql.prepare("INSERT INTO exponents (exponent, factor) VALUES (?, ?)")?;
    let mut factor = f64::from_bits(1);
    for exponent in 0..EXPONENTS {
        insert.execute(params![exponent, factor])?;
        if exponent >= 1 {
            factor *= 2.0;
        }
    }
    Ok(())
}

/// Inserts the scopes that have `ended`, and replaces the ones that are `open`.
///
/// The open scopes are always the last rows of their table, from `first_open_row` on, and have no
/// end. The function returns the row at which they start afterwards.
pub(super) fn update_scopes(
    sql: &Transaction<'_>,
    ended: &[Scope],
    open: &[Scope],
    first_open_row: Option<i64>,
) -> Result<i64> {
    if let Some(row) = first_open_row {
        sql.execute("DELETE FROM scopes WHERE rowid >= ?", [row])?;
    }
    let mut insert = sql.prepare_cached(
        "INSERT INTO scopes (name, pid, tid, start_ns, end_ns) VALUES (?, ?, ?, ?, ?)",
    )?;
    let mut insert_scope = |scope: &Scope, end_ns: Option<u64>| {
        insert.execute((scope.name.0, scope.pid, scope.tid, scope.start_ns, end_ns))
    };
    for scope in ended {
        insert_scope(scope, Some(scope.end_ns))?;
    }
    let query = "SELECT coalesce(max(rowid), 0) + 1 FROM scopes";
    let next_row = sql.query_row(query, [], |row| row.get(0))?;
    for scope in open {
        insert_scope(scope, None)?;
    }
    Ok(next_row)
}
