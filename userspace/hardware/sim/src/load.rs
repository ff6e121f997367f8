//! Spreads a workload over the CUs of a GPU, and from there over the instances of each block.
//!
//! The waves are divided among the shader engines by their weights, and evenly among the CUs of
//! each engine. The busiest CU works from start to end, and the others in proportion to their
//! waves. With 300 waves, two engines of 10 CUs and the weights 2 and 1, each CU of the first
//! engine gets 20 waves and is always busy, and each of the second gets 10 and is busy half the
//! time.

use pmu_core::block::{Block, Scope};

use crate::error::WorkloadError;
use crate::instance::{Instance, instances};
use crate::kernel::Shape;
use crate::mix::QUANTUM_CYCLES;
use crate::model::Model;
use crate::workload::Workload;

/// What a whole workload puts on one instance.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub(crate) waves: u64,
    /// The busy quanta of the instance's CUs, added up.
    pub(crate) cu_quanta: u64,
    /// The quanta in which any of those CUs is busy.
    pub(crate) busy_quanta: u64,
    /// The waves that those CUs hold, summed over their busy quanta.
    pub(crate) wave_quanta: u64,
}

impl Load {
    fn add(&mut self, other: &Load) {
        self.waves += other.waves;
        self.cu_quanta += other.cu_quanta;
        self.busy_quanta = self.busy_quanta.max(other.busy_quanta);
        self.wave_quanta += other.wave_quanta;
    }

    /// Returns the part of this load that falls on one of `count` instances that share it.
    fn share(self, index: u8, count: u8) -> Load {
        let index = usize::from(index);
        let count = usize::from(count);
        Load {
            waves: share(self.waves, index, count),
            cu_quanta: share(self.cu_quanta, index, count),
            busy_quanta: self.busy_quanta,
            wave_quanta: share(self.wave_quanta, index, count),
        }
    }
}

/// Returns part `index` of `total`, divided into `count` parts that add up to it exactly.
fn share(total: u64, index: usize, count: usize) -> u64 {
    let quotient = total / count as u64;
    let remainder = total % count as u64;
    if (index as u64) < remainder {
        quotient + 1
    } else {
        quotient
    }
}

/// The load that a workload puts on each instance of each block.
pub(crate) struct BlockLoads {
    by_block_number: Vec<Vec<Load>>,
}

impl BlockLoads {
    pub(crate) fn new(
        model: &Model,
        workload: &Workload,
        shape: &Shape,
    ) -> Result<Self, WorkloadError> {
        let cus = cu_loads(model, workload, shape)?;
        // Blocks are numbered from 1.
        let mut by_block_number = vec![Vec::new(); Block::ALL.len() + 1];
        for block in Block::ALL {
            let Some(spec) = block.spec(model.arch()) else {
                continue;
            };
            by_block_number[block as usize] = instances(model, spec.scope)
                .into_iter()
                .map(|instance| instance_load(model, spec.scope, instance, &cus))
                .collect();
        }
        Ok(Self { by_block_number })
    }

    /// Returns the load on each instance of a block, in the order of [`instances`].
    pub(crate) fn of(&self, block: Block) -> &[Load] {
        &self.by_block_number[block as usize]
    }
}

struct CuLoad {
    cu: Instance,
    load: Load,
}

fn instance_load(model: &Model, scope: Scope, instance: Instance, cus: &[CuLoad]) -> Load {
    let mut total = Load::default();
    // The CUs are sorted, so those that an instance serves are neighbours.
    let first = cus.partition_point(|load| load.cu < instance.first_cu(scope));
    let served = cus[first..].iter();
    for CuLoad { load, .. } in served.take_while(|load| instance.serves(scope, load.cu)) {
        total.add(load);
    }
    // Several instances of these caches serve the same CUs.
    match scope {
        Scope::Channel => total.share(instance.index, model.channels),
        Scope::Array => total.share(instance.index, model.gl1cs),
        Scope::Xcc | Scope::Engine | Scope::Wgp | Scope::Cu => total,
    }
}

fn cu_loads(
    model: &Model,
    workload: &Workload,
    shape: &Shape,
) -> Result<Vec<CuLoad>, WorkloadError> {
    let has_valid_duration = (1..=Workload::MAX_DURATION_NS).contains(&workload.duration_ns);
    if workload.waves > Workload::MAX_WAVES || !has_valid_duration {
        return Err(WorkloadError::OutOfRange {
            max_waves: Workload::MAX_WAVES,
        });
    }
    let cus = instances(model, Scope::Cu);
    let waves_per_cu = waves_per_cu(&cus, workload)?;
    let most_waves = waves_per_cu.iter().copied().fold(1, u64::max);
    let total_quanta = model.cycles_in(workload.duration_ns) / QUANTUM_CYCLES;

    let mut loads = Vec::with_capacity(cus.len());
    for (cu, waves) in cus.into_iter().zip(waves_per_cu) {
        let quanta = u128::from(total_quanta) * u128::from(waves) / u128::from(most_waves);
        // A CU that has a wave is busy for a while, however short the workload is.
        let quanta = (quanta as u64).max(u64::from(waves > 0));
        let load = Load {
            waves,
            cu_quanta: quanta,
            busy_quanta: quanta,
            wave_quanta: quanta * waves.min(shape.resident_waves),
        };
        loads.push(CuLoad { cu, load });
    }
    Ok(loads)
}

/// Returns how many waves each of `cus` gets.
fn waves_per_cu(cus: &[Instance], workload: &Workload) -> Result<Vec<u64>, WorkloadError> {
    let engines: Vec<&[Instance]> = cus
        .chunk_by(|cu, next| cu.xcc == next.xcc && cu.se == next.se)
        .collect();
    let total_weight: u128 = (0..engines.len())
        .map(|engine| engine_weight(workload, engine))
        .sum();
    if total_weight == 0 {
        return Err(WorkloadError::ZeroWeights);
    }

    // Rounding the running total, and not each engine's part, makes the parts add up exactly.
    let mut weight_so_far = 0;
    let mut waves_so_far = 0;
    let mut waves = Vec::with_capacity(cus.len());
    for (engine, engine_cus) in engines.into_iter().enumerate() {
        weight_so_far += engine_weight(workload, engine);
        let waves_up_to_here = (u128::from(workload.waves) * weight_so_far / total_weight) as u64;
        let engine_waves = waves_up_to_here - waves_so_far;
        waves_so_far = waves_up_to_here;
        for position in 0..engine_cus.len() {
            waves.push(share(engine_waves, position, engine_cus.len()));
        }
    }
    Ok(waves)
}

fn engine_weight(workload: &Workload, engine: usize) -> u128 {
    if workload.weights.is_empty() {
        return 1;
    }
    workload.weights[engine % workload.weights.len()].into()
}
