//! A thread trace's tracks. One cycle shows as one nanosecond.

use std::io::{self, Write};

use gpmu_analysis::trace::{Selection, counters, markers};
use gpmu_metrics::tensor::Axis;
use gpmu_profile::trace::Trace;

use super::grouped;
use super::writer::{Slice, Writer};

pub(super) fn write(trace: &Trace, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let label = if trace.synthetic { " (synthetic)" } else { "" };
    let run = writer.track(
        &format!("Run {}{label}, 1 ns = 1 cycle", trace.run),
        None,
        false,
    )?;
    let (texts, markers): (Vec<_>, _) = (
        trace.lines.iter().map(|line| line.shown()).collect(),
        markers::markers(trace, &Selection::default()),
    );
    let plain = |start, end, name| Slice {
        start,
        end,
        name,
        numbers: Vec::new(),
    };
    for (index, engine) in trace.engines.iter().enumerate() {
        let parent = writer.track(&format!("SE {}", engine.se), Some(run), false)?;
        let slots = grouped(
            &trace.waves,
            |wave| (usize::from(wave.engine) == index).then_some(wave.place),
            |wave| (wave.begin, wave.end),
        );
        for (place, waves) in slots {
            let mut events: Vec<_> = waves
                .iter()
                .flat_map(|&wave| &trace.waves[wave].events)
                .collect();
            events.sort_by_key(|event| event.time());
            let slices = events.into_iter().map(|&event| Slice {
                numbers: vec![
                    ("vaddr", Some(trace.line(event).pc.vaddr)),
                    ("stall", Some(event.stall().into())),
                ],
                ..plain(event.time(), event.end(), &texts[event.site() as usize])
            });
            let name = format!("SIMD {} slot {}", place.simd, place.slot);
            writer.lanes(&name, parent, slices)?;
            let own = markers
                .iter()
                .filter(|one| (one.se, one.place()) == (engine.se, place));
            writer.lanes(
                &format!("{name} markers"),
                parent,
                own.map(|one| plain(one.begin, one.end.unwrap_or(one.begin), &one.name)),
            )?;
        }
        for (cu, lives) in grouped(
            &engine.lifetimes,
            |life| Some(life.place().cu),
            |life| (life.span().start, life.span().end),
        ) {
            let lives = lives.into_iter().map(|life| engine.lifetimes[life]);
            writer.lanes(
                &format!("Waves of CU {cu}"),
                parent,
                lives.map(|life| {
                    plain(
                        life.span().start,
                        life.span().end,
                        &trace.kernels[usize::from(life.kernel())].name,
                    )
                }),
            )?;
        }
    }
    for source in counters::counters(trace).unwrap_or_default() {
        for (name, value) in source
            .derive(&[])
            .into_iter()
            .flatten()
            .filter_map(|one| Some((one.name, one.value.ok()?)))
        {
            let track = writer.track(&name, Some(run), true)?;
            let mut points = value.elements().filter_map(|(index, level)| {
                Some((source.time(&value, index[Axis::Time as usize])?, level))
            });
            points.try_for_each(|(time, level)| {
                if level.is_finite() {
                    writer.value(track, time as u64, level)
                } else {
                    Ok(())
                }
            })?;
        }
    }
    Ok(())
}
