//! KFD's topology for a program that runs on one simulated GPU, as a tree of real files.
//!
//! ROCm's runtime reads much more of the topology than `gpmu` does. The rest is invented here, in
//! the form of `kfd_topology.c`. Node 0 is the CPU, and node 1 the GPU.

use std::path::Path;
use std::{fs, io, thread};

use gpmu_uapi::discover::Node;

use crate::model::Model;

const MIB: u64 = 1 << 20;

// The values of `kfd_crat.h` and `kfd_sysfs.h`.
const HEAP_TYPE_SYSTEM: u64 = 0;
const HEAP_TYPE_FB_PUBLIC: u64 = 1;
const IOLINK_TYPE_PCIEXPRESS: u64 = 2;
const IOLINK_FLAGS_ENABLED: u64 = 1;
/// A data cache of the GPU.
const CACHE_TYPE_GPU_DATA: u64 = 0b1001;
/// `HSA_CAP_DOORBELL_TYPE_2_0`, in its field. Shared virtual memory is not among the capabilities.
const CAPABILITY: u64 = 2 << 12;
/// ROCr turns features off for older firmware than this.
const FIRMWARE_VERSION: u64 = 2000;

/// Writes the files of one directory and those below it.
struct Directory<'a>(&'a Path);

impl Directory<'_> {
    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap_or(self.0))?;
        fs::write(path, text)
    }

    fn write_properties<'a>(
        &self,
        path: &str,
        properties: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> io::Result<()> {
        let mut text = String::new();
        for (name, value) in properties {
            text += &format!("{name} {value}\n");
        }
        self.write(path, &text)
    }

    /// Writes what both nodes have: an id, a name, a bank of memory, and a link to the other node.
    fn write_node(
        &self,
        node: u64,
        gpu_id: u32,
        name: &str,
        heap_type: u64,
        bytes: u64,
    ) -> io::Result<()> {
        self.write(&format!("nodes/{node}/gpu_id"), &format!("{gpu_id}\n"))?;
        self.write(&format!("nodes/{node}/name"), &format!("{name}\n"))?;
        let memory = [
            ("heap_type", heap_type),
            ("size_in_bytes", bytes),
            ("flags", 0),
            ("width", 256),
            ("mem_clk_max", 1000),
        ];
        self.write_properties(&format!("nodes/{node}/mem_banks/0/properties"), memory)?;
        let link = [
            ("type", IOLINK_TYPE_PCIEXPRESS),
            ("node_from", node),
            ("node_to", 1 - node),
            ("weight", 20),
            ("flags", IOLINK_FLAGS_ENABLED),
        ];
        self.write_properties(&format!("nodes/{node}/io_links/0/properties"), link)
    }

    fn write_cpu(&self) -> io::Result<()> {
        let memory = <procfs::Meminfo as procfs::Current>::current().map_err(io::Error::other)?;
        self.write_node(0, 0, "", HEAP_TYPE_SYSTEM, memory.mem_total)?;
        let cores = thread::available_parallelism()?.get() as u64;
        let properties = [
            ("cpu_cores_count", cores),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("io_links_count", 1),
            ("drm_render_minor", 0),
        ];
        self.write_properties("nodes/0/properties", properties)
    }

    fn write_gpu(&self, node: &Node, model: &Model) -> io::Result<()> {
        let gpu_id = node.gpu_id.unwrap_or_default();
        self.write_node(
            1,
            gpu_id,
            "simulated",
            HEAP_TYPE_FB_PUBLIC,
            model.vram_bytes(),
        )?;

        let cache_bytes = [32 * 1024, 4 * MIB];
        for (index, bytes) in (0..).zip(cache_bytes) {
            let cache = [
                ("level", index + 1),
                ("size", bytes / 1024),
                ("cache_line_size", 128),
                ("type", CACHE_TYPE_GPU_DATA),
            ];
            self.write_properties(&format!("nodes/1/caches/{index}/properties"), cache)?;
        }

        // With no SDMA engine, ROCr copies with kernels.
        let invented = [
            ("mem_banks_count", 1),
            ("caches_count", cache_bytes.len() as u64),
            ("io_links_count", 1),
            ("capability", CAPABILITY),
            ("fw_version", FIRMWARE_VERSION),
            ("max_slots_scratch_cu", 32),
            ("num_cp_queues", 24),
            ("num_sdma_engines", 0),
        ];
        let known = node
            .properties
            .iter()
            .map(|(name, &value)| (name.as_str(), value));
        self.write_properties("nodes/1/properties", known.chain(invented))
    }
}

/// Writes the tree into `directory`, which stands for `/sys/class/kfd/kfd/topology`.
pub(super) fn write(directory: &Path, node: &Node, model: &Model) -> io::Result<()> {
    let directory = Directory(directory);
    directory.write("generation_id", "1\n")?;
    directory.write_properties(
        "system_properties",
        [("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)],
    )?;
    directory.write_cpu()?;
    directory.write_gpu(node, model)
}
