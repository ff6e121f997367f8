//! Divides a GPU's time into compute, exposed communication, exposed copies and idle time.
//!
//! ```text
//! compute        |######|          |####|
//! communication      |########|
//! copy                     |####|
//! counts as      CCCCCCCCMMMMMMYY..CCCCCC      C compute, M communication, Y copy, . idle
//! ```

use super::{Work, WorkKind};

/// The four parts of a span of time, which add up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeParts {
    /// The time from the start of the first kernel or copy to the end of the last.
    pub span_ns: u64,
    /// The time in which a kernel ran that neither communicates nor copies.
    pub compute_ns: u64,
    /// The time in which a collective ran, and no such kernel.
    pub exposed_communication_ns: u64,
    /// The time in which only copies ran.
    pub exposed_copy_ns: u64,
    /// The time in which nothing ran.
    pub idle_ns: u64,
    /// The time in which a collective ran, exposed or not.
    pub communication_ns: u64,
}

impl TimeParts {
    /// Returns the time in which anything ran.
    pub fn busy_ns(&self) -> u64 {
        self.span_ns.saturating_sub(self.idle_ns)
    }

    /// Returns the sum of the parts of two GPUs.
    pub(crate) fn plus(self, other: Self) -> Self {
        let sum = |part: fn(&Self) -> u64| part(&self).saturating_add(part(&other));
        Self {
            span_ns: sum(|parts| parts.span_ns),
            compute_ns: sum(|parts| parts.compute_ns),
            exposed_communication_ns: sum(|parts| parts.exposed_communication_ns),
            exposed_copy_ns: sum(|parts| parts.exposed_copy_ns),
            idle_ns: sum(|parts| parts.idle_ns),
            communication_ns: sum(|parts| parts.communication_ns),
        }
    }
}

/// The time that any of some pieces of work cover. They must come in order of start.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Coverage {
    pub(crate) ns: u64,
    until_ns: u64,
}

impl Coverage {
    #[inline]
    pub(crate) fn add(&mut self, work: &Work) {
        self.ns += work.end_ns.saturating_sub(work.start_ns.max(self.until_ns));
        self.until_ns = self.until_ns.max(work.end_ns);
    }
}

/// Works out [`TimeParts`] from pieces of work that come in order of start.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PartsSum {
    pub(crate) start_ns: Option<u64>,
    compute: Coverage,
    communication: Coverage,
    compute_or_communication: Coverage,
    all: Coverage,
}

impl PartsSum {
    pub(crate) fn of(work: &[Work]) -> Self {
        let mut sum = Self::default();
        for piece in work {
            sum.add(piece);
        }
        sum
    }

    #[inline]
    pub(crate) fn add(&mut self, work: &Work) {
        self.start_ns.get_or_insert(work.start_ns);
        match work.kind {
            WorkKind::Compute => self.compute.add(work),
            WorkKind::Communication => self.communication.add(work),
            WorkKind::Copy => {}
        }
        if work.kind != WorkKind::Copy {
            self.compute_or_communication.add(work);
        }
        self.all.add(work);
    }

    pub(crate) fn end_ns(&self) -> u64 {
        self.all.until_ns
    }

    pub(crate) fn parts(&self) -> TimeParts {
        let span_ns = self.end_ns() - self.start_ns.unwrap_or(0);
        TimeParts {
            span_ns,
            compute_ns: self.compute.ns,
            exposed_communication_ns: self.compute_or_communication.ns - self.compute.ns,
            exposed_copy_ns: self.all.ns - self.compute_or_communication.ns,
            idle_ns: span_ns - self.all.ns,
            communication_ns: self.communication.ns,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Source;
    use super::*;

    #[test]
    fn the_parts_are_those_of_each_single_nanosecond() {
        let kinds = [WorkKind::Compute, WorkKind::Communication, WorkKind::Copy];
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..200 {
            let mut work = Vec::new();
            for index in 0..random.u32(1..12) {
                let start_ns = random.u64(0..100);
                work.push(Work {
                    start_ns,
                    end_ns: start_ns + random.u64(0..25),
                    index,
                    source: Source::Dispatch,
                    kind: random.choice(kinds).unwrap(),
                });
            }
            work.sort_by_key(|piece| piece.start_ns);

            let mut expected = [0; 4];
            let end_ns = work.iter().map(|piece| piece.end_ns).max().unwrap();
            for ns in work[0].start_ns..end_ns {
                let running = work.iter().filter(|w| (w.start_ns..w.end_ns).contains(&ns));
                expected[running.map(|piece| piece.kind as usize).min().unwrap_or(3)] += 1;
            }
            let parts = PartsSum::of(&work).parts();
            let found = [
                parts.compute_ns,
                parts.exposed_communication_ns,
                parts.exposed_copy_ns,
                parts.idle_ns,
            ];
            assert_eq!(found, expected, "{work:?}");
        }
    }
}
