//! `.rgp` files, as Mesa's `ac_rgp.c` writes them: a header, and then chunks that are not aligned.

mod counters;
mod gpu;

use std::collections::BTreeMap;

use gpmu_code::CodeObject;
use gpmu_sqtt::Load;

use crate::input::Entry;
use crate::trace::{Run, Stream, Vulkan};
use crate::{Profile, Scope};

const MAGIC: &[u8] = b"B00P";
const RDF: [&[u8]; 2] = [b"AMD_RDF ", b"RTA_DATA"];
const CHUNK_HEADER: usize = 16;
const MAX_CHUNKS: usize = 4096;
const ADDRESS_BITS: u64 = (1 << 48) - 1;
/// The size of a load whose code object is missing.
const DEFAULT_SIZE: u64 = 256;

const GPU: u8 = 0;
const STREAM_HEADER: u8 = 1;
const STREAM: u8 = 2;
const QUEUES: u8 = 5;
const CALIBRATION: u8 = 6;
const RAW_SPM: u8 = 8;
const CODE: u8 = 9;
const LOADS: u8 = 10;
const PIPELINES: u8 = 11;
const DERIVED_SPM: u8 = 128;

/// Bytes whose fields may be missing.
#[derive(Clone, Copy)]
struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn part(self, at: usize, length: usize) -> Option<Self> {
        self.0.get(at..at.checked_add(length)?).map(Self)
    }

    fn word(self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(*self.0.get(at..)?.first_chunk()?) as usize)
    }

    fn long(self, at: usize) -> Option<u64> {
        Some(u64::from_le_bytes(*self.0.get(at..)?.first_chunk()?))
    }

    fn hash(self, at: usize) -> Option<[u64; 2]> {
        Some([self.long(at)?, self.long(at + 8)?])
    }

    fn text(self, at: usize, length: usize) -> Option<String> {
        Some(
            String::from_utf8_lossy(self.part(at, length)?.0.split(|&byte| byte == 0).next()?)
                .into(),
        )
    }

    /// So many records of one size.
    fn records(
        self,
        at: usize,
        size: usize,
        count: usize,
    ) -> Option<impl Iterator<Item = Self> + 'a> {
        Some(
            self.part(at, size.checked_mul(count).filter(|_| size > 0)?)?
                .0
                .chunks(size)
                .map(Self),
        )
    }
}

/// Whether a file is one, or why it cannot be read although it is.
pub(super) fn recognise(head: &[u8]) -> Option<Result<(), String>> {
    let refusal = "it is in AMD's RDF container, which AMD's own drivers write; gpmu reads the .rgp files of Mesa's RADV, so open it in Radeon GPU Profiler";
    if RDF.iter().any(|magic| head.starts_with(magic)) {
        Some(Err(refusal.into()))
    } else {
        head.starts_with(MAGIC).then_some(Ok(()))
    }
}

/// RADV marks a code object with the first chip of its generation, and gives scratch memory for a whole wave.
fn correct(object: &mut CodeObject, chip: Option<&str>) {
    if let Some(chip) = chip {
        object.chip = chip.into();
    }
    for kernel in &mut object.kernels {
        kernel.scratch_bytes /= kernel.resources.wave.unwrap_or(64).max(1);
    }
}

struct Reader<'a> {
    profile: &'a mut Profile,
    entry: &'a Entry,
    run: Run,
    vulkan: Vulkan,
    /// The number of each pipeline's code object, and its API hash, by its internal hash.
    ids: BTreeMap<[u64; 2], u64>,
    hashes: BTreeMap<[u64; 2], u64>,
    objects: u64,
    se: u32,
    /// The name, the queue and the ticks of each submit.
    submits: Vec<(String, u32, [u64; 2])>,
}

impl Reader<'_> {
    fn gpu(&mut self, chunk: Bytes<'_>) -> Option<()> {
        let device = gpu::device(chunk)?;
        self.run.chip = Some(device.gpu.target.clone()).filter(|chip| !chip.is_empty());
        self.profile.add_gpu(device);
        self.vulkan.realtime_hz = Some(chunk.long(424)?).filter(|&hz| hz > 0);
        Some(())
    }

    fn code(&mut self, chunk: Bytes<'_>) -> Option<()> {
        let mut at = 32;
        for _ in 0..chunk.word(28)? {
            let elf = chunk.part(at + 4, chunk.word(at).filter(|&size| size > 0)?)?;
            (at, self.objects) = (at + 4 + elf.0.len(), self.objects + 1);
            let origin = format!(
                "{}, code object {}",
                self.entry.shown.display(),
                self.objects
            );
            match CodeObject::parse(&origin, elf.0) {
                Ok(mut object) => {
                    correct(&mut object, self.run.chip.as_deref());
                    self.ids
                        .extend(object.pipeline_hash.map(|hash| (hash, self.objects)));
                    self.run
                        .objects
                        .insert(self.objects, self.profile.add_code(object));
                }
                Err(why) => self.profile.problem(format!("{origin}: {why}")),
            }
        }
        Some(())
    }

    fn loads(&mut self, chunk: Bytes<'_>) -> Option<()> {
        // An unloaded pipeline keeps its place until another takes it.
        for record in chunk
            .records(32, chunk.word(24)?, chunk.word(28)?)?
            .filter(|record| record.word(0) == Some(0))
        {
            let object = *self.ids.entry(record.hash(16)?).or_insert_with(|| {
                self.objects += 1;
                self.objects
            });
            let size = self.run.objects.get(&object).and_then(|object| {
                object
                    .code()
                    .map(|(start, code)| start + code.len() as u64)
                    .max()
            });
            self.run.loads.push(Load {
                object,
                base: record.long(8)? & ADDRESS_BITS,
                size: size.unwrap_or(DEFAULT_SIZE),
            });
        }
        Some(())
    }

    fn queues(&mut self, chunk: Bytes<'_>) -> Option<()> {
        for event in chunk
            .records(32 + chunk.word(20)?, 56, chunk.word(24)?)?
            .filter(|event| event.word(0) == Some(0))
        {
            self.submits.push((
                format!("command buffer {}", event.word(4)?),
                event.word(16)? as u32,
                [event.long(40)?, event.long(48)?],
            ));
        }
        Some(())
    }

    /// Takes a chunk, of which a stream's may be cut short. It gives nothing if the chunk is damaged.
    fn chunk(&mut self, kind: u8, chunk: Bytes<'_>, offset: usize) -> Option<()> {
        match kind {
            GPU => self.gpu(chunk)?,
            CODE => self.code(chunk)?,
            LOADS => self.loads(chunk)?,
            QUEUES => self.queues(chunk)?,
            PIPELINES => {
                for record in chunk.records(32, chunk.word(24)?, chunk.word(28)?)? {
                    self.hashes.insert(record.hash(8)?, record.long(0)?);
                }
            }
            CALIBRATION => self.vulkan.calibration = Some((chunk.long(16)?, chunk.long(24)?)),
            STREAM_HEADER => self.se = chunk.word(16).filter(|&se| se < 1024)? as u32,
            STREAM => {
                let (start, end) = (
                    chunk.word(16).filter(|&start| start >= offset)?,
                    offset + chunk.0.len(),
                );
                let range = start.min(end)..end.min(start + chunk.word(20)?);
                self.run.streams.push(Stream {
                    se: self.se,
                    file: self.entry.clone(),
                    range,
                });
            }
            // RADV writes the chunk even when it took no sample.
            RAW_SPM | DERIVED_SPM if chunk.word(24)? == 0 => {}
            RAW_SPM => counters::add(&mut self.run, counters::raw(chunk)?),
            DERIVED_SPM => counters::add(&mut self.run, counters::derived(chunk)?),
            _ => {}
        }
        Some(())
    }

    fn finish(mut self) -> Run {
        self.vulkan.pipelines = self
            .hashes
            .iter()
            .filter_map(|(hash, &api)| Some((*self.ids.get(hash)?, api)))
            .collect();
        for (name, queue, ticks) in self
            .submits
            .iter()
            .filter(|(.., [start, end])| start <= end && *start > 0)
        {
            let [start_ns, end_ns] = ticks.map(|ticks| self.vulkan.ns(ticks as f64));
            let name = self.profile.names.add(name);
            self.profile.scopes.push(Scope {
                name,
                pid: 0,
                tid: queue.saturating_add(1),
                start_ns,
                end_ns,
            });
        }
        Run {
            vulkan: Some(self.vulkan.into()),
            origin: self.entry.shown.display().to_string(),
            ..self.run
        }
    }
}

/// The file's run. Its device, code objects and queue timings go into the profile.
pub(super) fn import(profile: &mut Profile, entry: &Entry) -> Result<Run, String> {
    let bytes = entry.map()?;
    let (file, name) = (Bytes(&bytes), entry.shown.display());
    let mut at = file
        .word(16)
        .filter(|&first| first >= 20 && first < bytes.len())
        .ok_or("it is cut short or damaged in its header; capture it again")?;
    let (run, vulkan, ids, hashes, submits) = Default::default();
    let mut reader = Reader {
        profile,
        entry,
        run,
        vulkan,
        ids,
        hashes,
        objects: 0,
        se: 0,
        submits,
    };
    for _ in 0..MAX_CHUNKS {
        let Some((&kind, size)) = bytes
            .get(at)
            .zip(file.word(at + 8).filter(|&size| size >= CHUNK_HEADER))
        else {
            break;
        };
        let chunk = Bytes(&bytes[at..bytes.len().min(at + size)]);
        if reader.chunk(kind, chunk, at).is_none() && chunk.0.len() == size {
            reader.profile.problem(format!(
                "{name}: the chunk of type {kind} at byte {at} is damaged, and is left out"
            ));
        }
        at += size;
    }
    if at != bytes.len() {
        reader.profile.problem(format!(
            "{name}: it is cut short or damaged at byte {}; all before that is used",
            at.min(bytes.len())
        ));
    }
    let run = reader.finish();
    if run.streams.is_empty() && run.spm.is_none() {
        Err("it has neither a thread trace nor counters; it may be cut short".into())
    } else {
        Ok(run)
    }
}
