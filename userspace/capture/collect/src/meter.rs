//! Counting events and metrics all the time. Groups that do not fit together are multiplexed.

use crate::collector::Collector;
use crate::error::Error;
use crate::event::{EventGroup, event_count};
use crate::observation::Observation;
use crate::plan::Plan;
use crate::reading::EventReading;
use crate::source::Source;

/// Open events and metrics. Dropping the meter closes them.
pub struct Meter<'a> {
    /// The user's events come first, and then those of each plan.
    collector: Collector<'a>,
    user_events: usize,
    plans: &'a [Plan],
}

impl<'a> Meter<'a> {
    /// Starts counting. All that happens after it returns is counted.
    pub fn start(
        source: &'a dyn Source,
        events: &[EventGroup],
        plans: &'a [Plan],
    ) -> Result<Self, Error> {
        let mut groups = events.to_vec();
        for plan in plans {
            groups.extend_from_slice(plan.event_groups());
        }
        Ok(Self {
            collector: Collector::start(source, groups)?,
            user_events: event_count(events),
            plans,
        })
    }

    /// Returns the values since the start or the last call: the events', and then each plan's.
    pub fn observe(&mut self) -> Result<Vec<Observation>, Error> {
        let mut readings = self.collector.read_events()?.into_iter();
        let mut observations = Vec::new();
        let user_events = self.collector.events().take(self.user_events);
        for (event, reading) in user_events.zip(&mut readings) {
            observations.push(Observation::of_event(event, reading));
        }
        for plan in self.plans {
            let plans_events = event_count(plan.event_groups());
            let plans_readings: Vec<EventReading> = readings.by_ref().take(plans_events).collect();
            observations.extend(plan.compute(&plans_readings, None).into_iter().flatten());
        }
        Ok(observations)
    }
}
