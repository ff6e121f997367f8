//! A small HTTP/1.1 server on hyper, for a handler that is a plain function.
//!
//! ```no_run
//! let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
//! gpmu_http::serve(listener, |request| gpmu_http::Response::text(200, &request.path))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! One thread does the I/O of all connections. The handler runs on other threads, so it may block.
//! Answers are compressed with gzip for clients that accept it.
//!
//! Everything that a client can hold has one of the [`Limits`]. Slow or idle clients cannot shut
//! out another either: when all places are taken, a new connection replaces the one that has
//! waited longest for its client.
#![forbid(unsafe_code)]

mod activity;
mod connection;
mod exchange;
mod limits;
mod message;
mod server;
mod stream;

pub use crate::limits::{Limits, MAX_BODY, MAX_CONNECTIONS, MAX_HEAD};
pub use crate::message::{Request, Response};
pub use crate::server::{serve, serve_with_limits};
