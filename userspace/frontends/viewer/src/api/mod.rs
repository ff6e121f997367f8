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

mod code;
mod compare;
mod context;
mod costs;
mod counters;
#[cfg(test)]
mod declarations;
mod flame;
mod global;
mod heat;
mod hotspots;
mod kernels;
mod recording;
mod request;
mod source;
mod status;
mod summary;
mod table;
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
    "compare" => compare::compare,
    "kernels" => kernels::kernels,
    "kernel" => kernels::kernel,
    "wave" => wave::wave,
    "event" => wave::event,
    "pass" => wave::iteration,
    "code" => code::listing,
    "find" => code::find,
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
    "rows/counters" => counters::counter_rows,
    "rows/recording" => recording::recording_rows,
}

/// Answers a request to a route with JSON.
pub(crate) fn answer(content: &Content, route: &str, body: &[u8]) -> Result<Vec<u8>> {
    let target: Target = parse(body)?;
    dispatch(route, &Context::new(content, target)?, body)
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
