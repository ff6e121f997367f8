//! The options that every command has.

use anyhow::Result;
use gpmu_collect::Source;
use gpmu_record::counting::{CountedGpu, select_gpus};
use gpmu_record::{Log, Severity};

use crate::backend::{Backend, BackendOptions};
use crate::metrics::Definitions;
use crate::output::{self, Format};

/// The global options, as they were written.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct GlobalOptions {
    /// Print data in this format
    #[arg(long, global = true, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    #[command(flatten)]
    backend: BackendOptions,
    #[command(flatten)]
    definitions: Definitions,
}

/// The global options, checked and ready for a command to use.
pub(crate) struct Context {
    format: Format,
    backend: Backend,
    definitions: Definitions,
}

impl Context {
    pub(crate) fn new(options: GlobalOptions) -> Result<Self> {
        Ok(Self {
            format: options.format,
            backend: Backend::new(options.backend)?,
            definitions: options.definitions,
        })
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.backend
    }

    pub(crate) fn backend_mut(&mut self) -> &mut Backend {
        &mut self.backend
    }

    pub(crate) fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    /// Returns the GPUs of `source` whose PMUs have these numbers, or all of them if `numbers` is
    /// empty. Each has the user's constants.
    pub(crate) fn gpus(&self, source: &dyn Source, numbers: &[usize]) -> Result<Vec<CountedGpu>> {
        let system = self.backend.system()?;
        let constants = self.definitions.constants();
        Ok(select_gpus(source, &*system, constants, numbers)?)
    }
}

/// Returns a log that prints the messages of a recording or a capture on stderr.
pub(crate) fn stderr_log() -> Log {
    Log::new(|severity, message| match severity {
        Severity::Info => output::say(message),
        Severity::Warning => output::warn(message),
        Severity::Error => output::say(format_args!("error: {message}")),
    })
}
