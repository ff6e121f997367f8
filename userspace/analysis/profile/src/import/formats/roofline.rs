//! rocprofiler-compute's `roofline.csv`, which has the peaks that its benchmarks reached.
//!
//! The file has a row for each GPU of the machine. As in rocprofiler-compute, the first row stands
//! for all of them.

use gpmu_metrics::{Gpu, peaks};

use crate::csv::Reader;
use crate::error::ReadError;
use crate::import::agents::Properties;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::input::InputFile;

const GIGA_PER_TERA: f64 = 1e3;
const NO_GPU: &str = "it has the peaks of a GPU that nothing describes; keep it beside the \
    sysinfo.csv of its workload";

/// The metric that each column of GB/s is the peak of. RDNA calls its vector cache L0, and has an
/// L1 too, so the first of the columns that the file has is taken.
const BANDWIDTHS: [(&str, &[&str]); 4] = [
    ("memory_gb_per_s", &["hbmbw"]),
    ("l2_request_gb_per_s", &["l2bw"]),
    ("vector_cache_gb_per_s", &["l0bw", "l1bw"]),
    ("lds_gb_per_s", &["ldsbw"]),
];

/// The metric that each column of billions of operations in a second is the peak of. The benchmark
/// of FP16 on the vector ALU is left out, because the counters take its packed pairs for one.
const OPERATIONS: [(&str, &str); 10] = [
    ("valu_fp32_tflop_per_s", "fp32flops"),
    ("valu_fp64_tflop_per_s", "fp64flops"),
    ("valu_int_top_per_s", "i32ops"),
    ("matrix_fp16_tflop_per_s", "mfmaf16flops"),
    ("matrix_fp32_tflop_per_s", "mfmaf32flops"),
    ("matrix_fp64_tflop_per_s", "mfmaf64flops"),
    ("bf16_tflop_per_s", "mfmabf16flops"),
    ("fp8_tflop_per_s", "mfmaf8flops"),
    ("fp6_fp4_tflop_per_s", "mfmaf6f4flops"),
    ("int8_top_per_s", "mfmai8ops"),
];

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| {
        header.has(&["l2bw"]) && header.has(&["ldsbw"])
    })],
    import,
    is_companion: None,
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let reader = Reader::open(file)?;
    let header = reader.header().clone();
    let mut first_row = None;
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        first_row.get_or_insert_with(|| Properties::from_row(&header, row));
        Ok(())
    });
    import.profile.add_problems(warnings);

    let agents = import.parts.agent_list(file);
    let mut peaks_used = 0;
    if let Some(row) = &first_row {
        for agent in agents.iter_mut() {
            peaks_used += set_peaks(&mut agent.device.gpu, row);
        }
    }
    if agents.is_empty() {
        import.profile.problem(file.warning(NO_GPU));
    } else if peaks_used == 0 {
        let why = "its first row has no peak above 0, so the theoretical peaks are used";
        import.profile.problem(file.warning(why));
    } else if let Some(row) = &first_row {
        for column in unreadable_columns(row) {
            let why = format!(
                "in its first row, {column} is not a number, so the theoretical peak is used"
            );
            import.profile.problem(file.warning(why));
        }
    }
    outcome
}

/// The columns of peaks that a row has, but with something other than a number.
fn unreadable_columns(row: &Properties) -> Vec<&'static str> {
    let of_bandwidths = BANDWIDTHS.iter().flat_map(|&(_, columns)| columns);
    let of_operations = OPERATIONS.iter().map(|(_, column)| column);
    let columns = of_bandwidths.chain(of_operations).copied();
    columns
        .filter(|&column| row.text(&[column]).is_some() && row.number(&[column]).is_none())
        .collect()
}

/// Gives a GPU the peaks of a row, and returns their number. A benchmark that did not run has 0.
fn set_peaks(gpu: &mut Gpu, row: &Properties) -> usize {
    let positive = |columns: &[&str]| row.number(columns).filter(|&value| value > 0.0);
    let mut measured = Vec::new();
    for (metric, columns) in BANDWIDTHS {
        if let Some(gb_per_s) = positive(columns) {
            measured.push((metric, gb_per_s));
        }
    }
    for (metric, column) in OPERATIONS {
        if let Some(billions) = positive(&[column]) {
            measured.push((metric, billions / GIGA_PER_TERA));
        }
    }
    for &(metric, peak) in &measured {
        gpu.set(&peaks::measured_constant(metric), peak, "roofline.csv");
    }
    measured.len()
}
