//! A pseudo-terminal, to see what a person would.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command};

use gpmu_corpus::wait::in_time;
use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};

use super::process::{other, text, wait_until};

/// The side of a terminal that a person looks at. Dropping it closes the terminal.
pub struct Terminal {
    screen: PtyMaster,
    shown: Vec<u8>,
}

impl Terminal {
    /// Starts a command whose stdin, stdout and stderr are a new terminal.
    pub fn run(mut command: Command) -> (Self, Child) {
        let screen = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&screen).unwrap();
        unlockpt(&screen).unwrap();
        let path = ptsname_r(&screen).unwrap();
        let mut options = File::options();
        options.read(true).write(true);
        let device = options
            .custom_flags(OFlag::O_NOCTTY.bits())
            .open(&path)
            .unwrap();
        other("stty", &["-F", &path, "rows", "40", "cols", "120"]);

        command.env("TERM", "xterm");
        command.stdin(device.try_clone().unwrap());
        command.stdout(device.try_clone().unwrap());
        command.stderr(device);
        let terminal = Self {
            screen,
            shown: Vec::new(),
        };
        (terminal, command.spawn().unwrap())
    }

    /// Reads what is shown next. Returns false once no process has the terminal open.
    fn read_more(&mut self) -> bool {
        let mut buffer = [0; 4096];
        let length = in_time("the terminal", || self.screen.read(&mut buffer)).unwrap_or(0);
        self.shown.extend(&buffer[..length]);
        length > 0
    }

    /// Waits until a text has been shown.
    pub fn wait_for(&mut self, wanted: &str) {
        wait_until(wanted, || {
            assert!(self.read_more(), "no {wanted:?} in {}", text(&self.shown));
            text(&self.shown).contains(wanted)
        });
    }

    /// Returns all that is shown until the command ends.
    pub fn read_to_end(mut self) -> String {
        while self.read_more() {}
        text(&self.shown)
    }
}
