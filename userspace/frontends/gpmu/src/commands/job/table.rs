//! The table of what jobs have used, with a row for each GPU or partition of each job.

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use gpmu_fleet::job::{Account, MetricMean, Summary};
use gpmu_metrics::Quality;
use gpmu_session::table::{Detail, Schema, TableId, Unit};
use gpmu_text::escape_control;

use crate::commands::non_empty;
use crate::output::{self, Format};

/// One job with up to this many GPUs is shown with a column for each, and so with all its figures.
const MOST_GPUS_SIDEWAYS: usize = 8;
/// humantime writes no time after the year 9999.
const LATEST_UNIX_S: u64 = 253_402_300_799;
/// Keeps a count from being taken for the job's total.
const METRICS_NOTE: &str =
    "the metrics are means over the sampled windows, so a count is that of one window";

pub(super) fn print(format: Format, accounts: &[Account]) -> Result<()> {
    let summaries: Vec<Summary> = accounts.iter().flat_map(Account::summaries).collect();
    let is_one_job = accounts.len() == 1;

    let mut schema = Schema::<Summary>::default();
    add_job(&mut schema, is_one_job);
    add_gpu(&mut schema);
    add_use(&mut schema);
    add_trouble(&mut schema);
    add_metrics(&mut schema, &summaries);
    add_basis(&mut schema);

    let mut table = schema.table(TableId::Plain, &summaries);
    if is_one_job && format.is_for_people() {
        if let Some(first) = summaries.first() {
            writeln!(output::stdout(), "{}\n", title(first))?;
        }
        if summaries.len() <= MOST_GPUS_SIDEWAYS {
            table = table.sideways();
        }
    }
    for summary in &summaries {
        for caveat in &summary.caveats {
            let note = format!("job {}: {caveat}", summary.job_id);
            if !table.notes.contains(&note) {
                table.notes.push(note);
            }
        }
    }
    if summaries.iter().any(|summary| !summary.metrics.is_empty()) {
        table.notes.push(METRICS_NOTE.into());
    }
    output::print_table(format, &table)
}

fn start_time(summary: &Summary) -> String {
    let since_epoch = Duration::from_secs(summary.start_unix_s.min(LATEST_UNIX_S));
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since_epoch).to_string()
}

/// Returns the line above the table of one job.
fn title(summary: &Summary) -> String {
    let mut title = format!("Job {}", summary.job_id);
    if let Some(user) = &summary.user {
        title += &format!(" of {user}");
    }
    let duration = gpmu_text::duration((summary.duration_s * 1e9) as u64);
    title += &format!(": {duration} from {}", start_time(summary));
    if !summary.has_stopped {
        title += ", still running";
    }
    escape_control(&title)
}

/// Adds the columns about the job. People read those of a single job in the title.
fn add_job(schema: &mut Schema<'_, Summary>, is_one_job: bool) {
    let shown = |detail| if is_one_job { Detail::Hidden } else { detail };
    schema
        .add("job_id", Unit::Text, |row| row.job_id.clone())
        .label("job")
        .detail(shown(Detail::Normal));
    schema
        .add("user", Unit::Name, |row| row.user.clone())
        .detail(shown(Detail::Extra));
    schema
        .add("running", Unit::Flag, |row| !row.has_stopped)
        .detail(shown(Detail::Normal));
    schema
        .add("start", Unit::Text, start_time)
        .detail(Detail::Hidden);
    schema
        .add("duration_s", Unit::Number, |row| row.duration_s)
        .label("time (s)")
        .detail(shown(Detail::Normal));
}

fn add_gpu(schema: &mut Schema<'_, Summary>) {
    schema
        .add("gpu", Unit::Identifier, |row| row.index)
        .label("GPU");
    schema
        .add("pci_address", Unit::Text, |row| row.pci_address.clone())
        .label("PCI address")
        .detail(Detail::Extra);
    schema
        .add("partition", Unit::Identifier, |row| row.partition)
        .detail(Detail::Extra);
    schema
        .add("model", Unit::Name, |row| row.model.clone())
        .detail(Detail::Extra);
    schema
        .add("uuid", Unit::Text, |row| row.uuid.clone())
        .detail(Detail::Hidden);
}

fn add_use(schema: &mut Schema<'_, Summary>) {
    schema
        .add("energy_j", Unit::Number, |row| {
            Some(row.device?.energy?.joules)
        })
        .label("energy (J)");
    schema
        .add("mean_power_w", Unit::Number, |row| {
            Some(row.device?.energy?.mean_power_w)
        })
        .label("mean (W)")
        .detail(Detail::Extra);
    schema
        .add("peak_power_w", Unit::Number, |row| row.device?.peak_power_w)
        .label("peak (W)")
        .detail(Detail::Extra);
    schema
        .add("busy_percent", Unit::Percent, |row| row.busy_percent)
        .label("busy %");
    schema
        .add("peak_vram_bytes", Unit::Bytes, |row| row.peak_vram_bytes)
        .label("peak VRAM (bytes)");
    schema
        .add("peak_temperature_c", Unit::Number, |row| {
            row.device?.peak_temperature_c
        })
        .label("peak (°C)")
        .detail(Detail::Extra);
}

fn add_trouble(schema: &mut Schema<'_, Summary>) {
    schema
        .add("throttled_power_s", Unit::Number, |row| {
            row.device?.power_throttled_s
        })
        .label("at power cap (s)")
        .detail(Detail::Extra);
    schema
        .add("throttled_thermal_s", Unit::Number, |row| {
            row.device?.thermal_throttled_s
        })
        .label("too hot (s)")
        .detail(Detail::Extra);
    schema
        .add("ecc_correctable", Unit::Number, |row| {
            row.device?.correctable
        })
        .label("correctable")
        .detail(Detail::Extra);
    schema
        .add("ecc_uncorrectable", Unit::Number, |row| {
            row.device?.uncorrectable
        })
        .label("uncorrectable");
    schema.add("resets", Unit::Number, |row| row.device?.resets);
}

/// Adds a column for each metric that any row has.
fn add_metrics<'a>(schema: &mut Schema<'a, Summary>, summaries: &'a [Summary]) {
    let mut metrics: Vec<&MetricMean> = Vec::new();
    for metric in summaries.iter().flat_map(|summary| &summary.metrics) {
        if metrics.iter().all(|known| known.name != metric.name) {
            metrics.push(metric);
        }
    }
    for MetricMean { name, unit, .. } in metrics {
        let unit = if unit == "%" {
            Unit::Percent
        } else {
            Unit::Number
        };
        schema
            .add(&format!("metric_{name}"), unit, move |row| {
                row.metrics.iter().find(|metric| metric.name == *name)?.mean
            })
            .label(name)
            .detail(Detail::Extra);
    }
    schema
        .add("windows", Unit::Number, |row| {
            row.metrics.iter().map(|metric| metric.windows).max()
        })
        .detail(Detail::Extra);
}

/// Adds the columns that say what the figures rest on.
fn add_basis(schema: &mut Schema<'_, Summary>) {
    schema
        .add("sampled_percent", Unit::Percent, |row| row.sampled_percent)
        .label("sampled %")
        .detail(Detail::Extra);
    schema
        .add("energy_source", Unit::Text, |row| {
            Some(row.device?.energy?.source.name())
        })
        .detail(Detail::Extra);
    schema
        .add("energy_status", Unit::Text, |row| {
            let energy = row.device?.energy;
            Some(
                energy
                    .map_or(Quality::Unavailable, |energy| energy.quality)
                    .name(),
            )
        })
        .detail(Detail::Hidden);
    schema
        .add("shared", Unit::Flag, |row| Some(row.device?.is_shared))
        .detail(Detail::Hidden);
    schema
        .add("reason", Unit::Sentence, |row| {
            non_empty(&row.caveats.join("; "))
        })
        .detail(Detail::Hidden);
    schema.add("simulated", Unit::Flag, |row| row.is_simulated);
}
