//! The profiler fields of AMD's RDC, by its names and numbers. `docs/metrics.md` says where their
//! values differ from RDC's.

use std::time::Duration;

use pmu_core::event::Event;

const PREFIX: &str = "RDC_FI_PROF_";
/// How long a field is counted for, when fields are sampled.
pub const WINDOW: Duration = Duration::from_millis(10);
/// SIMD utilisation is too unsteady for the usual window.
const LONG_WINDOW: (u16, Duration) = (853, Duration::from_millis(500));

/// A field.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its number.
    pub id: u16,
    /// Its name, after `RDC_FI_PROF_`.
    pub name: &'static str,
    /// Its unit; empty for a count.
    pub unit: &'static str,
    /// Its formula and description. Absent for the sum of the counter of the same name.
    derived: Option<(&'static str, &'static str)>,
}

/// From 800 on: name, unit, formula, description.
const DERIVED: [(&str, &str, &str, &str); 18] = [
    (
        "OCCUPANCY_PERCENT",
        "%",
        "occupancy_percent",
        "Wave slots in use, over active time",
    ),
    (
        "ACTIVE_CYCLES",
        "cycles",
        "active_cycles",
        "Cycles in which the busiest XCC had work",
    ),
    (
        "ACTIVE_WAVES",
        "",
        "waves",
        "Waves launched, not waves resident",
    ),
    (
        "ELAPSED_CYCLES",
        "cycles",
        "elapsed_cycles",
        "Cycles of one XCC's clock",
    ),
    (
        "TENSOR_ACTIVE_PERCENT",
        "%",
        "matrix_busy_percent",
        "Active time in which a matrix unit was busy",
    ),
    (
        "GPU_UTIL_PERCENT",
        "%",
        "gpu_active_percent",
        "Time in which the GPU had work, from 0 to 100",
    ),
    (
        "EVAL_MEM_R_BW",
        "KiB/s",
        "fetch_size_kib / duration_s",
        "The rate of reads from memory",
    ),
    (
        "EVAL_MEM_W_BW",
        "KiB/s",
        "write_size_kib / duration_s",
        "The rate of writes to memory",
    ),
    (
        "EVAL_FLOPS_16",
        "1/s",
        "fp16_flop / duration_s",
        "FP16 and BF16 operations in a second",
    ),
    (
        "EVAL_FLOPS_32",
        "1/s",
        "ops_32 / duration_s",
        "FP32 and 32-bit integer operations in a second",
    ),
    (
        "EVAL_FLOPS_64",
        "1/s",
        "ops_64 / duration_s",
        "FP64 and 64-bit integer operations in a second",
    ),
    (
        "VALU_PIPE_ISSUE_UTIL",
        "%",
        VALU_BUSY,
        "Active time in which a vector ALU was busy",
    ),
    (
        "SM_ACTIVE",
        "%",
        VALU_BUSY,
        "The same as 811. For the time in which a CU held a wave, see 853",
    ),
    (
        "OCC_PER_ACTIVE_CU",
        "waves",
        "waves_per_busy_cu",
        "Waves resident in a CU while it held any",
    ),
    (
        "OCC_ELAPSED",
        "waves",
        "waves_per_busy_cu * active_cycles / elapsed_cycles",
        "Field 813, times the share of time in which the GPU had work",
    ),
    (
        "EVAL_FLOPS_16_PERCENT",
        "%",
        "fp16_peak_percent",
        "Field 808, of this chip's peak",
    ),
    (
        "EVAL_FLOPS_32_PERCENT",
        "%",
        "100 * ops_32 / (peak_fp32_per_cu_cycle * cu_count * elapsed_cycles)",
        "Field 809, of this chip's FP32 peak",
    ),
    (
        "EVAL_FLOPS_64_PERCENT",
        "%",
        "100 * ops_64 / (peak_fp64_per_cu_cycle * cu_count * elapsed_cycles)",
        "Field 810, of this chip's FP64 peak",
    ),
];
const VALU_BUSY: &str = "100 * sq_active_inst_valu_sum / cu_count / active_cycles";

/// From 818 on.
const COUNTERS: &str = "CPC_CPC_STAT_BUSY CPC_CPC_STAT_IDLE CPC_CPC_STAT_STALL CPC_CPC_TCIU_BUSY CPC_CPC_TCIU_IDLE \
    CPC_CPC_UTCL2IU_BUSY CPC_CPC_UTCL2IU_IDLE CPC_CPC_UTCL2IU_STALL CPC_ME1_BUSY_FOR_PACKET_DECODE \
    CPC_ME1_DC0_SPI_BUSY CPC_UTCL1_STALL_ON_TRANSLATION CPC_ALWAYS_COUNT CPC_ADC_VALID_CHUNK_NOT_AVAIL \
    CPC_ADC_DISPATCH_ALLOC_DONE CPC_ADC_VALID_CHUNK_END CPC_SYNC_FIFO_FULL_LEVEL CPC_SYNC_FIFO_FULL CPC_GD_BUSY \
    CPC_TG_SEND CPC_WALK_NEXT_CHUNK CPC_STALLED_BY_SE0_SPI CPC_STALLED_BY_SE1_SPI CPC_STALLED_BY_SE2_SPI \
    CPC_STALLED_BY_SE3_SPI CPC_LTE_ALL CPC_SYNC_WRREQ_FIFO_BUSY CPC_CANE_BUSY CPC_CANE_STALL \
    CPF_CMP_UTCL1_STALL_ON_TRANSLATION CPF_CPF_STAT_BUSY CPF_CPF_STAT_IDLE CPF_CPF_STAT_STALL CPF_CPF_TCIU_BUSY \
    CPF_CPF_TCIU_IDLE CPF_CPF_TCIU_STALL";

/// From 853 on.
const LAST: [(&str, &str, &str, &str); 2] = [
    (
        "SIMD_UTILIZATION",
        "",
        "cu_busy_percent / 100",
        "Time in which a CU held a wave, from 0 to 1",
    ),
    (
        "KFD_ID",
        "",
        "gpu_id",
        "KFD's name for the GPU or partition",
    ),
];

/// Every field, in order of number.
pub fn fields() -> impl Iterator<Item = Field> {
    let derived = |(name, unit, formula, description)| (name, unit, Some((formula, description)));
    let counters = COUNTERS.split(' ').map(|name| (name, "", None));
    let all = DERIVED
        .map(derived)
        .into_iter()
        .chain(counters)
        .chain(LAST.map(derived));
    (800..).zip(all).map(|(id, (name, unit, derived))| Field {
        id,
        name,
        unit,
        derived,
    })
}

/// The field with this number, or this whole name in either letter case.
pub fn find(name: &str) -> Option<Field> {
    match name
        .split_at_checked(PREFIX.len())
        .filter(|(prefix, _)| prefix.eq_ignore_ascii_case(PREFIX))
    {
        Some((_, rest)) => fields().find(|field| field.name.eq_ignore_ascii_case(rest)),
        None => name
            .parse()
            .ok()
            .and_then(|id: u16| fields().find(|field| field.id == id)),
    }
}

/// The window of the field with this number, or of any other metric.
pub fn window(id: Option<u16>) -> Duration {
    if id == Some(LONG_WINDOW.0) {
        LONG_WINDOW.1
    } else {
        WINDOW
    }
}

/// The name in AMD's device-metrics-exporter of the field with this number, if it has that quantity.
pub fn exporter_name(id: u16) -> Option<String> {
    let name = match id {
        800 => "occupancy_percent",
        801 => "grbm_gui_active",
        802 => "sq_waves",
        803 => "grbm_count",
        804 => "tensor_active_percent",
        805 => "gui_util_percent",
        811 => "valu_pipe_issue_util",
        812 => "sm_active",
        813 => "occupancy_per_active_cu",
        818..=853 => fields().find(|field| field.id == id)?.name,
        _ => return None,
    };
    Some(format!("gpu_prof_{}", name.to_lowercase()))
}

impl Field {
    /// Its name in RDC's headers.
    pub fn full_name(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    pub(crate) fn expression(&self) -> String {
        self.derived.map_or_else(
            || format!("{}_sum", self.name.to_lowercase()),
            |(formula, _)| formula.into(),
        )
    }

    pub(crate) fn description(&self) -> String {
        let counter = || {
            Event::by_name(self.name)
                .map(|event| format!("{}, summed over XCCs", event.description))
        };
        self.derived
            .map(|(_, description)| description.into())
            .or_else(counter)
            .unwrap_or_default()
    }
}
