//! The files of a synthetic trace, laid out as rocprofv3 lays them out.

use gpmu_sqtt::{Encoder, Generation, Load, SYNTHETIC};
use serde_json::{Value, json};

use super::engine::{COUNTER_NAMES, Engine, Program};
use super::kernel::{self, KernelVersion};
use super::streaming;

/// Where the kernel's code object is loaded.
const CODE_OBJECT: Load = Load {
    object: 1,
    base: 0x7f00_0000_0000,
    size: 0x2000,
};
const WORKGROUP_SIZE: [u32; 3] = [256, 1, 1];
const LISTINGS_DIRECTORY: &str = "ui_output_agent_0_dispatch_1";
const RESULTS_FILE: &str = "synthetic_results.json";

/// What one shader engine of a [`Sample`] did.
#[derive(Clone, Debug)]
pub struct EngineTrace {
    /// The engine's tokens.
    pub stream: Vec<u8>,
    /// The vector memory instructions of its traced CU, in each interval of the streaming counters.
    vmem_instructions: Vec<u32>,
}

/// A trace to simulate.
///
/// Each shader engine has 16 traced waves in each round, and each wave has about 40 events in each
/// iteration.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The generation whose tokens are written. Those after gfx9 get the assembly of gfx1201.
    pub generation: Generation,
    /// The kernel's name.
    pub name: String,
    /// How many waves each wave slot runs, one after the other.
    pub rounds: u32,
    /// How many times each wave goes round the kernel's loop.
    pub iterations: u32,
}

impl Sample {
    /// Returns the tokens of the shader engine `se`, for the naive kernel.
    pub fn stream(&self, se: u32) -> Vec<u8> {
        self.stream_of(KernelVersion::Naive, se)
    }

    /// Returns the tokens of the shader engine `se`, for either version of the kernel.
    pub fn stream_of(&self, version: KernelVersion, se: u32) -> Vec<u8> {
        self.run_engine(version, se).stream
    }

    /// Returns the path and the content of the file with the streaming counters of some engines, in
    /// the order of their numbers. Only gfx9 has one.
    pub fn streaming_counters(&self, engines: &[EngineTrace]) -> Option<(String, Vec<u8>)> {
        if self.generation != Generation::Gfx9 {
            return None;
        }
        let intervals = Vec::from_iter(engines.iter().map(|engine| &engine.vmem_instructions[..]));
        let json = streaming::results_json(&intervals).to_string();
        Some((RESULTS_FILE.into(), json.into_bytes()))
    }

    /// Simulates the shader engine `se`.
    pub fn run_engine(&self, version: KernelVersion, se: u32) -> EngineTrace {
        let mut stream = Encoder::new(self.generation);
        for word in SYNTHETIC {
            stream.user_data(word);
        }
        stream.load(CODE_OBJECT);
        stream.dispatch(CODE_OBJECT.base + kernel::ENTRY_VADDR, WORKGROUP_SIZE);

        let program = Program {
            generation: self.generation,
            lines: &kernel::lines(self.generation, version),
            loop_start: version.loop_start(),
            rounds: self.rounds,
            iterations: self.iterations,
        };
        // The engines differ only in the seed of their latencies.
        let vmem_instructions = Engine::new(program, &mut stream, se.into()).run();
        EngineTrace {
            stream: stream.finish(),
            vmem_instructions,
        }
    }

    /// Returns the file name for the stream of the shader engine `se`.
    pub fn stream_name(se: u32) -> String {
        format!("synthetic_0_shader_engine_{se}_1.att")
    }

    /// Returns [`Sample::listings_of`] the naive kernel.
    pub fn listings(&self) -> Vec<(String, Vec<u8>)> {
        self.listings_of(KernelVersion::Naive)
    }

    /// Returns the path and the content of each file of the trace, apart from the streams and the
    /// streaming counters.
    pub fn listings_of(&self, version: KernelVersion) -> Vec<(String, Vec<u8>)> {
        let code = json!({"code": self.code_rows(version), "sqtt_funcmap": marker_rows()});
        let counter_names: &[&str] = if self.generation == Generation::Gfx9 {
            &COUNTER_NAMES
        } else {
            &[]
        };
        let filenames = json!({"counter_names": counter_names});
        let source_copy = format!("source_0_{}", kernel::SOURCE_FILE);
        let snapshots = json!({"/": {"sample": {kernel::SOURCE_FILE: source_copy}}});
        vec![
            listing("code.json", code.to_string()),
            listing("filenames.json", filenames.to_string()),
            listing("snapshots.json", snapshots.to_string()),
            listing(&source_copy, version.source().into()),
        ]
    }

    /// Returns the rows of `code.json`: the kernel's symbol, and then its instructions.
    fn code_rows(&self, version: KernelVersion) -> Vec<Value> {
        let symbol = format!("; {}", self.name);
        let mut rows = vec![code_row(&symbol, 0, &self.name, kernel::ENTRY_VADDR)];
        for (index, line) in kernel::lines(self.generation, version).iter().enumerate() {
            let places: Vec<String> = line
                .source_lines
                .iter()
                .map(|number| format!("/sample/{}:{number}", kernel::SOURCE_FILE))
                .collect();
            rows.push(code_row(
                &line.text,
                index + 1,
                &places.join(" -> "),
                line.vaddr,
            ));
        }
        rows
    }
}

fn listing(name: &str, text: String) -> (String, Vec<u8>) {
    (format!("{LISTINGS_DIRECTORY}/{name}"), text.into_bytes())
}

/// Returns a row of `code.json`. The last four columns are statistics, which are left at 0.
fn code_row(text: &str, number: usize, source: &str, vaddr: u64) -> Value {
    json!([
        text,
        0,
        number,
        source,
        CODE_OBJECT.object,
        vaddr,
        0,
        0,
        0,
        0
    ])
}

/// Returns the rows that name the kernel's markers: code object, id, kind, name and location.
fn marker_rows() -> Vec<Value> {
    const USER_SCOPE: &str = "U";
    kernel::SCOPES
        .iter()
        .map(|scope| json!([CODE_OBJECT.object, scope.id, USER_SCOPE, scope.name, ""]))
        .collect()
}
