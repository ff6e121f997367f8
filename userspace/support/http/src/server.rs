//! Accepts connections on a thread of its own, and keeps their number within the limit.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{net, thread};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::{self, JoinHandle};
use tokio::{runtime, time};

use crate::activity::Activity;
use crate::connection;
use crate::exchange::Responder;
use crate::limits::Limits;
use crate::message::{Handler, Request, Response};

/// How long to wait after a failure to accept. Most likely the descriptors have run out, and
/// connections will end meanwhile.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// How long a new connection waits for a place while all requests are with the handler. A burst of
/// quick requests is over sooner.
const PLACE_TIMEOUT: Duration = Duration::from_millis(500);
const PLACE_RETRY_DELAY: Duration = Duration::from_millis(1);

/// The answer to a connection that finds no place. It is written without hyper, so that refusing
/// takes no task and no time.
const BUSY_ANSWER: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\n\
    Content-Type: text/plain; charset=utf-8\r\n\
    Content-Length: 31\r\n\
    Connection: close\r\n\
    \r\n\
    there are too many connections\n";

/// Answers on `listener`, in the background and with the default [`Limits`], until the process
/// ends.
pub fn serve(
    listener: net::TcpListener,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> io::Result<()> {
    serve_with_limits(listener, Limits::default(), answer)
}

/// Answers on `listener` as [`serve`] does, but with these `limits`.
pub fn serve_with_limits(
    listener: net::TcpListener,
    limits: Limits,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> io::Result<()> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_io()
        .enable_time()
        .thread_name("http-handler")
        .max_blocking_threads(limits.max_handlers.min(limits.max_connections).max(1))
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _in_runtime = runtime.enter();
        TcpListener::from_std(listener)?
    };
    let server = Server {
        handler: Arc::new(answer),
        limits,
        connections: Vec::new(),
    };
    thread::Builder::new()
        .name("http".into())
        .spawn(move || runtime.block_on(server.accept_forever(listener)))?;
    Ok(())
}

struct OpenConnection {
    task: JoinHandle<()>,
    activity: Activity,
}

struct Server {
    handler: Arc<Handler>,
    limits: Limits,
    connections: Vec<OpenConnection>,
}

impl Server {
    async fn accept_forever(mut self, listener: TcpListener) {
        let mut is_overloaded = false;
        loop {
            let Ok((stream, _address)) = listener.accept().await else {
                time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            };
            // After one connection has waited in vain, the next ones are refused at once.
            let timeout = if is_overloaded {
                Duration::ZERO
            } else {
                PLACE_TIMEOUT
            };
            is_overloaded = !self.wait_for_room(timeout).await;
            if is_overloaded {
                refuse(stream);
            } else {
                self.open(stream);
            }
            // Let the connections run, so that a burst of new ones cannot replace one whose
            // request has arrived but has not been read.
            task::yield_now().await;
        }
    }

    /// Returns whether there is a place for another connection within `timeout`.
    async fn wait_for_room(&mut self, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout;
        while !self.make_room() {
            if Instant::now() >= deadline {
                return false;
            }
            time::sleep(PLACE_RETRY_DELAY).await;
        }
        true
    }

    /// Frees a place if all are taken, by closing the connection that has waited longest for its
    /// client. Returns whether there is a place.
    fn make_room(&mut self) -> bool {
        self.connections
            .retain(|connection| !connection.task.is_finished());
        if self.connections.len() < self.limits.max_connections {
            return true;
        }
        let Some(index) = self.longest_waiting() else {
            return false;
        };
        // All tasks run on this thread, so this one cannot have reached the handler meanwhile.
        self.connections.swap_remove(index).task.abort();
        true
    }

    /// Returns the index of the connection that has waited longest for its client, or `None` if
    /// all are waiting for the handler.
    fn longest_waiting(&self) -> Option<usize> {
        let (_since, index) = self
            .connections
            .iter()
            .enumerate()
            .filter_map(|(index, open)| Some((open.activity.waiting_for_client_since()?, index)))
            .min()?;
        Some(index)
    }

    fn open(&mut self, stream: TcpStream) {
        let activity = Activity::new();
        let responder = Responder {
            handler: Arc::clone(&self.handler),
            limits: self.limits,
            activity: activity.clone(),
        };
        let task = task::spawn(connection::serve(stream, responder));
        self.connections.push(OpenConnection { task, activity });
    }
}

/// Tells a client that the server is busy, and closes its connection.
fn refuse(stream: TcpStream) {
    // The answer fits in the buffer of a new socket, so this write does not have to wait.
    if let Ok(mut stream) = stream.into_std() {
        let _ = stream.write_all(BUSY_ANSWER);
    }
}
