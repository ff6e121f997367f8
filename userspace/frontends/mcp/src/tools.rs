//! The list of tools, and calling one by its name.

use gpmu_record::Log;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::analysis;
use crate::answer::bounded;
use crate::arguments::NoArguments;
use crate::captures::Captures;
use crate::error::ToolError;
use crate::profiling::Profiling;

/// The message of a failed call is cut to this length, since it can quote the input.
const MAX_ERROR_CHARACTERS: usize = 2000;

/// What the user has set for the server.
pub struct Settings {
    /// The constants and the definitions of metrics, which apply to every capture.
    pub session: gpmu_session::Options,
    /// Whether clients may start programs.
    pub allow_run: bool,
    /// Where the messages of a running capture go. That must not be the protocol's stream.
    pub log: Log,
}

/// What the tools keep between calls.
struct State {
    captures: Captures,
    profiling: Profiling,
}

type Handler = Box<dyn Fn(&mut State, Value) -> Result<Value, ToolError>>;

struct Tool {
    name: &'static str,
    description: &'static str,
    is_read_only: bool,
    input_schema: Value,
    handler: Handler,
}

impl Tool {
    /// Makes a tool that only reads captures.
    fn reading<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        description: &'static str,
        answer: fn(&mut Captures, A) -> Result<Value, ToolError>,
    ) -> Self {
        Self {
            name,
            description,
            is_read_only: true,
            input_schema: input_schema::<A>(),
            handler: Box::new(move |state, arguments| {
                answer(&mut state.captures, serde_json::from_value(arguments)?)
            }),
        }
    }

    /// Makes a tool that controls a program.
    fn running<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        description: &'static str,
        act: fn(&mut Profiling, A) -> Result<Value, ToolError>,
    ) -> Self {
        Self {
            name,
            description,
            is_read_only: false,
            input_schema: input_schema::<A>(),
            handler: Box::new(move |state, arguments| {
                act(&mut state.profiling, serde_json::from_value(arguments)?)
            }),
        }
    }

    fn has_argument(&self, name: &str) -> bool {
        self.input_schema["properties"].get(name).is_some()
    }
}

fn all_tools() -> Vec<Tool> {
    vec![
        Tool::reading(
            "open",
            "Reads a capture again, and lists its thread traces and its problems",
            analysis::open,
        ),
        Tool::reading(
            "summary",
            "Says what stands out in a capture, with the evidence and the next step",
            analysis::summary,
        ),
        Tool::reading(
            "kernels",
            "Lists the kernels by their time, with their occupancy",
            analysis::kernels,
        ),
        Tool::reading(
            "hotspots",
            "Lists a thread trace's instructions by their exposed latency: the cycles that no \
             other work overlapped",
            analysis::hotspots,
        ),
        Tool::reading(
            "source",
            "Lists the lines of source that ran, with their cycles",
            analysis::source,
        ),
        Tool::reading(
            "isa",
            "Lists instructions in order of address, with their cycles if there is a thread trace",
            analysis::isa,
        ),
        Tool::reading(
            "counters",
            "Lists counters and metrics: for each kernel of a recording, or over a thread trace",
            analysis::counters,
        ),
        Tool::reading(
            "diff",
            "Compares a capture with a baseline, by instruction if both are thread traces or else \
             by kernel, and says whether it is a regression",
            analysis::diff,
        ),
        Tool::reading(
            "breakdown",
            "Says where the time of a run went: each GPU's compute, exposed communication, copies \
             and idle time, or its gaps, families of kernels, operators or steps",
            analysis::breakdown,
        ),
        Tool::running(
            "profile_start",
            "Starts a program, ready to capture into the folder at path",
            Profiling::start,
        ),
        Tool::running(
            "profile_trigger",
            "Captures from the program that was started",
            |profiling, NoArguments {}| profiling.trigger(),
        ),
        Tool::running(
            "profile_stop",
            "Ends that program, and says what was captured",
            |profiling, NoArguments {}| profiling.stop(),
        ),
    ]
}

/// Removes what several models' APIs refuse in a tool's schema: a list of types for an optional
/// argument, and formats such as `uint32`.
fn simplify(schema: &mut Schema) {
    schema.remove("format");
    if let Some(Value::Array(types)) = schema.get("type") {
        let first = types.first().cloned().unwrap_or_default();
        schema.insert("type".to_owned(), first);
    }
}

fn input_schema<A: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    let fields = schema.ensure_object();
    fields.entry("properties").or_insert(json!({}));
    fields.entry("required").or_insert(json!([]));
    schema.to_value()
}

/// The tools, with what they keep between calls.
pub(crate) struct Toolbox {
    tools: Vec<Tool>,
    state: State,
}

impl Toolbox {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            tools: all_tools(),
            state: State {
                captures: Captures::new(settings.session),
                profiling: Profiling::new(settings.allow_run, settings.log),
            },
        }
    }

    /// Returns the result of `tools/list`.
    pub(crate) fn list(&self) -> Value {
        let mut tools = Vec::new();
        for tool in &self.tools {
            tools.push(json!({
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.input_schema,
                "annotations": {"readOnlyHint": tool.is_read_only},
            }));
        }
        json!({"tools": tools})
    }

    /// Returns the result of `tools/call`, or `None` if there is no such tool.
    pub(crate) fn call(&mut self, name: &str, arguments: Map<String, Value>) -> Option<Value> {
        let tool = self.tools.iter().find(|tool| tool.name == name)?;
        // A misspelt argument is refused. One that belongs to another tool is ignored, so that a
        // client can pass the same arguments to several.
        let is_known =
            |argument: &&String| self.tools.iter().any(|tool| tool.has_argument(argument));
        let outcome = match arguments.keys().find(|argument| !is_known(argument)) {
            Some(unknown) => Err(ToolError::UnknownArgument(unknown.clone())),
            None => (tool.handler)(&mut self.state, Value::Object(arguments)),
        };
        Some(call_result(outcome))
    }
}

/// A tool's failure is a result and not a protocol error, so that the client's model can read it.
/// An answer is given as text too, for clients from before `structuredContent`.
fn call_result(outcome: Result<Value, ToolError>) -> Value {
    match outcome {
        Ok(answer) => {
            let answer = bounded(answer);
            json!({
                "content": [{"type": "text", "text": answer.to_string()}],
                "structuredContent": answer,
                "isError": false,
            })
        }
        Err(error) => {
            let message = error.with_causes();
            let text: String = message.chars().take(MAX_ERROR_CHARACTERS).collect();
            json!({"content": [{"type": "text", "text": text}], "isError": true})
        }
    }
}
