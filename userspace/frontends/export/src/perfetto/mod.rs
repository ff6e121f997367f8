//! Writes a profile as a trace for ui.perfetto.dev.

mod flows;
mod grouping;
mod proto;
mod recording;
mod waves;
mod writer;

use std::io::{self, Write};

use gpmu_profile::Profile;
use gpmu_profile::trace::Trace;

use self::writer::Writer;

/// Writes the kernels by queue, the copies, the scopes and the calls by thread, a counter track for
/// each series, and then the thread traces.
pub fn write(profile: &Profile, thread_traces: &[Trace], mut out: impl Write) -> io::Result<()> {
    let mut writer = Writer::new(&mut out);
    recording::write(profile, &mut writer)?;
    for trace in thread_traces {
        waves::write(trace, &mut writer)?;
    }
    out.flush()
}
