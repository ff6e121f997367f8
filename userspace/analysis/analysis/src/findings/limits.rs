//! The findings that name what limits a kernel, with the evidence and the advice for each limit.

use gpmu_text::{duration, thousands};

use super::evidence::Evidence;
use super::finding::{Diagnosis, Finding};
use super::loads::{Load, Loads, MIN_WAIT_PERCENT, Peak, Resource};

const MEMORY_BOUND: &str = "memory-bound";
const CACHE_BOUND: &str = "cache-bound";
const ADDRESS_BOUND: &str = "address-bound";
pub(super) const LDS_BOUND: &str = "lds-bound";
const COMPUTE_BOUND: &str = "compute-bound";
const LATENCY_BOUND: &str = "latency-bound";

/// With so many hits in a cache, memory is not what keeps the address unit busy.
const CACHED_HIT_PERCENT: f64 = 75.0;
/// A coalesced instruction of 64 lanes makes 4 to 16 accesses to the vector cache, by its width.
const MAX_COALESCED_ACCESSES: f64 = 20.0;
/// With fewer lanes enabled, the vector ALU loses much of its time to divergence.
const MIN_LANES_PERCENT: f64 = 75.0;
/// Streaming kernels reach about this much of the theoretical peak of the memory, and no more.
const STREAMING_PERCENT: f64 = 80.0;
/// Starting and draining a kernel take some microseconds, which is much of one that is this short.
const MAX_SHORT_KERNEL_NS: f64 = 20_000.0;
/// A short kernel that uses this much of the memory's peak would saturate it if it went on.
const MIN_STREAMING_LOAD_PERCENT: f64 = 20.0;

/// Whether a finding says what limits a kernel.
pub(crate) fn names_the_limit(finding: &Finding) -> bool {
    let kinds = [
        MEMORY_BOUND,
        CACHE_BOUND,
        ADDRESS_BOUND,
        LDS_BOUND,
        COMPUTE_BOUND,
        LATENCY_BOUND,
    ];
    kinds.contains(&finding.kind)
}

impl Loads<'_> {
    fn cite(&self, load: Load, evidence: &mut Evidence) {
        let name = capitalised(load.resource.name());
        evidence.cite(self.metrics, load.metric, |value| match load.peak {
            Some(Peak {
                gb_per_s,
                is_measured,
            }) => {
                let source = if is_measured {
                    "measured"
                } else {
                    "theoretical"
                };
                format!(
                    "{name} moves {} GB/s, {:.1}% of its {source} peak of {} GB/s.",
                    thousands(value.round() as u64),
                    100.0 * value / gb_per_s,
                    thousands(gb_per_s.round() as u64)
                )
            }
            None => format!("{name} is busy for {value:.1}% of the time."),
        });
    }

    /// Says why the busy figures look low, if they are diluted.
    fn cite_dilution(&self, evidence: &mut Evidence) {
        if self.shader_busy_percent.is_some() {
            evidence.cite(self.metrics, "shader_busy_percent", |busy| {
                format!(
                    "Waves ran in only {busy:.0}% of the cycles that the profiler counted, so the \
                     units were {:.1} times as busy while they ran.",
                    100.0 / busy
                )
            });
        }
    }

    /// The finding that names the saturated resource, if there is one.
    pub(super) fn bound_finding(&self) -> Option<Diagnosis> {
        let limit = self.limit()?;
        let next = self.busiest(|load| is_independent(load.resource, limit.resource));
        let gain_percent = limit
            .percent
            .min(100.0 - next.map_or(0.0, |next| next.percent));

        let mut evidence = Evidence::default();
        self.cite(limit, &mut evidence);
        let verdict = match limit.resource {
            Resource::Memory => self.memory_verdict(limit, &mut evidence),
            Resource::L2 => self.l2_verdict(&mut evidence),
            Resource::VectorCache | Resource::AddressUnit => self.access_verdict(&mut evidence),
            Resource::Lds => self.lds_verdict(&mut evidence),
            Resource::Matrix => MATRIX_VERDICT,
            Resource::Valu => self.valu_verdict(&mut evidence),
            Resource::Salu => SALU_VERDICT,
        };
        if let Some(next) = next.filter(|next| next.resource != Resource::Memory) {
            self.cite(next, &mut evidence);
        }
        if let Some(memory) = self.get(Resource::Memory) {
            if limit.resource != Resource::Memory {
                self.cite(memory, &mut evidence);
            }
        }
        self.cite_dilution(&mut evidence);
        Some(verdict.with(gain_percent, evidence))
    }

    fn cite_l2_hits(&self, evidence: &mut Evidence) {
        evidence.cite(self.metrics, "l2_hit_percent", |hits| {
            format!("L2 hits {hits:.1}% of its accesses.")
        });
    }

    fn memory_verdict(&self, load: Load, evidence: &mut Evidence) -> Verdict {
        self.cite_l2_hits(evidence);
        let is_measured = load.peak.is_some_and(|peak| peak.is_measured);
        let reachable_percent = if is_measured { 95.0 } else { STREAMING_PERCENT };
        let next_step = if load.percent >= reachable_percent {
            "The memory can go no faster, so move fewer bytes: use smaller types, fuse the kernel \
             with its neighbours, or keep data that is used again in LDS or registers."
        } else {
            "Move fewer bytes: use smaller types, fuse the kernel with its neighbours, or keep \
             data that is used again in LDS or registers. To get nearer the peak, load 16 bytes \
             for each lane, and give each launch more data."
        };
        let mut title = "The bandwidth of the GPU's memory is the limit";
        if load.percent >= 100.0 && !is_measured {
            evidence
                .say("That is more than the memory gives, so the Infinity Cache serves a part.");
            title = "The bandwidth of the Infinity Cache and the memory is the limit";
        }
        Verdict {
            kind: MEMORY_BOUND,
            title,
            next_step,
        }
    }

    fn l2_verdict(&self, evidence: &mut Evidence) -> Verdict {
        self.cite_l2_hits(evidence);
        Verdict {
            kind: CACHE_BOUND,
            title: "The bandwidth of L2 is the limit",
            next_step: "Use data again nearer the ALUs: give each workgroup a larger tile, and \
                        keep it in LDS or registers.",
        }
    }

    /// The verdict on a saturated address unit or vector cache, whose remedies are the same.
    fn access_verdict(&self, evidence: &mut Evidence) -> Verdict {
        let is_saturated = |resource| self.get(resource).filter(|load| self.is_saturated(load));
        let cache = is_saturated(Resource::VectorCache);
        let address_unit = is_saturated(Resource::AddressUnit);
        // Without a saturated cache, the address unit is the limit, and has been cited already.
        if let Some(address_unit) = cache.and(address_unit) {
            self.cite(address_unit, evidence);
        }
        evidence.cite(self.metrics, "vector_cache_busy_percent", |busy| {
            format!("The vector cache has work for {busy:.1}% of the time.")
        });
        evidence.cite(self.metrics, "cache_accesses_per_vmem", |accesses| {
            format!("Each vector memory instruction makes {accesses:.0} accesses to the cache.")
        });
        self.cite_l2_hits(evidence);

        if cache.is_none() {
            if let Some(verdict) = self.verdict_on_misses() {
                return verdict;
            }
        }
        let accesses = "cache_accesses_per_vmem";
        let next_step = if self
            .metrics
            .at_least(accesses, MAX_COALESCED_ACCESSES)
            .is_some()
        {
            "Coalesce the accesses, so that neighbouring lanes use neighbouring addresses. Where \
             the layout forbids that, transpose a tile through LDS."
        } else {
            "Issue fewer and wider vector memory instructions: load 16 bytes for each lane, and \
             keep values that are used again in LDS or registers instead of loading them again."
        };
        let (kind, title) = match address_unit {
            Some(_) => (
                ADDRESS_BOUND,
                "The address unit and the vector cache (vL1D) are the limit",
            ),
            None => (
                CACHE_BOUND,
                "The bandwidth of the vector cache (vL1D) is the limit",
            ),
        };
        Verdict {
            kind,
            title,
            next_step,
        }
    }

    /// The verdict on a busy address unit, if it is or may be only waiting for memory.
    fn verdict_on_misses(&self) -> Option<Verdict> {
        let hits = |metric| self.metrics.at_least(metric, CACHED_HIT_PERCENT).is_some();
        if hits("vector_cache_hit_percent") || hits("l2_hit_percent") {
            None
        } else if self.metrics.get("l2_hit_percent").is_some() {
            Some(MISSES_VERDICT)
        } else if self.get(Resource::Memory).is_none() {
            Some(UNKNOWN_LEVEL_VERDICT)
        } else {
            None
        }
    }

    fn lds_verdict(&self, evidence: &mut Evidence) -> Verdict {
        evidence.cite(self.metrics, "lds_conflict_percent", |conflicts| {
            format!("Bank conflicts take {conflicts:.1}% of its cycles.")
        });
        Verdict {
            kind: LDS_BOUND,
            title: "The bandwidth of LDS is the limit",
            next_step: "Read LDS less often: give each lane a larger tile in registers, and read \
                        16 bytes at a time.",
        }
    }

    fn valu_verdict(&self, evidence: &mut Evidence) -> Verdict {
        if self.metrics.is_on_rdna() {
            evidence.say("RDNA counts only the cycles of issue, so the unit is busier than that.");
        }
        let mut next_step = "Do less arithmetic for each result, or use packed instructions and \
            smaller types. A thread trace shows which instructions cost most.";
        if self
            .metrics
            .is_below("active_lanes_percent", MIN_LANES_PERCENT)
        {
            evidence.cite(self.metrics, "active_lanes_percent", |lanes| {
                format!("Only {lanes:.0}% of the lanes are enabled.")
            });
            next_step = "Let the lanes of a wave take the same branches, and make each workgroup \
                a whole number of waves.";
        }
        Verdict {
            kind: COMPUTE_BOUND,
            title: "The vector ALU is the limit",
            next_step,
        }
    }

    /// The verdict on a kernel that streams data, but ends before the memory is up to speed.
    fn short_kernel_verdict(&self, memory: Load, evidence: &mut Evidence) -> Option<Verdict> {
        let tally = self.metrics.tally;
        let mean_ns = tally.time_ns / tally.call_divisor() as f64;
        if mean_ns > MAX_SHORT_KERNEL_NS || memory.percent < MIN_STREAMING_LOAD_PERCENT {
            return None;
        }
        evidence.record("mean_ns", mean_ns);
        evidence.say(format!("A call lasts only {}.", duration(mean_ns as u64)));
        Some(SHORT_KERNEL_VERDICT)
    }

    /// The finding that waves mostly wait although nothing is saturated.
    pub(super) fn latency_finding(&self) -> Option<Diagnosis> {
        let wait_percent = self.metrics.at_least("wait_percent", MIN_WAIT_PERCENT)?;
        let mut evidence = Evidence::default();
        evidence.cite(self.metrics, "wait_percent", |wait| {
            format!("Waves wait for memory or at barriers for {wait:.1}% of their time.")
        });
        evidence.cite(self.metrics, "vmem_latency_cycles", |cycles| {
            let cycles = thousands(cycles.round() as u64);
            format!("A vector memory instruction takes {cycles} cycles.")
        });
        evidence.cite(self.metrics, "waves_per_busy_cu", |waves| {
            format!("A busy CU holds {waves:.1} waves.")
        });
        let verdict = match self.get(Resource::Memory) {
            Some(memory) => {
                self.cite(memory, &mut evidence);
                let unknown = Vec::from_iter(self.unknown().map(Resource::name));
                if !unknown.is_empty() {
                    let names = unknown.join(", ");
                    evidence.say(format!(
                        "These were not measured, and may be busy: {names}."
                    ));
                }
                self.short_kernel_verdict(memory, &mut evidence)
                    .unwrap_or(LATENCY_VERDICT)
            }
            None => UNKNOWN_WAIT_VERDICT,
        };
        self.cite_dilution(&mut evidence);
        Some(verdict.with(wait_percent.min(self.headroom_percent(None)), evidence))
    }
}

/// Whether the load of `other` stays when the kernel uses less of `limit`. What relieves one cache,
/// such as a tile in LDS, relieves them all, but each byte must still come from memory once.
fn is_independent(other: Resource, limit: Resource) -> bool {
    if limit.is_on_memory_path() {
        other > limit.max(Resource::L2)
    } else {
        other != limit && other != Resource::AddressUnit
    }
}

fn capitalised(name: &str) -> String {
    let (first, rest) = name.split_at(1);
    first.to_uppercase() + rest
}

/// What a finding says, apart from its evidence.
#[derive(Clone, Copy)]
struct Verdict {
    kind: &'static str,
    title: &'static str,
    next_step: &'static str,
}

impl Verdict {
    fn with(self, gain_percent: f64, evidence: Evidence) -> Diagnosis {
        let gain_percent = Some(gain_percent);
        Diagnosis::new(
            self.kind,
            gain_percent,
            self.title,
            evidence,
            self.next_step,
        )
    }
}

const MATRIX_VERDICT: Verdict = Verdict {
    kind: COMPUTE_BOUND,
    title: "The matrix unit is the limit",
    next_step: "Give it less to do: use a smaller type, and skip tiles that are only padding. \
                Better scheduling can gain only the time in which the unit is idle.",
};
const SALU_VERDICT: Verdict = Verdict {
    kind: COMPUTE_BOUND,
    title: "The scalar ALU is the limit",
    next_step: "Move the arithmetic of indices out of the inner loop, unroll the loop, and make \
                sizes constants of the compilation.",
};
const MISSES_VERDICT: Verdict = Verdict {
    kind: MEMORY_BOUND,
    title: "Accesses that miss the caches and go to memory are the limit",
    next_step: "Move fewer bytes, and in fewer requests: coalesce the accesses, load 16 bytes for \
                each lane, and keep data that is used again in LDS or registers.",
};
const UNKNOWN_LEVEL_VERDICT: Verdict = Verdict {
    kind: MEMORY_BOUND,
    title: "Vector memory accesses are the limit, in the caches or in memory",
    next_step: "Find out which level: collect the set 'sol' together with the kernel's times. At \
                every level, fewer and wider accesses help.",
};
const LATENCY_VERDICT: Verdict = Verdict {
    kind: LATENCY_BOUND,
    title: "Latency is the limit: waves wait, and nothing that was measured is saturated",
    next_step: "Keep more loads in flight: let each lane load 16 bytes, or several elements, \
                before it uses the first. A thread trace shows which waits cost most.",
};
const SHORT_KERNEL_VERDICT: Verdict = Verdict {
    kind: LATENCY_BOUND,
    title: "The kernel waits for memory, and is too short to reach its bandwidth",
    next_step: "Give each launch more data, or fuse the kernel with its neighbours. Loads of 16 \
                bytes for each lane also bring the memory up to speed sooner.",
};
const UNKNOWN_WAIT_VERDICT: Verdict = Verdict {
    kind: "waiting",
    title: "Waves mostly wait, for the bandwidth or the latency of memory",
    next_step: "Find out which: that takes the kernel's times, the set 'sol' and the peak of the \
                memory. A thread trace shows which waits cost most.",
};
