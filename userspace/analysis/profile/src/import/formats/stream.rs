//! An `.att` file: the raw thread trace of one shader engine. It is only given to its run here, and
//! is decoded when the run is read.
//!
//! | Tool | Name of the file |
//! |---|---|
//! | rocprofv3 | `<pid>_<agent>_shader_engine_<se>_<dispatch>.att` |
//! | rocprofv2 | `<kernel>_se<se>.att` |

use gpmu_sqtt::Header;

use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::runs::{RunKey, number_after};
use crate::input::InputFile;
use crate::trace::Stream;

/// rocprofv3's names have this before the number of the engine.
const ENGINE_INFIX: &str = "_shader_engine_";

pub(super) const FORMAT: Format = Format {
    signs: &[
        Sign::Signature(|file| file.name().ends_with(".att")),
        Sign::Resemblance(|file| file.is_binary() && Header::parse(&file.head).is_ok()),
    ],
    import,
    is_companion: Some(has_code_of_stream),
};

/// Whether a file or folder may hold the code or the listing of a stream.
fn has_code_of_stream(stream: &str, sibling: &str) -> bool {
    let dispatch = StreamName::parse(stream).dispatch;
    let is_its_ui_folder = sibling.contains("ui_output")
        && dispatch.is_some()
        && number_after(sibling, "dispatch_") == dispatch;
    is_its_ui_folder || sibling.contains("code_object") || sibling == "code.json"
}

/// What the name of a stream says.
struct StreamName<'a> {
    /// The pid, or the kernel, or for any other name the whole of it.
    prefix: &'a str,
    agent: Option<u64>,
    se: Option<u32>,
    dispatch: Option<u32>,
}

impl<'a> StreamName<'a> {
    fn parse(name: &'a str) -> Self {
        match name.split_once(ENGINE_INFIX) {
            Some((pid_and_agent, se_and_dispatch)) => Self {
                prefix: pid_and_agent.rsplit_once('_').map_or("", |(pid, _)| pid),
                agent: number_after(pid_and_agent, "_"),
                se: number_after(name, ENGINE_INFIX),
                dispatch: number_after(se_and_dispatch, "_"),
            },
            None => Self {
                prefix: name.rsplit_once("_se").map_or(name, |(kernel, _)| kernel),
                agent: None,
                se: number_after(name, "_se"),
                dispatch: None,
            },
        }
    }
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let file_name = file.name();
    let name = StreamName::parse(&file_name);
    let se_in_header = Header::parse(&file.head).ok().and_then(|header| header.se);
    let key = RunKey {
        number: name.dispatch,
        agent: name.agent,
        folder: file.folder().into(),
        prefix: name.prefix.into(),
        ..RunKey::default()
    };
    let stream = Stream {
        se: name.se.or(se_in_header.map(u32::from)).unwrap_or(0),
        file: file.clone(),
        range: 0..file.size as usize,
    };
    import.runs.add_stream(key, stream);
    Ok(())
}
