//! Owns the sources of an exporter, and answers HTTP requests with their latest values.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use gpmu_collect::Sampler;
use gpmu_http::{Request, Response};
use gpmu_telemetry::{Monitor, Processes, Usage};
use gpmu_uapi::now_ns;
use parking_lot::Mutex;

use crate::exposition::CONTENT_TYPE;
use crate::page::{PageOptions, PageWriter};

/// How long the first readings of the sensors are waited for, before the first scrape is answered.
const FIRST_READING_TIMEOUT: Duration = Duration::from_millis(250);

/// Where an exporter's values come from.
pub struct Sources {
    /// The sensors. Only the GPUs of this monitor are exported.
    pub monitor: Monitor,
    /// The sampler of metrics, if any are exported.
    pub sampler: Option<Sampler>,
    /// The scan for processes, if their use of the GPUs is exported.
    pub processes: Option<ProcessScan>,
}

/// A scanner for processes, and how often it is to run.
pub struct ProcessScan {
    /// The scanner.
    pub scanner: Processes,
    /// The pause after each scan.
    pub period: Duration,
}

/// A running exporter. It answers until the process ends.
///
/// Dropping it stops the sampling of metrics, so that the GPUs are left as they were found.
pub struct Exporter {
    shared: Arc<Shared>,
}

impl Exporter {
    /// Starts answering on `listener`, in the background.
    pub fn start(
        listener: TcpListener,
        sources: Sources,
        options: PageOptions,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            page_writer: PageWriter::new(options),
            monitor: sources.monitor,
            sampler: Mutex::new(sources.sampler),
            processes: Mutex::default(),
        });
        // From here on, an error drops the exporter and so stops the sampler.
        let exporter = Self {
            shared: Arc::clone(&shared),
        };
        if let Some(scan) = sources.processes {
            let shared = Arc::clone(&shared);
            thread::Builder::new()
                .name("processes".into())
                .spawn(move || shared.scan_forever(scan))?;
        }
        shared.monitor.wait(FIRST_READING_TIMEOUT);
        gpmu_http::serve(listener, move |request| shared.answer(request))?;
        Ok(exporter)
    }

    /// Returns the number of GPUs and partitions that are exported.
    pub fn gpu_count(&self) -> usize {
        self.shared.monitor.reports().len()
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        // The sampler waits for its threads, so it is dropped after the lock has been released.
        let sampler = self.shared.sampler.lock().take();
        drop(sampler);
    }
}

/// What the exporter's threads share.
struct Shared {
    page_writer: PageWriter,
    monitor: Monitor,
    sampler: Mutex<Option<Sampler>>,
    /// The result of the latest scan.
    processes: Mutex<Arc<Vec<Usage>>>,
}

impl Shared {
    fn answer(&self, request: &Request) -> Response {
        if !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Response::text(405, "use GET");
        }
        match request.path.as_str() {
            "/metrics" => Response::new(CONTENT_TYPE, self.page().into_bytes()),
            "/" | "/healthz" => Response::text(200, "gpmu is running; Prometheus scrapes /metrics"),
            _ => Response::text(404, "Prometheus scrapes /metrics"),
        }
    }

    fn page(&self) -> String {
        let metrics = self.sampler.lock().as_ref().map(Sampler::observations);
        let processes = Arc::clone(&self.processes.lock());
        let reports = self.monitor.reports();
        self.page_writer
            .write(&reports, &metrics.unwrap_or_default(), &processes)
    }

    fn scan_forever(&self, mut scan: ProcessScan) {
        loop {
            let processes = Arc::new(scan.scanner.scan(now_ns()));
            *self.processes.lock() = processes;
            thread::sleep(scan.period);
        }
    }
}
