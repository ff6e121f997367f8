//! The file to which the program appends its scopes, and a simulated one its kernels and copies.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use gpmu_profile::{Dispatch, Launch, Profile, Scope, Transfer};
use serde::Deserialize;

const MAX_LINE: u64 = 64 << 10;
/// So many lines are taken at a time, so that a program that floods the file cannot stop the rest.
const MAX_LINES: usize = 500_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    name: String,
    ns: u64,
    pid: u32,
    tid: u32,
    launched_ns: Option<u64>,
    start_ns: u64,
    end_ns: u64,
    gpu: usize,
    grid: u32,
    workgroup: u32,
    vgpr: Option<u32>,
    lds_bytes: Option<u32>,
    bytes: Option<u64>,
    simulated: bool,
}

pub(super) struct Events {
    place: gpmu_scratch::File,
    file: BufReader<std::fs::File>,
    /// What there is of a line that is being written.
    line: Vec<u8>,
    /// The open scopes of each thread.
    open: BTreeMap<(u32, u32), Vec<Scope>>,
    dispatches: u32,
    wants_kernels: bool,
}

impl Events {
    pub(super) fn new(wants_kernels: bool) -> Result<Self> {
        let place = gpmu_scratch::file()?;
        Ok(Self {
            file: BufReader::new(place.reopen()?),
            place,
            line: Vec::new(),
            open: BTreeMap::new(),
            dispatches: 0,
            wants_kernels,
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.place.path()
    }

    fn add(&mut self, profile: &mut Profile, event: Event) {
        let Event {
            ns,
            pid,
            tid,
            start_ns,
            end_ns,
            ..
        } = event;
        profile.simulated |= event.simulated;
        let mut scope = || Scope {
            name: profile.names.add(&event.name),
            pid,
            tid,
            start_ns: ns,
            end_ns: ns,
        };
        match event.kind.as_str() {
            "begin" => self.open.entry((pid, tid)).or_default().push(scope()),
            "mark" => {
                let mark = scope();
                profile.scopes.push(mark);
            }
            "end" => profile
                .scopes
                .extend(
                    self.open
                        .get_mut(&(pid, tid))
                        .and_then(Vec::pop)
                        .map(|scope| Scope {
                            end_ns: ns.max(scope.start_ns),
                            ..scope
                        }),
                ),
            "kernel" if self.wants_kernels => {
                let gpu = profile.add_gpu(gpmu_profile::Device {
                    name: pmu_core::protocol::PmuName(event.gpu).to_string(),
                    ..Default::default()
                });
                let (name, workgroup) = (profile.names.add(&event.name), [event.workgroup, 1, 1]);
                let launch = profile.add_launch(Launch {
                    name,
                    gpu,
                    pid,
                    tid,
                    workgroup,
                    vgpr: event.vgpr,
                    lds_bytes: event.lds_bytes,
                    ..Launch::default()
                });
                self.dispatches += 1;
                profile.add_dispatch(
                    Dispatch {
                        start_ns,
                        end_ns,
                        launch,
                        id: self.dispatches,
                        correlation: 0,
                        grid: [event.grid, 1, 1],
                    },
                    event.launched_ns,
                );
            }
            "copy" if self.wants_kernels => {
                let direction = profile.names.add(&event.name);
                profile.transfers.push(Transfer {
                    direction,
                    start_ns,
                    end_ns,
                    bytes: event.bytes,
                });
            }
            _ => {}
        }
    }

    /// Moves what has been written into the profile. Returns whether there may be more.
    pub(super) fn drain(&mut self, profile: &mut Profile) -> bool {
        for _ in 0..MAX_LINES {
            let _ = self
                .file
                .by_ref()
                .take(MAX_LINE)
                .read_until(b'\n', &mut self.line);
            if !self.line.ends_with(b"\n") && (self.line.len() as u64) < MAX_LINE {
                return false;
            }
            let is_sound = |event: &Event| {
                event.start_ns <= event.end_ns
                    && event
                        .ns
                        .max(event.end_ns)
                        .max(event.launched_ns.or(event.bytes).unwrap_or(0))
                        <= i64::MAX as u64
            };
            match serde_json::from_slice(&std::mem::take(&mut self.line))
                .ok()
                .filter(is_sound)
            {
                Some(event) => self.add(profile, event),
                None => {
                    profile.problem("the program sent an event that is not valid; it is left out")
                }
            }
        }
        true
    }

    /// The scopes that have not ended.
    pub(super) fn open(&self) -> Vec<Scope> {
        self.open.values().flatten().copied().collect()
    }
}
