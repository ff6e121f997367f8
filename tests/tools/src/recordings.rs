//! Makes long recordings by repeating a short one of eight simulated GPUs.

use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use gpmu_profile::store::Writer;
use gpmu_profile::{Dispatch, Profile, Sample, Scope};
use rusqlite::Connection;

use crate::run_once;

/// The length of the longest recordings.
pub const HOUR_NS: u64 = 3_600_000_000_000;

/// A recorder appends to its file this often.
const COMMIT_NS: u64 = 400_000_000;

/// Records a program that runs for about 20 s on each of eight simulated gfx942.
pub fn record(gpmu: &str, path: &Path) -> Result<()> {
    let script = "for gpu in 0 1 2 3 4 5 6 7; do \"$0\" sim app --gpu $gpu --steps 70 --noise 10 & \
                  done; wait";
    let mut command = Command::new(gpmu);
    command
        .args(["--sim", "8xgfx942", "record", "-o"])
        .arg(path);
    run_once(command.args(["sh", "-c", script, gpmu]))?;
    Ok(())
}

/// Returns the time from the start of a profile to its end.
pub fn span_of(profile: &Profile) -> Result<Range<u64>> {
    let (start_ns, end_ns) = profile.span_ns().context("the recording is empty")?;
    Ok(start_ns..end_ns)
}

/// Makes a recording of version 1 so many times as long, by plain SQL.
pub fn repeat_version_1(path: &Path, period_ns: u64, copies: u64) -> Result<()> {
    let database = Connection::open(path)?;
    database.execute_batch(&format!(
        "PRAGMA journal_mode = OFF;
         CREATE TEMP TABLE shifts AS
           WITH RECURSIVE copies (n) AS
             (SELECT 1 UNION ALL SELECT n + 1 FROM copies LIMIT {copies} - 1)
           SELECT n * {period_ns} AS ns FROM copies;
         CREATE TEMP TABLE first_samples AS SELECT * FROM samples;
         INSERT INTO samples
           SELECT series, end_ns + ns, span_ns, value, lost_ns, doubt
           FROM shifts CROSS JOIN first_samples;
         INSERT INTO dispatches
           SELECT NULL, launch, number, launched_ns + ns, start_ns + ns, end_ns + ns,
             grid_x, grid_y, grid_z
           FROM shifts CROSS JOIN dispatches;
         INSERT INTO scopes
           SELECT name, pid, tid, start_ns + ns, end_ns + ns FROM shifts CROSS JOIN scopes;"
    ))?;
    Ok(())
}

/// Writes so many copies of a profile one after another, in appends as a recorder makes them.
pub fn write_repeated(source: &Profile, path: &Path, copies: u64) -> Result<()> {
    let span = span_of(source)?;
    let mut writer = Writer::create(path, false)?;
    let mut batch = source.clone();
    for copy in 0..copies {
        let shift_ns = copy * (span.end - span.start);
        for start_ns in (span.start..=span.end).step_by(COMMIT_NS as usize) {
            batch.clear_events();
            add_events(source, start_ns..start_ns + COMMIT_NS, shift_ns, &mut batch);
            writer.append(&batch, &[])?;
        }
    }
    Ok(writer.finish()?)
}

/// Adds the events of `source` that end in `ends` to a batch, `shift_ns` later.
fn add_events(source: &Profile, ends: Range<u64>, shift_ns: u64, batch: &mut Profile) {
    for (series, shifted) in source.series.iter().zip(&mut batch.series) {
        let first = series
            .samples
            .partition_point(|sample| sample.end_ns < ends.start);
        let samples = series.samples[first..].iter();
        for sample in samples.take_while(|sample| sample.end_ns < ends.end) {
            shifted.samples.push(Sample {
                start_ns: sample.start_ns + shift_ns,
                end_ns: sample.end_ns + shift_ns,
                ..*sample
            });
        }
    }
    for (index, dispatch) in source.dispatches.iter().enumerate() {
        if ends.contains(&dispatch.end_ns) {
            let shifted = Dispatch {
                start_ns: dispatch.start_ns + shift_ns,
                end_ns: dispatch.end_ns + shift_ns,
                ..*dispatch
            };
            batch.add_dispatch(shifted, source.launched(index).map(|ns| ns + shift_ns));
        }
    }
    for scope in source
        .scopes
        .iter()
        .filter(|scope| ends.contains(&scope.end_ns))
    {
        batch.scopes.push(Scope {
            start_ns: scope.start_ns + shift_ns,
            end_ns: scope.end_ns + shift_ns,
            ..*scope
        });
    }
}

/// Gives the dispatches of each GPU of a recording so many different names, each as long as one of
/// PyTorch's.
pub fn give_many_names(path: &Path, count: u64) -> Result<()> {
    let database = Connection::open(path)?;
    database.execute_batch(&format!(
        "CREATE TEMP TABLE numbers AS
           WITH RECURSIVE counted (n) AS
             (SELECT 0 UNION ALL SELECT n + 1 FROM counted LIMIT {count})
           SELECT n FROM counted;
         CREATE TEMP TABLE firsts AS
           SELECT (SELECT count(*) FROM names) AS new_name,
             (SELECT count(*) FROM launches) AS new_launch;
         CREATE TEMP TABLE renamed (id INTEGER PRIMARY KEY, launch INTEGER);
         INSERT INTO renamed
           SELECT dispatches.id,
             new_launch + gpu * {count}
               + row_number() OVER (PARTITION BY gpu ORDER BY start_ns) % {count}
           FROM dispatches JOIN launches ON launches.id = launch, firsts;
         INSERT INTO names
           SELECT new_name + n, 'void at::native::elementwise_kernel_' || n ||
             '<4, float, std::array<char*, 2ul> >(int, float const*, float*)'
           FROM numbers, firsts;
         INSERT INTO launches
           SELECT new_launch + gpu * {count} + n, new_name + n, gpu, queue, pid, tid, workgroup_x,
             workgroup_y, workgroup_z, lds_bytes, scratch_bytes, vgpr, agpr, sgpr, wave
           FROM (SELECT * FROM launches GROUP BY gpu), numbers, firsts;
         UPDATE dispatches
           SET launch = (SELECT launch FROM renamed WHERE renamed.id = dispatches.id);"
    ))?;
    Ok(())
}
