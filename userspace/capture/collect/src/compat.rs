//! Released items that have been replaced.
//!
//! The structs are hidden where they are re-exported, and not here. rustdoc leaves out the auto
//! traits of a hidden struct, which `make compat` would take for a break.
#![allow(deprecated, missing_docs)]

use gpmu_metrics::{About, Location, Quality, Status};
use pmu_core::topology::Level;

use crate::event::{Event, EventGroup};
use crate::{Collector, Error, EventReading, Meter, Observation, Plan, Pmu, Sampler, Times};

#[doc(hidden)]
#[deprecated(note = "use `select::Event`")]
pub type Part = Event;

#[doc(hidden)]
#[deprecated(note = "use `select::EventGroup`")]
pub type Bundle = EventGroup;

#[deprecated(note = "use `EventReading`")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub count: u64,
    pub times: Times,
    pub quality: Quality,
    pub reason: Option<String>,
}

impl Reading {
    pub fn value(&self) -> Option<u64> {
        EventReading::from(self).value().get()
    }

    pub fn lost_ns(&self) -> u64 {
        self.times.lost_ns()
    }

    pub fn extend(&mut self, more: Reading) {
        let mut total = EventReading::from(&*self);
        total.extend(&EventReading::from(&more));
        *self = total.into();
    }
}

impl From<&Reading> for EventReading {
    fn from(reading: &Reading) -> Self {
        Self {
            count: reading.count,
            times: reading.times,
            status: Status::from_stored(reading.quality, reading.reason.as_deref()),
        }
    }
}

impl From<EventReading> for Reading {
    fn from(reading: EventReading) -> Self {
        Self {
            count: reading.count,
            times: reading.times,
            quality: reading.status.quality(),
            reason: reading.status.reason_text(),
        }
    }
}

#[deprecated(note = "use `Observation`")]
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    pub pmu: Pmu,
    pub about: About,
    pub coordinates: Vec<(Level, u8)>,
    pub instances: usize,
    pub value: Option<f64>,
    pub quality: Quality,
    pub reason: Option<String>,
    pub times: Times,
    pub reading: Option<Reading>,
}

impl Measurement {
    pub fn of_event(part: &Part, reading: Reading) -> Self {
        let observation = Observation::of_event(part, (&reading).into());
        Self {
            coordinates: part.coordinates.clone(),
            reason: reading.reason.clone(),
            reading: Some(reading),
            ..observation.into()
        }
    }

    pub fn unavailable(pmu: Pmu, about: About, reason: String) -> Self {
        Observation::unavailable(pmu, about, gpmu_metrics::Reason::Stored(reason)).into()
    }

    pub fn at(&self, level: Level) -> Option<u8> {
        Location::from(self.coordinates.as_slice()).get(level)
    }

    pub fn place(&self) -> String {
        Location::from(self.coordinates.as_slice()).to_string()
    }
}

impl From<Observation> for Measurement {
    fn from(observation: Observation) -> Self {
        Self {
            pmu: observation.pmu,
            about: observation.about,
            coordinates: observation.location.to_vec(),
            instances: observation.instances,
            value: observation.value.get(),
            quality: observation.value.quality(),
            reason: observation.value.status().reason_text(),
            times: observation.times,
            reading: observation.reading.map(Reading::from),
        }
    }
}

fn measurements(observations: Vec<Observation>) -> Vec<Measurement> {
    observations.into_iter().map(Measurement::from).collect()
}

impl Collector<'_> {
    #[doc(hidden)]
    #[deprecated(note = "use `events`")]
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.events()
    }

    #[doc(hidden)]
    #[deprecated(note = "use `read_events`")]
    pub fn read(&mut self) -> Result<Vec<Reading>, Error> {
        Ok(self.read_events()?.into_iter().map(Reading::from).collect())
    }
}

impl Meter<'_> {
    #[doc(hidden)]
    #[deprecated(note = "use `observe`")]
    pub fn read(&mut self) -> Result<Vec<Measurement>, Error> {
        self.observe().map(measurements)
    }
}

impl Plan {
    #[doc(hidden)]
    #[deprecated(note = "use `event_groups`")]
    pub fn bundles(&self) -> &[Bundle] {
        self.event_groups()
    }

    #[doc(hidden)]
    #[deprecated(note = "use `compute`")]
    pub fn evaluate(
        &self,
        readings: &[Reading],
        duration_ns: Option<u64>,
    ) -> Vec<Vec<Measurement>> {
        let readings: Vec<EventReading> = readings.iter().map(EventReading::from).collect();
        let metrics = self.compute(&readings, duration_ns);
        metrics.into_iter().map(measurements).collect()
    }
}

impl Sampler {
    #[doc(hidden)]
    #[deprecated(note = "use `observations`")]
    pub fn latest(&self) -> Vec<Measurement> {
        measurements(self.observations())
    }
}
