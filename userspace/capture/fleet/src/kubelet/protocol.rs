//! The answer of the kubelet's `v1.PodResourcesLister/List`, as far as it concerns GPUs.
//!
//! The field numbers are those of `pkg/apis/podresources/v1/api.proto` in `k8s.io/kubelet`.

use prost::Message;

use super::error::KubeletError;
use crate::holders::Container;

/// The resources of AMD's device plugin start with this, as `amd.com/gpu` and `amd.com/cpx_nps4`
/// do.
const RESOURCE_PREFIX: &str = "amd.com/";
/// The name of AMD's driver for dynamic resource allocation.
const DRA_DRIVER: &str = "gpu.amd.com";
/// gRPC puts a byte that says "not compressed", and four bytes of length, before each message.
const FRAME_HEADER_BYTES: usize = 5;

/// The request, which is one message without fields.
pub(super) const EMPTY_REQUEST: &[u8] = &[0; FRAME_HEADER_BYTES];

#[derive(Message)]
struct ListPodResourcesResponse {
    #[prost(message, repeated, tag = "1")]
    pod_resources: Vec<PodResources>,
}

#[derive(Message)]
struct PodResources {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    namespace: String,
    #[prost(message, repeated, tag = "3")]
    containers: Vec<ContainerResources>,
}

#[derive(Message)]
struct ContainerResources {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    devices: Vec<ContainerDevices>,
    #[prost(message, repeated, tag = "5")]
    dynamic_resources: Vec<DynamicResource>,
}

#[derive(Message)]
struct ContainerDevices {
    #[prost(string, tag = "1")]
    resource_name: String,
    #[prost(string, repeated, tag = "2")]
    device_ids: Vec<String>,
}

#[derive(Message)]
struct DynamicResource {
    #[prost(message, repeated, tag = "4")]
    claim_resources: Vec<ClaimResource>,
}

#[derive(Message)]
struct ClaimResource {
    #[prost(string, tag = "2")]
    driver_name: String,
    #[prost(string, tag = "4")]
    device_name: String,
}

/// The GPUs that the kubelet has given to one container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The container.
    pub container: Container,
    /// The GPUs and partitions, as AMD's plugin or driver names them.
    pub device_ids: Vec<String>,
}

/// Parses the body of the kubelet's answer, and returns the containers that have AMD GPUs.
pub fn parse_answer(body: &[u8]) -> Result<Vec<Allocation>, KubeletError> {
    let Some(([0, length @ ..], message)) = body.split_first_chunk::<FRAME_HEADER_BYTES>() else {
        return Err(KubeletError::NotGrpc);
    };
    if u32::from_be_bytes(*length) as usize != message.len() {
        return Err(KubeletError::NotGrpc);
    }

    let mut allocations = Vec::new();
    for pod in ListPodResourcesResponse::decode(message)?.pod_resources {
        for container in pod.containers {
            let device_ids = gpu_ids(container.devices, container.dynamic_resources);
            if device_ids.is_empty() {
                continue;
            }
            let container = Container {
                namespace: shortened(&pod.namespace),
                pod: shortened(&pod.name),
                name: shortened(&container.name),
            };
            allocations.push(Allocation {
                container,
                device_ids,
            });
        }
    }
    Ok(allocations)
}

/// Cuts a name to the length that Kubernetes allows, since it is repeated in every series.
fn shortened(name: &str) -> String {
    const MAX_NAME_CHARACTERS: usize = 253;
    name.chars().take(MAX_NAME_CHARACTERS).collect()
}

fn gpu_ids(devices: Vec<ContainerDevices>, claims: Vec<DynamicResource>) -> Vec<String> {
    let mut ids = Vec::new();
    for devices in devices {
        // AMD's network cards have resources of the same vendor: `amd.com/nic` and `amd.com/vnic`.
        let resource = devices.resource_name.strip_prefix(RESOURCE_PREFIX);
        if resource.is_some_and(|name| !name.ends_with("nic")) {
            ids.extend(devices.device_ids);
        }
    }
    for claimed in claims.into_iter().flat_map(|claim| claim.claim_resources) {
        if claimed.driver_name == DRA_DRIVER {
            ids.push(claimed.device_name);
        }
    }
    ids
}
