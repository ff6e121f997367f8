//! Counting through the module, with `perf_event_open`.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::{PoisonError, RwLock};

use gpmu_uapi::module::ModuleFile;
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use perf_event_open_sys::{bindings as sys, ioctls, perf_event_open};
use pmu_core::cause::Cause;
use pmu_core::format::Encoding;
use pmu_core::protocol::{MAX_GPUS, Message, PmuName, Status};

use crate::{Error, Group, Pmu, Source, Times};

/// The module's PMUs.
pub struct Perf {
    control: RwLock<ModuleFile>,
    pmus: Vec<Pmu>,
}

struct PerfGroup {
    /// The leader first.
    events: Vec<File>,
}

/// A number from a PMU's sysfs directory.
fn attribute(pmu: PmuName, name: &str) -> Result<u32, Error> {
    let path = format!("/sys/bus/event_source/devices/{pmu}/{name}");
    let number = std::fs::read_to_string(&path)
        .ok()
        .and_then(|text| text.trim().parse().ok());
    number.ok_or_else(|| Error::system(format!("reading {path}"), Errno::ENOENT))
}

fn open_event(
    attributes: &mut sys::perf_event_attr,
    cpu: u32,
    leader: Option<&File>,
) -> Result<File, Errno> {
    let leader = leader.map_or(-1, File::as_raw_fd);
    loop {
        // SAFETY: The attributes are initialised, and state their own size.
        match Errno::result(unsafe {
            perf_event_open(
                attributes,
                -1,
                cpu as i32,
                leader,
                sys::PERF_FLAG_FD_CLOEXEC.into(),
            )
        }) {
            // SAFETY: The descriptor is new, and nothing else owns it.
            Ok(descriptor) => return Ok(unsafe { File::from_raw_fd(descriptor) }),
            // Each instance of each event is a descriptor, and the usual soft limit is 1,024.
            Err(Errno::EMFILE) => match getrlimit(Resource::RLIMIT_NOFILE)? {
                (soft, hard) if soft < hard => {
                    setrlimit(Resource::RLIMIT_NOFILE, hard.min(soft.max(64) * 4), hard)?
                }
                _ => return Err(Errno::EMFILE),
            },
            Err(errno) => return Err(errno),
        }
    }
}

impl Perf {
    /// Connects to the module. It may have no PMUs.
    pub fn new() -> Result<Self, Error> {
        let control = RwLock::new(ModuleFile::control().map_err(|_| Error::NotLoaded)?);
        let mut perf = Self {
            control,
            pmus: Vec::new(),
        };
        let pmu = |name| {
            Some(Pmu {
                name,
                device: perf.status(name).ok()?.device,
            })
        };
        perf.pmus = (0..MAX_GPUS).map(PmuName).map_while(pmu).collect();
        Ok(perf)
    }

    /// Asks the module, which may have been reloaded since the last time.
    fn ask(&self, pmu: PmuName, message: &Message<'_>) -> Result<Vec<u64>, Error> {
        let ask = || {
            self.control
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .send(pmu.0, message)
        };
        ask().or_else(|_| {
            *self.control.write().unwrap_or_else(PoisonError::into_inner) =
                ModuleFile::control().map_err(|_| Error::NotLoaded)?;
            ask().map_err(|errno| Error::system(format!("asking the module about {pmu}"), errno))
        })
    }

    /// Why an event was refused. The errno is too coarse, so look at what the agent reported meanwhile.
    fn explain(&self, pmu: PmuName, before: &Status, errno: Errno) -> Error {
        let routine = |cause: &Cause| {
            matches!(
                cause,
                Cause::Multiplexed | Cause::Restarted | Cause::Saturated | Cause::Overrun
            )
        };
        let reported = self.status(pmu).ok().and_then(|after| {
            after
                .fault
                .or(after.tally.since(before.tally).find(|c| !routine(c)))
        });
        match (errno, reported) {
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
        Status::decode(&mut self.ask(pmu, &Message::Status)?)
            .map_err(|_| Error::system(format!("reading the status of {pmu}"), Errno::EPROTO))
    }

    fn open(
        &self,
        pmu: PmuName,
        encodings: &[Encoding],
        pinned: bool,
    ) -> Result<Box<dyn Group>, Error> {
        let (kind, cpu, before) = (
            attribute(pmu, "type")?,
            attribute(pmu, "cpumask")?,
            self.status(pmu)?,
        );
        let mut events: Vec<File> = Vec::new();
        for encoding in encodings {
            let mut attributes = sys::perf_event_attr {
                type_: kind,
                size: size_of::<sys::perf_event_attr>() as u32,
                config: encoding.config,
                read_format: (sys::PERF_FORMAT_GROUP
                    | sys::PERF_FORMAT_TOTAL_TIME_ENABLED
                    | sys::PERF_FORMAT_TOTAL_TIME_RUNNING)
                    .into(),
                ..Default::default()
            };
            attributes.__bindgen_anon_3.config1 = encoding.config1;
            attributes.set_disabled(events.is_empty().into());
            attributes.set_pinned((pinned && events.is_empty()).into());
            events.push(
                open_event(&mut attributes, cpu, events.first())
                    .map_err(|errno| self.explain(pmu, &before, errno))?,
            );
        }
        Ok(Box::new(PerfGroup { events }))
    }

    fn flush(&self, pmu: PmuName) -> Result<Option<Cause>, Error> {
        Ok(self
            .ask(pmu, &Message::Flush)?
            .first()
            .filter(|&&cause| cause != 0)
            .map(|&cause| Cause::by_number(cause).unwrap_or(Cause::Failed)))
    }
}

impl Group for PerfGroup {
    fn enable(&self) -> Result<(), Error> {
        let Some(leader) = self.events.first() else {
            return Ok(());
        };
        // SAFETY: The descriptor is a perf event, and the ioctl takes a plain number.
        let result = unsafe { ioctls::ENABLE(leader.as_raw_fd(), 0) };
        Errno::result(result)
            .map(drop)
            .map_err(|errno| Error::system("enabling an event", errno))
    }

    fn read(&self) -> Result<(Times, Vec<u64>), Error> {
        let mut bytes = vec![0; 8 * (3 + self.events.len())];
        let failed = |error: std::io::Error| {
            Error::system(
                "reading an event",
                Errno::from_raw(error.raw_os_error().unwrap_or(0)),
            )
        };
        // A pinned group that found no slots reads as empty, which leaves it with no running time.
        self.events
            .first()
            .map(|mut leader| leader.read(&mut bytes))
            .transpose()
            .map_err(failed)?;
        let words: Vec<u64> = bytes
            .chunks_exact(8)
            .map(|word| u64::from_ne_bytes(word.try_into().unwrap_or_default()))
            .collect();
        Ok((
            Times {
                enabled_ns: words[1],
                running_ns: words[2],
            },
            words[3..].to_vec(),
        ))
    }
}
