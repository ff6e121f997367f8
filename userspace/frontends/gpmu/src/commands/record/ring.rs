//! `gpmu record --ring`: only the latest samples are kept, and they are written when something happens.

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_profile::{Kind, Profile};

use super::{Recorder, TICK};
use crate::child::Trigger;
use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Flight recorder")]
pub(super) struct Settings {
    /// Keep only so much of the counters and the telemetry, and write it on SIGUSR1, on a condition and at the end
    #[arg(long, value_name = "SECONDS", value_parser = crate::time::seconds, conflicts_with_all = ["tracer", "mode", "hosted"])]
    pub(super) ring: Option<Duration>,
    /// The conditions: throttle, never, or a sensor and a limit, such as 'power_w>300'
    #[arg(long, value_name = "CONDITION", value_parser = condition, value_delimiter = ',', default_value = "throttle", requires = "ring")]
    when: Vec<Condition>,
}

/// A reading of the sensors that start with a name is above a limit, or below it.
#[derive(Clone)]
struct Condition {
    name: String,
    is_above: bool,
    limit: f64,
}

fn condition(text: &str) -> Result<Condition, String> {
    let text = text.trim().to_lowercase();
    let is_sensor = |name: &str| super::readings::names().any(|known| known == name);
    match (
        text.as_str(),
        text.split_once(['>', '<'])
            .map(|(name, limit)| (name.trim(), limit.trim().parse::<f64>())),
    ) {
        ("throttle" | "throttled", _) => Ok(Condition {
            name: "throttled_".into(),
            is_above: true,
            limit: 0.0,
        }),
        ("never", _) => Ok(Condition {
            name: String::new(),
            is_above: true,
            limit: f64::INFINITY,
        }),
        (_, Some((name, Ok(limit)))) if is_sensor(name) => Ok(Condition {
            name: name.into(),
            is_above: text.contains('>'),
            limit,
        }),
        _ => Err(format!(
            "give throttle, never, or a limit such as 'power_w>300' on one of: {}",
            Vec::from_iter(super::readings::names()).join(", ")
        )),
    }
}

/// For each series and condition that has held, when it last did.
#[derive(Default)]
struct Watch(HashMap<(usize, usize), Instant>);

impl Watch {
    /// A condition that holds now, and has not for so long.
    fn check(
        &mut self,
        profile: &Profile,
        conditions: &[Condition],
        quiet: Duration,
    ) -> Option<String> {
        let mut found = None;
        for (index, series) in profile
            .series
            .iter()
            .enumerate()
            .filter(|(_, series)| series.key.kind == Kind::Sensor)
        {
            let (name, Some(value)) = (
                &series.key.name,
                series.samples.last().map(|sample| sample.value),
            ) else {
                continue;
            };
            let holds = |one: &Condition| {
                name.starts_with(&one.name)
                    && if one.is_above {
                        value > one.limit
                    } else {
                        value < one.limit
                    }
            };
            for (number, _) in conditions.iter().enumerate().filter(|(_, one)| holds(one)) {
                let is_new = self
                    .0
                    .insert((index, number), Instant::now())
                    .is_none_or(|last| last.elapsed() > quiet.max(3 * TICK));
                found = found.or(is_new.then(|| format!("{name} is {value}")));
            }
        }
        found
    }
}

fn trim(profile: &mut Profile, length: Duration) {
    let oldest = gpmu_scope::now_ns().saturating_sub(length.as_nanos() as u64);
    for series in &mut profile.series {
        series.samples.drain(
            ..series
                .samples
                .partition_point(|sample| sample.end_ns < oldest),
        );
    }
}

fn write(
    profile: &mut Profile,
    length: Duration,
    path: &Path,
    force: bool,
    why: &str,
) -> Result<()> {
    trim(profile, length);
    profile.about.insert("trigger".into(), why.into());
    gpmu_profile::store::save(profile, path, force)?;
    output::say(format_args!("{why}: wrote {}", path.display()));
    Ok(())
}

pub(super) fn run(mut recorder: Recorder<'_>, length: Duration, path: &Path) -> Result<ExitCode> {
    let (arguments, trigger, mut watch) = (recorder.arguments, Trigger::new()?, Watch::default());
    let (stem, mut run) = (
        path.file_stem().unwrap_or_default().to_string_lossy(),
        recorder.start_program()?,
    );
    let mut names = (1..)
        .map(|number| path.with_file_name(format!("{stem}-{number}.gpmu")))
        .filter(|name| !name.exists())
        .take(arguments.capture.max_captures);
    output::say(format_args!(
        "keeping the last {length:?}; to write it, run: kill -USR1 {}",
        std::process::id()
    ));
    let mut trimmed = Instant::now();
    let status = loop {
        if let Some(status) = run.wait(Some(Instant::now() + TICK / 2))? {
            break status;
        }
        recorder.gather();
        let held = watch.check(&recorder.profile, &arguments.ring.when, length);
        match held
            .or(trigger.take().then(|| "SIGUSR1 came".into()))
            .map(|why| (names.next(), why))
        {
            // A full disk should not end the program that is being watched.
            Some((Some(name), why)) => write(&mut recorder.profile, length, &name, false, &why)
                .unwrap_or_else(|error| output::warn(format!("{error:#}"))),
            Some((None, why)) => {
                output::warn(format!("{why}, but --max-captures has been reached"))
            }
            None => {}
        }
        if trimmed.elapsed() > length / 16 {
            trimmed = Instant::now();
            trim(&mut recorder.profile, length);
        }
    };
    recorder.conclude();
    write(
        &mut recorder.profile,
        length,
        path,
        arguments.force,
        "the recording ended",
    )
    .map(|()| status)
}
