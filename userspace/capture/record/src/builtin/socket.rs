//! The socket to which the HIP tracer and the Vulkan layer connect.

use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;
use std::{io, process};

use nix::sys::socket::{Shutdown, getsockopt, shutdown, sockopt};
use nix::unistd::geteuid;

/// A process that does not read its answer for this long is cut off.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// A process that has connected.
pub(crate) struct Peer {
    pub(crate) stream: UnixStream,
    /// The id of the process, as the recorder sees it.
    pub(crate) pid: i32,
}

pub(crate) struct Socket {
    /// The socket's name. It is abstract, so that no limit on a path's length applies.
    pub(crate) name: String,
    pub(crate) listener: UnixListener,
}

impl Socket {
    pub(crate) fn bind() -> io::Result<Self> {
        let name = format!("gpmu-{}-{:016x}", process::id(), fastrand::u64(..));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        Ok(Self { name, listener })
    }

    /// Takes the next connection. The result is `None` if that is another user's, since every user
    /// can reach an abstract socket.
    pub(crate) fn accept(&self) -> io::Result<Option<Peer>> {
        let (stream, _) = self.listener.accept()?;
        stream.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let peer = getsockopt(&stream, sockopt::PeerCredentials)?;
        let pid = peer.pid();
        Ok((peer.uid() == geteuid().as_raw()).then_some(Peer { stream, pid }))
    }

    /// Refuses further connections, and makes a thread that waits for one fail.
    pub(crate) fn close(&self) {
        // This fails only if the socket is closed already.
        let _ = shutdown(self.listener.as_raw_fd(), Shutdown::Both);
    }
}
