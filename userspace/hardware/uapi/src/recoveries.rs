//! Counts the resets that the kernel announces.
//!
//! From Linux 6.15 on, amdgpu sends a uevent after it has reset a GPU, one of its rings or one of
//! its queues. Its fields are separated by NULs:
//!
//! ```text
//! change@/devices/pci0000:00/0000:00:01.1/0000:03:00.0/drm/card1
//! ACTION=change
//! DEVPATH=/devices/pci0000:00/0000:00:01.1/0000:03:00.0/drm/card1
//! SUBSYSTEM=drm
//! WEDGED=none
//! ```
//!
//! Any process may listen, also in a container, and listening holds no device open.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Once;
use std::thread;

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, NetlinkAddr, SockFlag, SockProtocol, SockType};
use parking_lot::Mutex;
use pmu_core::protocol::PciAddress;

use crate::discover::pci_address;

/// The multicast group of the kernel's own uevents. udev sends its copies to another.
const KERNEL_GROUP: u32 = 1;
/// A uevent has at most 2 KiB of fields, after a header that repeats its path.
const MAX_MESSAGE_BYTES: usize = 8192;

static COUNTS: Mutex<BTreeMap<PciAddress, u64>> = Mutex::new(BTreeMap::new());

/// Returns how many resets of a device have been announced since this was first called for any.
pub(crate) fn count(address: PciAddress) -> u64 {
    static START: Once = Once::new();
    START.call_once(|| {
        // A process that may not listen hears of no resets, as on an older kernel.
        if let Ok(socket) = subscribe() {
            let builder = thread::Builder::new().name("uevents".into());
            let _ = builder.spawn(move || listen(&socket));
        }
    });
    let counts = COUNTS.lock();
    counts.get(&address).copied().unwrap_or(0)
}

fn subscribe() -> Result<OwnedFd, Errno> {
    let socket = socket::socket(
        AddressFamily::Netlink,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkKObjectUEvent,
    )?;
    socket::bind(socket.as_raw_fd(), &NetlinkAddr::new(0, KERNEL_GROUP))?;
    Ok(socket)
}

fn listen(socket: &OwnedFd) {
    let mut message = [0; MAX_MESSAGE_BYTES];
    loop {
        match socket::recvfrom::<NetlinkAddr>(socket.as_raw_fd(), &mut message) {
            // Only the kernel has the port 0.
            Ok((length, Some(sender))) if sender.pid() == 0 => {
                if let Some(address) = reset_device(&message[..length]) {
                    let mut counts = COUNTS.lock();
                    *counts.entry(address).or_default() += 1;
                }
            }
            // ENOBUFS says that a burst of messages was lost. The socket still works.
            Ok(_) | Err(Errno::EINTR | Errno::ENOBUFS) => {}
            Err(_) => return,
        }
    }
}

/// Returns the PCI device whose reset a uevent announces, if it announces one.
pub fn reset_device(uevent: &[u8]) -> Option<PciAddress> {
    let text = String::from_utf8_lossy(uevent);
    let field = |key: &str| text.split('\0').find_map(|field| field.strip_prefix(key));
    field("WEDGED=")?;
    let (device_path, _card) = field("DEVPATH=")?.rsplit_once("/drm/")?;
    pci_address(device_path.rsplit('/').next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uevent(last_field: &str) -> Vec<u8> {
        let path = "/devices/pci0000:00/0000:00:01.1/0000:c3:00.0/drm/card1";
        format!("change@{path}\0ACTION=change\0DEVPATH={path}\0SUBSYSTEM=drm\0{last_field}\0")
            .into()
    }

    #[test]
    fn a_reset_is_of_the_device_and_not_of_its_bridge() {
        let address = reset_device(&uevent("WEDGED=none"));
        assert_eq!(address, pci_address("0000:c3:00.0"));
    }

    #[test]
    fn other_changes_are_no_resets() {
        assert_eq!(reset_device(&uevent("HOTPLUG=1")), None);
        assert_eq!(reset_device(&uevent("SYNTH_ARG_WEDGED=none")), None);
    }
}
