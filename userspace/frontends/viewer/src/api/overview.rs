//! What a capture has, its summary, and how it differs from the baseline.

use gpmu_analysis::report::Report;
use gpmu_analysis::trace::{diff, summary};
use gpmu_export::sections;
use gpmu_export::table::{row, rows, show};
use serde_json::{Value, json};

use super::{Ask, MAX_COUNT, table};

pub(super) fn status(ask: &Ask<'_>) -> Value {
    let (profile, slots) = (&ask.capture.input.profile, &ask.capture.slots);
    let loaded = match slots.get(ask.run()).map(|slot| slot.poll()).transpose() {
        Ok(loaded) => loaded,
        Err(progress) => return json!({"progress": progress, "name": ask.capture.input.name}),
    };
    let trace = loaded.map(|loaded| {
        let (study, span) = (&loaded.study, loaded.study.span());
        let has_counters = study.spm.is_some() || study.engines.iter().any(|engine| !engine.perfmons.is_empty());
        let sampled = || loaded.counters().ok()?.iter().filter_map(|source| source.times.last()).map(|&end| end as u64).max();
        let span = if span.is_empty() { [0, sampled().unwrap_or(0)] } else { [span.start, span.end] };
        json!({"span": span, "has_code": study.lines.len() > 1, "has_source": !loaded.files.is_empty(), "has_waves": !study.waves.is_empty(),
            "has_lifetimes": study.engines.iter().any(|engine| !engine.lifetimes.is_empty()), "has_counters": has_counters, "is_sampled": study.samples.is_some()})
    });
    let facts = match loaded {
        Some(loaded) => row(&loaded.summary)
            .into_iter()
            .filter(|(name, value)| !value.is_null() && name != "kernels")
            .map(|(name, value)| (name.replace('_', " "), show(&name, &value)))
            .collect(),
        None => sections::summary(ask.capture.report()),
    };
    json!({
        "name": ask.capture.input.name,
        "captures": ask.session.captures.iter().map(|capture| &capture.input.name).collect::<Vec<_>>(),
        "runs": slots.iter().map(|slot| slot.run.number).collect::<Vec<_>>(),
        "run": ask.run(),
        "simulated": profile.simulated || loaded.is_some_and(|loaded| loaded.study.synthetic),
        "facts": facts,
        "trace": trace,
        "duration_ns": profile.span_ns().map(|(start, end)| end - start),
        "has_kernels": !profile.dispatches.is_empty() || !profile.code.is_empty() || loaded.is_some_and(|loaded| !loaded.study.engines.is_empty()),
    })
}

pub(super) fn summary(ask: &Ask<'_>) -> Value {
    let (overview, own) = (
        ask.loaded().ok().map(|loaded| loaded.overview()),
        ask.capture.report(),
    );
    let of_trace = Report::default().with_traces(overview.cloned().into_iter().collect(), 1);
    let mut findings: Vec<_> = of_trace.findings.iter().chain(&own.findings).collect();
    findings.truncate(12);
    // The rows of these two tables lead to their instructions.
    let lines = overview.map(|one| {
        [
            one.hotspots
                .iter()
                .map(|stat| stat.line)
                .collect::<Vec<_>>(),
            one.deps.iter().map(|wait| wait.lines.0).collect(),
        ]
    });
    let tables = sections::sections(&of_trace)
        .into_iter()
        .skip(1)
        .chain(sections::sections(own))
        .map(|section| {
            let title = section
                .title
                .split_once(": ")
                .map_or(&*section.title, |(_, what)| what);
            let mut table = table(title, &section.rows, section.hidden);
            table["lines"] = json!(
                ["instructions", "waits"]
                    .iter()
                    .position(|start| title.starts_with(start))
                    .and_then(|at| Some(&lines.as_ref()?[at]))
            );
            (table["notes"], table["sideways"]) = (json!(section.notes), json!(section.sideways));
            table
        });
    let coverage = if overview.is_some() {
        of_trace.coverage()
    } else {
        own.coverage()
    };
    json!({"findings": findings, "coverage": coverage, "problems": ([&of_trace.problems[..], &own.problems].concat()), "tables": tables.collect::<Vec<_>>()})
}

pub(super) fn compare(ask: &Ask<'_>) -> Result<Value, String> {
    let [a, b] = &ask.session.captures[..] else {
        return Err("give 'gpmu view' two captures to compare".into());
    };
    let mut changes = gpmu_analysis::diff::kernels(
        a.kernels(),
        b.kernels(),
        gpmu_analysis::diff::USUAL_THRESHOLD,
    );
    changes.truncate(MAX_COUNT);
    let mut tables = vec![table("Kernels", &rows(changes), &[])];
    let number = ask.capture.slots.get(ask.run()).map(|slot| slot.run.number);
    let [old, new] = [a, b].map(|capture| {
        capture
            .slots
            .iter()
            .find(|slot| Some(slot.run.number) == number)
            .or(capture.slots.get(capture.first))
    });
    if let Some((old, new)) = old
        .zip(new)
        .map(|(old, new)| (&old.wait().study, &new.wait().study))
    {
        let mut moved = diff::instructions(old, new);
        diff::rank(&mut moved);
        moved.truncate(100);
        let mut instructions = table(
            "Instructions, by the change in their stall; cycles for each wave",
            &rows(&moved),
            &["text_a", "latency_a", "latency_b"],
        );
        instructions["lines"] = moved.iter().map(|one| one.line).collect();
        instructions["bars"] = moved
            .iter()
            .map(|one| one.stall_change.unwrap_or(one.latency_change))
            .collect();
        tables.extend([
            table(
                "Runs",
                &rows([summary::summary(old), summary::summary(new)]),
                &["kernels"],
            ),
            instructions,
        ]);
    }
    Ok(json!(tables))
}
