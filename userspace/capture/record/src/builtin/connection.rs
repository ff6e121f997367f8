//! Reads what one traced process sends, and answers its questions.
//!
//! Each connection has a thread, since the process waits for an answer. The thread also does the
//! slow work, which is parsing code objects and decoding results.

use std::collections::HashMap;
use std::io::{self, BufReader, ErrorKind, Read, Write};

use gpmu_agent::dispatch::Bracket;
use gpmu_code::occupancy::Resources;
use gpmu_code::{CodeObject, Kernel, target};
use gpmu_wire::frame::{self, Frame};
use gpmu_wire::{Answer, Dispatch, Question, Report, Results, vulkan};

use super::plan::Plan;

/// What a connection passes on to the recorder.
pub enum Message {
    /// A report that needs no work first.
    Report(Report),
    /// A code object, with the id that its process has for it.
    Code(u32, Box<CodeObject>),
    /// A Vulkan shader, with a code object if its driver has described it.
    Shader(vulkan::Shader, Option<Box<CodeObject>>),
    /// A dispatch that was counted. Its results have been taken out of it.
    Counted(Dispatch, Counts),
    /// A warning for the user.
    Problem(String),
    /// The connection has ended.
    Closed,
}

/// What was counted for a dispatch.
pub struct Counts {
    /// The index of the group that was counted.
    pub(super) group: usize,
    /// How many groups its GPU has.
    pub(super) group_count: usize,
    /// The name and the sum of each counter.
    pub(super) values: Vec<(String, u64)>,
    /// The reason why counters of the group are missing, if any are.
    pub(super) fault: Option<String>,
}

struct Connection<'a> {
    plan: &'a Plan,
    /// The brackets of each queue, by its number.
    brackets: HashMap<u32, Vec<Bracket>>,
    /// The chip of a Vulkan device, if RADV has named it.
    chip: Option<String>,
}

/// Serves a process until its connection ends, and gives what it sends to `pass_on`.
pub fn serve(input: impl Read, output: impl Write, plan: &Plan, mut pass_on: impl FnMut(Message)) {
    let mut connection = Connection {
        plan,
        brackets: HashMap::new(),
        chip: None,
    };
    if let Err(error) = connection.run(BufReader::new(input), output, &mut pass_on) {
        // Any other error means that the process has gone, which shows in the lack of a goodbye.
        if error.kind() == ErrorKind::InvalidData {
            let problem = format!("a tracer sent what cannot be read, and was cut off: {error}");
            pass_on(Message::Problem(problem));
        }
    }
    pass_on(Message::Closed);
}

impl Connection<'_> {
    fn run(
        &mut self,
        mut input: impl Read,
        mut output: impl Write,
        pass_on: &mut impl FnMut(Message),
    ) -> io::Result<()> {
        loop {
            let Frame {
                message,
                attachment,
            } = frame::read(&mut input)?;
            match message {
                Report::Hello { version, .. } if version != gpmu_wire::VERSION => {
                    let cause = "the program has loaded the tracer of another version of gpmu";
                    return Err(io::Error::new(ErrorKind::InvalidData, cause));
                }
                Report::Question(question) => {
                    let mut bytes = Vec::new();
                    frame::write(&mut bytes, &self.answer(question, pass_on), &[]);
                    output.write_all(&bytes)?;
                }
                Report::Code { id, uri } => pass_on(parse_code(id, &uri, &attachment)),
                Report::VulkanGpu(gpu) => {
                    self.chip = chip_of(&gpu);
                    pass_on(Message::Report(Report::VulkanGpu(gpu)));
                }
                Report::Shader(shader) => {
                    let chip = self.chip.as_deref();
                    let object = chip.and_then(|chip| wrap_shader(&shader, chip, &attachment));
                    pass_on(Message::Shader(shader, object.map(Box::new)));
                }
                Report::Dispatch(mut dispatch) => {
                    let results = dispatch.results.take();
                    match results.and_then(|results| self.decode(&dispatch, &results)) {
                        Some(counts) => pass_on(Message::Counted(dispatch, counts)),
                        None => pass_on(Message::Report(Report::Dispatch(dispatch))),
                    }
                }
                report => pass_on(Message::Report(report)),
            }
        }
    }

    fn answer(&mut self, question: Question, pass_on: &mut impl FnMut(Message)) -> Answer {
        match question {
            Question::Gpu(id) => Answer::Gpu(self.plan.gpu(id).map(|gpu| gpu.describe())),
            Question::Kernel(symbol) => Answer::Kernel(self.plan.calls_of(&symbol)),
            // Only a capture of thread traces gives the layer a reason to ask these.
            Question::CanPresent => Answer::CanPresent(false),
            Question::Trigger => Answer::Trigger(None),
            Question::Captures => Answer::Captures(0),
            Question::Queue {
                number,
                gpu,
                address,
            } => match self.plan.gpu(gpu).map(|gpu| gpu.jobs_at(address)) {
                Some(Ok(jobs)) => {
                    self.brackets.insert(number, jobs.brackets);
                    Answer::Queue(Some(jobs.plan))
                }
                Some(Err(fault)) => {
                    pass_on(Message::Problem(format!(
                        "a queue is not counted on: {fault}"
                    )));
                    Answer::Queue(None)
                }
                None => Answer::Queue(None),
            },
        }
    }

    fn decode(&mut self, dispatch: &Dispatch, results: &Results) -> Option<Counts> {
        let counters = &self.plan.gpu(dispatch.gpu)?.counters;
        let wanted = counters.groups.get(results.group)?;
        let bracket = self
            .brackets
            .get_mut(&dispatch.queue)?
            .get_mut(results.group)?;
        let mut counts = Counts {
            group: results.group,
            group_count: counters.groups.len(),
            values: Vec::new(),
            fault: None,
        };
        // Without a duration, a narrow counter is taken to have had time to overflow.
        let times = dispatch.times;
        let duration_ns = times.map_or(u64::MAX, |times| times.end_ns.wrapping_sub(times.start_ns));
        let decoded = bracket.counts(&results.dwords, duration_ns);
        let decoded = decoded.unwrap_or_else(|fault| {
            counts.fault = Some(format!("{fault}; close any other profiler"));
            Vec::new()
        });
        for count in decoded
            .iter()
            .filter(|count| wanted.contains(&count.counter))
        {
            let names = counters.names.get(&count.counter).into_iter().flatten();
            match count.sum {
                Ok(sum) => counts.values.extend(names.map(|name| (name.clone(), sum))),
                Err(_) => {
                    let cause = "they ran for so long that a 32-bit counter may have overflowed";
                    counts.fault = Some(cause.into());
                }
            }
        }
        Some(counts)
    }
}

fn parse_code(id: u32, uri: &str, bytes: &[u8]) -> Message {
    // A URI is `file://PATH` or `memory://PID`, and then `#` with an offset and a size.
    let (place, _range) = uri.split_once('#').unwrap_or((uri, ""));
    let origin = place
        .strip_prefix("file://")
        .unwrap_or("the program's memory");
    match CodeObject::from_bytes(origin, bytes) {
        Ok(object) => Message::Code(id, Box::new(object)),
        Err(error) => Message::Problem(format!("{origin}: {error}")),
    }
}

/// Returns the chip of a GPU whose driver is RADV.
pub(super) fn chip_of(gpu: &vulkan::Gpu) -> Option<String> {
    target::chip_of_mesa_family(vulkan::radv_family(&gpu.name)?)
}

fn wrap_shader(shader: &vulkan::Shader, chip: &str, code: &[u8]) -> Option<CodeObject> {
    let statistics = shader.statistics?;
    let kernel = Kernel {
        symbol: shader.name.clone(),
        resources: Resources {
            vgpr: statistics.vgpr,
            agpr: 0,
            sgpr: statistics.sgpr,
            lds_bytes: statistics.lds_bytes,
            workgroup: shader.workgroup.into_iter().fold(1, u32::saturating_mul),
            wave: Some(statistics.wave),
            // RADV spreads each compute workgroup over a WGP.
            cu_mode: false,
        },
        scratch_bytes: statistics.scratch_bytes,
        vgpr_spills: Some(statistics.vgpr_spills),
        sgpr_spills: Some(statistics.sgpr_spills),
    };
    CodeObject::from_machine_code("RADV", chip, &kernel, code)
}
