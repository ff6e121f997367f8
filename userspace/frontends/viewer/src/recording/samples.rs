//! The samples that the plots of one GPU, or of the host, are drawn from.
//!
//! An hour of samples is too much to hold, or to read between two frames. So a coarse overview of
//! the whole recording is kept, and the finer samples of the time that was last looked at. A
//! picture that neither suits is drawn from them all the same, as a draft. The page then has the
//! right samples read, and asks again.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gpmu_profile::Profile;
use gpmu_session::series::{Quantity, Resolution, distrust_silent_counters};
use parking_lot::Mutex;

use crate::draw::curve::Curve;

/// The curves of one quantity.
pub(crate) struct QuantityCurves {
    /// The level of the whole GPU.
    pub(crate) whole: Curve,
    /// The level of each of the quantity's series, if those are of single units.
    pub(crate) units: Vec<Curve>,
}

/// The curves of all quantities of one GPU, for some time.
pub(crate) struct Samples {
    resolution: Resolution,
    /// There is one entry for each quantity.
    pub(crate) curves: Vec<QuantityCurves>,
    /// The reasons for which some samples were left out as suspect.
    pub(crate) objections: BTreeSet<String>,
}

impl Samples {
    fn read(profile: &Profile, quantities: &[Quantity], times: &Range<u64>) -> Self {
        let resolution = Resolution::for_picture(profile, times);
        let gpu = quantities.first().and_then(|quantity| quantity.gpu);
        let reader = profile.series_reader(resolution.query, |key| key.gpu == gpu);
        let read = |quantity: &Quantity| quantity.read(profile, &reader);
        let mut readings = Vec::from_iter(quantities.iter().map(read));
        distrust_silent_counters(profile, quantities, &mut readings);

        let mut samples = Self {
            resolution,
            curves: Vec::new(),
            objections: BTreeSet::new(),
        };
        for read in readings {
            samples.objections.extend(read.objections);
            samples.curves.push(QuantityCurves {
                whole: Curve::new(read.levels),
                units: read.units.into_iter().map(Curve::new).collect(),
            });
        }
        samples
    }

    /// Returns whether these samples are too coarse for a picture of some times.
    pub(crate) fn is_draft_for(&self, times: &Range<u64>) -> bool {
        !self.resolution.suits(times)
    }
}

/// Whether a request may wait for samples to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    Wait,
    TakeDraft,
}

/// The samples of one GPU that have been read.
pub(crate) struct SampleStore {
    pub(crate) quantities: Vec<Quantity>,
    /// The time of the whole recording.
    whole: Range<u64>,
    overview: OnceLock<Arc<Samples>>,
    detail: Mutex<Option<Arc<Samples>>>,
}

impl SampleStore {
    pub(crate) fn new(quantities: Vec<Quantity>, whole: Range<u64>) -> Self {
        Self {
            quantities,
            whole,
            overview: OnceLock::new(),
            detail: Mutex::new(None),
        }
    }

    /// Returns the samples for a picture of some times.
    pub(crate) fn get(
        &self,
        profile: &Profile,
        times: &Range<u64>,
        patience: Patience,
    ) -> Arc<Samples> {
        let read = |times: &Range<u64>| Arc::new(Samples::read(profile, &self.quantities, times));
        let overview = self.overview.get_or_init(|| read(&self.whole));
        if !overview.is_draft_for(times) {
            return Arc::clone(overview);
        }
        let detail = self.detail.lock().clone();
        let best = match detail {
            Some(detail) if detail.resolution.covers(times) => detail,
            _ => Arc::clone(overview),
        };
        if patience == Patience::TakeDraft || !best.is_draft_for(times) {
            return best;
        }
        // The lock is not held during the reading, so that drafts can be drawn meanwhile.
        let suitable = read(times);
        let replaced = self.detail.lock().replace(Arc::clone(&suitable));
        drop(replaced);
        suitable
    }
}
