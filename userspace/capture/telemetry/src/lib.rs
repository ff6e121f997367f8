//! Reads the sensors of AMD GPUs, and what each process uses of them, from sysfs and procfs.
//!
//! This needs neither the kernel module nor root. It opens no device, and leaves a sleeping GPU
//! asleep. A [`Monitor`] keeps the [`Sensors`] and the [`Health`] of every GPU up to date, and
//! [`Processes`] scans for the [`Usage`] of each process.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//! use gpmu_telemetry::{Monitor, Options, Quantity};
//!
//! let monitor = Monitor::start(Arc::new(gpmu_uapi::Host::new("/sys")), &Options::default());
//! monitor.wait(Duration::from_secs(1));
//! for report in monitor.reports() {
//!     println!("{}: {:?} W", report.node, report.sensors.get(Quantity::Power));
//! }
//! ```
#![forbid(unsafe_code)]

mod compat;
mod device;
mod dpm;
mod energy;
mod health;
mod hwmon;
mod identity;
mod links;
mod monitor;
mod poller;
mod process;
mod quantity;
mod quirks;
mod ras;
mod resets;
mod residency;
mod retired_pages;
mod sensors;
mod state;
mod sysfs;
pub mod table;
mod throttle;
mod throttle_detector;

#[allow(deprecated)]
pub use crate::compat::Errors;
pub use crate::energy::EnergySource;
pub use crate::health::{Health, Verdict};
pub use crate::identity::Identity;
pub use crate::links::{PcieErrors, XgmiLink};
pub use crate::monitor::{DEFAULT_ECC_PERIOD, DeviceReport, Monitor, Options, Report};
pub use crate::process::{PartitionUse, Processes, Usage};
pub use crate::quantity::{Export, Quantity};
pub use crate::resets::Resets;
pub use crate::residency::Residency;
pub use crate::retired_pages::RetiredPages;
pub use crate::sensors::{EccErrors, Sensors};
pub use crate::state::State;
pub use crate::throttle::{Limit, Throttle};
