//! Reads each type of chunk of an `.rgp` file into a run.
//!
//! Each reader gives `None` for a chunk that is damaged. What it had read until then is kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_sqtt::Load;

use super::bytes::Bytes;
use super::{counters, gpu};
use crate::import::runs::code_extent;
use crate::input::InputFile;
use crate::model::Scope;
use crate::profile::Profile;
use crate::trace::{Run, Spm, Stream, Vulkan};

/// The types of chunk that are read.
pub(super) mod chunk_type {
    pub(super) const GPU: u8 = 0;
    pub(super) const STREAM_HEADER: u8 = 1;
    pub(super) const STREAM: u8 = 2;
    pub(super) const QUEUE_TIMINGS: u8 = 5;
    pub(super) const CLOCK_CALIBRATION: u8 = 6;
    pub(super) const RAW_SPM: u8 = 8;
    pub(super) const CODE_OBJECTS: u8 = 9;
    pub(super) const LOADS: u8 = 10;
    pub(crate) const PIPELINES: u8 = 11;
    pub(super) const DERIVED_SPM: u8 = 128;
}

/// The chunks of code objects, loads and pipelines are tables with this header.
mod table {
    pub(super) const RECORD_SIZE: usize = 24;
    pub(super) const RECORD_COUNT: usize = 28;
    pub(super) const FIRST_RECORD: usize = 32;
}

/// The fields of a record of the chunk of pipelines.
pub(super) mod pipeline {
    pub(crate) const API_HASH: usize = 0;
    pub(super) const INTERNAL_HASH: usize = 8;
    /// RADV leaves this empty, and `gpmu record` fills it in. It ends in a NUL.
    pub(crate) const NAME: usize = 24;
    pub(crate) const NAME_BYTES: usize = 64;
}

/// The size of a load whose code object is missing.
const DEFAULT_LOAD_BYTES: u64 = 256;
/// The lanes of a wave whose kernel does not give them.
const DEFAULT_WAVE_SIZE: u32 = 64;

/// The hash by which the chunks refer to a pipeline. The program knows it by another, its API hash.
type InternalHash = [u64; 2];

/// The execution of one command buffer.
struct Submit {
    command_buffer: u32,
    queue: u32,
    start_tick: u64,
    end_tick: u64,
}

pub(super) struct ChunkReader<'a> {
    file: &'a InputFile,
    profile: &'a mut Profile,
    run: Run,
    vulkan: Vulkan,
    /// The file does not number its code objects, so they get ids from 1 on. This is the last.
    last_object_id: u64,
    /// The id of each pipeline's code object.
    object_ids: BTreeMap<InternalHash, u64>,
    api_hashes: BTreeMap<InternalHash, u64>,
    names: BTreeMap<InternalHash, String>,
    /// The code objects by their ids. They wait for their names, which come later in the file.
    objects: BTreeMap<u64, CodeObject>,
    /// The engine that the last header named, to which the next stream belongs.
    se: u32,
    submits: Vec<Submit>,
}

impl<'a> ChunkReader<'a> {
    pub(super) fn new(file: &'a InputFile, profile: &'a mut Profile) -> Self {
        Self {
            file,
            profile,
            run: Run::default(),
            vulkan: Vulkan::default(),
            last_object_id: 0,
            object_ids: BTreeMap::new(),
            api_hashes: BTreeMap::new(),
            names: BTreeMap::new(),
            objects: BTreeMap::new(),
            se: 0,
            submits: Vec::new(),
        }
    }

    pub(super) fn warn(&mut self, text: impl std::fmt::Display) {
        self.profile.problem(self.file.warning(text));
    }

    /// Reads the chunk that starts at `offset` in the file. One of an unknown type is skipped.
    pub(super) fn read(&mut self, chunk_type: u8, chunk: Bytes<'_>, offset: usize) -> Option<()> {
        match chunk_type {
            chunk_type::GPU => self.read_gpu(chunk),
            chunk_type::STREAM_HEADER => self.read_stream_header(chunk),
            chunk_type::STREAM => self.read_stream(chunk, offset),
            chunk_type::QUEUE_TIMINGS => self.read_queue_timings(chunk),
            chunk_type::CLOCK_CALIBRATION => self.read_calibration(chunk),
            chunk_type::CODE_OBJECTS => self.read_code_objects(chunk),
            chunk_type::LOADS => self.read_loads(chunk),
            chunk_type::PIPELINES => self.read_pipelines(chunk),
            chunk_type::RAW_SPM => self.read_spm(chunk, counters::parse_raw),
            chunk_type::DERIVED_SPM => self.read_spm(chunk, counters::parse_derived),
            _ => Some(()),
        }
    }

    fn read_gpu(&mut self, chunk: Bytes<'_>) -> Option<()> {
        let device = gpu::parse_device(chunk)?;
        let chip = &device.gpu.target;
        self.run.chip = (!chip.is_empty()).then(|| chip.clone());
        self.vulkan.realtime_hz = gpu::realtime_hz(chunk);
        self.profile.add_gpu(device);
        Some(())
    }

    fn read_stream_header(&mut self, chunk: Bytes<'_>) -> Option<()> {
        const SE: usize = 16;
        /// No GPU has this many shader engines.
        const MAX_ENGINES: u32 = 1024;

        self.se = chunk.u32_at(SE).filter(|&se| se < MAX_ENGINES)?;
        Some(())
    }

    fn read_stream(&mut self, chunk: Bytes<'_>, chunk_start: usize) -> Option<()> {
        /// This offset counts from the start of the file.
        const DATA_OFFSET: usize = 16;
        const DATA_SIZE: usize = 20;

        let start = chunk.size_at(DATA_OFFSET)?;
        let end = start + chunk.size_at(DATA_SIZE)?;
        let chunk_end = chunk_start + chunk.len();
        if start < chunk_start {
            return None;
        }
        self.run.streams.push(Stream {
            se: self.se,
            file: self.file.clone(),
            range: start.min(chunk_end)..end.min(chunk_end),
        });
        Some(())
    }

    /// The chunk has a table of queues, which is skipped, and then a table of events.
    fn read_queue_timings(&mut self, chunk: Bytes<'_>) -> Option<()> {
        const QUEUE_TABLE_SIZE: usize = 20;
        const EVENT_COUNT: usize = 24;
        const QUEUE_TABLE: usize = 32;
        const EVENT_BYTES: usize = 56;
        // The fields of an event.
        const EVENT_TYPE: usize = 0;
        const COMMAND_BUFFER: usize = 4;
        const QUEUE: usize = 16;
        const START_TICK: usize = 40;
        const END_TICK: usize = 48;
        /// The type of the event that is the submit of a command buffer.
        const SUBMIT: u32 = 0;

        let event_table = QUEUE_TABLE + chunk.size_at(QUEUE_TABLE_SIZE)?;
        for event in chunk.records(event_table, EVENT_BYTES, chunk.size_at(EVENT_COUNT)?)? {
            if event.u32_at(EVENT_TYPE) == Some(SUBMIT) {
                self.submits.push(Submit {
                    command_buffer: event.u32_at(COMMAND_BUFFER)?,
                    queue: event.u32_at(QUEUE)?,
                    start_tick: event.u64_at(START_TICK)?,
                    end_tick: event.u64_at(END_TICK)?,
                });
            }
        }
        Some(())
    }

    fn read_calibration(&mut self, chunk: Bytes<'_>) -> Option<()> {
        const CPU_NS: usize = 16;
        const GPU_TICK: usize = 24;

        self.vulkan.calibration = Some((chunk.u64_at(CPU_NS)?, chunk.u64_at(GPU_TICK)?));
        Some(())
    }

    /// Each record of the chunk is a size, and then an ELF file of that size.
    fn read_code_objects(&mut self, chunk: Bytes<'_>) -> Option<()> {
        let mut offset = table::FIRST_RECORD;
        for _ in 0..chunk.size_at(table::RECORD_COUNT)? {
            let size = chunk.size_at(offset).filter(|&size| size > 0)?;
            offset += size_of::<u32>();
            let Bytes(elf) = chunk.slice(offset, size)?;
            offset += size;
            self.add_code_object(elf);
        }
        Some(())
    }

    fn add_code_object(&mut self, elf: &[u8]) {
        self.last_object_id += 1;
        let id = self.last_object_id;
        let origin = format!("{}, code object {id}", self.file.display_path.display());
        let mut object = match CodeObject::from_bytes(&origin, elf) {
            Ok(object) => object,
            Err(why) => {
                self.profile.problem(format!("{origin}: {why}"));
                return;
            }
        };
        // RADV marks a code object with the first chip of its generation.
        if let Some(chip) = &self.run.chip {
            object.chip.clone_from(chip);
        }
        // RADV gives the scratch memory of a whole wave, and the model has that of a lane.
        for kernel in &mut object.kernels {
            kernel.scratch_bytes /= kernel.resources.wave.unwrap_or(DEFAULT_WAVE_SIZE).max(1);
        }
        if let Some(hash) = object.pipeline_hash {
            self.object_ids.insert(hash, id);
        }
        self.objects.insert(id, object);
    }

    fn read_loads(&mut self, chunk: Bytes<'_>) -> Option<()> {
        const KIND: usize = 0;
        const BASE_ADDRESS: usize = 8;
        const HASH: usize = 16;
        const LOAD: u32 = 0;
        /// The addresses in a stream have 48 bits.
        const ADDRESS_MASK: u64 = (1 << 48) - 1;

        for record in table_records(chunk)? {
            // Unloads are skipped, so a pipeline keeps its addresses until another takes them.
            if record.u32_at(KIND) != Some(LOAD) {
                continue;
            }
            let object = self.object_id(record.hash_at(HASH)?);
            let size = self.objects.get(&object).and_then(code_extent);
            self.run.loads.push(Load {
                object,
                base: record.u64_at(BASE_ADDRESS)? & ADDRESS_MASK,
                size: size.unwrap_or(DEFAULT_LOAD_BYTES),
            });
        }
        Some(())
    }

    /// Returns the id of a pipeline's code object. A pipeline whose code is missing gets one too.
    fn object_id(&mut self, hash: InternalHash) -> u64 {
        *self.object_ids.entry(hash).or_insert_with(|| {
            self.last_object_id += 1;
            self.last_object_id
        })
    }

    fn read_pipelines(&mut self, chunk: Bytes<'_>) -> Option<()> {
        for record in table_records(chunk)? {
            let internal_hash = record.hash_at(pipeline::INTERNAL_HASH)?;
            let api_hash = record.u64_at(pipeline::API_HASH)?;
            self.api_hashes.insert(internal_hash, api_hash);
            let name = record.text_at(pipeline::NAME, pipeline::NAME_BYTES);
            if let Some(name) = name.filter(|name| !name.is_empty()) {
                self.names.insert(internal_hash, name);
            }
        }
        Some(())
    }

    fn read_spm(&mut self, chunk: Bytes<'_>, parse: fn(Bytes<'_>) -> Option<Spm>) -> Option<()> {
        // RADV writes the chunk even when it took no sample.
        if counters::sample_count(chunk)? == 0 {
            return Some(());
        }
        let spm = parse(chunk)?;
        match &mut self.run.spm {
            // The two chunks of a file are of the same samples.
            Some(known) if known.ticks.len() == spm.ticks.len() => {
                Arc::make_mut(known).counters.extend(spm.counters);
            }
            _ => self.run.spm = Some(Arc::new(spm)),
        }
        Some(())
    }

    /// Returns the run, and adds a scope for each command buffer to the profile.
    pub(super) fn finish(mut self) -> Run {
        for (id, mut object) in self.objects {
            if let Some(name) = object.pipeline_hash.and_then(|hash| self.names.get(&hash)) {
                object.name_shader(name);
            }
            let mut known = self.profile.code.iter();
            let same = known
                .find(|known| is_same_pipeline(known, &object))
                .cloned();
            let object = same.unwrap_or_else(|| self.profile.add_code(object));
            self.run.objects.insert(id, object);
        }
        for (internal_hash, &api_hash) in &self.api_hashes {
            if let Some(&object) = self.object_ids.get(internal_hash) {
                self.vulkan.pipelines.insert(object, api_hash);
            }
        }
        for submit in &self.submits {
            if submit.start_tick == 0 || submit.start_tick > submit.end_tick {
                continue;
            }
            let name = format!("command buffer {}", submit.command_buffer);
            self.profile.scopes.push(Scope {
                name: self.profile.names.add(&name),
                pid: 0,
                // Each queue is shown as a thread. Thread 0 would be the whole process.
                tid: submit.queue.saturating_add(1),
                start_ns: self.vulkan.ns(submit.start_tick as f64),
                end_ns: self.vulkan.ns(submit.end_tick as f64),
            });
        }
        Run {
            vulkan: Some(Arc::new(self.vulkan)),
            ..self.run
        }
    }
}

/// Each capture of a program has all its pipelines, and RADV's padding of them may differ.
fn is_same_pipeline(first: &CodeObject, second: &CodeObject) -> bool {
    first.pipeline_hash.is_some()
        && first.pipeline_hash == second.pipeline_hash
        && first.chip == second.chip
        && first.kernels == second.kernels
        && first.functions == second.functions
        && first.code().eq(second.code())
}

pub(super) fn table_records(chunk: Bytes<'_>) -> Option<impl Iterator<Item = Bytes<'_>>> {
    let size = chunk.size_at(table::RECORD_SIZE)?;
    let count = chunk.size_at(table::RECORD_COUNT)?;
    chunk.records(table::FIRST_RECORD, size, count)
}
