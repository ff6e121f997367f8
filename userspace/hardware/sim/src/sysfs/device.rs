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
const IDLE_POWER_PERCENT: u64 = 6;
const BUSY_POWER_PERCENT: u64 = 90;

/// What differs between an Instinct accelerator and a Radeon card.
struct Product {
    power_cap: u64,
    /// Whether there are a fan, an edge temperature and a core voltage.
    has_radeon_sensors: bool,
}

const INSTINCT: Product = Product {
    power_cap: 750 * WATTS,
    has_radeon_sensors: false,
};

const RADEON: Product = Product {
    power_cap: 300 * WATTS,
    has_radeon_sensors: true,
};

/// What the sensors' readings depend on.
struct Conditions {
    is_busy: bool,
    is_overheated: bool,
    has_stable_power: bool,
    power_level: &'static str,
    enforces_isolation: bool,
    processes: u64,
}

impl Conditions {
    fn of(gpu: &Gpu) -> Self {
        let mut inner = gpu.lock();
        let now = now_ns();
        Self {
            is_busy: inner.banks.is_busy_at(now),
            is_overheated: now < inner.overheated_until_ns,
            has_stable_power: inner.banks.stable_power,
            power_level: inner.power.level_name(),
            enforces_isolation: inner.has_quirk(Quirk::Isolation),
            processes: inner.processes().len() as u64,
        }
    }

    fn idle_or_busy(&self, idle: u64, busy: u64) -> u64 {
        if self.is_busy { busy } else { idle }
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
    pub(super) fn of(gpu: &Gpu) -> Self {
        let product = if gpu.model.arch().is_cdna() {
            INSTINCT
        } else {
            RADEON
        };
        let conditions = Conditions::of(gpu);
        let mut files = Self { files: Vec::new() };
        files.add_device_files(gpu, &conditions);
        files.add_hwmon_files(gpu, &product, &conditions);
        files
    }

    pub(super) fn read(&self, path: &str) -> Option<String> {
        let file = self.files.iter().find(|file| file.path == path)?;
        Some(format!("{}\n", file.text))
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
        self.add("gpu_busy_percent", now.idle_or_busy(0, 100));
        self.add("mem_busy_percent", now.idle_or_busy(0, 45));
        self.add("mem_info_vram_used", vram_used);
        self.add("mem_info_vram_total", gpu.model.vram_bytes());
        self.add("current_link_speed", "32.0 GT/s PCIe");
        self.add("current_link_width", 16);
        self.add("ras/umc_err_count", "ue: 0\nce: 0");
    }

    fn add_hwmon_files(&mut self, gpu: &Gpu, product: &Product, now: &Conditions) {
        let junction = if now.is_overheated {
            JUNCTION_OVERHEATED
        } else {
            now.idle_or_busy(41, 83) * DEGREES
        };
        self.add_hwmon("temp2_label", "junction");
        self.add_hwmon("temp2_input", junction);
        self.add_hwmon("temp2_crit", JUNCTION_LIMIT);
        self.add_hwmon("temp3_label", "mem");
        self.add_hwmon("temp3_input", now.idle_or_busy(44, 72) * DEGREES);

        let power_percent = now.idle_or_busy(IDLE_POWER_PERCENT, BUSY_POWER_PERCENT);
        self.add_hwmon("power1_average", product.power_cap * power_percent / 100);
        self.add_hwmon("power1_cap", product.power_cap);

        let full_clock = gpu.model.running_khz() * KHZ;
        let shader_clock = if now.has_stable_power {
            full_clock
        } else {
            now.idle_or_busy(500 * MHZ, full_clock)
        };
        let memory_clock = 1258 * MHZ;
        self.add_hwmon("freq1_input", shader_clock);
        self.add_hwmon("freq2_input", memory_clock);

        if product.has_radeon_sensors {
            let edge = now.idle_or_busy(37, 64) * DEGREES;
            let core_millivolts = now.idle_or_busy(700, 1050);
            let fan_rpm = now.idle_or_busy(0, 1900);
            let fan_duty_of_255 = now.idle_or_busy(0, 120);
            self.add_hwmon("temp1_input", edge);
            self.add_hwmon("in0_input", core_millivolts);
            self.add_hwmon("fan1_input", fan_rpm);
            self.add_hwmon("pwm1", fan_duty_of_255);
        }
    }
}
