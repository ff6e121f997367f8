//! The routes that the page calls.
//!
//! A route is a function from a request type to an answer type, both of which travel as JSON. Every
//! field of a request is optional, and unknown fields are ignored. Besides its route's fields, any
//! request may have those of [`Target`].
//!
//! `web/routes.d.ts` is generated from these types, so that `tsc` checks the page against them.
//! After changing one, run `GPMU_BLESS=1 cargo test --workspace --lib declarations`.
//!
//! The routes are released. Fields may be added, but none may be removed or change its meaning. A
//! request field that gets a better name keeps the old one as an alias.

mod breakdown;
mod code;
mod compare;
mod context;
mod costs;
mod counters;
#[cfg(test)]
mod declarations;
mod evidence;
mod flame;
mod flows;
mod global;
mod heat;
mod hotspots;
mod inspect;
mod item;
mod kernel;
mod kernels;
mod panels;
mod part;
mod pick;
mod range;
mod recording;
mod request;
mod source;
mod status;
mod summary;
mod table;
mod trail;
mod unit;
mod wave;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::context::{Context, Target};
use crate::capture::Content;
use crate::error::{Error, Result};

/// The function that answers one route.
type Handler<Request, Answer> = fn(&Context<'_>, Request) -> Result<Answer>;

/// Turns one list of routes into both the dispatch and the declarations, so that they cannot
/// differ.
macro_rules! routes {
    ($($name:literal => $handler:path,)*) => {
        fn dispatch(route: &str, context: &Context<'_>, body: &[u8]) -> Result<Vec<u8>> {
            match route {
                $($name => call($handler, context, body),)*
                _ => Err(Error::NoSuchRoute),
            }
        }

        #[cfg(test)]
        fn declare_routes(declarations: &mut declarations::Declarations) {
            $(declarations.add_route($name, $handler);)*
        }
    };
}

routes! {
    "status" => status::status,
    "summary" => summary::summary,
    "breakdown" => breakdown::breakdown,
    "trail" => trail::trail,
    "compare" => compare::tables,
    "comparison" => compare::comparison,
    "kernels" => kernels::kernels,
    "kernel" => kernel::kernel,
    "kernel/about" => kernel::about,
    "kernel/calls" => kernel::calls,
    "kernel/code" => kernel::code,
    "kernel/counts" => panels::counts,
    "item" => item::item,
    "pick" => pick::pick,
    "match" => pick::step_through_matches,
    "range" => range::range,
    "plots" => recording::plots,
    "samples" => recording::read_samples,
    "wave" => wave::wave,
    "event" => wave::event,
    "pass" => wave::iteration,
    "code" => code::listing,
    "find" => code::find,
    "classes" => inspect::classes,
    "waits" => inspect::waits,
    "source" => source::source,
    "hotspots" => hotspots::hotspots,
    "flame" => flame::flame,
    "definitions" => counters::definitions,
    "heat" => heat::heat_map,
    "rows/unit" => unit::cu_rows,
    "rows/wave" => unit::wave_rows,
    "rows/pipes" => unit::pipe_rows,
    "rows/global" => global::global_rows,
    "rows/occupancy" => global::occupancy_rows,
    "rows/preview" => global::preview_rows,
    "rows/counters" => counters::counter_rows,
    "rows/recording" => recording::recording_rows,
}

/// Answers a request to a route with JSON.
pub(crate) fn answer(content: &Content, route: &str, body: &[u8]) -> Result<Vec<u8>> {
    let target: Target = parse(body)?;
    dispatch(route, &Context::new(content, target)?, body)
}

/// Answers a request for the status of captures that are still being opened.
pub(crate) fn answer_while_opening(name: &str) -> Result<Vec<u8>> {
    serde_json::to_vec(&status::while_opening(name)).map_err(Error::UnwritableAnswer)
}

fn call<Request: DeserializeOwned, Answer: Serialize>(
    handler: Handler<Request, Answer>,
    context: &Context<'_>,
    body: &[u8],
) -> Result<Vec<u8>> {
    let answer = handler(context, parse(body)?)?;
    serde_json::to_vec(&answer).map_err(Error::UnwritableAnswer)
}

/// Reads a request. An empty body is a request without fields.
fn parse<Request: DeserializeOwned>(body: &[u8]) -> Result<Request> {
    let json: &[u8] = if body.is_empty() { b"{}" } else { body };
    serde_json::from_slice(json).map_err(Error::MalformedRequest)
}
