//! A GPU's identity and status, as they travel in messages.

use core::fmt;

use super::super::cause::{Cause, CauseCounts};
use super::super::chip::Chip;
use super::super::topology::{CuMasks, Topology};
use super::words::{Malformed, Reader, Sink};

/// Where a GPU is plugged in. Addresses sort in PCI order, and print as `0000:03:00.0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    /// The PCI domain.
    pub domain: u32,
    /// The bus, device and function, as `bus << 8 | device << 3 | function`.
    pub location: u16,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let domain = self.domain;
        let [bus, device_and_function] = self.location.to_be_bytes();
        let device = device_and_function >> 3;
        let function = device_and_function & 0b111;
        write!(f, "{domain:04x}:{bus:02x}:{device:02x}.{function}")
    }
}

/// The index of a PMU. It prints as the PMU's name: `amdgpu_pmu`, `amdgpu_pmu_1` and so on.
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
    /// The PCI address, which all partitions of a GPU share.
    pub address: PciAddress,
    /// The number of the partition, which is 0 for a whole GPU.
    pub partition: u8,
    /// Whether the GPU is the simulator.
    pub simulated: bool,
    /// The chip and its shape.
    pub topology: Topology,
}

impl Device {
    /// Whether both are the same GPU or partition. Their shapes may differ, as they do after the
    /// GPU has been partitioned in another way.
    pub fn is_same_gpu(&self, other: &Device) -> bool {
        self.address == other.address
            && self.partition == other.partition
            && self.simulated == other.simulated
            && self.topology.chip() == other.topology.chip()
    }

    pub(super) fn encode(&self, sink: &mut impl Sink) {
        sink.push_word(self.address.domain.into());
        sink.push_word(self.address.location.into());
        sink.push_word(self.partition.into());
        sink.push_word(self.simulated.into());
        sink.push_word(self.topology.chip().target.into());
        sink.push_word(self.topology.xccs().into());
        sink.push_word(self.topology.channels().into());
        for &mask in self.topology.cu_masks().iter().flatten() {
            sink.push_word(mask.into());
        }
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let domain = reader.number()?;
        let location = reader.number()?;
        let partition = reader.number()?;
        let simulated = reader.flag()?;
        let target = reader.number()?;
        let chip = Chip::by_target(target).ok_or(Malformed("the chip is unknown"))?;
        let xccs = reader.number()?;
        let channels = reader.number()?;
        let mut cu_masks = CuMasks::default();
        for mask in cu_masks.iter_mut().flatten() {
            *mask = reader.number()?;
        }

        let topology = Topology::new(chip, xccs, channels, cu_masks)
            .ok_or(Malformed("the topology is impossible"))?;
        Ok(Device {
            address: PciAddress { domain, location },
            partition,
            simulated,
            topology,
        })
    }
}

/// The state of counting on one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The GPU.
    pub device: Device,
    /// The number of events that are open on the GPU, by anyone.
    pub open_events: u64,
    /// The reason why nothing is being counted at present.
    pub fault: Option<Cause>,
    /// Whether the GPU counts without the stable power state, so that a zero may be false.
    pub unstable_power: bool,
    /// The time at which the last poll sampled the counters, on the monotonic clock.
    pub polled_ns: u64,
    /// How often each cause of lost time has occurred so far.
    pub tally: CauseCounts,
}

impl Status {
    /// Writes the reply to [`Message::Status`](super::Message::Status).
    pub fn encode(&self, sink: &mut impl Sink) {
        self.device.encode(sink);
        sink.push_word(self.open_events);
        sink.push_word(self.fault.map_or(0, |cause| cause as u64));
        sink.push_word(self.unstable_power.into());
        sink.push_word(self.polled_ns);
        sink.all(self.tally.0);
    }

    /// Reads the reply to [`Message::Status`](super::Message::Status).
    ///
    /// A later version of the module may know more causes. Their counts are left out, and a fault
    /// with such a cause reads as [`Cause::Failed`].
    pub fn decode(words: &mut [u64]) -> Result<Self, Malformed> {
        Ok(FullStatus::decode(words)?.status)
    }
}

/// A [`Status`], with the counts of the causes that [`Cause`] has no variant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FullStatus {
    /// The state of counting.
    pub status: Status,
    /// The number of polls that had [silent counters](super::super::silence).
    pub silent_polls: u64,
}

impl From<Status> for FullStatus {
    fn from(status: Status) -> Self {
        Self {
            status,
            silent_polls: 0,
        }
    }
}

impl FullStatus {
    /// Writes the reply to [`Message::Status`](super::Message::Status).
    pub fn encode(&self, sink: &mut impl Sink) {
        self.status.encode(sink);
        sink.push_word(self.silent_polls);
    }

    /// Reads the reply to [`Message::Status`](super::Message::Status). A count that an older module
    /// does not send is 0.
    pub fn decode(words: &mut [u64]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(words);
        let device = Device::decode(&mut reader)?;
        let open_events = reader.word()?;
        let fault = match reader.word()? {
            0 => None,
            number => Some(Cause::by_number(number).unwrap_or(Cause::Failed)),
        };
        let unstable_power = reader.flag()?;
        let polled_ns = reader.word()?;
        let mut tally = CauseCounts::default();
        for count in &mut tally.0 {
            *count = reader.word().unwrap_or(0);
        }
        let status = Status {
            device,
            open_events,
            fault,
            unstable_power,
            polled_ns,
            tally,
        };
        Ok(Self {
            status,
            silent_polls: reader.word().unwrap_or(0),
        })
    }
}
