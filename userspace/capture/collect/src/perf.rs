//! Counting through the kernel module, with `perf_event_open`.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::panic::RefUnwindSafe;

use gpmu_uapi::module::ModuleFile;
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::RwLock;
use perf_event_open_sys::{bindings as sys, ioctls, perf_event_open};
use pmu_core::cause::Cause;
use pmu_core::format::Encoding;
use pmu_core::protocol::{FullStatus, MAX_GPUS, Message, PmuName, Status};

use crate::error::Error;
use crate::source::{Group, Pmu, Source, Times};

/// One read of the leader gives `nr`, `time_enabled` and `time_running`, and then each count.
const READ_FORMAT: u32 = sys::PERF_FORMAT_GROUP
    | sys::PERF_FORMAT_TOTAL_TIME_ENABLED
    | sys::PERF_FORMAT_TOTAL_TIME_RUNNING;
const TIME_ENABLED_WORD: usize = 1;
const TIME_RUNNING_WORD: usize = 2;
const FIRST_COUNT_WORD: usize = 3;
const WORD_BYTES: usize = size_of::<u64>();

/// The `pid` of a system-wide event.
const ALL_PROCESSES: i32 = -1;
/// The `group_fd` of a leader.
const NO_LEADER: i32 = -1;

/// When descriptors run out, their soft limit grows by this factor, to at least `MIN_FILE_LIMIT`.
const FILE_LIMIT_GROWTH: u64 = 4;
const MIN_FILE_LIMIT: u64 = 256;

/// The PMUs of the kernel module.
pub struct Perf {
    /// The module's control file. It is replaced if the module has been reloaded.
    control: RwLock<ModuleFile>,
    pmus: Vec<Pmu>,
}

// The file behind the lock is only ever replaced whole, so a panic cannot leave it half changed.
impl RefUnwindSafe for Perf {}

/// Reads a number from a PMU's directory in sysfs.
fn read_sysfs_number(pmu: PmuName, name: &str) -> Result<u32, Error> {
    let path = format!("/sys/bus/event_source/devices/{pmu}/{name}");
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    text.trim()
        .parse()
        .map_err(|_| Error::system(format!("reading {path}"), Errno::ENOENT))
}

fn event_attributes(pmu_type: u32, encoding: Encoding) -> sys::perf_event_attr {
    let mut attributes = sys::perf_event_attr {
        type_: pmu_type,
        size: size_of::<sys::perf_event_attr>() as u32,
        config: encoding.config,
        read_format: READ_FORMAT.into(),
        ..Default::default()
    };
    attributes.__bindgen_anon_3.config1 = encoding.config1;
    attributes
}

/// Raises the soft limit on open files. Fails with `EMFILE` if it is at the hard limit already.
fn raise_file_limit() -> Result<(), Errno> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if soft >= hard {
        return Err(Errno::EMFILE);
    }
    let wanted = soft.saturating_mul(FILE_LIMIT_GROWTH).max(MIN_FILE_LIMIT);
    setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard), hard)
}

fn open_event(
    attributes: &mut sys::perf_event_attr,
    cpu: u32,
    leader: Option<&File>,
) -> Result<File, Errno> {
    let leader = leader.map_or(NO_LEADER, File::as_raw_fd);
    let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
    loop {
        // SAFETY: The attributes are initialised, and state their own size.
        let result =
            unsafe { perf_event_open(attributes, ALL_PROCESSES, cpu as i32, leader, flags) };
        match Errno::result(result) {
            // SAFETY: The descriptor is new, and nothing else owns it.
            Ok(descriptor) => return Ok(unsafe { File::from_raw_fd(descriptor) }),
            // Each unit of each event takes a descriptor, and the default soft limit is 1,024.
            Err(Errno::EMFILE) => raise_file_limit()?,
            Err(errno) => return Err(errno),
        }
    }
}

/// Whether a cause is part of normal counting, and so cannot be why an event was refused.
fn is_routine(cause: Cause) -> bool {
    matches!(
        cause,
        Cause::Multiplexed | Cause::Restarted | Cause::Saturated | Cause::Overrun
    )
}

fn open_control_file() -> Result<ModuleFile, Error> {
    ModuleFile::control().map_err(|_| Error::NotLoaded)
}

impl Perf {
    /// Connects to the module, which may have no PMUs.
    pub fn new() -> Result<Self, Error> {
        let mut perf = Self {
            control: RwLock::new(open_control_file()?),
            pmus: Vec::new(),
        };
        // The PMUs are numbered without gaps.
        for name in (0..MAX_GPUS).map(PmuName) {
            let Ok(Status { device, .. }) = perf.status(name) else {
                break;
            };
            perf.pmus.push(Pmu { name, device });
        }
        Ok(perf)
    }

    /// Sends a message to the module, and returns the words of its reply.
    fn request(&self, pmu: PmuName, message: &Message<'_>) -> Result<Vec<u64>, Error> {
        let first_reply = self.control.read().send(pmu.0, message);
        if let Ok(words) = first_reply {
            return Ok(words);
        }
        // The module may have been reloaded since the file was opened.
        let reopened = open_control_file()?;
        *self.control.write() = reopened;
        let second_reply = self.control.read().send(pmu.0, message);
        second_reply.map_err(|errno| Error::system(format!("asking the module about {pmu}"), errno))
    }

    /// The fault that the agent has now, or else one that it has reported since `before`.
    fn fault_since(&self, pmu: PmuName, before: &Status) -> Option<Cause> {
        let after = self.status(pmu).ok()?;
        let mut occurred = after.tally.since(before.tally);
        let unusual = occurred.find(|&cause| !is_routine(cause));
        after.fault.or(unusual)
    }

    /// Explains why an event was refused. The errno is too coarse, so this looks at what the agent
    /// has reported since the status `before`.
    fn open_error(&self, pmu: PmuName, before: &Status, errno: Errno) -> Error {
        match (errno, self.fault_since(pmu, before)) {
            (Errno::ENODEV | Errno::EBUSY | Errno::ETIMEDOUT | Errno::EIO, Some(cause)) => {
                Error::Cannot { pmu, cause }
            }
            (Errno::ETIMEDOUT, None) => Error::Cannot {
                pmu,
                cause: Cause::Stalled,
            },
            _ => Error::system(
                format!("opening an event on {pmu} (see 'dmesg | grep amdgpu_pmu')"),
                errno,
            ),
        }
    }
}

impl Source for Perf {
    fn pmus(&self) -> &[Pmu] {
        &self.pmus
    }

    fn status(&self, pmu: PmuName) -> Result<Status, Error> {
        Ok(self.full_status(pmu)?.status)
    }

    fn full_status(&self, pmu: PmuName) -> Result<FullStatus, Error> {
        let mut reply = self.request(pmu, &Message::Status)?;
        FullStatus::decode(&mut reply)
            .map_err(|_| Error::system(format!("reading the status of {pmu}"), Errno::EPROTO))
    }

    fn open(
        &self,
        pmu: PmuName,
        encodings: &[Encoding],
        pinned: bool,
    ) -> Result<Box<dyn Group>, Error> {
        let pmu_type = read_sysfs_number(pmu, "type")?;
        let cpu = read_sysfs_number(pmu, "cpumask")?;
        let before = self.status(pmu)?;
        let mut events: Vec<File> = Vec::new();
        for &encoding in encodings {
            let mut attributes = event_attributes(pmu_type, encoding);
            let leader = events.first();
            // The other members of a group follow its leader.
            if leader.is_none() {
                attributes.set_disabled(1);
                attributes.set_pinned(pinned.into());
            }
            let event = open_event(&mut attributes, cpu, leader)
                .map_err(|errno| self.open_error(pmu, &before, errno))?;
            events.push(event);
        }
        Ok(Box::new(PerfGroup { events }))
    }

    fn flush(&self, pmu: PmuName) -> Result<Option<Cause>, Error> {
        let reply = self.request(pmu, &Message::Flush)?;
        match reply.first() {
            None | Some(0) => Ok(None),
            Some(&number) => Ok(Some(Cause::by_number(number).unwrap_or(Cause::Failed))),
        }
    }
}

struct PerfGroup {
    /// The descriptors of the events, the leader first.
    events: Vec<File>,
}

impl Group for PerfGroup {
    fn enable(&self) -> Result<(), Error> {
        let Some(leader) = self.events.first() else {
            return Ok(());
        };
        // SAFETY: The descriptor is a perf event, and the ioctl takes a plain number.
        let result = unsafe { ioctls::ENABLE(leader.as_raw_fd(), 0) };
        Errno::result(result).map_err(|errno| Error::system("enabling an event", errno))?;
        Ok(())
    }

    fn read(&self) -> Result<(Times, Vec<u64>), Error> {
        let mut bytes = vec![0; WORD_BYTES * (FIRST_COUNT_WORD + self.events.len())];
        if let Some(mut leader) = self.events.first() {
            // A pinned group that found no slots reads as empty. The zeros then stand, and give it
            // no running time.
            if let Err(error) = leader.read(&mut bytes) {
                let errno = Errno::from_raw(error.raw_os_error().unwrap_or(0));
                return Err(Error::system("reading an event", errno));
            }
        }
        let words: Vec<u64> = bytes
            .chunks_exact(WORD_BYTES)
            .map(|word| u64::from_ne_bytes(word.try_into().unwrap_or_default()))
            .collect();
        let times = Times {
            enabled_ns: words[TIME_ENABLED_WORD],
            running_ns: words[TIME_RUNNING_WORD],
        };
        Ok((times, words[FIRST_COUNT_WORD..].to_vec()))
    }
}
