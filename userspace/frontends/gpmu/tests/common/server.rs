//! Runs gpmu as an HTTP server on loopback, and sends it requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Output, Stdio};

use gpmu_corpus::wait::{RunInTime, WaitInTime, in_time};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::binary::{command, words};
use super::process::{eventually, text};

/// A gpmu that runs in the background, until this value is dropped.
pub struct Server {
    pub child: Child,
    /// The host and port that it listens on.
    pub address: String,
    /// The value of `GPMU_SIM` that reaches its simulator. It is empty without a simulator.
    pub simulator: String,
}

/// Returns the part of a line that follows `start`, up to `end` or the end of the line.
fn between<'a>(line: &'a str, start: &str, end: char) -> Option<&'a str> {
    let (_, rest) = line.split_once(start)?;
    rest.split(end).next()
}

impl Server {
    fn adopt(child: Child) -> Self {
        Self {
            child,
            address: String::new(),
            simulator: String::new(),
        }
    }

    /// Starts gpmu on a free port, and waits until it says where it listens.
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_command(command(arguments))
    }

    /// Does the same with a command that has been given more than its arguments.
    pub fn start_command(mut command: Command) -> Self {
        let mut child = command
            .args(["--listen", "127.0.0.1:0"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let mut lines = stderr.lines().map_while(Result::ok);

        let mut server = Self::adopt(child);
        let mut messages = String::new();
        while server.address.is_empty() {
            let Some(line) = in_time("gpmu to listen", || lines.next()) else {
                panic!("gpmu did not start: {messages}");
            };
            if let Some(simulator) = between(&line, "GPMU_SIM=", ' ') {
                server.simulator = simulator.into();
            }
            if let Some(address) = between(&line, "http://", '/') {
                server.address = address.into();
            }
            messages += &line;
        }
        // The server would block if nothing drained its stderr.
        std::thread::spawn(|| lines.count());
        server
    }

    /// Starts the viewer on a free port. Returns it with the path that its routes start with.
    pub fn view(input: &str) -> (Self, String) {
        let mut view = command(&["view", "--no-open", input]);
        let child = view.stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self::adopt(child);
        let mut lines = BufReader::new(server.child.stdout.take().unwrap()).lines();
        let url = in_time("the address", || lines.next()).unwrap().unwrap();
        let (address, token) = url.trim_start_matches("http://").split_once('/').unwrap();
        server.address = address.into();
        (server, format!("/{token}"))
    }

    /// Returns a gpmu that reaches this server's simulator.
    pub fn client(&self, line: &str) -> Command {
        let mut client = command(&words(line));
        client.env("GPMU_SIM", &self.simulator);
        client
    }

    /// Runs a gpmu that reaches this server's simulator. It must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        let output = self.client(line).output_in_time().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        output
    }

    /// Gives the first simulated GPU steady work, until the result is dropped.
    pub fn load(&self) -> Server {
        self.load_gpu(0)
    }

    /// Gives a simulated GPU steady work, until the result is dropped.
    pub fn load_gpu(&self, gpu: usize) -> Server {
        let line = format!("sim run --gpu {gpu} --ms 600000 --waves 1000000000000");
        Self::adopt(self.client(&line).spawn().unwrap())
    }

    /// Sends these bytes, and returns all that comes back until the connection is closed.
    pub fn send(&self, request: &[u8]) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let mut reply = Vec::new();
        // The server may close the connection early on a bad request, which is no fault.
        let _ = in_time("a request to be taken", || stream.write_all(request));
        let _ = in_time("a reply", || stream.read_to_end(&mut reply));
        text(&reply)
    }

    /// Returns the body of a page.
    pub fn get(&self, path: &str) -> String {
        self.request("GET", path)
    }

    /// Returns the body of the answer to a request that has none itself.
    pub fn request(&self, method: &str, path: &str) -> String {
        let request = format!("{method} {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address);
        let reply = self.send(request.as_bytes());
        let (_head, body) = reply.split_once("\r\n\r\n").unwrap();
        body.into()
    }

    /// Waits until `/metrics` contains a text, and returns that page.
    pub fn wait_for_metrics(&self, wanted: &str) -> String {
        eventually(wanted, || {
            let page = self.get("/metrics");
            page.contains(wanted).then_some(page)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // SIGTERM lets gpmu remove its simulator's socket. The process may have ended already.
        let _ = kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM);
        let _ = self.child.wait_in_time();
    }
}
