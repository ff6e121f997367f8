#![allow(dead_code)]

pub mod mcp;
pub mod stand_ins;

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use gpmu_corpus::wait::{RunInTime, WaitInTime, in_time};
use serde_json::Value;

pub const GPMU: &str = env!("CARGO_BIN_EXE_gpmu");

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(GPMU);
    command.args(arguments);
    command.env("GPMU_CONFIG", "/dev/null");
    command.env_remove("COLUMNS");
    command
}

pub fn run(arguments: &[&str]) -> Output {
    command(arguments).output_in_time().unwrap()
}

pub fn rows(arguments: &[&str]) -> Vec<Value> {
    let output = run(&[&["--format", "json"], arguments].concat());
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Splits a command line at its blanks. `gpmu` stands for the binary.
pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace()
        .map(|word| if word == "gpmu" { GPMU } else { word })
        .collect()
}

pub fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../..")
        .join(path)
}

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let end = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < end, "it never happened: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// A directory of files that stands for `/sys` or `/proc`.
pub struct Tree(pub tempfile::TempDir);

impl Tree {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn place(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// A reader sees the old content or the new.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.place("new"), content).unwrap();
        std::fs::rename(self.place("new"), self.place(name)).unwrap();
    }

    /// Adds a GPU on this bus, and returns its directory.
    pub fn card(&self, bus: u8) -> String {
        let device = format!("class/drm/card{bus}/device");
        self.write(&format!("{device}/vendor"), "0x1002\n");
        self.write(
            &format!("{device}/uevent"),
            format!("PCI_SLOT_NAME=0000:{bus:02x}:00.0\n"),
        );
        device
    }

    /// Makes a file that blocks whoever opens it.
    pub fn block(&self, name: &str) {
        nix::unistd::mkfifo(&self.place(name), nix::sys::stat::Mode::S_IRWXU).unwrap();
    }
}

/// A process that is ended when the test is, with its simulator's socket if it has one.
pub struct Server {
    pub child: Child,
    pub address: String,
    pub simulator: String,
}

impl Server {
    /// Starts gpmu, and waits until it says where it listens.
    pub fn start(arguments: &[&str]) -> Self {
        let mut child = command(arguments)
            .args(["--listen", "127.0.0.1:0"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let (mut server, mut said) = (
            Self {
                child,
                address: String::new(),
                simulator: String::new(),
            },
            String::new(),
        );
        while server.address.is_empty() {
            let line = in_time("gpmu to listen", || lines.next())
                .unwrap_or_else(|| panic!("it did not start: {said}"));
            let after = |start: &str, end: char| {
                Some(line.split_once(start)?.1.split(end).next()?.to_owned())
            };
            server.simulator.extend(after("GPMU_SIM=", ' '));
            server.address.extend(after("http://", '/'));
            said += &line;
        }
        std::thread::spawn(|| lines.count());
        server
    }

    /// Gives its first GPU steady work.
    pub fn load(&self) -> Server {
        let child = command(&words("sim run --ms 600000 --waves 1000000000000"))
            .env("GPMU_SIM", &self.simulator)
            .spawn()
            .unwrap();
        Server {
            child,
            address: String::new(),
            simulator: String::new(),
        }
    }

    pub fn send(&self, request: &[u8]) -> String {
        let (mut stream, mut reply) = (
            std::net::TcpStream::connect(&self.address).unwrap(),
            Vec::new(),
        );
        let _ = in_time("a request to be taken", || stream.write_all(request));
        let _ = in_time("a reply", || stream.read_to_end(&mut reply));
        text(&reply)
    }

    pub fn get(&self, path: &str) -> String {
        let reply =
            self.send(format!("GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.address).as_bytes());
        reply.split_once("\r\n\r\n").unwrap().1.into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(self.child.id() as i32),
            nix::sys::signal::SIGTERM,
        );
        let _ = self.child.wait_in_time();
    }
}

/// Runs another program, which must succeed, and returns what it printed.
pub fn other(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program)
        .args(arguments)
        .output_in_time()
        .unwrap();
    assert!(
        output.status.success(),
        "{program} {arguments:?}: {output:?}"
    );
    text(&output.stdout)
}

/// Runs a script in the Python that `GPMU_PYTHON` names, which has perfetto, duckdb and mcp.
pub fn python(script: &str, arguments: &[&str]) -> String {
    let python = std::env::var("GPMU_PYTHON").expect("this test needs GPMU_PYTHON");
    other(&python, &[&["-c", script], arguments].concat())
}

impl Tree {
    /// The path of a file in it.
    pub fn at(&self, name: &str) -> String {
        self.place(name).to_str().unwrap().into()
    }

    /// Adds a program.
    pub fn script(&self, name: &str, text: &str) -> String {
        // A descriptor that is open for writing here could be inherited by another test's child, and make the file busy.
        self.write("text", format!("#!/bin/sh\n{text}"));
        other("install", &[&self.at("text"), &self.at(name)]);
        self.at(name)
    }
}
