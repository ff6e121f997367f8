//! `tracer-cost GPMU PROGRAM`: what the built-in tracer adds to a launch of the real HIP on the
//! simulator. `PROGRAM` is the one of `tests/hip/traced`.

use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use gpmu_test_tools::mib;

/// The tracer must add less than this to a launch, or else cost at most this factor.
const TARGET_ADDED_NS: f64 = 2000.0;
const TARGET_FACTOR: f64 = 2.0;
/// The program may grow by this much more than without the tracer, once it is under way.
const TARGET_GROWTH_MIB: f64 = 1.0;
const ROUNDS: usize = 5;
const LAUNCHES: &str = "100000";

/// What the program has measured of itself.
struct Run {
    /// The CPU time of a launch on the thread that launches, and on all others.
    launching_ns: f64,
    other_ns: f64,
    /// The resident memory after a fifth of the launches, and after all.
    early_mib: f64,
    late_mib: f64,
}

impl Run {
    fn of(command: &mut Command) -> Result<Self> {
        let output = command.stderr(Stdio::null()).output()?;
        ensure!(output.status.success(), "{command:?} failed");
        let text = String::from_utf8(output.stdout)?;
        let numbers: Result<Vec<u64>, _> = text.split_whitespace().map(str::parse).collect();
        let [launching_ns, other_ns, early_kib, late_kib] = numbers?[..] else {
            bail!("the program printed {text:?}");
        };
        Ok(Self {
            launching_ns: launching_ns as f64,
            other_ns: other_ns as f64,
            early_mib: mib(early_kib),
            late_mib: mib(late_kib),
        })
    }

    fn total_ns(&self) -> f64 {
        self.launching_ns + self.other_ns
    }

    fn growth_mib(&self) -> f64 {
        self.late_mib - self.early_mib
    }
}

struct Round {
    alone: Run,
    traced: Run,
}

impl Round {
    fn added_ns(&self) -> f64 {
        self.traced.total_ns() - self.alone.total_ns()
    }
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [gpmu, program] = &arguments[..] else {
        bail!("usage: tracer-cost GPMU PROGRAM");
    };
    let folder = tempfile::tempdir()?;
    let simulated = ["sim", "exec", "--", program, "cost", LAUNCHES];
    let mut alone = Command::new(gpmu);
    alone.args(["--sim", "gfx1100"]).args(simulated);
    let mut traced = Command::new(gpmu);
    traced.args("--sim gfx1100 record --tracer builtin --no-counters -f -o".split(' '));
    traced.arg(folder.path().join("profile.gpmu"));
    traced.args(["--", gpmu]).args(simulated);

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(Round {
            alone: Run::of(&mut alone)?,
            traced: Run::of(&mut traced)?,
        });
    }
    rounds.sort_by(|a, b| a.added_ns().total_cmp(&b.added_ns()));
    let median = &rounds[ROUNDS / 2];
    let factor = median.traced.total_ns() / median.alone.total_ns();
    println!(
        "the tracer adds {:.0} ns of CPU to a launch (from {:.0} to {:.0}), which is {factor:.2} \
         times the {:.0} ns without it; {:.0} ns of that are on the launching thread",
        median.added_ns(),
        rounds[0].added_ns(),
        rounds[ROUNDS - 1].added_ns(),
        median.alone.total_ns(),
        median.traced.launching_ns - median.alone.launching_ns,
    );
    let growth_mib = median.traced.growth_mib() - median.alone.growth_mib();
    println!(
        "it adds {:.1} MiB to the program, and {growth_mib:.1} MiB in the last four fifths of \
         {LAUNCHES} launches",
        median.traced.late_mib - median.alone.late_mib,
    );
    let is_cheap = median.added_ns() < TARGET_ADDED_NS || factor <= TARGET_FACTOR;
    ensure!(is_cheap, "the tracer is too slow");
    ensure!(growth_mib < TARGET_GROWTH_MIB, "the tracer's memory grew");
    Ok(())
}
