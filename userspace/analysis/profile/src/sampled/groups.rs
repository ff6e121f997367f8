//! The series that were read together, poll by poll.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use foldhash::HashMap;

use crate::model::Span;
use crate::polls::PollValues;
use crate::polls::layout::Record;
use crate::polls::stored::{NOT_MERGED, PollFile, Stretch};
use crate::profile::Profile;
use crate::series::{Sample, Series, SeriesKey};

/// Which polls are wanted. The default is all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollQuery {
    pub(super) ends: Span,
    max_window_ns: u64,
}

impl Default for PollQuery {
    fn default() -> Self {
        Self {
            ends: Span::ALL,
            max_window_ns: NOT_MERGED,
        }
    }
}

impl PollQuery {
    /// Wants only the polls that end in a range of time.
    pub fn ending_in(self, range_ns: Range<u64>) -> Self {
        let ends = Span::new(range_ns.start, range_ns.end.saturating_sub(1));
        Self { ends, ..self }
    }

    /// Takes summaries in place of the polls, where a file has any that merge at most this time.
    /// The summary of a counter is its sum, and that of any other series is its mean.
    pub fn merged_up_to(self, max_window_ns: u64) -> Self {
        Self {
            max_window_ns,
            ..self
        }
    }
}

/// One reading of a [`PollGroup`]. Its values are unpacked only if they are asked for.
pub struct Poll<'a> {
    span: Span,
    source: PollSource<'a>,
    buffer: &'a mut PollValues,
}

enum PollSource<'a> {
    Samples {
        series: &'a [&'a [Sample]],
        index: usize,
    },
    Record(Record<'a>),
}

impl<'a> Poll<'a> {
    /// Returns the time that the poll covers.
    pub fn span_ns(&self) -> Range<u64> {
        self.span.start_ns..self.span.end_ns
    }

    pub(crate) fn span(&self) -> Span {
        self.span
    }

    /// Returns what each series of the group gave.
    pub fn values(self) -> &'a PollValues {
        match self.source {
            PollSource::Samples { series, index } => {
                let samples = series.iter().map(|samples| samples[index]);
                self.buffer.fill(samples);
            }
            PollSource::Record(record) => record.unpack(self.buffer),
        }
        self.buffer
    }
}

/// Some series of one GPU and one kind that were read at the same times.
///
/// A series is in several groups if the others were not always read with it.
pub struct PollGroup<'a> {
    series: Vec<usize>,
    span: Span,
    source: GroupSource<'a>,
}

enum GroupSource<'a> {
    Memory(Vec<&'a [Sample]>),
    File {
        file: &'a PollFile,
        stretches: Vec<Stretch<'a>>,
    },
}

impl<'a> PollGroup<'a> {
    /// Makes a group of samples that stand for the series at `index`, if there are any.
    pub fn of_samples(index: usize, samples: &'a [Sample]) -> Option<Self> {
        Some(Self {
            series: vec![index],
            span: Span::new(samples.first()?.start_ns, samples.last()?.end_ns),
            source: GroupSource::Memory(vec![samples]),
        })
    }

    /// Returns the indices of the group's series in the profile. There is at least one.
    pub fn series(&self) -> &[usize] {
        &self.series
    }

    /// Returns the time from the start of the group's first poll to the end of its last.
    pub fn span_ns(&self) -> Range<u64> {
        self.span.start_ns..self.span.end_ns
    }

    /// Returns the number of polls that a visit goes through. It may show a few less.
    pub fn polls(&self) -> u64 {
        match &self.source {
            GroupSource::Memory(series) => series[0].len() as u64,
            GroupSource::File { stretches, .. } => stretches.iter().map(Stretch::polls).sum(),
        }
    }

    /// Shows `visit` each poll, in order of time. Each poll is a unit of `gpmu`'s progress.
    pub fn visit(&self, mut visit: impl FnMut(Poll<'_>)) {
        let mut buffer = PollValues::default();
        match &self.source {
            GroupSource::Memory(series) => {
                for (index, sample) in series[0].iter().enumerate() {
                    visit(Poll {
                        span: sample.span(),
                        source: PollSource::Samples { series, index },
                        buffer: &mut buffer,
                    });
                }
                gpmu_progress::advance(self.polls());
            }
            GroupSource::File { file, stretches } => file.read(stretches, &mut |span, record| {
                visit(Poll {
                    span,
                    source: PollSource::Record(record),
                    buffer: &mut buffer,
                });
            }),
        }
    }
}

/// What the series of a group have in common.
struct GroupKey<'a> {
    series: &'a SeriesKey,
    samples: &'a [Sample],
}

impl PartialEq for GroupKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        let spans = |key: &Self| key.samples.iter().map(Sample::span);
        self.series.gpu == other.series.gpu
            && self.series.kind == other.series.kind
            && spans(self).eq(spans(other))
    }
}

impl Eq for GroupKey<'_> {}

impl Hash for GroupKey<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.series.gpu.hash(hasher);
        for sample in self.samples {
            sample.end_ns.hash(hasher);
        }
    }
}

/// Returns the samples of a series that are in memory and end in `ends`.
pub(super) fn samples_in_memory(series: &Series, ends: Span) -> &[Sample] {
    let samples = series.samples.as_slice();
    let samples = &samples[samples.partition_point(|sample| sample.end_ns < ends.start_ns)..];
    &samples[..samples.partition_point(|sample| sample.end_ns <= ends.end_ns)]
}

impl Profile {
    /// Returns the groups whose series pass a test. The test may look only at the GPU and the kind.
    pub fn poll_groups(
        &self,
        query: PollQuery,
        is_wanted: impl Fn(&SeriesKey) -> bool,
    ) -> Vec<PollGroup<'_>> {
        let mut groups = self.groups_in_file(query, &is_wanted);
        let mut group_of_key: HashMap<GroupKey<'_>, usize> = HashMap::default();
        for (index, series) in self.series.iter().enumerate() {
            let samples = samples_in_memory(series, query.ends);
            if samples.is_empty() || !is_wanted(&series.key) {
                continue;
            }
            let key = GroupKey {
                series: &series.key,
                samples,
            };
            let position = *group_of_key.entry(key).or_insert(groups.len());
            match groups.get_mut(position) {
                Some(PollGroup {
                    series,
                    source: GroupSource::Memory(all_samples),
                    ..
                }) => {
                    series.push(index);
                    all_samples.push(samples);
                }
                _ => groups.extend(PollGroup::of_samples(index, samples)),
            }
        }
        groups
    }

    pub(super) fn groups_in_file(
        &self,
        query: PollQuery,
        is_wanted: &impl Fn(&SeriesKey) -> bool,
    ) -> Vec<PollGroup<'_>> {
        let Some(stored) = &self.stored else {
            return Vec::new();
        };
        let mut groups = Vec::new();
        for group in &stored.groups {
            if is_wanted(&self.series[group.series[0]].key) {
                groups.push(PollGroup {
                    series: group.series.clone(),
                    span: group.span().unwrap_or_default(),
                    source: GroupSource::File {
                        file: &stored.file,
                        stretches: group.stretches(query.ends, query.max_window_ns),
                    },
                });
            }
        }
        groups
    }

    /// Returns about how many samples a query gives, without reading any.
    pub fn sample_count(&self, query: PollQuery) -> u64 {
        let in_memory = self.series.iter();
        let in_memory = in_memory.map(|series| samples_in_memory(series, query.ends).len() as u64);
        let groups = self.groups_in_file(query, &|_| true);
        let in_file = groups.iter();
        let in_file = in_file.map(|group| group.polls() * group.series.len() as u64);
        in_memory.chain(in_file).sum()
    }

    /// Returns the exact number of samples of each series. That takes a pass over the file.
    pub fn samples_in_each_series(&self) -> Vec<usize> {
        let mut counts = Vec::from_iter(self.series.iter().map(|series| series.samples.len()));
        for group in self.groups_in_file(PollQuery::default(), &|_| true) {
            let mut polls = 0;
            group.visit(|_| polls += 1);
            for &series in &group.series {
                counts[series] += polls;
            }
        }
        counts
    }

    /// Moves all samples that were left in the file into [`Series::samples`], in order of time.
    pub(crate) fn load_samples(&mut self) {
        let mut loaded = vec![Vec::new(); self.series.len()];
        for group in self.groups_in_file(PollQuery::default(), &|_| true) {
            group.visit(|poll| {
                let span = poll.span;
                let values = poll.values();
                for (position, &series) in group.series.iter().enumerate() {
                    loaded[series].push(values.sample(position, span));
                }
            });
        }
        for (series, samples) in self.series.iter_mut().zip(loaded) {
            if !samples.is_empty() {
                series.samples = samples;
            }
            if !series.samples.is_sorted_by_key(|sample| sample.end_ns) {
                series.samples.sort_by_key(|sample| sample.end_ns);
            }
        }
        self.add_problems(self.problem_of_samples());
        self.stored = None;
    }

    /// Returns a warning if any samples that have been asked for could not be read from the file.
    pub fn problem_of_samples(&self) -> Option<String> {
        self.stored.as_ref()?.file.problem()
    }
}
