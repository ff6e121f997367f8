//! The files in a GPU's PCI directory. The sensors have invented readings that follow the load.

use gpmu_uapi::now_ns;

use crate::gpu::Gpu;
use crate::quirk::Quirk;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
/// The memory that each process holds on a GPU that it uses.
pub(super) const PROCESS_VRAM_BYTES: u64 = 2 * GIB;
/// The memory that is in use without any process.
const IDLE_VRAM_BYTES: u64 = 64 * MIB;

// hwmon's units are thousandths of a degree, microwatts and hertz.
const DEGREES: u64 = 1000;
const WATTS: u64 = 1_000_000;
const KHZ: u64 = 1000;
const MHZ: u64 = 1_000_000;

const JUNCTION_LIMIT: u64 = 110 * DEGREES;
const JUNCTION_OVERHEATED: u64 = 111 * DEGREES;

/// The part numbers of the Instincts, by PCI device id. Dashboards choose their panels by them.
const PART_NUMBERS: [(u32, &str); 3] = [
    (0x740f, "102-D67305-00"),
    (0x74a1, "102-G30211-0C"),
    (0x75a3, "102-G36220-0C"),
];

/// What the sensors' readings depend on.
pub(super) struct Conditions {
    /// Whether each partition has work.
    pub(super) busy_partitions: Vec<bool>,
    has_stable_power: bool,
    power_level: &'static str,
    enforces_isolation: bool,
    /// The processes of all partitions. One that uses several counts for each.
    processes: u64,
}

impl Conditions {
    /// Looks at the partitions of one PCI device, of which there is at least one.
    pub(super) fn of(partitions: &[&Gpu]) -> Self {
        let now = now_ns();
        let mut busy_partitions = Vec::new();
        let mut processes = 0;
        for partition in partitions {
            let mut inner = partition.lock();
            busy_partitions.push(inner.banks.busy.contains(now));
            processes += inner.processes().len() as u64;
        }
        let first = partitions[0].lock();
        Self {
            busy_partitions,
            has_stable_power: first.banks.stable_power,
            power_level: first.power.level_name(),
            enforces_isolation: first.has_quirk(Quirk::Isolation),
            processes,
        }
    }

    fn busy_share(&self) -> f64 {
        let busy = self.busy_partitions.iter().filter(|&&is_busy| is_busy);
        busy.count() as f64 / self.busy_partitions.len() as f64
    }

    /// Returns a reading between `idle` and `busy`, by the share of the partitions that have work.
    pub(super) fn by_load(&self, idle: u64, busy: u64) -> u64 {
        let rise = (busy as f64 - idle as f64) * self.busy_share();
        (idle as f64 + rise).round() as u64
    }

    pub(super) fn memory_temperature_c(&self) -> u64 {
        self.by_load(44, 72)
    }
}

struct File {
    /// The path, relative to the PCI device's directory.
    path: String,
    /// The content, without its last line end.
    text: String,
}

/// The files of one PCI device, as they are at one moment.
pub(super) struct DeviceFiles {
    files: Vec<File>,
}

impl DeviceFiles {
    /// Looks at the partitions of one PCI device, of which there is at least one.
    pub(super) fn of(partitions: &[&Gpu]) -> Self {
        let gpu = partitions[0];
        let conditions = Conditions::of(partitions);
        let mut files = Self { files: Vec::new() };
        files.add_device_files(gpu, &conditions);
        files.add_identity_files(gpu);
        files.add_ras_files(gpu);
        files.add_hwmon_files(gpu, &conditions);
        files
    }

    pub(super) fn read(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.files.iter().find(|file| file.path == path)?;
        Some(format!("{}\n", file.text).into_bytes())
    }

    /// Returns the names in a directory. A subdirectory is named once for each of its files.
    pub(super) fn list(&self, directory: &str) -> Vec<String> {
        let mut names = Vec::new();
        for file in &self.files {
            if let Some(inside) = file.path.strip_prefix(directory) {
                let name = inside.trim_start_matches('/').split('/').next();
                names.push(name.unwrap_or_default().to_owned());
            }
        }
        names
    }

    fn add(&mut self, path: impl Into<String>, value: impl ToString) {
        self.files.push(File {
            path: path.into(),
            text: value.to_string(),
        });
    }

    fn add_hwmon(&mut self, name: &str, value: impl ToString) {
        self.add(format!("hwmon/hwmon0/{name}"), value);
    }

    fn add_device_files(&mut self, gpu: &Gpu, now: &Conditions) {
        let uevent = format!("DRIVER=amdgpu\nPCI_SLOT_NAME={}", gpu.address);
        let vram_used = IDLE_VRAM_BYTES + now.processes * PROCESS_VRAM_BYTES;
        self.add("vendor", "0x1002");
        self.add("uevent", uevent);
        self.add("power/runtime_status", "active");
        self.add("power_dpm_force_performance_level", now.power_level);
        self.add("enforce_isolation", u8::from(now.enforces_isolation));
        self.add("gpu_busy_percent", now.by_load(0, 100));
        self.add("mem_busy_percent", now.by_load(0, 45));
        self.add("mem_info_vram_used", vram_used);
        self.add("mem_info_vram_total", gpu.model.vram_bytes());
        self.add("current_link_speed", "32.0 GT/s PCIe");
        self.add("current_link_width", 16);
        self.add("max_link_speed", "32.0 GT/s PCIe");
    }

    fn add_identity_files(&mut self, gpu: &Gpu) {
        let model = &gpu.model;
        let chip_name = model.names.last().unwrap_or(&"").trim_end_matches("-cpx");
        self.add("device", format!("{:#06x}", model.device_id));
        self.add("unique_id", format!("{:016x}", gpu.unique_id()));
        self.add("vbios_version", "113-SIMULATED-001");
        self.add("product_name", format!("Simulated {chip_name}"));
        let part = PART_NUMBERS.iter().find(|(id, _)| *id == model.device_id);
        if let Some((_, part_number)) = part {
            self.add("product_number", part_number);
            self.add("serial_number", format!("SIM{:09}", gpu.bus()));
        }
        if model.arch().has_xccs() {
            let mode = if model.partitions == 1 { "SPX" } else { "CPX" };
            self.add("current_compute_partition", mode);
            self.add("current_memory_partition", "NPS1");
        }
    }

    fn add_ras_files(&mut self, gpu: &Gpu) {
        let package = gpu.package.lock();
        let uncorrectable = package.uncorrectable_errors;
        let counts = format!("ue: {uncorrectable}\nce: {}", package.correctable_errors);
        let events = format!("Poison Creation: count:{uncorrectable}, last_seqno:{uncorrectable}");
        let retired_pages: Vec<String> = (0..uncorrectable)
            .map(|page| format!("{page:#010x} : 0x00001000 : R"))
            .collect();
        self.add("ras/umc_err_count", counts);
        self.add("ras/event_state", events);
        self.add("ras/gpu_vram_bad_pages", retired_pages.join("\n"));
    }

    fn add_hwmon_files(&mut self, gpu: &Gpu, now: &Conditions) {
        let junction = if gpu.package.lock().is_overheated() {
            JUNCTION_OVERHEATED
        } else {
            now.by_load(41, 83) * DEGREES
        };
        self.add_hwmon("temp2_label", "junction");
        self.add_hwmon("temp2_input", junction);
        self.add_hwmon("temp2_crit", JUNCTION_LIMIT);
        self.add_hwmon("temp3_label", "mem");
        self.add_hwmon("temp3_input", now.memory_temperature_c() * DEGREES);

        let microwatts = |watts: f64| (watts * WATTS as f64).round();
        let power_w = gpu.package.power_w(now.busy_share());
        self.add_hwmon("power1_average", microwatts(power_w));
        self.add_hwmon("power1_cap", microwatts(gpu.package.power_cap_w));

        let full_clock = gpu.model.running_khz() * KHZ;
        let shader_clock = if now.has_stable_power {
            full_clock
        } else {
            now.by_load(500 * MHZ, full_clock)
        };
        let memory_clock = 1258 * MHZ;
        self.add_hwmon("freq1_input", shader_clock);
        self.add_hwmon("freq2_input", memory_clock);

        // Only a Radeon has a fan, an edge temperature and a core voltage.
        if !gpu.model.arch().is_cdna() {
            let edge = now.by_load(37, 64) * DEGREES;
            let core_millivolts = now.by_load(700, 1050);
            let fan_rpm = now.by_load(0, 1900);
            let fan_duty_of_255 = now.by_load(0, 120);
            self.add_hwmon("temp1_input", edge);
            self.add_hwmon("in0_input", core_millivolts);
            self.add_hwmon("fan1_input", fan_rpm);
            self.add_hwmon("pwm1", fan_duty_of_255);
        }
    }
}
