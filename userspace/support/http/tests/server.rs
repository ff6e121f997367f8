//! The server's answers and each of its limits, on loopback.
//!
//! A test shortens only the limit that it is about. The others stay far above the time after which
//! a client gives up, so that none of them can make the test pass.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use flate2::read::GzDecoder;
use gpmu_http::{Limits, Request, Response};

/// A shortened limit, which a prompt client meets even on a busy machine.
const SHORT: Duration = Duration::from_secs(1);
/// A slow client pauses for this long between two steps.
const PAUSE: Duration = Duration::from_millis(20);
/// A client that has waited this long fails its test.
const GIVE_UP: Duration = Duration::from_secs(30);
const NEVER: Duration = Duration::from_secs(3600);
/// The body of `/huge`, which is more than the buffers of two sockets hold.
const HUGE_BYTES: usize = 128 << 20;

fn page() -> String {
    "gpmu_power_watts{gpu=\"0\"} 45\n".repeat(1000)
}

fn answer(request: &Request) -> Response {
    match request.path.as_str() {
        "/page" => Response::new("text/plain", page().into_bytes()),
        "/huge" => Response::new("text/plain", vec![0; HUGE_BYTES]),
        "/slow" => {
            thread::sleep(2 * SHORT);
            Response::text(200, "done")
        }
        "/panic" => panic!("this handler panics, as the test intends"),
        path => {
            let Request { method, query, .. } = request;
            let tag = request.header("x-TAG").unwrap_or("-");
            let body = String::from_utf8_lossy(&request.body);
            Response::text(200, &format!("{method} {path} {query} {tag} {body}"))
        }
    }
}

fn start_with(
    change_limits: impl FnOnce(&mut Limits),
    handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> SocketAddr {
    let mut limits = Limits::default();
    limits.head_timeout = NEVER;
    limits.body_timeout = NEVER;
    limits.write_timeout = NEVER;
    limits.lifetime = NEVER;
    change_limits(&mut limits);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    gpmu_http::serve_with_limits(listener, limits, handler).unwrap();
    address
}

fn start(change_limits: impl FnOnce(&mut Limits)) -> SocketAddr {
    start_with(change_limits, answer)
}

struct Head {
    status: u16,
    text: String,
}

impl Head {
    fn header(&self, name: &str) -> Option<&str> {
        let start = format!("{name}: ");
        self.text.lines().find_map(|line| line.strip_prefix(&start))
    }
}

struct Client {
    stream: BufReader<TcpStream>,
}

impl Client {
    fn connect(server: SocketAddr) -> Self {
        let stream = TcpStream::connect(server).unwrap();
        stream.set_read_timeout(Some(GIVE_UP)).unwrap();
        Self {
            stream: BufReader::new(stream),
        }
    }

    /// Connects, and sends the start of a conversation.
    fn open(server: SocketAddr, text: &str) -> Self {
        let mut client = Self::connect(server);
        assert!(client.send(text));
        client
    }

    /// Returns whether the connection was still open.
    fn send(&mut self, text: &str) -> bool {
        self.stream.get_mut().write_all(text.as_bytes()).is_ok()
    }

    /// Returns `None` if the server has closed the connection.
    fn try_read_head(&mut self) -> Option<Head> {
        let mut text = String::new();
        while !text.ends_with("\r\n\r\n") {
            match self.stream.read_line(&mut text) {
                Ok(0) => return None,
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return None,
                Err(error) => panic!("no answer came: {error}"),
            }
        }
        let status = text.split(' ').nth(1).unwrap().parse().unwrap();
        Some(Head { status, text })
    }

    fn read_head(&mut self) -> Head {
        self.try_read_head().expect("the connection was closed")
    }

    fn read_body(&mut self, head: &Head) -> String {
        let length = head.header("Content-Length").unwrap().parse().unwrap();
        let mut body = vec![0; length];
        self.stream.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }

    /// Reads a successful answer, and returns its body.
    fn read_success(&mut self) -> String {
        let head = self.read_head();
        assert_eq!(head.status, 200);
        self.read_body(&head)
    }

    fn get(&mut self, path: &str) -> String {
        assert!(self.send(&format!("GET {path} HTTP/1.1\r\n\r\n")));
        self.read_success()
    }

    /// Sends one byte after another, until the server has closed the connection.
    fn trickle_until_closed(&mut self) {
        let started = Instant::now();
        while self.send("x") {
            assert!(started.elapsed() < GIVE_UP, "the connection stayed open");
            thread::sleep(PAUSE);
        }
    }

    fn is_closed(&mut self) -> bool {
        self.try_read_head().is_none()
    }
}

fn status_of(server: SocketAddr, request: &str) -> u16 {
    Client::open(server, request).read_head().status
}

#[test]
fn the_handler_gets_the_whole_request_and_the_connection_stays_open() {
    let request = "POST /a%20b?c=d HTTP/1.1\r\nX-Tag: e\r\nContent-Length: 3\r\n\r\nfgh";
    let mut client = Client::open(start(|_| {}), request);
    assert_eq!(client.read_success(), "POST /a%20b c=d e fgh\n");
    assert_eq!(client.get("/next"), "GET /next  - \n");
}

#[test]
fn head_gets_the_length_without_the_body() {
    let mut client = Client::open(start(|_| {}), "HEAD /page HTTP/1.1\r\n\r\n");
    let length = page().len().to_string();
    assert_eq!(client.read_head().header("Content-Length"), Some(&*length));
    assert_eq!(client.get("/next"), "GET /next  - \n");
}

#[test]
fn a_client_that_has_closed_its_sending_side_is_answered() {
    let mut client = Client::open(start(|_| {}), "GET /slow HTTP/1.1\r\n\r\n");
    client.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.read_success(), "done\n");
}

#[test]
fn a_bad_request_or_a_panic_fails_only_that_request() {
    let server = start(|_| {});
    assert_eq!(status_of(server, "\x01\x02\r\n\r\n"), 400);
    assert_eq!(status_of(server, "GET /panic HTTP/1.1\r\n\r\n"), 500);
    assert_eq!(Client::connect(server).get("/page"), page());
}

#[test]
fn only_a_client_that_accepts_gzip_gets_it() {
    let server = start(|_| {});
    // Under HTTP/1.0 the body is not chunked, and ends with the connection.
    let mut client = Client::open(
        server,
        "GET /page HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n",
    );
    assert_eq!(client.read_head().header("Content-Encoding"), Some("gzip"));
    let mut compressed = Vec::new();
    client.stream.read_to_end(&mut compressed).unwrap();
    let mut text = String::new();
    GzDecoder::new(&*compressed)
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(text, page());
    assert!(compressed.len() < text.len() / 10);

    for header in [
        "",
        "Accept-Encoding: gzip;q=0\r\n",
        "Accept-Encoding: br\r\n",
    ] {
        let mut client = Client::open(server, &format!("GET /page HTTP/1.1\r\n{header}\r\n"));
        assert_eq!(client.read_success(), page(), "{header}");
    }
}

#[test]
fn a_head_has_a_longest_size() {
    let server = start(|limits| limits.max_head_bytes = 200);
    let request = |bytes| format!("GET / HTTP/1.1\r\nX-Tag: {}\r\n\r\n", "x".repeat(bytes));
    assert_eq!(status_of(server, &request(100)), 200);
    assert_eq!(status_of(server, &request(200)), 431);
}

#[test]
fn a_body_has_a_longest_size_whether_or_not_it_declares_one() {
    let server = start(|limits| limits.max_body_bytes = 4);
    let cases = [
        ("Content-Length: 4\r\n\r\nabcd", 200),
        ("Content-Length: 5\r\n\r\n", 413),
        (
            "Transfer-Encoding: chunked\r\n\r\n4\r\nabcd\r\n0\r\n\r\n",
            200,
        ),
        (
            "Transfer-Encoding: chunked\r\n\r\n5\r\nabcde\r\n0\r\n\r\n",
            413,
        ),
    ];
    for (rest, status) in cases {
        let request = format!("POST / HTTP/1.1\r\n{rest}");
        assert_eq!(status_of(server, &request), status, "{rest}");
    }
}

#[test]
fn an_idle_connection_is_closed_before_and_after_a_request() {
    let server = start(|limits| limits.head_timeout = SHORT);
    assert!(Client::connect(server).is_closed());

    let mut client = Client::connect(server);
    client.get("/");
    assert!(client.is_closed());
}

#[test]
fn a_head_that_trickles_in_runs_out_of_time() {
    let server = start(|limits| limits.head_timeout = SHORT);
    Client::open(server, "GET / HTTP/1.1\r\nX-Tag: ").trickle_until_closed();
}

#[test]
fn a_body_that_stops_or_trickles_in_runs_out_of_time() {
    let server = start(|limits| limits.body_timeout = SHORT);
    let request = "POST / HTTP/1.1\r\nContent-Length: 100000\r\n\r\nx";
    assert_eq!(status_of(server, request), 408);
    Client::open(server, request).trickle_until_closed();
}

#[test]
fn an_answer_that_is_taken_slowly_runs_out_of_time() {
    let server = start(|limits| limits.write_timeout = SHORT);
    let mut client = Client::open(server, "GET /huge HTTP/1.0\r\n\r\n");
    client.read_head();

    // The client never pauses for as long as the limit, but needs over 2 s for the whole.
    let mut buffer = vec![0; 1 << 20];
    let mut received = 0;
    loop {
        match client.stream.read(&mut buffer).unwrap() {
            0 => break,
            bytes => received += bytes,
        }
        thread::sleep(PAUSE);
    }
    assert!(received < HUGE_BYTES);
}

#[test]
fn an_active_connection_ends_with_its_lifetime() {
    let mut client = Client::connect(start(|limits| limits.lifetime = SHORT));
    let started = Instant::now();
    while client.send("GET / HTTP/1.1\r\n\r\n") {
        let Some(head) = client.try_read_head() else {
            break;
        };
        client.read_body(&head);
        assert!(started.elapsed() < GIVE_UP, "the connection stayed open");
        thread::sleep(PAUSE);
    }
}

#[test]
fn no_limit_cuts_off_a_slow_handler() {
    let server = start(|limits| {
        limits.head_timeout = SHORT;
        limits.body_timeout = SHORT;
        limits.write_timeout = SHORT;
        limits.lifetime = SHORT;
    });
    assert_eq!(Client::connect(server).get("/slow"), "done\n");
}

#[test]
fn a_new_connection_replaces_the_one_that_has_waited_longest() {
    let server = start(|limits| limits.max_connections = 2);
    let mut first = Client::connect(server);
    let mut second = Client::connect(server);
    second.get("/");
    first.get("/");

    assert_eq!(Client::connect(server).get("/page"), page());
    assert!(second.is_closed());
    assert_eq!(first.get("/page"), page());
}

#[test]
fn clients_that_stall_at_any_step_do_not_shut_out_another() {
    let stalled_starts = [
        "",
        "GET / HTTP/1.1\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nx",
        "GET /huge HTTP/1.1\r\n\r\n",
    ];
    for stalled_start in stalled_starts {
        let server = start(|limits| limits.max_connections = 2);
        let mut stalled = [(); 2].map(|()| Client::open(server, stalled_start));
        if stalled_start.contains("/huge") {
            // Wait until the handler has returned, and only the writing is left.
            for client in &mut stalled {
                client.read_head();
            }
        }
        assert_eq!(Client::connect(server).get("/page"), page());
    }
}

#[test]
fn a_connection_is_refused_only_while_the_handler_runs_for_all_the_others() {
    let (entered_tx, entered_rx) = mpsc::channel();
    let release = Arc::new(Barrier::new(3));
    let handler_release = Arc::clone(&release);
    let handler = move |request: &Request| {
        if request.path == "/wait" {
            entered_tx.send(()).unwrap();
            handler_release.wait();
        }
        answer(request)
    };
    let server = start_with(|limits| limits.max_connections = 2, handler);
    let waiting = [(); 2].map(|()| Client::open(server, "GET /wait HTTP/1.1\r\n\r\n"));
    for _ in &waiting {
        entered_rx.recv_timeout(GIVE_UP).unwrap();
    }

    let mut refused = Client::connect(server);
    let head = refused.read_head();
    assert_eq!(head.status, 503);
    assert_eq!(refused.read_body(&head), "there are too many connections\n");

    release.wait();
    for mut client in waiting {
        client.read_success();
    }
    assert_eq!(Client::connect(server).get("/page"), page());
}

#[test]
fn requests_past_the_limit_of_handlers_wait_for_their_turn() {
    let only_handler = std::sync::Mutex::new(());
    let server = start_with(
        |limits| limits.max_handlers = 1,
        move |request| {
            let _alone = only_handler.try_lock().expect("no other handler runs");
            thread::sleep(PAUSE);
            answer(request)
        },
    );
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(Client::connect(server).get("/page"), page()));
        }
    });
}
