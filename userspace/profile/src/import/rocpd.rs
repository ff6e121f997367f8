//! rocprofv3's database, through its views. The table of processes holds the whole environment, so it is not read.

use foldhash::HashMap;
use rusqlite::Row;

use super::agents;
use super::run::{Counted, Run};
use crate::input::Entry;
use crate::store::sql::Database;
use crate::{Dispatch, Launch};

fn number(row: &Row<'_>, names: &[&str]) -> Option<u64> {
    names.iter().find_map(|&name| row.get(name).ok())
}

fn text(row: &Row<'_>, names: &[&str]) -> String {
    names.iter().find_map(|&name| row.get(name).ok()).unwrap_or_default()
}

fn times(row: &Row<'_>) -> [u64; 2] {
    number(row, &["start"])
        .zip(number(row, &["end"]))
        .filter(|(start, end)| start <= end)
        .unwrap_or_default()
        .into()
}

/// The views of kernels and of counters name the same things differently.
fn dispatch(run: &mut Run, entry: &Entry, row: &Row<'_>) -> Dispatch {
    let small = |names: &[&str]| number(row, names).map(|value| value as u32);
    let along = |what: &str| {
        ["x", "y", "z"]
            .map(|axis| small(&[&format!("{what}_{axis}"), &format!("{what}_size_{axis}")]).unwrap_or(0))
    };
    let [queue, pid, tid, id, correlation] =
        ["queue_id", "pid", "tid", "dispatch_id", "stack_id"].map(|name| small(&[name]).unwrap_or(0));
    let launch = Launch {
        name: run.profile.names.add(&text(row, &["kernel_name", "name"])),
        gpu: run.agent(entry, number(row, &["agent_log_index"]).unwrap_or(0)),
        queue,
        pid,
        tid,
        workgroup: along("workgroup"),
        lds_bytes: small(&["lds_size", "lds_block_size"]),
        scratch_bytes: small(&["scratch_size"]),
        vgpr: small(&["vgpr_count"]),
        agpr: small(&["accum_vgpr_count"]),
        sgpr: small(&["sgpr_count"]),
        wave: None,
    };
    let [start_ns, end_ns] = times(row);
    Dispatch {
        start_ns,
        end_ns,
        launch: run.profile.add_launch(launch),
        id,
        correlation,
        grid: along("grid"),
    }
}

pub(super) fn import(run: &mut Run, entry: &Entry) -> Result<(), String> {
    let database = Database::open(&entry.path)?;
    let agents = database.each("SELECT extdata FROM rocpd_info_agent", |row| {
        let properties =
            agents::from_json(&serde_json::from_str(&text(row, &["extdata"])).unwrap_or_default());
        agents::add(run, entry, &properties, &["logical_node_id"]);
        Ok(())
    });
    agents.map_err(|why| format!("it is neither a recording nor a database of rocprofv3 ({why})"))?;
    let first = run.profile.dispatches.len();
    database.each("SELECT * FROM kernels", |row| {
        let dispatch = dispatch(run, entry, row);
        run.profile.add_dispatch(dispatch, None);
        Ok(())
    })?;
    run.drop_if_repeated(first);
    database.each("SELECT * FROM memory_copies", |row| {
        run.add_transfer(&text(row, &["name"]), times(row), number(row, &["size"]));
        Ok(())
    })?;
    database.each(
        "SELECT category, name, pid, tid, stack_id, start, \"end\", extdata FROM regions",
        |row| {
            let extra: serde_json::Value = serde_json::from_str(&text(row, &["extdata"])).unwrap_or_default();
            let name = extra["message"].as_str().map_or_else(|| text(row, &["name"]), Into::into);
            run.add_call(
                &text(row, &["category"]),
                &name,
                ["pid", "tid", "stack_id"].map(|id| number(row, &[id]).unwrap_or(0) as u32),
                times(row),
            );
            Ok(())
        },
    )?;
    let (pass, mut counted, mut positions) = (run.new_pass(), Vec::new(), HashMap::default());
    database.each("SELECT * FROM counters_collection", |row| {
        let position =
            *positions.entry([number(row, &["pid"]), number(row, &["dispatch_id"])]).or_insert_with(|| {
                counted.push(Counted { dispatch: dispatch(run, entry, row), values: Vec::new() });
                counted.len() - 1
            });
        counted[position].values.push((run.counter(&text(row, &["counter_name"]), pass), row.get("value")?));
        Ok(())
    })?;
    if !counted.is_empty() {
        run.join(counted, true);
    }
    Ok(())
}
