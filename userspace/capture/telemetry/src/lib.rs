//! Reads the sensors of AMD GPUs, and what each process uses of them, from sysfs and procfs.
//!
//! This needs neither the kernel module nor root. It opens no device, and leaves a sleeping GPU
//! asleep. A [`Monitor`] keeps the [`Sensors`] of every GPU up to date, and [`Processes`] scans for
//! the [`Usage`] of each process.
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
mod ecc;
mod energy;
mod hwmon;
mod monitor;
mod process;
mod quantity;
mod quirks;
mod sensors;
mod sysfs;
pub mod table;
mod throttle;
mod throttle_detector;

#[allow(deprecated)]
pub use crate::compat::Errors;
pub use crate::energy::EnergySource;
pub use crate::monitor::{Monitor, Options, Report, State};
pub use crate::process::{Processes, Usage};
pub use crate::quantity::{Export, Quantity};
pub use crate::sensors::{EccErrors, Sensors};
pub use crate::throttle::{Limit, Throttle};
