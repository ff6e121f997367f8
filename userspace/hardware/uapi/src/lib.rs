//! The kernel interfaces that `gpmu` uses: amdgpu's render node, KFD, and the `amdgpu_pmu` module.
//!
//! Everything that concerns a GPU goes through the traits [`System`] and [`DeviceFile`]. [`Host`]
//! implements them with real system calls, and the simulator answers the same ioctls, so the code
//! above this crate is the same for both.
//!
//! ```no_run
//! for node in gpmu_uapi::discover::nodes(&gpmu_uapi::Host::new("/sys")) {
//!     println!("{node} is at {:?}", node.render_node());
//! }
//! ```

mod child;
mod clock;
mod compat;
pub mod discover;
pub mod drm;
mod host;
pub mod intercept;
mod ioctl;
pub mod kfd;
mod mapping;
pub mod module;
pub mod recoveries;
mod system;

pub use nix::errno::Errno;

pub use crate::child::{end_with_this_process, let_this_process_trace};
pub use crate::clock::{now_ns, suspended_ns};
pub use crate::host::Host;
pub use crate::ioctl::{Call, Fact};
pub use crate::mapping::{Mapping, PAGE, Reservation};
pub use crate::system::{DeviceFile, System};

/// Lists every size, offset and constant that this crate takes from the kernel's headers, so that a
/// test can have the C compiler check them.
pub fn facts() -> Vec<Fact> {
    let mut facts = drm::layout_facts();
    facts.extend(drm::constant_facts());
    facts.extend(kfd::layout_facts());
    facts.extend(kfd::constant_facts());
    facts
}
