//! The samples of one series after another.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use foldhash::HashMap;

use super::groups::{PollGroup, PollQuery, samples_in_memory};
use crate::model::Span;
use crate::profile::Profile;
use crate::series::{Sample, SeriesKey};

/// A [`SeriesReader`] reads about this many samples at a time, which take 80 MB.
const BATCH_SAMPLES: u64 = 2 << 20;

impl Profile {
    /// Returns a reader for the series that pass a test.
    pub fn series_reader(
        &self,
        query: PollQuery,
        is_wanted: impl Fn(&SeriesKey) -> bool,
    ) -> SeriesReader<'_> {
        let groups = self.groups_in_file(query, &|_| true);
        let mut places = vec![Vec::new(); self.series.len()];
        for (group_index, group) in groups.iter().enumerate() {
            for (position, &series) in group.series().iter().enumerate() {
                if is_wanted(&self.series[series].key) {
                    places[series].push(Place {
                        group: group_index,
                        position,
                    });
                }
            }
        }
        SeriesReader {
            profile: self,
            ends: query.ends,
            groups,
            places,
            batches: RefCell::default(),
        }
    }
}

/// Where a series is in one of its groups.
#[derive(Clone, Copy)]
struct Place {
    group: usize,
    position: usize,
}

/// The samples of some series, by their indices.
type Batch = HashMap<usize, Rc<Vec<Sample>>>;

/// Gives the samples of one series at a time. It is quickest if they are asked for in order.
pub struct SeriesReader<'a> {
    profile: &'a Profile,
    ends: Span,
    groups: Vec<PollGroup<'a>>,
    /// The places of each series that is wanted and in the file.
    places: Vec<Vec<Place>>,
    /// The latest batch, and the one before it, for a caller that goes to and fro between them.
    batches: RefCell<[Batch; 2]>,
}

/// The samples of one series, in order of time.
pub struct Samples<'a>(SamplesSource<'a>);

enum SamplesSource<'a> {
    Profile(&'a [Sample]),
    Batch(Rc<Vec<Sample>>),
}

impl Deref for Samples<'_> {
    type Target = [Sample];

    fn deref(&self) -> &[Sample] {
        match &self.0 {
            SamplesSource::Profile(samples) => samples,
            SamplesSource::Batch(samples) => samples,
        }
    }
}

impl<'a> SeriesReader<'a> {
    /// Returns the samples of the profile's series at `index`.
    pub fn samples(&self, index: usize) -> Samples<'a> {
        if self.places[index].is_empty() {
            let samples = samples_in_memory(&self.profile.series[index], self.ends);
            return Samples(SamplesSource::Profile(samples));
        }
        let mut batches = self.batches.borrow_mut();
        if !batches.iter().any(|batch| batch.contains_key(&index)) {
            batches.swap(0, 1);
            batches[0].clear();
            batches[0] = self.read_batch(&self.batch_from(index));
        }
        let samples = batches.iter().find_map(|batch| batch.get(&index));
        Samples(SamplesSource::Batch(samples.cloned().unwrap_or_default()))
    }

    /// Returns a series, and as many of the later ones in its first group as fit in a batch. They
    /// cost little more to read than the one.
    fn batch_from(&self, first: usize) -> Vec<usize> {
        let Place { group, position } = self.places[first][0];
        let mut batch = Vec::new();
        let mut samples = 0;
        for &series in &self.groups[group].series()[position..] {
            for place in &self.places[series] {
                samples += self.groups[place.group].polls();
            }
            if samples > BATCH_SAMPLES && !batch.is_empty() {
                break;
            }
            batch.push(series);
        }
        batch
    }

    fn read_batch(&self, batch: &[usize]) -> Batch {
        /// A series of the batch, in one group.
        struct Column {
            in_batch: usize,
            in_group: usize,
        }

        let mut columns_of_group: BTreeMap<usize, Vec<Column>> = BTreeMap::new();
        for (in_batch, &series) in batch.iter().enumerate() {
            for place in &self.places[series] {
                columns_of_group
                    .entry(place.group)
                    .or_default()
                    .push(Column {
                        in_batch,
                        in_group: place.position,
                    });
            }
        }
        let mut lists = vec![Vec::new(); batch.len()];
        for (&group, columns) in &columns_of_group {
            let group = &self.groups[group];
            for column in columns {
                lists[column.in_batch].reserve(group.polls() as usize);
            }
            group.visit(|poll| {
                let span = poll.span();
                let values = poll.values();
                for column in columns {
                    lists[column.in_batch].push(values.sample(column.in_group, span));
                }
            });
        }
        if columns_of_group.len() > 1 {
            for samples in &mut lists {
                samples.sort_by_key(|sample| sample.end_ns);
            }
        }
        let lists = lists.into_iter().map(Rc::new);
        batch.iter().copied().zip(lists).collect()
    }
}
