//! The sensors of AMD GPUs and their use by processes. It needs neither the module nor root, opens
//! no device, and leaves a sleeping GPU asleep.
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

mod device;
mod energy;
mod monitor;
mod namespace;
mod process;
mod quantity;
mod quirks;
mod sensors;
mod sysfs;
pub mod table;
mod throttle;

pub use crate::energy::EnergySource;
pub use crate::monitor::{Monitor, Options, Report, State};
pub use crate::process::{Processes, Usage};
pub use crate::quantity::{Export, Quantity};
pub use crate::sensors::{Errors, Sensors};
pub use crate::throttle::{Limit, Throttle};
