//! The tracks of a profile's kernels, copies, scopes and series.

use std::io::{self, Write};

use gpmu_profile::sampled::PollQuery;
use gpmu_profile::{Dispatch, Kind, Profile, SeriesKey, Transfer};

use super::grouping::{group_by, sort_by_span};
use super::writer::{Slice, TrackId, Writer};

/// The tracks at the top, under which all others are put.
struct Roots {
    host: TrackId,
    /// The track of each of the profile's GPUs.
    gpus: Vec<TrackId>,
}

pub(super) fn write(profile: &Profile, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let roots = write_roots(profile, writer)?;
    write_dispatches(profile, &roots, writer)?;
    write_copies(profile, &roots, writer)?;
    write_scopes(profile, &roots, writer)?;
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
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    let dispatches = profile.dispatches.iter();
    let timed = dispatches.filter(|dispatch| dispatch.duration_ns().is_some());
    let queue_of = |dispatch: &Dispatch| {
        let launch = profile.launch(dispatch);
        (launch.gpu, launch.queue)
    };
    let queues = group_by(timed, queue_of, |dispatch| {
        dispatch.start_ns..dispatch.end_ns
    });
    for ((gpu, queue), dispatches) in queues {
        let slices = dispatches
            .iter()
            .map(|dispatch| dispatch_slice(profile, dispatch));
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

fn write_copies(
    profile: &Profile,
    roots: &Roots,
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    let mut copies: Vec<&Transfer> = profile.transfers.iter().collect();
    sort_by_span(&mut copies, |copy| copy.start_ns..copy.end_ns);
    let slices = copies.into_iter().map(|copy| {
        let direction = profile.names.get(copy.direction);
        Slice::new(direction, copy.start_ns..copy.end_ns).with("bytes", copy.bytes)
    });
    writer.slices("Copies", roots.host, slices)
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
    for ((pid, tid), scopes) in threads {
        let track_name = match tid {
            0 => format!("Process {pid}"),
            _ => format!("Thread {tid}"),
        };
        let slices = scopes
            .into_iter()
            .map(|scope| Slice::new(profile.names.get(scope.name), scope.start_ns..scope.end_ns));
        writer.slices(&track_name, roots.host, slices)?;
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
