//! What the commands that count live have in common: the choice of GPUs, metrics and windows
//! beforehand, and statistics over the counts afterwards.

mod balance;
mod dispatches;
mod gpus;
mod metrics;
mod spread;
mod windows;

pub use self::balance::{UnitBalance, UnitTotals};
pub use self::dispatches::DispatchGroups;
pub(crate) use self::gpus::check_gpu_numbers;
pub use self::gpus::{CountedGpu, apply_constants, pmu_name, select_gpus};
pub(crate) use self::metrics::recorded_name;
pub use self::metrics::{DEFAULT_SET, compile_metrics, pack_without_limits, parse_events};
pub use self::spread::{RunSummary, Spread, summarise_runs};
pub use self::windows::{WindowSetting, schedule};
