//! The streaming counters (SPM) of a synthetic trace, as rocprofv3's `results.json` has them.
//!
//! The counts follow from the vector memory instructions that each engine's traced CU issued. The
//! other CUs of an engine do the same, and the caches have fixed hit rates.

use serde_json::{Value, json};

use super::engine::{CUS, SPM_INTERVAL_CYCLES, TRACE_START_CYCLE, tick_at};

/// All engines together have at most this many samples, as if the buffer were then full. A trace of
/// any size thus has a small file.
const MAX_SAMPLES: usize = 1024;
const L2_CHANNELS: u64 = 4;
/// The first bits of the engine and of the instance in the id of a counter's instance.
const ENGINE_SHIFT: u32 = 12;
const INSTANCE_SHIFT: u32 = 36;

/// What each counter of a CU counts for one vector memory instruction. The kernel only loads,
/// apart from its last store.
const OF_EACH_CU: [(&str, u64); 4] = [
    ("TA_TA_BUSY", 20),
    ("TCP_TOTAL_CACHE_ACCESSES", 16),
    ("TCP_TCC_READ_REQ", 8),
    ("TCP_TCC_WRITE_REQ", 0),
];
/// How those 8 requests fare in L2.
const OF_L2: [(&str, u64); 2] = [("TCC_HIT", 6), ("TCC_MISS", 2)];
const CLOCK: &str = "SQ_CYCLES";

/// Returns `results.json`. Each engine has the instructions of its traced CU in each interval.
pub(super) fn results_json(engines: &[&[u32]]) -> Value {
    let mut names = vec![CLOCK];
    names.extend(OF_EACH_CU.iter().chain(&OF_L2).map(|&(name, _)| name));
    let longest = engines.iter().map(|intervals| intervals.len()).max();
    let samples = longest.unwrap_or(0).min(MAX_SAMPLES / engines.len().max(1));

    let mut records = Vec::new();
    // The first sample is taken as the trace starts, and is empty.
    for sample in 0..=samples {
        let timestamp = tick_at(TRACE_START_CYCLE + sample as u64 * SPM_INTERVAL_CYCLES);
        let mut record = |name: &str, se: u64, instance: u64, value: u64| {
            records.push(json!({
                "counter_id": {"handle": names.iter().position(|known| *known == name)},
                "instance_id": (se << ENGINE_SHIFT) | (instance << INSTANCE_SHIFT),
                "timestamp": timestamp,
                "value": value,
            }));
        };
        let mut of_all_cus = 0;
        for (se, intervals) in (0..).zip(engines) {
            let interval = sample.checked_sub(1).and_then(|index| intervals.get(index));
            let instructions = interval.copied().map_or(0, u64::from);
            of_all_cus += instructions * u64::from(CUS);
            record(CLOCK, se, 0, SPM_INTERVAL_CYCLES);
            for (name, each) in OF_EACH_CU {
                for cu in 0..CUS {
                    record(name, se, cu.into(), each * instructions);
                }
            }
        }
        for (name, each) in OF_L2 {
            for channel in 0..L2_CHANNELS {
                record(name, 0, channel, each * of_all_cus / L2_CHANNELS);
            }
        }
    }

    let counters = (0..).zip(&names);
    let counters = counters.map(|(id, name)| json!({"id": {"handle": id}, "name": name}));
    let collection = json!({
        "dispatch_data": {"dispatch_info": {"dispatch_id": 1}},
        "records": records,
    });
    json!({"rocprofiler-sdk-tool": [{
        "counters": Vec::from_iter(counters),
        "callback_records": {"spm_counter_collection": [collection]},
    }]})
}
