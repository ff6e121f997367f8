//! The counters of a whole input, in each form in which a file gives them.

use foldhash::HashMap;

use crate::import::part::{CounterColumn, CounterForm, CounterValue};
use crate::model::{ChannelCount, Count, Counter};
use crate::profile::Profile;

#[derive(Default)]
pub(super) struct CounterColumns {
    columns: Vec<CounterColumn>,
    /// The pass in which each column was first counted.
    passes: Vec<u32>,
    indices: HashMap<CounterColumn, u32>,
    last_pass: u32,
}

impl CounterColumns {
    pub(super) fn new_pass(&mut self) -> u32 {
        self.last_pass += 1;
        self.last_pass
    }

    /// Returns the index of a column, and adds the column with this pass if it is new.
    pub(super) fn add(&mut self, column: &CounterColumn, pass: u32) -> u32 {
        if let Some(&index) = self.indices.get(column) {
            return index;
        }
        let index = self.columns.len() as u32;
        self.columns.push(column.clone());
        self.passes.push(pass);
        self.indices.insert(column.clone(), index);
        index
    }

    /// Adds each counter of one dispatch to the profile once: its sum if a file gives that, or else
    /// the sum of its channels. The channels of L2 are kept too.
    pub(super) fn add_counts(
        &self,
        profile: &mut Profile,
        dispatch: u32,
        mut values: Vec<CounterValue>,
    ) {
        let column = |value: &CounterValue| &self.columns[value.column as usize];
        values.sort_by_key(|value| (&column(value).name, column(value).form));
        for forms in values.chunk_by(|a, b| column(a).name == column(b).name) {
            let best = &forms[0];
            let value = match column(best).form {
                CounterForm::Sum | CounterForm::Plain => best.value,
                CounterForm::Channel(_) => forms.iter().map(|channel| channel.value).sum(),
            };
            let counter = profile.add_counter(Counter {
                name: column(best).name.clone(),
                pass: self.passes[best.column as usize],
            });
            profile.counts.push(Count {
                dispatch,
                counter,
                value,
            });
            if !is_of_l2(&column(best).name) {
                continue;
            }
            for form in forms {
                if let CounterForm::Channel(channel) = column(form).form {
                    profile.channel_counts.push(ChannelCount {
                        dispatch,
                        counter,
                        channel,
                        value: form.value,
                    });
                }
            }
        }
    }
}

fn is_of_l2(counter: &str) -> bool {
    counter.starts_with("tcc_") || counter.starts_with("gl2c_")
}
