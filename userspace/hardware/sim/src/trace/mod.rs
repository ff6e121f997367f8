//! A synthetic thread trace, in the files that rocprofv3 would leave. Its timing is plausible, and no chip's.

mod engine;
mod kernel;
pub mod rgp;

use gpmu_sqtt::{Encoder, Generation, Load, SYNTHETIC};
use serde_json::{Value, json};

use self::engine::Engine;
pub use self::engine::LOAD_CYCLES;

const LOAD: Load = Load {
    object: 1,
    base: 0x7f00_0000_0000,
    size: 0x2000,
};

/// What to simulate. Each engine has 16 traced waves in each round, and each wave about 40 events in each iteration.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The tokens. Generations after gfx9 get the assembly of gfx1201.
    pub generation: Generation,
    /// The kernel's name.
    pub name: String,
    /// How many waves each slot runs.
    pub rounds: u32,
    /// How often each goes round the loop.
    pub iterations: u32,
}

impl Sample {
    /// The tokens of an engine.
    pub fn stream(&self, se: u32) -> Vec<u8> {
        let mut stream = Encoder::new(self.generation);
        stream
            .user_data(SYNTHETIC[0])
            .user_data(SYNTHETIC[1])
            .load(LOAD)
            .dispatch(LOAD.base + kernel::ENTRY, [256, 1, 1]);
        Engine::new(
            self,
            &kernel::lines(self.generation),
            &mut stream,
            se.into(),
        )
        .run();
        stream.finish()
    }

    /// The path and the content of each file that is no stream.
    pub fn listings(&self) -> Vec<(String, Vec<u8>)> {
        let symbol = json!([
            format!("; {}", self.name),
            0,
            0,
            self.name,
            LOAD.object,
            kernel::ENTRY,
            0,
            0,
            0,
            0
        ]);
        let rows = (1..)
            .zip(kernel::lines(self.generation))
            .map(|(number, line)| {
                let source: Vec<String> = line
                    .source
                    .iter()
                    .map(|line| format!("/sample/{}:{line}", kernel::FILE))
                    .collect();
                json!([
                    line.text,
                    0,
                    number,
                    source.join(" -> "),
                    LOAD.object,
                    line.vaddr,
                    0,
                    0,
                    0,
                    0
                ])
            });
        let markers: Vec<Value> = (1..)
            .zip(kernel::MARKERS)
            .map(|(id, name)| json!([LOAD.object, id, "U", name, ""]))
            .collect();
        let (copy, counters) = (
            format!("source_0_{}", kernel::FILE),
            if self.generation == Generation::Gfx9 {
                &engine::COUNTERS[..]
            } else {
                &[]
            },
        );
        let code: Vec<Value> = [symbol].into_iter().chain(rows).collect();
        let files = [
            (
                "code.json",
                json!({"code": code, "sqtt_funcmap": markers}).to_string(),
            ),
            (
                "filenames.json",
                json!({"counter_names": counters}).to_string(),
            ),
            (
                "snapshots.json",
                json!({"/": {"sample": {kernel::FILE: copy}}}).to_string(),
            ),
            (&copy, kernel::SOURCE.into()),
        ];
        files
            .into_iter()
            .map(|(name, text)| (format!("ui_output_agent_0_dispatch_1/{name}"), text.into()))
            .collect()
    }

    /// The name of an engine's stream.
    pub fn stream_name(se: u32) -> String {
        format!("synthetic_0_shader_engine_{se}_1.att")
    }
}
