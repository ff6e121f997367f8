//! Tells the operator once when a source fails, and once when it works again.

/// Receives a line for the operator.
pub type Log = fn(&str);

/// Whether one source is failing.
pub(super) struct Trouble {
    /// What is missing while the source fails, in the plural.
    subject: &'static str,
    log: Log,
    is_failing: bool,
}

impl Trouble {
    pub(super) fn new(subject: &'static str, log: Log) -> Self {
        Self {
            subject,
            log,
            is_failing: false,
        }
    }

    /// Takes the problem of the latest attempt, if that had one.
    pub(super) fn note(&mut self, problem: Option<String>) {
        let subject = self.subject;
        match (&problem, self.is_failing) {
            (Some(problem), false) => (self.log)(&format!("{subject} are missing: {problem}")),
            (None, true) => (self.log)(&format!("{subject} are back")),
            _ => {}
        }
        self.is_failing = problem.is_some();
    }
}
