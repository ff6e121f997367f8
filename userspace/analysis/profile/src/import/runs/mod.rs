//! Sorts the files of thread traces into runs, by their folders and the numbers in their names.
//!
//! The files of one capture are spread out, and none refers to another. rocprofv3 writes these:
//!
//! ```text
//! out/HOST/123_45678_shader_engine_0_7.att          a stream of pid 123, agent 45678, dispatch 7
//! out/HOST/123_gfx942_code_object_id_2.out          code object 2 of that process
//! out/ui_output_agent_45678_dispatch_7/code.json    the listing, beside the decoded waves
//! out/stats_ui_output_agent_45678_dispatch_7.csv    the listing again, as statistics
//! ```
//!
//! Streams make the runs. Listings and counters then go to the nearest run whose numbers agree with
//! their own, or else make a run without streams.

mod code;
mod collector;
mod key;

pub(super) use self::code::{ListedLoad, code_extent};
pub(super) use self::collector::{RunCollector, SpmCapture};
pub(super) use self::key::{RunKey, number_after};
