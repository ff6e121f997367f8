//! The tracks of a thread trace. Perfetto has no unit for cycles, so one shows as one nanosecond.

use std::io::{self, Write};

use gpmu_analysis::trace::Selection;
use gpmu_analysis::trace::counters::{self, Counters};
use gpmu_analysis::trace::markers::{Marker, markers};
use gpmu_metrics::tensor::Tensor;
use gpmu_profile::trace::{Engine, Trace, Wave};

use super::grouping::group_by;
use super::writer::{Slice, TrackId, Writer};

pub(super) fn write(trace: &Trace, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let label = if trace.synthetic { " (synthetic)" } else { "" };
    let run_name = format!("Run {}{label}, 1 ns = 1 cycle", trace.run);
    let run_track = writer.track(&run_name, None)?;

    let run = Run {
        trace,
        texts: trace.lines.iter().map(|line| line.shown()).collect(),
        markers: markers(trace, &Selection::default()),
    };
    for (index, engine) in trace.engines.iter().enumerate() {
        let engine_track = writer.track(&format!("SE {}", engine.se), Some(run_track))?;
        run.write_wave_slots(index, engine_track, writer)?;
        run.write_cus(engine, engine_track, writer)?;
    }

    // Counters that cannot be put on a grid or evaluated are left out, and the rest is kept.
    for source in counters::sources(trace).unwrap_or_default() {
        for plot in source.derive(&[]).unwrap_or_default() {
            if let Ok(value) = &plot.value {
                let track = writer.counter_track(&plot.name, run_track)?;
                write_counter(&source, value, track, writer)?;
            }
        }
    }
    Ok(())
}

/// A trace, with what is worked out once for all its engines.
struct Run<'a> {
    trace: &'a Trace,
    /// The text of each of the trace's lines.
    texts: Vec<String>,
    markers: Vec<Marker>,
}

impl Run<'_> {
    /// Writes the instructions and the markers of each traced wave slot of the engine at an index.
    fn write_wave_slots(
        &self,
        engine: usize,
        parent: TrackId,
        writer: &mut Writer<impl Write>,
    ) -> io::Result<()> {
        let se = self.trace.engines[engine].se;
        let all_waves = self.trace.waves.iter();
        let waves = all_waves.filter(|wave| usize::from(wave.engine) == engine);
        for (place, waves) in group_by(waves, |wave| wave.place, |wave| wave.begin..wave.end) {
            let name = format!("SIMD {} slot {}", place.simd, place.slot);
            writer.slices(&name, parent, self.instruction_slices(&waves))?;

            let markers = self.markers.iter();
            let of_slot = markers.filter(|marker| marker.se == se && marker.place() == place);
            writer.slices(
                &format!("{name} markers"),
                parent,
                of_slot.map(marker_slice),
            )?;
        }
        Ok(())
    }

    /// The events of some waves, in order of time.
    fn instruction_slices<'a>(&'a self, waves: &'a [&Wave]) -> impl Iterator<Item = Slice<'a>> {
        let mut events: Vec<_> = waves.iter().flat_map(|wave| &wave.events).collect();
        events.sort_by_key(|event| event.time());
        events.into_iter().map(|&event| {
            let text = &self.texts[event.site() as usize];
            Slice::new(text, event.time()..event.end())
                .with("vaddr", Some(self.trace.line(event).pc.vaddr))
                .with("stall", Some(event.stall()))
        })
    }

    /// Writes the lifetimes of all waves on each CU of an engine.
    fn write_cus(
        &self,
        engine: &Engine,
        parent: TrackId,
        writer: &mut Writer<impl Write>,
    ) -> io::Result<()> {
        let cus = group_by(
            &engine.lifetimes,
            |life| life.place().cu,
            |life| life.span(),
        );
        for (cu, lifetimes) in cus {
            let slices = lifetimes.into_iter().map(|life| {
                let kernel = &self.trace.kernels[usize::from(life.kernel())];
                Slice::new(&kernel.name, life.span())
            });
            writer.slices(&format!("Waves of CU {cu}"), parent, slices)?;
        }
        Ok(())
    }
}

fn marker_slice(marker: &Marker) -> Slice<'_> {
    let end = marker.end.unwrap_or(marker.begin);
    Slice::new(&marker.name, marker.begin..end)
}

fn write_counter(
    source: &Counters,
    value: &Tensor,
    track: TrackId,
    writer: &mut Writer<impl Write>,
) -> io::Result<()> {
    for (_, cycle, number) in source.samples(value, None) {
        if let Some((cycle, number)) = cycle.zip(number) {
            writer.counter_value(track, cycle as u64, number)?;
        }
    }
    Ok(())
}
