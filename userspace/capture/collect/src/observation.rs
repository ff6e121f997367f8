//! The value of an event or a metric, for one location and one interval.

use gpmu_metrics::{About, Location, Qualified, Reason};

use crate::event::Event;
use crate::reading::EventReading;
use crate::source::{Pmu, Times};

/// The value of an event or a metric: one row of `gpmu stat`.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// The GPU.
    pub pmu: Pmu,
    /// The name and unit of the event or metric.
    pub about: About,
    /// The part of the GPU that the value is for.
    pub location: Location,
    /// How many instances of the counter that location has. A metric gives its first input's.
    pub instances: usize,
    /// The value, with its status and reason.
    pub value: Qualified,
    /// The interval, and how much of it the least counted of the counters covers.
    pub times: Times,
    /// The exact reading, if the value is an event's.
    pub reading: Option<EventReading>,
}

impl Observation {
    /// The value of an event.
    pub fn of_event(event: &Event, reading: EventReading) -> Self {
        Self {
            pmu: event.pmu,
            about: About {
                name: event.label.clone(),
                ..About::default()
            },
            location: event.location(),
            instances: event.selection.instances.len(),
            value: reading.value().map(|count| count as f64),
            times: reading.times,
            reading: Some(reading),
        }
    }

    /// A metric that has no value on the whole GPU, for this reason.
    pub fn unavailable(pmu: Pmu, about: About, reason: Reason) -> Self {
        Self {
            pmu,
            about,
            location: Location::WHOLE_GPU,
            instances: 1,
            value: Qualified::unavailable(reason),
            times: Times::default(),
            reading: None,
        }
    }
}
