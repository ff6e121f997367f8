//! Why a session cannot answer.

/// The reason why a capture cannot be opened, or a question about it cannot be answered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input cannot be read.
    #[error(transparent)]
    Open(#[from] gpmu_profile::Error),
    /// The system refused to start a thread for each core.
    #[error("cannot start a thread for each core: {cause}; set RAYON_NUM_THREADS to use fewer")]
    NoThreads {
        /// The system's error.
        cause: String,
    },
    /// A metric or a derived counter cannot be worked out.
    #[error(transparent)]
    Metric(#[from] gpmu_metrics::Error),
    /// The filter matches none of the capture's runs.
    #[error("there is no such run; the input has {available}")]
    NoSuchRun {
        /// The runs that the capture has, in words.
        available: String,
    },
    /// Nothing happened in the time that was chosen.
    #[error(
        "{input} has nothing in that time; --from and --to count from its start, and 'gpmu report' \
         gives its length"
    )]
    EmptyTime {
        /// The capture's path or name.
        input: String,
    },
    /// No kernel ran in the steps that were chosen.
    #[error("{input} {}", lack_of_steps(*.count))]
    NoSuchStep {
        /// The capture's path or name.
        input: String,
        /// The number of steps that the capture has.
        count: usize,
    },
    /// The capture has no GPU with the number or the name that was given.
    #[error("{input} has no GPU {wanted}; it has {available}")]
    NoSuchGpu {
        /// The capture's path or name.
        input: String,
        /// The number or the name.
        wanted: String,
        /// The names of the capture's GPUs.
        available: String,
    },
    /// No kernel in the chosen part of the capture matches the pattern.
    #[error("no kernel in {input} matches {pattern:?}; 'gpmu kernels' lists their names")]
    NoSuchKernel {
        /// The capture's path or name, and whether only a part of it was searched.
        input: String,
        /// The regular expression.
        pattern: String,
    },
    /// No kernel or GPU with counters matches.
    #[error("{input} has no such kernel with counters; 'gpmu kernels' shows what it has")]
    NoPanels {
        /// The capture's path or name.
        input: String,
    },
    /// No dispatch of a matching kernel has the id that was asked for.
    #[error(
        "{input} has no such dispatch {id}; its ids are from {first} to {last}, and 'gpmu export \
         --table dispatches' lists them"
    )]
    NoSuchDispatch {
        /// The capture's path or name.
        input: String,
        /// The id that was asked for.
        id: u32,
        /// The lowest id of the capture.
        first: u32,
        /// The highest id of the capture.
        last: u32,
    },
    /// The question needs a thread trace, and the capture has none.
    #[error(
        "{input} has no thread trace; capture one with 'gpmu record --thread-trace', or try \
         'gpmu trace sample'"
    )]
    NoThreadTrace {
        /// The capture's path or name.
        input: String,
    },
    /// A part of a run was selected, but the run has only the totals of its instructions.
    #[error(
        "run {run} has only totals, so no part of it can be chosen; give the folder with its waves"
    )]
    OnlyTotals {
        /// The run's number.
        run: u32,
    },
    /// The selected wave does not exist.
    #[error("run {run} has {count} traced waves, numbered from 0; see 'gpmu trace waves'")]
    NoSuchWave {
        /// The run's number.
        run: u32,
        /// The number of traced waves in the run.
        count: usize,
    },
    /// Two traces cannot be compared by instruction.
    #[error(
        "only one trace, or neither, has instructions with addresses; compare their times with \
         --kernels"
    )]
    NoInstructions,
    /// A trace's counters cannot be laid out over time.
    #[error(transparent)]
    CounterGrid(#[from] gpmu_analysis::trace::counters::GridError),
    /// A trace lacks the counter that memory latencies are estimated from.
    #[error(transparent)]
    NoLevelCounter(#[from] gpmu_analysis::trace::memory::MissingLevelCounter),
    /// The capture has no machine code.
    #[error("{input} has no code objects; give the program or library that has the kernels")]
    NoCode {
        /// The capture's path or name.
        input: String,
    },
    /// No function in the capture's code objects matches.
    #[error("no function matches; 'gpmu occupancy' lists the kernels")]
    NoSuchFunction,
    /// A function cannot be disassembled.
    #[error(transparent)]
    Disassembly(#[from] gpmu_code::objdump::ObjdumpError),
    /// No kernel's registers and LDS are known, so no occupancy can be worked out.
    #[error("{input} has no kernel whose resources are known{}", on_chip(.chip))]
    NoResources {
        /// The capture's path or name.
        input: String,
        /// The chip that was asked for.
        chip: Option<String>,
    },
    /// The resources that the user gave cannot be those of a kernel on that chip.
    #[error("{reason}")]
    ImpossibleResources {
        /// The limit that the resources exceed.
        reason: String,
    },
}

fn lack_of_steps(count: usize) -> String {
    match count {
        0 => "has no steps: no scope marks them, and its kernels do not repeat in one order; name \
              a scope or a kernel with --step-marker"
            .into(),
        _ => format!(
            "has no kernel in those steps; it has {count}, which 'gpmu kernels --by step' lists"
        ),
    }
}

fn on_chip(chip: &Option<String>) -> String {
    match chip {
        Some(chip) => format!(" on {chip}"),
        None => String::new(),
    }
}

impl Error {
    /// Returns whether the question was wrong, as opposed to the capture lacking the answer.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Error::Metric(_)
                | Error::NoSuchRun { .. }
                | Error::NoSuchGpu { .. }
                | Error::OnlyTotals { .. }
                | Error::NoSuchWave { .. }
                | Error::ImpossibleResources { .. }
        )
    }
}
