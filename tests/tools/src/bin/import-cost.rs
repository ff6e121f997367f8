//! `import-cost GPMU DIRECTORY`: `gpmu kernels` on rocprofv3's JSON and on its database, rocpd. The
//! inputs are written into `DIRECTORY`. The database is a real one of the corpus, with more rows.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use gpmu_corpus::Corpus;
use gpmu_test_tools::{Speedup, run_once};
use rusqlite::Connection;

const DISPATCHES: u64 = 2_000_000;
const KERNELS: u64 = 200;
const REAL_DATABASE: &str = "counters/rocpd/ck_bmm_results.db";
/// The database with counters has this many dispatches, counters, and instances of each.
const COUNTED_DISPATCHES: u64 = 20_000;
const COUNTERS: u64 = 8;
const INSTANCES: u64 = 32;

const TARGET_PEAK_MIB: f64 = 300.0;
/// A dispatch of rocpd may cost this many times as much as one of JSON.
const TARGET_COST_RATIO: f64 = 2.0;

/// Writes a `results.json` whose records have the members that rocprofv3's have.
fn write_json(path: &Path) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    write!(
        out,
        r#"{{"rocprofiler-sdk-tool":[{{"metadata":{{"pid":7}},"kernel_symbols":["#
    )?;
    for kernel in 0..KERNELS {
        let comma = if kernel == 0 { "" } else { "," };
        write!(
            out,
            r#"{comma}{{"kernel_id":{kernel},"formatted_kernel_name":"kernel_{kernel}"}}"#
        )?;
    }
    write!(out, r#"],"buffer_records":{{"kernel_dispatch":["#)?;
    for id in 1..=DISPATCHES {
        let comma = if id == 1 { "" } else { "," };
        let start_ns = 63_857_982_592_000 + 5000 * id;
        let end_ns = start_ns + 2000 + id % 977;
        let kernel = id % KERNELS;
        write!(
            out,
            concat!(
                r#"{comma}{{"size":184,"kind":11,"operation":2,"thread_id":908,"#,
                r#""correlation_id":{{"internal":{id},"external":0}},"#,
                r#""start_timestamp":{start_ns},"end_timestamp":{end_ns},"#,
                r#""dispatch_info":{{"size":72,"agent_id":{{"handle":37946}},"#,
                r#""queue_id":{{"handle":16}},"kernel_id":{kernel},"dispatch_id":{id},"#,
                r#""private_segment_size":0,"group_segment_size":0,"#,
                r#""workgroup_size":{{"x":512,"y":1,"z":1}},"#,
                r#""grid_size":{{"x":51200,"y":1,"z":1}}}},"#,
                r#""stream_id":{{"handle":0}}}}"#
            ),
            comma = comma,
            id = id,
            start_ns = start_ns,
            end_ns = end_ns,
            kernel = kernel
        )?;
    }
    write!(out, "]}}}}]}}")?;
    out.into_inner()?.sync_all()?;
    Ok(())
}

/// Copies the real database, and adds dispatches that are like its first. Each has `counters`.
fn write_database(original: &Path, path: &Path, dispatches: u64, counters: u64) -> Result<()> {
    fs::write(path, fs::read(original)?)?;
    let database = Connection::open(path)?;
    let query = "SELECT value FROM rocpd_metadata WHERE tag = 'uuid'";
    let uuid: String = database.query_row(query, [], |row| row.get(0))?;
    database.execute_batch(&format!(
        "PRAGMA journal_mode = OFF;
         CREATE TEMP TABLE numbers AS
           WITH RECURSIVE counted (n) AS
             (SELECT 1 UNION ALL SELECT n + 1 FROM counted LIMIT {dispatches})
           SELECT n, n + (SELECT max(id) FROM rocpd_event) AS event FROM counted;
         CREATE TEMP TABLE first AS SELECT * FROM rocpd_kernel_dispatch ORDER BY start DESC LIMIT 1;
         INSERT INTO rocpd_event{uuid} (id, category_id, stack_id, parent_stack_id, correlation_id)
           SELECT event, category_id, event, 0, 0
           FROM first JOIN rocpd_event ON rocpd_event.id = event_id CROSS JOIN numbers;
         INSERT INTO rocpd_kernel_dispatch{uuid} (
             nid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, stream_id, start, end,
             private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y,
             workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, region_name_id, event_id)
           SELECT nid, pid, tid, agent_id, kernel_id, dispatch_id + n, queue_id, stream_id,
             end + 5000 * n, end + 5000 * n + 2000 + n % 977, private_segment_size,
             group_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z,
             grid_size_x, grid_size_y, grid_size_z, region_name_id, event
           FROM first CROSS JOIN numbers;
         INSERT INTO rocpd_info_pmc{uuid} (nid, pid, name, symbol)
           SELECT nid, pid, 'SQ_COUNTER_' || n, '' FROM first CROSS JOIN numbers LIMIT {counters};
         CREATE TEMP TABLE instances AS
           SELECT rocpd_info_pmc.id FROM rocpd_info_pmc
           CROSS JOIN (SELECT n FROM numbers LIMIT {INSTANCES});
         INSERT INTO rocpd_pmc_event{uuid} (event_id, pmc_id, value)
           SELECT event, instances.id, n FROM numbers CROSS JOIN instances;"
    ))?;
    Ok(())
}

fn kernels(gpmu: &str, input: &Path) -> Command {
    let mut command = Command::new(gpmu);
    command.args(["--format", "csv", "kernels"]).arg(input);
    command.stderr(Stdio::null());
    command
}

fn megabytes(path: &Path) -> Result<u64> {
    Ok(path.metadata()?.len() / 1_000_000)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, directory] = &arguments[..] else {
        bail!("usage: import-cost GPMU DIRECTORY");
    };
    let corpus = Corpus::find().context("this benchmark needs the corpus; set GPMU_CORPUS")?;
    let original = corpus.path(REAL_DATABASE);
    let folder = tempfile::tempdir_in(directory)?;
    let json = folder.path().join("results.json");
    let database = folder.path().join("results.db");
    let counted = folder.path().join("counted.db");
    write_json(&json)?;
    write_database(&original, &database, DISPATCHES, 0)?;
    write_database(&original, &counted, COUNTED_DISPATCHES, COUNTERS)?;

    println!("{DISPATCHES} dispatches");
    let of_json = run_once(&mut kernels(gpmu, &json))?;
    println!(
        "  {} MB of JSON: {:.2} s, {:.0} MiB (target {TARGET_PEAK_MIB})",
        megabytes(&json)?,
        of_json.seconds,
        of_json.peak_mib
    );
    let of_database = run_once(&mut kernels(gpmu, &database))?;
    let ratio = Speedup::measure(|| {
        let json_seconds = run_once(&mut kernels(gpmu, &json))?.seconds;
        Ok(run_once(&mut kernels(gpmu, &database))?.seconds / json_seconds)
    })?;
    println!(
        "  {} MB of rocpd: {:.2} s, {:.0} MiB; against JSON {} (target {TARGET_COST_RATIO})",
        megabytes(&database)?,
        of_database.seconds,
        of_database.peak_mib,
        ratio.as_factor()
    );

    let of_counters = run_once(kernels(gpmu, &counted).arg("--counters"))?;
    let rows = of_counters.output.lines().skip(1).count() as u64;
    ensure!(rows == COUNTERS, "the database gave {rows} counters");
    println!(
        "  {} MB of rocpd, with {COUNTERS} counters of {COUNTED_DISPATCHES} dispatches: {:.2} s, \
         and {} bytes of temporary files (target: its own size)",
        megabytes(&counted)?,
        of_counters.seconds,
        of_counters.written_bytes
    );
    let targets_met = of_json.peak_mib < TARGET_PEAK_MIB
        && ratio.median <= TARGET_COST_RATIO
        && of_database.written_bytes <= database.metadata()?.len()
        && of_counters.written_bytes <= counted.metadata()?.len();
    ensure!(targets_met, "a target was missed");
    Ok(())
}
