//! GPUs as profilers describe them, and the numbers by which their files refer to them.

use std::collections::BTreeMap;

use gpmu_metrics::Gpu;
use pmu_core::chip::{Arch, Target};

use crate::Device;

/// Each die of an MI300 or MI350 has so many shader engines.
const ENGINES_PER_XCC: f64 = 4.0;

/// A GPU's properties as text, by their names in lower case.
pub(super) type Properties = BTreeMap<String, String>;

/// A GPU, with each number that may stand for it.
#[derive(Clone, Debug)]
pub(super) struct Agent {
    pub(super) device: Device,
    logical: Option<u64>,
    node: Option<u64>,
    pub(super) handle: Option<u64>,
    /// rocprofiler-compute describes one GPU, which stands for all those of its machine.
    is_sample: bool,
}

/// What the numbers of GPUs in a file mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Numbering {
    /// `Agent 2`: the logical number, or with `--agent-index absolute` that of KFD's node.
    #[default]
    Agent,
    /// `GPU 0`, from `--agent-index type-relative`: the place among the GPUs.
    Gpu,
    /// The handles of `results.json`.
    Handle,
}

/// A GPU of one machine.
#[derive(Clone, Debug)]
pub(super) struct Identified {
    /// What tells it from the machine's other GPUs.
    pub(super) identity: String,
    pub(super) device: Device,
    /// The number that its file gave it, if nothing else tells it from the others.
    pub(super) bare_number: Option<u64>,
}

impl Agent {
    pub(super) fn is_sample(&self) -> bool {
        self.is_sample
    }

    pub(super) fn identified(&self, number: u64) -> Identified {
        let device = self.device.clone();
        match device.gpu.value("gpu_id").filter(|&id| id != 0.0) {
            _ if self.is_sample => Identified {
                identity: format!("{} {number}", device.name),
                device,
                bare_number: Some(number),
            },
            Some(id) => Identified {
                identity: format!("KFD {id}"),
                device,
                bare_number: None,
            },
            None => Identified {
                identity: device.name.clone(),
                device,
                bare_number: None,
            },
        }
    }
}

/// The GPU that each of the numbers in a file stands for. A file does not say which way it numbers
/// agents, so the first way is taken in which all its numbers are GPUs.
pub(super) fn identify(numbers: &[u64], numbering: Numbering, agents: &[Agent]) -> Vec<Identified> {
    type Way = fn(&Agent, usize) -> Option<u64>;
    let logical: Way = |agent, _| agent.logical;
    let node: Way = |agent, _| agent.node;
    let place: Way = |_, place| Some(place as u64);
    let ways: &[Way] = match numbering {
        Numbering::Agent => &[logical, node, place],
        Numbering::Gpu => &[place],
        Numbering::Handle => &[|agent, _| agent.handle],
    };
    let find = |way: Way, number: u64| {
        let found = agents
            .iter()
            .enumerate()
            .find(|(place, agent)| way(agent, *place) == Some(number));
        found.map(|(_, agent)| agent)
    };
    let fits = |way: &Way| numbers.iter().all(|&number| find(*way, number).is_some());
    let way = ways.iter().copied().find(fits).unwrap_or(ways[0]);
    let only = agents
        .first()
        .filter(|first| first.is_sample || (agents.len() == 1 && numbers.len() == 1));
    let identify = |&number: &u64| match find(way, number).or(only) {
        Some(agent) => agent.identified(number),
        None => {
            let name = format!(
                "{} {number}",
                if numbering == Numbering::Gpu {
                    "GPU"
                } else {
                    "Agent"
                }
            );
            Identified {
                identity: name.clone(),
                device: Device {
                    name,
                    ..Device::default()
                },
                bare_number: Some(number),
            }
        }
    };
    numbers.iter().map(identify).collect()
}

pub(super) fn from_json(agent: &serde_json::Value) -> Properties {
    let text = |value: &serde_json::Value| match value {
        serde_json::Value::String(text) => text.clone(),
        _ => ["handle", "uCode", "uCodeSDMA"]
            .iter()
            .find_map(|inner| value.get(inner))
            .unwrap_or(value)
            .to_string(),
    };
    agent
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.to_lowercase(), text(value)))
        .collect()
}

fn number(properties: &Properties, names: &[&str]) -> Option<f64> {
    names
        .iter()
        .find_map(|&name| properties.get(name)?.trim().replace(',', ".").parse().ok())
        .filter(|value: &f64| value.is_finite())
}

/// An agent of rocprofv3, if it is a GPU.
pub(super) fn of_rocprofv3(properties: &Properties) -> Option<Agent> {
    let get = |name| number(properties, &[name]);
    get("simd_count").filter(|&simds| simds > 0.0)?;
    let target = get("gfx_target_version").map(|version| Target(version as u32).to_string());
    let numbers = properties
        .keys()
        .filter_map(|name| Some((name.as_str(), get(name)?)));
    let device = Device {
        name: format!(
            "Agent {}",
            get("logical_node_id")
                .or(get("node_id"))
                .unwrap_or_default()
        ),
        product: properties
            .get("product_name")
            .filter(|name| !name.is_empty())
            .cloned(),
        gpu: Gpu::new(&target.unwrap_or_default())
            .with_properties(numbers, "the profiler's list of agents"),
    };
    let whole = |name| get(name).map(|value| value as u64);
    Some(Agent {
        device,
        logical: whole("logical_node_id"),
        node: whole("node_id"),
        handle: whole("id"),
        is_sample: false,
    })
}

/// The GPU of rocprofiler-compute's `sysinfo.csv`.
pub(super) fn of_sysinfo(properties: &Properties) -> Agent {
    let get = |names: &[&str]| number(properties, names).filter(|&value| value > 0.0);
    let text = |names: &[&str]| {
        names
            .iter()
            .find_map(|&name| properties.get(name))
            .map(|text| text.trim().to_owned())
    };
    let gpu = Gpu::new(&text(&["gpu_arch", "gpu_soc"]).unwrap_or_default());
    let simds = get(&["cu_per_gpu", "numcu"])
        .zip(get(&["simd_per_cu", "numsimd"]))
        .map(|(cus, each)| cus * each);
    let arrays_per_engine = gpu.value("simd_arrays_per_engine").unwrap_or(1.0);

    // A GPU that is one compute partition reaches all of its memory, however that is divided.
    let is_divided =
        text(&["compute_partition"]).is_some_and(|mode| !mode.eq_ignore_ascii_case("SPX"));
    let memory_mode = text(&["memory_partition"])
        .unwrap_or_default()
        .to_uppercase();
    let partitions = memory_mode
        .strip_prefix("NPS")
        .and_then(|count| count.parse::<f64>().ok());
    let partitions = partitions.filter(|&count| count > 1.0 && is_divided);
    // The bandwidth in the file is already that of one partition, and the data sheet's is not.
    let bandwidth = get(&["hbm_bw", "hbmbw"]);
    let has_own_share = partitions.is_some() && bandwidth.is_some();

    // rocprofiler-compute looks `num_xcd` up by the model's name, which is wrong for a part with fewer dies.
    // The number of engines comes from the driver.
    let engines = get(&["se_per_gpu", "numse"]);
    let has_xccs = gpu.arch().is_some_and(Arch::has_xccs);
    let xccs = engines
        .map(|engines| engines / ENGINES_PER_XCC)
        .filter(|xccs| has_xccs && xccs.fract() == 0.0);

    let constants = [
        ("simd_count", simds),
        (
            "array_count",
            engines.map(|engines| engines * arrays_per_engine),
        ),
        ("max_engine_clk_fcompute", get(&["max_sclk", "sclk"])),
        ("num_xcc", xccs.or(get(&["num_xcd"]))),
        (
            "device_id",
            get(&["gpu_chip_id"]).filter(|_| !has_own_share),
        ),
        ("memory_partitions", partitions.filter(|_| !has_own_share)),
        ("peak_memory_gb_per_s", bandwidth),
    ];
    let known = constants
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    let gpu = gpu.with_properties(known, "sysinfo.csv");
    let device = Device {
        name: gpu.target.clone(),
        product: text(&["gpu_model"]),
        gpu,
    };
    Agent {
        device,
        logical: None,
        node: None,
        handle: None,
        is_sample: true,
    }
}
