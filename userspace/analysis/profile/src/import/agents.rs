//! GPUs as profilers describe them, and the numbers by which their files refer to them.
//!
//! "Agent" is ROCm's word for a CPU or a GPU. Only the GPUs are kept.

use std::collections::BTreeMap;

use gpmu_metrics::Gpu;
use pmu_core::chip::Target;
use serde_json::Value;

use crate::csv::{Header, Row};
use crate::model::Device;

/// The properties of an agent as text, by their names in lower case.
pub(super) struct Properties(BTreeMap<String, String>);

impl Properties {
    pub(super) fn from_row(header: &Header, row: &Row<'_>) -> Self {
        let columns = header.columns();
        let cells = columns.map(|(column, name)| (name.into(), row.text(column).into()));
        Self(cells.collect())
    }

    pub(super) fn from_json(agent: &Value) -> Self {
        let members = agent.as_object().into_iter().flatten();
        let members = members.map(|(name, value)| (name.to_lowercase(), json_text(value)));
        Self(members.collect())
    }

    /// Returns the text of the first of these properties that the agent has.
    pub(super) fn text(&self, names: &[&str]) -> Option<&str> {
        let text = names.iter().find_map(|&name| self.0.get(name))?;
        Some(text)
    }

    /// Returns the first of these properties that is a number. It may have a decimal comma.
    pub(super) fn number(&self, names: &[&str]) -> Option<f64> {
        let parse = |name: &&str| self.0.get(*name)?.trim().replace(',', ".").parse().ok();
        let number: f64 = names.iter().find_map(parse)?;
        number.is_finite().then_some(number)
    }

    fn numbers(&self) -> impl Iterator<Item = (&str, f64)> {
        let names = self.0.keys().map(String::as_str);
        names.filter_map(|name| Some((name, self.number(&[name])?)))
    }
}

/// Returns a property of JSON as text. Ids and firmware versions are wrapped in objects there.
fn json_text(value: &Value) -> String {
    if let Value::String(text) = value {
        return text.clone();
    }
    let wrappers = ["handle", "uCode", "uCodeSDMA"];
    let wrapped = wrappers.iter().find_map(|member| value.get(member));
    wrapped.unwrap_or(value).to_string()
}

/// A GPU, with each number by which a file may refer to it.
#[derive(Clone, Debug)]
pub(super) struct Agent {
    pub(super) device: Device,
    logical_id: Option<u64>,
    node_id: Option<u64>,
    pub(super) handle: Option<u64>,
    /// Whether this one description stands for all GPUs of its machine.
    pub(super) is_representative: bool,
}

impl Agent {
    /// Makes an agent that its file calls by `number`, if it gives one.
    pub(super) fn new(device: Device, number: Option<u64>) -> Self {
        Self {
            device,
            logical_id: number,
            node_id: None,
            handle: None,
            is_representative: false,
        }
    }

    /// Makes an agent of rocprofv3's description, unless that is of a CPU.
    pub(super) fn from_rocprofv3(properties: &Properties) -> Option<Self> {
        let number = |name| properties.number(&[name]);
        if number("simd_count")? <= 0.0 {
            return None;
        }
        let version = number("gfx_target_version");
        let chip = version.map(|version| Target(version as u32).to_string());
        let gpu = Gpu::new(&chip.unwrap_or_default())
            .with_properties(properties.numbers(), "the profiler's list of agents");
        let logical_id = number("logical_node_id");
        let node_id = number("node_id");
        let product = properties.text(&["product_name"]);
        let device = Device {
            name: format!("Agent {}", logical_id.or(node_id).unwrap_or_default()),
            product: product.filter(|name| !name.is_empty()).map(String::from),
            gpu,
        };
        Some(Self {
            node_id: node_id.map(|id| id as u64),
            handle: number("id").map(|id| id as u64),
            ..Self::new(device, logical_id.map(|id| id as u64))
        })
    }

    /// Makes an agent that stands for all GPUs of its machine, as rocprofiler-compute's does.
    pub(super) fn representative(device: Device) -> Self {
        Self {
            is_representative: true,
            ..Self::new(device, None)
        }
    }

    /// Identifies the GPU that a file calls by `number`, which only a representative needs.
    pub(super) fn identify(&self, number: u64) -> IdentifiedGpu {
        let device = self.device.clone();
        let identity = if self.is_representative {
            format!("{} {number}", device.name)
        } else if let Some(id) = device.kfd_id() {
            format!("KFD {id}")
        } else if let Some(rank) = device.rank() {
            // The ranks of a job may be on several machines, which number their GPUs alike.
            format!("{} of rank {rank}", device.name)
        } else {
            device.name.clone()
        };
        IdentifiedGpu {
            identity,
            device,
            bare_number: self.is_representative.then_some(number),
        }
    }
}

/// A GPU of one machine.
#[derive(Clone, Debug)]
pub(super) struct IdentifiedGpu {
    /// A text that tells the GPU from the machine's other ones.
    pub(super) identity: String,
    pub(super) device: Device,
    /// The number that the file gave the GPU, if nothing else tells it from the others.
    pub(super) bare_number: Option<u64>,
}

/// The way in which a file writes its GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Numbering {
    /// `Agent 2`: the logical id, or with `--agent-index absolute` the id of KFD's node.
    #[default]
    Agent,
    /// `GPU 0`, from `--agent-index type-relative`: the position among the GPUs.
    Gpu,
    /// The handles of `results.json`.
    Handle,
}

/// A meaning that the number of a GPU can have.
#[derive(Clone, Copy)]
enum Meaning {
    LogicalId,
    NodeId,
    Position,
    Handle,
}

impl Numbering {
    /// Returns the meanings that a number may have, the likeliest first.
    fn meanings(self) -> &'static [Meaning] {
        match self {
            Self::Agent => &[Meaning::LogicalId, Meaning::NodeId, Meaning::Position],
            Self::Gpu => &[Meaning::Position],
            Self::Handle => &[Meaning::Handle],
        }
    }
}

impl Meaning {
    fn find(self, number: u64, agents: &[Agent]) -> Option<&Agent> {
        let mut all = agents.iter();
        match self {
            Self::LogicalId => all.find(|agent| agent.logical_id == Some(number)),
            Self::NodeId => all.find(|agent| agent.node_id == Some(number)),
            Self::Handle => all.find(|agent| agent.handle == Some(number)),
            Self::Position => agents.get(usize::try_from(number).ok()?),
        }
    }

    fn finds_all(self, numbers: &[u64], agents: &[Agent]) -> bool {
        let mut numbers = numbers.iter();
        numbers.all(|&number| self.find(number, agents).is_some())
    }
}

/// Returns the GPU that each of the numbers in a file stands for.
///
/// A file does not say what its numbers mean, so the first meaning is taken under which all of them
/// are GPUs. A number that is no listed GPU still becomes one, of an unknown chip.
pub(super) fn identify(
    numbers: &[u64],
    numbering: Numbering,
    agents: &[Agent],
) -> Vec<IdentifiedGpu> {
    let meanings = numbering.meanings();
    let mut candidates = meanings.iter().copied();
    let fitting = candidates.find(|meaning| meaning.finds_all(numbers, agents));
    let meaning = fitting.unwrap_or(meanings[0]);

    let is_unambiguous = agents.len() == 1 && numbers.len() == 1;
    let fallback = agents
        .first()
        .filter(|first| first.is_representative || is_unambiguous);

    let mut gpus = Vec::new();
    for &number in numbers {
        gpus.push(match meaning.find(number, agents).or(fallback) {
            Some(agent) => agent.identify(number),
            None => unlisted_gpu(number, numbering),
        });
    }
    gpus
}

fn unlisted_gpu(number: u64, numbering: Numbering) -> IdentifiedGpu {
    let name = match numbering {
        Numbering::Gpu => format!("GPU {number}"),
        Numbering::Agent | Numbering::Handle => format!("Agent {number}"),
    };
    IdentifiedGpu {
        identity: name.clone(),
        device: Device {
            name,
            ..Device::default()
        },
        bare_number: Some(number),
    }
}
