//! The profiler fields of AMD's ROCm Data Center tool (RDC), under its names and numbers.
//! `docs/metrics.md` says where their values differ from RDC's.

use std::time::Duration;

use pmu_core::event::Event;

/// The start of the name of every field in RDC's headers.
const PREFIX: &str = "RDC_FI_PROF_";

/// How long a field is counted for, when fields are sampled.
pub const WINDOW: Duration = Duration::from_millis(10);
/// SIMD utilisation is too unsteady for the default window, and has a longer one.
const SIMD_UTILIZATION_WINDOW: Duration = Duration::from_millis(500);
const SIMD_UTILIZATION_ID: u16 = 853;

/// One of RDC's fields.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The number of the field.
    pub id: u16,
    /// The name of the field, after `RDC_FI_PROF_`.
    pub name: &'static str,
    /// The unit. It is empty for a count.
    pub unit: &'static str,
    value: Value,
}

/// Where the value of a field comes from.
#[derive(Clone, Copy, Debug)]
enum Value {
    /// The value is the sum of the counter that has the field's name.
    Counter,
    /// The value is an expression on built-in metrics, counters and constants.
    Derived {
        expression: &'static str,
        description: &'static str,
    },
}

impl Field {
    /// The name of the field in RDC's headers.
    pub fn full_name(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    pub(crate) fn expression(&self) -> String {
        match self.value {
            Value::Counter => format!("{}_sum", self.name.to_lowercase()),
            Value::Derived { expression, .. } => expression.into(),
        }
    }

    pub(crate) fn description(&self) -> String {
        match self.value {
            Value::Counter => Event::by_name(self.name)
                .map(|event| format!("{}, summed over XCCs", event.description))
                .unwrap_or_default(),
            Value::Derived { description, .. } => description.into(),
        }
    }
}

/// Every field, in order of number.
pub fn fields() -> impl Iterator<Item = Field> {
    FIELDS.iter().copied()
}

/// The field with this number, or with this full name in either letter case.
pub fn find(name: &str) -> Option<Field> {
    if let Some((prefix, rest)) = name.split_at_checked(PREFIX.len()) {
        if prefix.eq_ignore_ascii_case(PREFIX) {
            return fields().find(|field| field.name.eq_ignore_ascii_case(rest));
        }
    }
    by_id(name.parse().ok()?)
}

fn by_id(id: u16) -> Option<Field> {
    fields().find(|field| field.id == id)
}

/// The window of the field with this number. `None` stands for a metric that is not a field.
pub fn window(id: Option<u16>) -> Duration {
    if id == Some(SIMD_UTILIZATION_ID) {
        SIMD_UTILIZATION_WINDOW
    } else {
        WINDOW
    }
}

/// The name that AMD's device-metrics-exporter has for the field with this number, if it has that
/// quantity.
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
        818..=853 => by_id(id)?.name,
        _ => return None,
    };
    Some(format!("gpu_prof_{}", name.to_lowercase()))
}

/// A field that is the sum of the counter of the same name.
const fn counter(id: u16, name: &'static str) -> Field {
    Field {
        id,
        name,
        unit: "",
        value: Value::Counter,
    }
}

/// The expression of fields 811 and 812. It is that of `valu_busy_percent` on CDNA.
const VALU_BUSY: &str = "100 * sq_active_inst_valu_sum / cu_count / active_cycles";

static FIELDS: &[Field] = &[
    Field {
        id: 800,
        name: "OCCUPANCY_PERCENT",
        unit: "%",
        value: Value::Derived {
            expression: "occupancy_percent",
            description: "Wave slots in use, over active time",
        },
    },
    Field {
        id: 801,
        name: "ACTIVE_CYCLES",
        unit: "cycles",
        value: Value::Derived {
            expression: "active_cycles",
            description: "Cycles in which the busiest XCC had work",
        },
    },
    Field {
        id: 802,
        name: "ACTIVE_WAVES",
        unit: "",
        value: Value::Derived {
            expression: "waves",
            description: "Waves launched, not waves resident",
        },
    },
    Field {
        id: 803,
        name: "ELAPSED_CYCLES",
        unit: "cycles",
        value: Value::Derived {
            expression: "elapsed_cycles",
            description: "Cycles of one XCC's clock",
        },
    },
    Field {
        id: 804,
        name: "TENSOR_ACTIVE_PERCENT",
        unit: "%",
        value: Value::Derived {
            expression: "matrix_busy_percent",
            description: "Active time in which a matrix unit was busy",
        },
    },
    Field {
        id: 805,
        name: "GPU_UTIL_PERCENT",
        unit: "%",
        value: Value::Derived {
            expression: "gpu_active_percent",
            description: "Time in which the GPU had work, from 0 to 100",
        },
    },
    Field {
        id: 806,
        name: "EVAL_MEM_R_BW",
        unit: "KiB/s",
        value: Value::Derived {
            expression: "fetch_size_kib / duration_s",
            description: "The rate of reads from memory",
        },
    },
    Field {
        id: 807,
        name: "EVAL_MEM_W_BW",
        unit: "KiB/s",
        value: Value::Derived {
            expression: "write_size_kib / duration_s",
            description: "The rate of writes to memory",
        },
    },
    Field {
        id: 808,
        name: "EVAL_FLOPS_16",
        unit: "1/s",
        value: Value::Derived {
            expression: "fp16_flop / duration_s",
            description: "FP16 and BF16 operations in a second",
        },
    },
    Field {
        id: 809,
        name: "EVAL_FLOPS_32",
        unit: "1/s",
        value: Value::Derived {
            expression: "ops_32 / duration_s",
            description: "FP32 and 32-bit integer operations in a second",
        },
    },
    Field {
        id: 810,
        name: "EVAL_FLOPS_64",
        unit: "1/s",
        value: Value::Derived {
            expression: "ops_64 / duration_s",
            description: "FP64 and 64-bit integer operations in a second",
        },
    },
    Field {
        id: 811,
        name: "VALU_PIPE_ISSUE_UTIL",
        unit: "%",
        value: Value::Derived {
            expression: VALU_BUSY,
            description: "Active time in which a vector ALU was busy",
        },
    },
    Field {
        id: 812,
        name: "SM_ACTIVE",
        unit: "%",
        value: Value::Derived {
            expression: VALU_BUSY,
            description: "The same as 811. For the time in which a CU held a wave, see 853",
        },
    },
    Field {
        id: 813,
        name: "OCC_PER_ACTIVE_CU",
        unit: "waves",
        value: Value::Derived {
            expression: "waves_per_busy_cu",
            description: "Waves resident in a CU while it held any",
        },
    },
    Field {
        id: 814,
        name: "OCC_ELAPSED",
        unit: "waves",
        value: Value::Derived {
            expression: "waves_per_busy_cu * active_cycles / elapsed_cycles",
            description: "Field 813, times the share of time in which the GPU had work",
        },
    },
    Field {
        id: 815,
        name: "EVAL_FLOPS_16_PERCENT",
        unit: "%",
        value: Value::Derived {
            expression: "fp16_peak_percent",
            description: "Field 808, of this chip's peak",
        },
    },
    Field {
        id: 816,
        name: "EVAL_FLOPS_32_PERCENT",
        unit: "%",
        value: Value::Derived {
            expression: "100 * ops_32 / (peak_fp32_per_cu_cycle * cu_count * elapsed_cycles)",
            description: "Field 809, of this chip's FP32 peak",
        },
    },
    Field {
        id: 817,
        name: "EVAL_FLOPS_64_PERCENT",
        unit: "%",
        value: Value::Derived {
            expression: "100 * ops_64 / (peak_fp64_per_cu_cycle * cu_count * elapsed_cycles)",
            description: "Field 810, of this chip's FP64 peak",
        },
    },
    counter(818, "CPC_CPC_STAT_BUSY"),
    counter(819, "CPC_CPC_STAT_IDLE"),
    counter(820, "CPC_CPC_STAT_STALL"),
    counter(821, "CPC_CPC_TCIU_BUSY"),
    counter(822, "CPC_CPC_TCIU_IDLE"),
    counter(823, "CPC_CPC_UTCL2IU_BUSY"),
    counter(824, "CPC_CPC_UTCL2IU_IDLE"),
    counter(825, "CPC_CPC_UTCL2IU_STALL"),
    counter(826, "CPC_ME1_BUSY_FOR_PACKET_DECODE"),
    counter(827, "CPC_ME1_DC0_SPI_BUSY"),
    counter(828, "CPC_UTCL1_STALL_ON_TRANSLATION"),
    counter(829, "CPC_ALWAYS_COUNT"),
    counter(830, "CPC_ADC_VALID_CHUNK_NOT_AVAIL"),
    counter(831, "CPC_ADC_DISPATCH_ALLOC_DONE"),
    counter(832, "CPC_ADC_VALID_CHUNK_END"),
    counter(833, "CPC_SYNC_FIFO_FULL_LEVEL"),
    counter(834, "CPC_SYNC_FIFO_FULL"),
    counter(835, "CPC_GD_BUSY"),
    counter(836, "CPC_TG_SEND"),
    counter(837, "CPC_WALK_NEXT_CHUNK"),
    counter(838, "CPC_STALLED_BY_SE0_SPI"),
    counter(839, "CPC_STALLED_BY_SE1_SPI"),
    counter(840, "CPC_STALLED_BY_SE2_SPI"),
    counter(841, "CPC_STALLED_BY_SE3_SPI"),
    counter(842, "CPC_LTE_ALL"),
    counter(843, "CPC_SYNC_WRREQ_FIFO_BUSY"),
    counter(844, "CPC_CANE_BUSY"),
    counter(845, "CPC_CANE_STALL"),
    counter(846, "CPF_CMP_UTCL1_STALL_ON_TRANSLATION"),
    counter(847, "CPF_CPF_STAT_BUSY"),
    counter(848, "CPF_CPF_STAT_IDLE"),
    counter(849, "CPF_CPF_STAT_STALL"),
    counter(850, "CPF_CPF_TCIU_BUSY"),
    counter(851, "CPF_CPF_TCIU_IDLE"),
    counter(852, "CPF_CPF_TCIU_STALL"),
    Field {
        id: 853,
        name: "SIMD_UTILIZATION",
        unit: "",
        value: Value::Derived {
            expression: "cu_busy_percent / 100",
            description: "Time in which a CU held a wave, from 0 to 1",
        },
    },
    Field {
        id: 854,
        name: "KFD_ID",
        unit: "",
        value: Value::Derived {
            expression: "gpu_id",
            description: "KFD's name for the GPU or partition",
        },
    },
];
