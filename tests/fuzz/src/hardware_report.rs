//! The JSON report of the hardware test, which `gpmu doctor --replay` judges again.

use std::sync::Arc;
use std::time::Duration;

use gpmu_agent::Gpu;
use gpmu_agent::config::Settings;
use gpmu_agent::probe::{self, Evidence, GpuReport, Observer, Report, Step};
use gpmu_sim::Machine;
use gpmu_uapi::System;
use pmu_core::protocol::PmuName;

pub(crate) fn run(data: &[u8]) -> bool {
    let Ok(report) = Report::from_json(&String::from_utf8_lossy(data)) else {
        return false;
    };
    for gpu in &report.gpus {
        for step in &gpu.steps {
            let _verdict = gpu.judge(step);
        }
    }
    true
}

/// Keeps the evidence of each step.
struct Recorder(GpuReport);

impl Observer for Recorder {
    fn begin(&mut self, _step: &str) {}

    fn record(&mut self, evidence: &Evidence) {
        let mut step = Step::begin("step");
        step.evidence = Some(evidence.clone());
        self.0.steps.push(step);
    }

    fn end(&mut self, _outcome: Result<&str, &str>) {}
}

/// Returns the report of a small simulated GPU.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let system: Arc<dyn System> = Arc::new(Machine::new(&["gfx1103+fused-l2"]).unwrap());
    let (node, gpu) = Gpu::all(&system).remove(0);
    let gpu = gpu.unwrap();
    let settings = Settings::default();
    let mut recorder = Recorder(GpuReport::new(PmuName(0), &node));
    recorder.record(&Evidence::Shape(gpu.shape()));
    probe::test(&gpu, &settings, Duration::ZERO, &mut recorder).unwrap();

    let mut report = Report::new(String::new(), true, &settings);
    report.gpus.push(recorder.0);
    vec![report.to_json().into_bytes()]
}
