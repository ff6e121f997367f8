//! A profile for ui.perfetto.dev.

mod waves;
mod writer;

use std::collections::BTreeMap;
use std::io::{self, Write};

use gpmu_profile::trace::Trace;
use gpmu_profile::{Kind, Profile};

use self::writer::{Slice, Writer};

/// Indices of `items`, by group and then in order of start, the longer first.
fn grouped<T, K: Ord>(
    items: &[T],
    key: impl Fn(&T) -> Option<K>,
    span: impl Fn(&T) -> (u64, u64),
) -> BTreeMap<K, Vec<usize>> {
    let mut groups: BTreeMap<K, Vec<usize>> = BTreeMap::new();
    items.iter().enumerate().for_each(|(index, item)| {
        key(item)
            .into_iter()
            .for_each(|key| groups.entry(key).or_default().push(index))
    });
    groups.values_mut().for_each(|group| {
        group.sort_by_key(|&index| {
            (
                span(&items[index]).0,
                std::cmp::Reverse(span(&items[index]).1),
            )
        })
    });
    groups
}

/// Writes kernels by queue, copies, scopes by thread, a counter track for each series, and thread traces.
pub fn write(profile: &Profile, threads: &[Trace], mut out: impl Write) -> io::Result<()> {
    let (mut trace, label) = (
        Writer::new(&mut out),
        if profile.simulated {
            " (simulated)"
        } else {
            ""
        },
    );
    let host = trace.track("Host", None, false)?;
    let gpus = profile
        .gpus
        .iter()
        .map(|device| {
            trace.track(
                &format!("{} {}{label}", device.name, device.gpu.target),
                None,
                false,
            )
        })
        .collect::<io::Result<Vec<_>>>()?;
    let queue = |one: &gpmu_profile::Dispatch| {
        one.duration_ns()
            .map(|_| (profile.launch(one).gpu, profile.launch(one).queue))
    };
    for ((gpu, queue), indices) in
        grouped(&profile.dispatches, queue, |one| (one.start_ns, one.end_ns))
    {
        let slices = indices
            .into_iter()
            .map(|index| &profile.dispatches[index])
            .map(|one| {
                let (launch, size) = (profile.launch(one), |along: [u32; 3]| {
                    along
                        .into_iter()
                        .try_fold(1u64, |all, one| all.checked_mul(one.into()))
                        .filter(|&size| size > 0)
                });
                let numbers = vec![
                    ("dispatch_id", Some(one.id.into())),
                    ("grid", size(one.grid)),
                    ("workgroup", size(launch.workgroup)),
                    ("vgpr", launch.vgpr.map(Into::into)),
                    ("lds_bytes", launch.lds_bytes.map(Into::into)),
                ];
                Slice {
                    start: one.start_ns,
                    end: one.end_ns,
                    name: profile.names.get(launch.name),
                    numbers,
                }
            });
        trace.lanes(&format!("Queue {queue}"), gpus[usize::from(gpu)], slices)?;
    }
    for indices in grouped(
        &profile.transfers,
        |_| Some(()),
        |one| (one.start_ns, one.end_ns),
    )
    .into_values()
    {
        let copies = indices.into_iter().map(|index| &profile.transfers[index]);
        trace.lanes(
            "Copies",
            host,
            copies.map(|one| Slice {
                start: one.start_ns,
                end: one.end_ns,
                name: profile.names.get(one.direction),
                numbers: vec![("bytes", one.bytes)],
            }),
        )?;
    }
    for ((pid, tid), indices) in grouped(
        &profile.scopes,
        |one| Some((one.pid, one.tid)),
        |one| (one.start_ns, one.end_ns),
    ) {
        let scopes = indices.into_iter().map(|index| &profile.scopes[index]);
        let name = if tid == 0 {
            format!("Process {pid}")
        } else {
            format!("Thread {tid}")
        };
        trace.lanes(
            &name,
            host,
            scopes.map(|one| Slice {
                start: one.start_ns,
                end: one.end_ns,
                name: profile.names.get(one.name),
                numbers: Vec::new(),
            }),
        )?;
    }
    for (key, samples) in profile
        .series
        .iter()
        .map(|series| (&series.key, &series.samples))
    {
        let name = [
            key.name.as_str(),
            &key.place_text(),
            if key.kind == Kind::Counter {
                "per second"
            } else {
                ""
            },
        ]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
        let track = trace.track(
            &name,
            Some(key.gpu.map_or(host, |gpu| gpus[usize::from(gpu)])),
            true,
        )?;
        samples
            .iter()
            .filter_map(|sample| Some((sample.start_ns, sample.level(key.kind)?)))
            .try_for_each(|(time, value)| trace.value(track, time, value))?;
    }
    threads
        .iter()
        .try_for_each(|one| waves::write(one, &mut trace))?;
    out.flush()
}
