//! Why a tool fails. The client's model reads the message, so each one names its remedy.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ToolError {
    #[error("the arguments are wrong: {0}")]
    Arguments(#[from] serde_json::Error),
    #[error("there is no argument {0:?}; tools/list gives the arguments of each tool")]
    UnknownArgument(String),
    #[error("arch: {0}")]
    Arch(#[from] gpmu_session::BadChipName),
    #[error("{0:?} is no file or folder")]
    NoSuchPath(PathBuf),
    #[error("this capture has no thread trace; try kernels or counters")]
    NoThreadTrace,
    #[error(transparent)]
    Session(#[from] gpmu_session::Error),
    #[error("this server starts no programs; the user can allow that with 'gpmu mcp --allow-run'")]
    RunNotAllowed,
    #[error("a program is running; call profile_stop first")]
    AlreadyRunning,
    #[error("no program has been started; call profile_start")]
    NotStarted,
    #[error("the program has ended; call profile_stop")]
    ProgramEnded,
    #[error("window_ms is at least 1")]
    EmptyWindow,
    #[error(transparent)]
    Capture(#[from] gpmu_record::Error),
}

impl ToolError {
    /// Returns the message, followed by those of its causes.
    pub(crate) fn with_causes(&self) -> String {
        let mut message = self.to_string();
        let mut cause = std::error::Error::source(self);
        while let Some(error) = cause {
            let text = error.to_string();
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
            cause = error.source();
        }
        message
    }
}
