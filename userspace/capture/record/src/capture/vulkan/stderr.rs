//! Reads the program's stderr, on which RADV announces each capture, and passes all else on.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::error::EmptyCapture;

/// A longer line is handled in pieces, so that it cannot fill the memory.
const MAX_LINE_BYTES: usize = 64 << 10;
/// One read takes this much. No pipe holds more, unless root has raised the limit.
const READ_BYTES: usize = 1 << 20;

/// RADV says this when it starts with tracing on.
const ENABLED_MESSAGE: &str = "Thread trace support is enabled";
/// Mesa says this before the path of a capture, which ends with another `'`.
const SAVED_MESSAGE: &str = "RGP capture saved to '";
/// Parts of Mesa's messages about failures, and what each means.
const FAILURE_MESSAGES: [(&str, EmptyCapture); 3] = [
    ("buffer is too small", EmptyCapture::BufferTooSmall),
    ("hang condition", EmptyCapture::WouldHang),
    ("libelf was not enabled", EmptyCapture::NoLibelf),
];

/// The reading end of the program's stderr, with what has been learnt from it.
pub(super) struct Stderr {
    pipe: File,
    /// The start of a line whose end has not come.
    line: Vec<u8>,
    buffer: Vec<u8>,
    pub(super) has_ended: bool,
    pub(super) is_radv_enabled: bool,
    pub(super) last_failure: Option<EmptyCapture>,
}

/// Waits until a pipe has something to read, or has ended.
pub(super) fn wait_for(pipe: &OwnedFd) {
    // After a signal, the caller finds nothing to read, and waits again.
    let _ = poll(
        &mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)],
        PollTimeout::NONE,
    );
}

impl Stderr {
    pub(super) fn new(pipe: &OwnedFd) -> io::Result<Self> {
        fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self {
            pipe: pipe.try_clone()?.into(),
            line: Vec::new(),
            buffer: vec![0; READ_BYTES],
            has_ended: false,
            is_radv_enabled: false,
            last_failure: None,
        })
    }

    /// Reads all that has been written so far, and returns the files that it announces.
    pub(super) fn read(&mut self) -> Vec<PathBuf> {
        let mut text = std::mem::take(&mut self.line);
        match self.pipe.read(&mut self.buffer) {
            Ok(bytes @ 1..) => text.extend(&self.buffer[..bytes]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => self.has_ended = true,
        }
        let mut files = Vec::new();
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if line.ends_with(b"\n") || line.len() >= MAX_LINE_BYTES || self.has_ended {
                files.extend(self.take_line(line));
            } else {
                self.line = line.into();
            }
        }
        files
    }

    /// Returns the file that a line announces. The user does not see such a line, since the file
    /// will not stay where it says.
    fn take_line(&mut self, bytes: &[u8]) -> Option<PathBuf> {
        let line = String::from_utf8_lossy(bytes);
        self.is_radv_enabled |= line.contains(ENABLED_MESSAGE);
        for (message, failure) in FAILURE_MESSAGES {
            if line.contains(message) {
                self.last_failure = Some(failure);
            }
        }
        let file = announced_file(&line).map(PathBuf::from);
        if file.is_none() {
            // Reading goes on even if our stderr has gone, or the program would block.
            let _ = io::stderr().write_all(bytes);
        }
        file
    }
}

fn announced_file(line: &str) -> Option<&Path> {
    let (_, quoted) = line.split_once(SAVED_MESSAGE)?;
    quoted.trim_end().strip_suffix('\'').map(Path::new)
}
