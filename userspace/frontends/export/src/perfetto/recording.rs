//! The tracks of a profile's kernels, copies, scopes, calls and series.

use std::io::{self, Write};

use gpmu_profile::sampled::PollQuery;
use gpmu_profile::{Dispatch, Kind, Profile, SeriesKey};

use super::flows::Flows;
use super::grouping::group_by;
use super::writer::{Slice, TrackId, Writer};

/// The tracks at the top, under which all others are put.
struct Roots {
    host: TrackId,
    /// The track of each of the profile's GPUs.
    gpus: Vec<TrackId>,
}

pub(super) fn write(profile: &Profile, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let roots = write_roots(profile, writer)?;
    let flows = Flows::new(profile);
    write_dispatches(profile, &roots, &flows, writer)?;
    write_copies(profile, &roots, &flows, writer)?;
    write_scopes(profile, &roots, writer)?;
    write_calls(profile, &roots, &flows, writer)?;
    write_series(profile, &roots, writer)
}

fn write_roots(profile: &Profile, writer: &mut Writer<impl Write>) -> io::Result<Roots> {
    let host = writer.track("Host", None)?;
    let mut gpus = Vec::new();
    for device in &profile.gpus {
        let mut name = format!("{} {}", device.name, device.gpu.target);
        if profile.simulated {
            name.push_str(" (simulated)");
        }
        gpus.push(writer.track(&name, None)?);
    }
    Ok(Roots { host, gpus })
}

fn write_dispatches(
    profile: &Profile,
    roots: &Roots,
    flows: &Flows,
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    let dispatches = &profile.dispatches;
    let mut timed = Vec::from_iter(0..dispatches.len());
    timed.retain(|&index| dispatches[index].duration_ns().is_some());
    let queue_of = |&index: &usize| {
        let launch = profile.launch(&dispatches[index]);
        (launch.gpu, launch.queue)
    };
    let queues = group_by(&timed, queue_of, |&index| {
        dispatches[index].start_ns..dispatches[index].end_ns
    });
    for ((gpu, queue), indices) in queues {
        let slices = indices.into_iter().map(|&index| {
            dispatch_slice(profile, &dispatches[index]).ending(flows.ending_at_dispatch(index))
        });
        writer.slices(
            &format!("Queue {queue}"),
            roots.gpus[usize::from(gpu)],
            slices,
        )?;
    }
    Ok(())
}

fn dispatch_slice<'a>(profile: &'a Profile, dispatch: &Dispatch) -> Slice<'a> {
    let launch = profile.launch(dispatch);
    let name = profile.names.get(launch.name);
    Slice::new(name, dispatch.start_ns..dispatch.end_ns)
        .with("dispatch_id", Some(dispatch.id))
        .with("grid", work_items(dispatch.grid))
        .with("workgroup", work_items(launch.workgroup))
        .with("vgpr", launch.vgpr)
        .with("lds_bytes", launch.lds_bytes)
}

/// The number of work-items in a grid or a workgroup, if its size is known.
fn work_items(size: [u32; 3]) -> Option<u64> {
    let [x, y, z] = size.map(u64::from);
    let count = x.checked_mul(y)?.checked_mul(z)?;
    (count > 0).then_some(count)
}

/// A copy whose GPU is not known is shown with the host.
fn write_copies(
    profile: &Profile,
    roots: &Roots,
    flows: &Flows,
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    let copies = &profile.transfers;
    let span_of = |&index: &usize| copies[index].start_ns..copies[index].end_ns;
    let all = Vec::from_iter(0..copies.len());
    for (gpu, indices) in group_by(&all, |&index| profile.copy_origin(index).gpu, span_of) {
        let slices = indices.into_iter().map(|index| {
            let copy = &copies[*index];
            Slice::new(profile.names.get(copy.direction), span_of(index))
                .with("bytes", copy.bytes)
                .ending(flows.ending_at_copy(*index))
        });
        let parent = gpu.map_or(roots.host, |gpu| roots.gpus[usize::from(gpu)]);
        writer.slices("Copies", parent, slices)?;
    }
    Ok(())
}

fn write_calls(
    profile: &Profile,
    roots: &Roots,
    flows: &Flows,
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    let calls = &profile.calls;
    let span_of = |&index: &usize| calls[index].start_ns..calls[index].end_ns;
    let track_of = |&index: &usize| {
        let function = profile.function(&calls[index]);
        (function.tid, function.api)
    };
    let all = Vec::from_iter(0..calls.len());
    for ((tid, api), indices) in group_by(&all, track_of, span_of) {
        let slices = indices.into_iter().map(|index| {
            let function = profile.function(&calls[*index]);
            let inputs = function.inputs.map(|inputs| profile.names.get(inputs));
            Slice::new(profile.names.get(function.name), span_of(index))
                .with_text("inputs", inputs)
                .starting(flows.starting_at_call(*index))
        });
        writer.slices(&format!("Thread {tid}, {}", api.name()), roots.host, slices)?;
    }
    Ok(())
}

fn write_scopes(
    profile: &Profile,
    roots: &Roots,
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    let threads = group_by(
        &profile.scopes,
        |scope| (scope.pid, scope.tid),
        |scope| scope.start_ns..scope.end_ns,
    );
    let label_queues = profile.launches_by_label_thread();
    for ((pid, tid), scopes) in threads {
        let queue = label_queues.get(&tid);
        let track_name = match (queue, tid) {
            (Some(launch), _) => format!("Labels of queue {}", launch.queue),
            (None, 0) => format!("Process {pid}"),
            (None, _) => format!("Thread {tid}"),
        };
        let parent = queue.map_or(roots.host, |launch| roots.gpus[usize::from(launch.gpu)]);
        let slices = scopes
            .into_iter()
            .map(|scope| Slice::new(profile.names.get(scope.name), scope.start_ns..scope.end_ns));
        writer.slices(&track_name, parent, slices)?;
    }
    Ok(())
}

fn write_series(
    profile: &Profile,
    roots: &Roots,
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    let reader = profile.series_reader(PollQuery::default(), |_| true);
    for (index, series) in profile.series.iter().enumerate() {
        let parent = match series.key.gpu {
            Some(gpu) => roots.gpus[usize::from(gpu)],
            None => roots.host,
        };
        let track = writer.counter_track(&series_name(&series.key), parent)?;
        for sample in reader.samples(index).iter() {
            if let Some(value) = sample.level(series.key.kind) {
                writer.counter_value(track, sample.start_ns, value)?;
            }
        }
    }
    Ok(())
}

/// The name of a series' track, such as `sq_waves se=1 per second`.
fn series_name(key: &SeriesKey) -> String {
    let place = key.place_text();
    let mut words = vec![key.name.as_str(), &place];
    if key.kind == Kind::Counter {
        words.push("per second");
    }
    words.retain(|word| !word.is_empty());
    words.join(" ")
}
