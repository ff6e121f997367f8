//! Work for a simulated GPU, and how it spreads over the units.

use pmu_core::block::{Block, Scope};
use serde::{Deserialize, Serialize};

use crate::model::Model;

/// Rates are given for this many cycles, which is a tick.
pub(crate) const TICK: u64 = 1024;

/// What limits a workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A bit of everything.
    #[default]
    Balanced,
    /// The vector and matrix units.
    Compute,
    /// Memory bandwidth.
    Memory,
    /// LDS bank conflicts.
    Lds,
    /// No real work: every event of every instance rises by a number that spells its position.
    Fingerprint,
}

impl Kind {
    /// Every kind, under its name on the command line.
    pub const ALL: [(&str, Kind); 5] = [
        ("balanced", Kind::Balanced),
        ("compute", Kind::Compute),
        ("memory", Kind::Memory),
        ("lds", Kind::Lds),
        ("fingerprint", Kind::Fingerprint),
    ];
}

/// Work for a simulated GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    /// How many waves it launches.
    pub waves: u64,
    /// The share of each present engine. The list repeats if there are more engines.
    pub weights: Vec<u32>,
    /// How long it takes.
    pub duration_ns: u64,
    /// What limits it.
    pub kind: Kind,
}

/// An instance of a block, as the hardware numbers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Site {
    pub(crate) xcc: u8,
    pub(crate) se: u8,
    pub(crate) sa: u8,
    /// The `INSTANCE_INDEX` that reaches it.
    pub(crate) instance: u8,
}

impl Site {
    /// Distinct for every instance of a block, and never 0.
    pub(crate) fn fingerprint(self) -> u64 {
        let [xcc, se, sa, instance] = [self.xcc, self.se, self.sa, self.instance].map(u64::from);
        (xcc + 1) * 100_000 + se * 10_000 + sa * 1000 + instance
    }
}

/// The instances of a scope that exist.
pub(crate) fn sites(model: &Model, scope: Scope) -> Vec<Site> {
    let mut sites = Vec::new();
    for xcc in 0..model.xccs {
        let whole = Site {
            xcc,
            ..Site::default()
        };
        match scope {
            Scope::Xcc => sites.push(whole),
            Scope::Channel => {
                sites.extend((0..model.channels).map(|instance| Site { instance, ..whole }))
            }
            _ => {
                for (se, sa) in (0..model.cus.len())
                    .flat_map(|se| (0..model.arrays_per_engine()).map(move |sa| (se, sa)))
                {
                    let (mask, array) = (
                        model.mask(xcc, se, sa),
                        Site {
                            se: se as u8,
                            sa: sa as u8,
                            ..whole
                        },
                    );
                    let cus = (0..16u8).filter(|cu| (mask >> cu) & 1 == 1);
                    let instances: Vec<u8> = match scope {
                        Scope::Array if mask != 0 => (0..model.gl1cs).collect(),
                        _ if mask == 0 => Vec::new(),
                        Scope::Cu if model.arch().is_cdna() => cus.collect(),
                        Scope::Cu => cus.map(|cu| ((cu / 2) << 2) | (cu % 2)).collect(),
                        Scope::Wgp => cus
                            .filter(|cu| cu % 2 == 0)
                            .map(|cu| (cu / 2) << 2)
                            .collect(),
                        _ => vec![0],
                    };
                    let array = if scope == Scope::Engine {
                        Site { sa: 0, ..array }
                    } else {
                        array
                    };
                    sites.extend(
                        instances
                            .into_iter()
                            .map(|instance| Site { instance, ..array }),
                    );
                }
            }
        }
    }
    sites.dedup();
    sites
}

/// What a workload puts on one instance.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub(crate) waves: u64,
    /// The busy ticks of its CUs, added up.
    pub(crate) ticks: u64,
    /// The ticks in which any of them is busy.
    pub(crate) busy: u64,
    /// The waves that its CUs hold, summed over their busy ticks.
    pub(crate) resident: u64,
}

/// Share `index` of `total` in `count` equal ones. They add up exactly.
fn share(total: u64, index: usize, count: usize) -> u64 {
    total / count as u64 + u64::from((index as u64) < total % count as u64)
}

impl Load {
    fn add(self, other: Load) -> Load {
        Load {
            waves: self.waves + other.waves,
            ticks: self.ticks + other.ticks,
            busy: self.busy.max(other.busy),
            resident: self.resident + other.resident,
        }
    }

    fn share(self, index: usize, count: usize) -> Load {
        let [waves, ticks, resident] =
            [self.waves, self.ticks, self.resident].map(|total| share(total, index, count));
        Load {
            waves,
            ticks,
            resident,
            busy: self.busy,
        }
    }
}

impl Workload {
    /// The longest workload.
    pub const MAX_DURATION_NS: u64 = 3_600_000_000_000;
    /// The most waves in one workload.
    pub const MAX_WAVES: u64 = 1 << 50;

    /// An even workload of the default kind.
    pub fn even(waves: u64, duration_ns: u64) -> Self {
        Self {
            waves,
            weights: Vec::new(),
            duration_ns,
            kind: Kind::Balanced,
        }
    }

    /// The load on each CU. The busiest one works from start to end, and the others in proportion.
    fn cu_loads(&self, model: &Model) -> Result<Vec<(Site, Load)>, String> {
        if self.waves > Self::MAX_WAVES || !(1..=Self::MAX_DURATION_NS).contains(&self.duration_ns)
        {
            return Err(format!(
                "a workload has at most {} waves, and lasts up to an hour",
                Self::MAX_WAVES
            ));
        }
        let cus = sites(model, Scope::Cu);
        let engines: Vec<&[Site]> = cus
            .chunk_by(|a, b| (a.xcc, a.se) == (b.xcc, b.se))
            .collect();
        let weights = self
            .weights
            .iter()
            .copied()
            .cycle()
            .chain(std::iter::repeat(1))
            .map(u128::from);
        let total: u128 = weights.clone().take(engines.len()).sum();
        if total == 0 {
            return Err("the weights of this GPU's engines are all 0".into());
        }
        let (mut weight_so_far, mut waves_so_far, mut waves) = (0, 0, Vec::new());
        for (engine, weight) in engines.into_iter().zip(weights) {
            weight_so_far += weight;
            let in_engine = (u128::from(self.waves) * weight_so_far / total) as u64 - waves_so_far;
            waves_so_far += in_engine;
            waves.extend(
                engine
                    .iter()
                    .enumerate()
                    .map(|(index, &cu)| (cu, share(in_engine, index, engine.len()))),
            );
        }
        let most = waves
            .iter()
            .map(|&(_, waves)| waves)
            .max()
            .unwrap_or(0)
            .max(1);
        let whole = u128::from(model.cycles(self.duration_ns) / TICK);
        let load = |waves: u64| {
            let ticks = (whole * u128::from(waves) / u128::from(most)) as u64;
            Load {
                waves,
                ticks,
                busy: ticks,
                resident: ticks * waves.min(self.kind.mix().occupancy),
            }
        };
        Ok(waves
            .into_iter()
            .map(|(cu, waves)| (cu, load(waves)))
            .collect())
    }

    /// The load on each instance of each block, in the order of [`sites`], by the block's number.
    pub(crate) fn loads(&self, model: &Model) -> Result<Vec<Vec<Load>>, String> {
        let cus = self.cu_loads(model)?;
        let load = |scope, site: Site| {
            let inside = |cu: &Site| match scope {
                Scope::Xcc | Scope::Channel => cu.xcc == site.xcc,
                Scope::Engine => (cu.xcc, cu.se) == (site.xcc, site.se),
                Scope::Array => {
                    Site {
                        instance: site.instance,
                        ..*cu
                    } == site
                }
                Scope::Wgp => {
                    Site {
                        instance: cu.instance & !3,
                        ..*cu
                    } == site
                }
                Scope::Cu => *cu == site,
            };
            let sum = cus
                .iter()
                .filter(|(cu, _)| inside(cu))
                .fold(Load::default(), |sum, &(_, load)| sum.add(load));
            match scope {
                Scope::Channel => sum.share(site.instance.into(), model.channels.into()),
                Scope::Array => sum.share(site.instance.into(), model.gl1cs.into()),
                _ => sum,
            }
        };
        let of_block =
            |number| match Block::by_number(number).and_then(|block| block.spec(model.arch())) {
                Some(spec) => sites(model, spec.scope)
                    .into_iter()
                    .map(|site| load(spec.scope, site))
                    .collect(),
                None => Vec::new(),
            };
        Ok((0..=Block::ALL.len() as u64).map(of_block).collect())
    }
}
