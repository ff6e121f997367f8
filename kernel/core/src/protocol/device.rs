//! A GPU's identity and state, as they travel in messages.

use core::fmt;

use super::super::cause::{Cause, Tally};
use super::super::chip::Chip;
use super::super::topology::{CuMasks, Topology};
use super::words::{Malformed, Reader, Sink};

/// Where a GPU is plugged in. Addresses sort in PCI order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    /// The PCI domain.
    pub domain: u32,
    /// Bus, device and function, as `bus << 8 | device << 3 | function`.
    pub location: u16,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [bus, slot] = self.location.to_be_bytes();
        write!(
            f,
            "{:04x}:{bus:02x}:{:02x}.{}",
            self.domain,
            slot >> 3,
            slot & 7
        )
    }
}

/// Prints the name of the PMU with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PmuName(pub usize);

impl fmt::Display for PmuName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("amdgpu_pmu"),
            index => write!(f, "amdgpu_pmu_{index}"),
        }
    }
}

/// A GPU, or one partition of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// Its PCI address, which partitions share.
    pub address: PciAddress,
    /// Which partition it is; 0 for a whole GPU.
    pub partition: u8,
    /// Whether it is the simulator.
    pub simulated: bool,
    /// The chip and its shape.
    pub topology: Topology,
}

impl Device {
    /// Whether both are the same GPU, perhaps partitioned differently.
    pub fn is_same_gpu(&self, other: &Device) -> bool {
        let identity = |gpu: &Device| {
            (
                gpu.address,
                gpu.partition,
                gpu.simulated,
                gpu.topology.chip(),
            )
        };
        identity(self) == identity(other)
    }

    pub(super) fn encode(&self, sink: &mut impl Sink) {
        let Device {
            address,
            partition,
            simulated,
            topology,
        } = *self;
        sink.all([
            address.domain.into(),
            address.location.into(),
            partition.into(),
            simulated.into(),
        ]);
        sink.all([
            topology.chip().target.into(),
            topology.xccs().into(),
            topology.channels().into(),
        ]);
        sink.all(
            topology
                .cu_masks()
                .iter()
                .flatten()
                .map(|&mask| mask.into()),
        );
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let address = PciAddress {
            domain: reader.number()?,
            location: reader.number()?,
        };
        let (partition, simulated) = (reader.number()?, reader.word()? != 0);
        let chip = Chip::by_target(reader.number()?).ok_or(Malformed("the chip is unknown"))?;
        let (xccs, channels) = (reader.number()?, reader.number()?);
        let mut cus = CuMasks::default();
        for mask in cus.iter_mut().flatten() {
            *mask = reader.number()?;
        }
        let topology = Topology::new(chip, xccs, channels, cus)
            .ok_or(Malformed("the topology is impossible"))?;
        Ok(Device {
            address,
            partition,
            simulated,
            topology,
        })
    }
}

/// How counting on a GPU is going.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The GPU.
    pub device: Device,
    /// How many events are open on it, by anyone.
    pub open_events: u64,
    /// Why nothing is being counted now.
    pub fault: Option<Cause>,
    /// Whether it counts without the stable power state, so that a zero may be false.
    pub unstable_power: bool,
    /// When the last poll latched the counters, on the monotonic clock.
    pub polled_ns: u64,
    /// What has gone wrong so far.
    pub tally: Tally,
}

impl Status {
    /// Writes the reply to [`Message::Status`](super::Message::Status).
    pub fn encode(&self, sink: &mut impl Sink) {
        self.device.encode(sink);
        sink.all([
            self.open_events,
            self.fault.map_or(0, |cause| cause as u64),
            self.unstable_power.into(),
        ]);
        sink.all([self.polled_ns]);
        sink.all(self.tally.0);
    }

    /// Reads that reply. Causes that a later version added are left out.
    pub fn decode(words: &mut [u64]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(words);
        let (device, open_events, fault) =
            (Device::decode(&mut reader)?, reader.word()?, reader.word()?);
        let fault = (fault != 0).then(|| Cause::by_number(fault).unwrap_or(Cause::Failed));
        let (unstable_power, polled_ns) = (reader.word()? != 0, reader.word()?);
        let mut tally = Tally::default();
        tally
            .0
            .iter_mut()
            .zip(reader.rest())
            .for_each(|(count, word)| *count = *word);
        Ok(Status {
            device,
            open_events,
            fault,
            unstable_power,
            polled_ns,
            tally,
        })
    }
}
