//! The control registers of one XCC, and whose waves they let the counters see.

use pmu_core::block::Block;

use crate::registers::BROADCAST;

/// The two controls that SQ and SQG each have.
#[derive(Clone, Copy, Default)]
pub(super) struct WaveFilter {
    /// `CS_EN` in `*_PERFCOUNTER_CTRL`. All simulated waves are compute waves.
    pub(super) cs_en: bool,
    /// `FORCE_EN` in `*_PERFCOUNTER_CTRL2`.
    pub(super) force_en: bool,
}

/// The state of one XCC's control registers.
#[derive(Clone, Copy)]
pub(super) struct Controls {
    pub(super) grbm_gfx_index: u32,
    /// Whether the state in `CP_PERFMON_CNTL` is `START_COUNTING`.
    pub(super) is_counting: bool,
    /// `PERFMON_CLOCK_STATE` in `RLC_PERFMON_CLK_CNTL`.
    pub(super) perfmon_clock: bool,
    pub(super) sq: WaveFilter,
    pub(super) sqg: WaveFilter,
    /// `COMPUTE_PERFCOUNT_ENABLE` of the queue whose packets are being executed.
    pub(super) compute_perfcount_enable: bool,
}

/// Whose waves a block counts.
#[derive(Clone, Copy)]
pub(super) enum VisibleWaves {
    None,
    EnabledQueuesOnly,
    All,
}

impl VisibleWaves {
    pub(super) fn includes(self, is_queue_enabled: bool) -> bool {
        match self {
            Self::None => false,
            Self::EnabledQueuesOnly => is_queue_enabled,
            Self::All => true,
        }
    }
}

impl Controls {
    pub(super) fn after_reset() -> Self {
        Self {
            grbm_gfx_index: BROADCAST,
            is_counting: false,
            perfmon_clock: false,
            sq: WaveFilter::default(),
            sqg: WaveFilter::default(),
            compute_perfcount_enable: false,
        }
    }

    /// Returns whose waves a block counts, on a GPU where `FORCE_EN` does or does not work.
    ///
    /// The blocks inside the shader count only waves of an enabled stage. They and SPI count only
    /// those of an enabled queue, unless they are forced. The other blocks count everything.
    pub(super) fn visible_waves(&self, block: Block, force_en_works: bool) -> VisibleWaves {
        let filter = match block {
            Block::Sq | Block::Ta | Block::Td | Block::Tcp => self.sq,
            Block::Sqg => self.sqg,
            Block::Spi => WaveFilter {
                cs_en: true,
                ..self.sq
            },
            Block::Grbm | Block::Cpc | Block::Cpf | Block::Gl1c | Block::Gl2c | Block::Tcc => {
                return VisibleWaves::All;
            }
        };
        if !filter.cs_en {
            VisibleWaves::None
        } else if filter.force_en && force_en_works {
            VisibleWaves::All
        } else {
            VisibleWaves::EnabledQueuesOnly
        }
    }
}
