//! Chooses which of a recording's samples a picture is drawn from.

use std::ops::Range;

use gpmu_profile::Profile;
use gpmu_profile::sampled::PollQuery;

/// A picture is drawn from at most about this many samples, so that reading them does not show.
const MAX_PICTURE_SAMPLES: u64 = 4 << 20;
/// A picture is taken to be this wide.
const PICTURE_PIXELS: u64 = 1600;
/// The polls at the edges of a picture end outside it, so this much more time is read.
const EDGE_NS: u64 = 2_000_000_000;

/// The samples that a picture of some time is drawn from.
#[derive(Clone, Debug)]
pub struct Resolution {
    /// The query that gives the samples.
    pub query: PollQuery,
    /// The times that those cover.
    covered: Range<u64>,
    /// A shorter time than this needs finer samples.
    min_length_ns: u64,
}

impl Resolution {
    /// Chooses the samples for a picture of `times`. A short recording is read whole. Of a long
    /// one, only the time round the picture is read, from the coarsest summaries that still give a
    /// value for each pixel, or from coarser ones if those would be too many.
    pub fn for_picture(profile: &Profile, times: &Range<u64>) -> Self {
        let all = PollQuery::default();
        let samples = profile.sample_count(all);
        let has_summaries = profile.sample_count(all.merged_up_to(u64::MAX)) < samples;
        if samples <= MAX_PICTURE_SAMPLES || !has_summaries {
            return Self {
                query: all,
                covered: 0..u64::MAX,
                min_length_ns: 0,
            };
        }

        let length_ns = times.end - times.start;
        let covered = widened(times, length_ns / 2);
        let mut window_ns = (length_ns / PICTURE_PIXELS).max(1);
        loop {
            let ends = widened(&covered, EDGE_NS.saturating_add(window_ns));
            let query = all.ending_in(ends.clone()).merged_up_to(window_ns);
            let count = profile.sample_count(query);
            if window_ns >= length_ns || count <= MAX_PICTURE_SAMPLES {
                let has_every_poll = count == profile.sample_count(all.ending_in(ends));
                return Self {
                    query,
                    covered,
                    min_length_ns: if has_every_poll { 0 } else { length_ns / 2 },
                };
            }
            window_ns = window_ns.saturating_mul(2);
        }
    }

    /// Returns whether the samples cover some times, however coarsely.
    pub fn covers(&self, times: &Range<u64>) -> bool {
        self.covered.start <= times.start && times.end <= self.covered.end
    }

    /// Returns whether the same samples will do for a picture of other times.
    pub fn suits(&self, times: &Range<u64>) -> bool {
        self.covers(times) && times.end - times.start >= self.min_length_ns
    }
}

fn widened(times: &Range<u64>, margin_ns: u64) -> Range<u64> {
    times.start.saturating_sub(margin_ns)..times.end.saturating_add(margin_ns)
}
