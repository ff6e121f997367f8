//! rocprofiler-compute's `sysinfo.csv`, which describes the command and one GPU of the machine.
//!
//! Where two names are given for a column, the second is that of older versions.

use gpmu_metrics::{Gpu, peaks};
use pmu_core::chip::Arch;

use crate::csv::Reader;
use crate::error::ReadError;
use crate::import::agents::{Agent, Properties};
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::producer::lists_gpus_of;
use crate::input::InputFile;
use crate::model::Device;

const CHIP: &[&str] = &["gpu_arch", "gpu_soc"];
/// Each die of an MI300 or MI350 has so many shader engines.
const ENGINES_PER_XCC: f64 = 4.0;

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| header.has(CHIP))],
    import,
    is_companion: Some(lists_gpus_of),
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let reader = Reader::open(file)?;
    let header = reader.header().clone();
    let agents = import.parts.agent_list(file);
    let about = &mut import.profile.about;
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        let properties = Properties::from_row(&header, row);
        agents.push(Agent::representative(device(&properties)));
        if let Some(command) = properties.text(&["command"]) {
            about.insert("command".into(), command.into());
        }
        Ok(())
    });
    import.profile.add_problems(warnings);
    outcome
}

fn device(properties: &Properties) -> Device {
    let positive = |names: &[&str]| properties.number(names).filter(|&value| value > 0.0);
    let gpu = Gpu::new(properties.text(CHIP).unwrap_or_default().trim());

    let cus = positive(&["cu_per_gpu", "numcu"]);
    let simds_per_cu = positive(&["simd_per_cu", "numsimd"]);
    let simds = cus.zip(simds_per_cu).map(|(cus, simds)| cus * simds);
    let engines = positive(&["se_per_gpu", "numse"]);
    let arrays_per_engine = gpu.value("simd_arrays_per_engine").unwrap_or(1.0);
    let arrays = engines.map(|engines| engines * arrays_per_engine);

    // rocprofiler-compute looks `num_xcd` up by the model's name, which is wrong for a part with
    // fewer dies. The number of engines comes from the driver.
    let xccs = engines.and_then(|engines| xccs_of_engines(&gpu, engines));
    let xccs = xccs.or(positive(&["num_xcd"]));

    // The file's bandwidth is already that of one memory partition, and the data sheet's is not. So
    // where the file has one, nothing is given that would look up or divide the data sheet's.
    let bandwidth = positive(&["hbm_bw", "hbmbw"]);
    let mut device_id = positive(&["gpu_chip_id"]);
    let mut partitions = memory_partitions(properties);
    if partitions.is_some() && bandwidth.is_some() {
        device_id = None;
        partitions = None;
    }

    // An Instinct's channels follow from its dies, and the file's number has the fault of
    // `num_xcd`.
    let is_radeon = gpu.is_cdna() == Some(false);
    let radeon_channels = if is_radeon {
        positive(&["total_l2_chan"])
    } else {
        None
    };

    let constants = [
        ("simd_count", simds),
        ("array_count", arrays),
        ("max_engine_clk_fcompute", positive(&["max_sclk", "sclk"])),
        ("num_xcc", xccs),
        ("device_id", device_id),
        ("memory_partitions", partitions),
        ("peak_memory_gb_per_s", bandwidth),
        (peaks::L2_CHANNELS, radeon_channels),
    ];
    let known = constants
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    let gpu = gpu.with_properties(known, "sysinfo.csv");
    let model = properties.text(&["gpu_model"]);
    Device {
        name: gpu.target.clone(),
        product: model.map(|model| model.trim().into()),
        gpu,
    }
}

fn xccs_of_engines(gpu: &Gpu, engines: f64) -> Option<f64> {
    let xccs = engines / ENGINES_PER_XCC;
    let has_xccs = gpu.arch().is_some_and(Arch::has_xccs);
    (has_xccs && xccs.fract() == 0.0).then_some(xccs)
}

/// Returns the number of memory partitions, such as 4 for `NPS4`, if the GPU reaches only one.
fn memory_partitions(properties: &Properties) -> Option<f64> {
    // A GPU that is one compute partition reaches all of its memory, however that is divided.
    let compute_mode = properties.text(&["compute_partition"])?.trim();
    if compute_mode.eq_ignore_ascii_case("SPX") {
        return None;
    }
    let memory_mode = properties.text(&["memory_partition"])?.to_uppercase();
    let partitions: f64 = memory_mode.trim().strip_prefix("NPS")?.parse().ok()?;
    (partitions > 1.0).then_some(partitions)
}
