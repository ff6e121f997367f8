//! The two chunks of streaming counters.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpmu_metrics::tensor::MAX_ELEMENTS;

use super::Bytes;
use crate::trace::{Run, Spm, SpmCounter};

const DERIVED_HEADER: usize = 44;

fn ticks(chunk: Bytes<'_>, at: usize, count: usize) -> Option<Vec<u64>> {
    chunk
        .records(at, 8, count)?
        .map(|stamp| stamp.long(0))
        .collect()
}

/// Counters by the hardware's numbers. The instances of one are its third axis.
pub(super) fn raw(chunk: Bytes<'_>) -> Option<Spm> {
    let (body, samples, count) = (chunk.word(20)?, chunk.word(24)?, chunk.word(28)?);
    let (ticks, mut counters) = (
        ticks(chunk, body, samples)?,
        BTreeMap::<(usize, usize), Vec<f64>>::new(),
    );
    // Each counter has values of its own, so a file cannot claim more than it holds.
    samples
        .checked_mul(count)
        .filter(|&all| samples > 0 && all <= MAX_ELEMENTS.min(chunk.0.len() / 2))?;
    for record in chunk.records(body + 8 * samples, chunk.word(32)?, count)? {
        let size = record.word(16).filter(|size| matches!(size, 2 | 4))?;
        let values = chunk
            .records(body + record.word(12)?, size, samples)?
            .map(|value| {
                value
                    .0
                    .iter()
                    .rev()
                    .fold(0.0, |sum, &byte| 256.0 * sum + f64::from(byte))
            });
        counters
            .entry((record.word(0)?, record.word(8)?))
            .or_default()
            .extend(values);
    }
    let counter = |((block, event), values): (_, Vec<f64>)| SpmCounter {
        name: format!("BLOCK{block}_EVENT{event}"),
        shape: [1, 1, values.len() / samples],
        values,
    };
    Some(Spm {
        ticks,
        counters: counters.into_iter().map(counter).collect(),
    })
}

/// The counters that Mesa has worked out, and then their components.
pub(super) fn derived(chunk: Bytes<'_>) -> Option<Spm> {
    let [samples, groups, counters, components] =
        [24, 28, 32, 36].map(|at| chunk.word(at).unwrap_or(0));
    let (ticks, mut at) = (
        ticks(chunk, DERIVED_HEADER, samples).filter(|_| samples > 0)?,
        DERIVED_HEADER + 8 * samples,
    );
    let (mut names, mut owners) = (Vec::<String>::new(), BTreeMap::new());
    for index in 0..groups + counters + components {
        let record = chunk.part(at, chunk.word(at).filter(|&size| size >= 16)?)?;
        let (head, name_length) = (record.word(4)?, record.word(8)?);
        let name = record.text(head, name_length)?;
        if (groups..groups + counters).contains(&index) {
            for component in
                record.records(head + name_length + record.word(12)?, 4, record.word(16)?)?
            {
                owners.entry(component.word(0)?).or_insert(names.len());
            }
        }
        // Several counters have a component called "Hits".
        let owner = index
            .checked_sub(groups + counters)
            .and_then(|component| names.get(*owners.get(&component)?));
        let name = owner.map_or(name.clone(), |owner| {
            format!("{}: {name}", owner.chars().take(100).collect::<String>())
        });
        names.extend((index >= groups).then_some(name));
        at += record.0.len();
    }
    let series = chunk.records(at, 8 * samples, names.len())?.map(|series| {
        series
            .0
            .chunks(8)
            .filter_map(|value| Bytes(value).long(0))
            .map(f64::from_bits)
            .collect()
    });
    Some(Spm {
        ticks,
        counters: names
            .into_iter()
            .zip(series)
            .map(|(name, values)| SpmCounter {
                name,
                shape: [1; 3],
                values,
            })
            .collect(),
    })
}

/// Both chunks of a file are of the same samples.
pub(super) fn add(run: &mut Run, spm: Spm) {
    match &mut run.spm {
        Some(known) if known.ticks.len() == spm.ticks.len() => {
            Arc::make_mut(known).counters.extend(spm.counters)
        }
        other => *other = Some(spm.into()),
    }
}
