//! What the GPUs did over time, in a fixed number of bins, for a picture of a whole run.

use std::collections::BTreeMap;

use gpmu_profile::{Kind, Profile, Sample};

/// The span of a profile, cut into bins of equal length.
#[derive(Clone, Copy, Debug)]
pub struct TimeBins {
    start_ns: u64,
    end_ns: u64,
    count: usize,
}

/// How much of one bin each kernel ran for, on one GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct BinActivity {
    /// The share of the bin for each of the named kernels, and last for all the others together.
    shares: Vec<f64>,
}

impl BinActivity {
    /// Returns the position of the kernel that ran longest. One past the named kernels stands for
    /// all the others.
    pub fn main_kernel(&self) -> usize {
        (0..self.shares.len())
            .max_by(|&a, &b| self.shares[a].total_cmp(&self.shares[b]))
            .unwrap_or(0)
    }

    /// Returns the share of the bin that kernels filled, from 0 to 1.
    pub fn busy_fraction(&self) -> f64 {
        self.shares.iter().sum::<f64>().min(1.0)
    }
}

impl TimeBins {
    /// Cuts a profile's span into `count` bins.
    ///
    /// A profile with counters for each dispatch has none: its kernels were run one at a time, and
    /// often in several passes, so its timeline is not the program's.
    pub fn of(profile: &Profile, count: usize) -> Option<Self> {
        let (start_ns, end_ns) = profile.span_ns()?;
        if start_ns >= end_ns || count == 0 || !profile.counts.is_empty() {
            return None;
        }
        Some(Self {
            start_ns,
            end_ns,
            count,
        })
    }

    /// Returns the length of the whole span.
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// Returns a time in bins since the start, with a fraction.
    fn position(&self, time_ns: u64) -> f64 {
        let bin_ns = self.duration_ns() as f64 / self.count as f64;
        time_ns.saturating_sub(self.start_ns) as f64 / bin_ns
    }

    fn bin(&self, time_ns: u64) -> usize {
        (self.position(time_ns) as usize).min(self.count - 1)
    }

    /// Returns the activity in each bin, by the index of the GPU. `kernels` are told apart.
    pub fn kernels(&self, profile: &Profile, kernels: &[&str]) -> BTreeMap<u16, Vec<BinActivity>> {
        let mut kernel_of_launch = Vec::new();
        for launch in &profile.launches {
            let name = profile.names.get(launch.name);
            let position = kernels.iter().position(|kernel| *kernel == name);
            kernel_of_launch.push(position.unwrap_or(kernels.len()));
        }
        let idle = BinActivity {
            shares: vec![0.0; kernels.len() + 1],
        };

        let mut gpus = BTreeMap::new();
        for dispatch in &profile.dispatches {
            if dispatch.duration_ns().is_none() {
                continue;
            }
            let bins = gpus
                .entry(profile.launch(dispatch).gpu)
                .or_insert_with(|| vec![idle.clone(); self.count]);
            let kernel = kernel_of_launch[dispatch.launch as usize];
            let from = self.position(dispatch.start_ns);
            let to = self.position(dispatch.end_ns);
            let touched = self.bin(dispatch.start_ns)..=self.bin(dispatch.end_ns);
            for (index, bin) in touched.clone().zip(&mut bins[touched]) {
                let bin_start = index as f64;
                bin.shares[kernel] += to.min(bin_start + 1.0) - from.max(bin_start);
            }
        }
        gpus
    }

    /// Returns the highest level of a series in each bin that has a sample.
    pub fn peaks(&self, kind: Kind, samples: &[Sample]) -> BTreeMap<usize, f64> {
        let mut peaks = BTreeMap::new();
        for sample in samples {
            if let Some(level) = sample.level(kind) {
                let peak = peaks.entry(self.bin(sample.end_ns)).or_insert(level);
                *peak = level.max(*peak);
            }
        }
        peaks
    }
}
