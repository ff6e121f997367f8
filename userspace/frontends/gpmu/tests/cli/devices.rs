//! `gpmu devices`, on copies of real sysfs trees.

use gpmu_corpus::Corpus;
use serde_json::{Value, json};

use crate::common::{Tree, array, column, integer, rows};

fn devices_in(sysfs: &Tree) -> Vec<Value> {
    rows(&["--sysfs", sysfs.root(), "devices"])
}

/// Checks the row of the device with this index against its node of KFD's topology. `arch` is
/// `None` for a chip that gpmu cannot count on.
fn check_device(index: usize, device: &Value, node: &Value, arch: Option<&str>) {
    // KFD packs the PCI bus, device and function into one number. A partition of an MI300 has its
    // own number in place of the function.
    let location = integer(&node["location_id"]);
    let bus = location >> 8;
    let slot = (location >> 3) & 31;
    let partition = (arch == Some("gfx942")).then_some(location & 7);
    let render_node = format!("/dev/dri/renderD{}", node["drm_render_minor"]);
    let pmu = match (arch, index) {
        (None, _) => None,
        (Some(_), 0) => Some("amdgpu_pmu".to_owned()),
        (Some(_), _) => Some(format!("amdgpu_pmu_{index}")),
    };

    assert_eq!(
        device["pci_address"],
        format!("0000:{bus:02x}:{slot:02x}.0")
    );
    assert_eq!(device["render_node"], render_node);
    assert_eq!(device["arch"], json!(arch));
    assert_eq!(device["simd_count"], node["simd_count"]);
    assert_eq!(device["partition"], json!(partition));
    assert_eq!(device["pmu"], json!(pmu));
}

#[test]
#[ignore = "needs the corpus"]
fn real_kfd_topologies_give_the_expected_devices() {
    let corpus = Corpus::open();
    let all_expected = corpus.json("counters/expected/kfd.json");
    let machines = [
        ("mi210-xgmi", Some("gfx90a")),
        ("mi300x-cpx", Some("gfx942")),
        ("vega-old-kernel", None),
    ];
    for (machine, arch) in machines {
        let archive = format!("sysfs/kfd/{machine}.tar.gz");
        let sysfs = Tree::new();
        let topology = sysfs.path().join("class/kfd/kfd/topology");
        corpus.unpack(&format!("counters/{archive}"), &topology);
        let expected = &all_expected[&archive];
        let mut nodes = array(&expected["nodes"]).to_vec();
        nodes.sort_by_key(|node| {
            (
                node["location_id"].as_u64(),
                node["drm_render_minor"].as_u64(),
            )
        });

        let devices = devices_in(&sysfs);

        assert_eq!(devices.len(), nodes.len(), "{machine}");
        for (index, (device, node)) in devices.iter().zip(&nodes).enumerate() {
            check_device(index, device, node, arch);
        }
        let mut addresses: Vec<_> = devices.iter().map(|row| &row["pci_address"]).collect();
        addresses.dedup();
        assert_eq!(addresses.len(), expected["physical_gpus"], "{machine}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_apus_are_found_with_kfd_and_without() {
    let corpus = Corpus::open();
    let apus = [
        ("phoenix", "gfx1103", 35218),
        ("strixpoint", "gfx1150", 59419),
    ];
    for (name, arch, kfd_id) in apus {
        // The archive has KFD's folder beside the cards, which is not its place in sysfs.
        let sysfs = Tree::new();
        let drm = sysfs.place("class/drm");
        corpus.unpack(&format!("counters/sysfs/drm/{name}.tar.gz"), &drm);
        std::fs::rename(drm.join("kfd"), sysfs.place("class/kfd/kfd")).unwrap();

        let with_kfd = devices_in(&sysfs);
        std::fs::remove_dir_all(sysfs.place("class/kfd")).unwrap();
        let without_kfd = devices_in(&sysfs);

        assert_eq!(column(&with_kfd, "arch"), json!([arch]));
        assert_eq!(column(&with_kfd, "kfd_id"), json!([kfd_id]));
        assert_eq!(column(&with_kfd, "integrated"), json!([true]));
        assert_eq!(column(&without_kfd, "arch"), json!([arch]));
    }
}
