//! The outcome of one of `gpmu doctor`'s checks.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Ok,
    /// Counting may work, but the user should know of this.
    Warning,
    /// Counting does not work. This gives exit status 1.
    Problem,
}

impl Verdict {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Problem => "problem",
        }
    }
}

pub(super) struct Finding {
    /// What was checked, such as `module` or `permissions`.
    pub(super) check: String,
    pub(super) verdict: Verdict,
    /// What was found.
    pub(super) detail: String,
    /// The command that fixes a warning or a problem.
    pub(super) remedy: Option<String>,
    /// The GPU that the finding is about, if it is about one.
    pub(super) subject: Option<Subject>,
}

/// A GPU or partition that a finding is about.
pub(super) struct Subject {
    /// The number of the GPU or partition.
    pub(super) number: usize,
    /// The words by which the finding names it.
    pub(super) name: String,
}

impl Finding {
    pub(super) fn ok(check: &str, detail: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            verdict: Verdict::Ok,
            detail: detail.into(),
            remedy: None,
            subject: None,
        }
    }

    pub(super) fn warning(
        check: &str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            check: check.into(),
            verdict: Verdict::Warning,
            detail: detail.into(),
            remedy: Some(remedy.into()),
            subject: None,
        }
    }

    pub(super) fn problem(
        check: &str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            verdict: Verdict::Problem,
            ..Self::warning(check, detail, remedy)
        }
    }

    /// Notes that the finding is about the GPU with this number, which it calls `name`.
    pub(super) fn about(self, number: usize, name: impl ToString) -> Self {
        let name = name.to_string();
        Self {
            subject: Some(Subject { number, name }),
            ..self
        }
    }

    /// Returns whether two findings say the same, each of its own GPU. Two passes of one check do,
    /// whatever their figures are.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let (Some(subject), Some(other_subject)) = (&self.subject, &other.subject) else {
            return false;
        };
        let is_same = |text: &str, other_text: &str| {
            text.split(&subject.name)
                .eq(other_text.split(&other_subject.name))
        };
        self.verdict == other.verdict
            && self.remedy == other.remedy
            && is_same(&self.check, &other.check)
            && (self.verdict == Verdict::Ok || is_same(&self.detail, &other.detail))
    }

    pub(super) fn is_problem(&self) -> bool {
        self.verdict == Verdict::Problem
    }
}
