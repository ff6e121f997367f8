//! Runs an unmodified ROCm program on a simulated GPU.
//!
//! The program's system calls are [intercepted](gpmu_uapi::intercept). When it opens KFD's
//! topology, it gets a tree of files that has one GPU. When it opens `/dev/kfd` or the render node,
//! it is [attached](crate::remote) to the simulator, which then answers its ioctls and runs its
//! queues. No real GPU can be opened.

mod supervisor;
mod topology;

use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use gpmu_uapi::discover;
use gpmu_uapi::intercept::Listener;

use self::supervisor::{Supervisor, Target};
use crate::error::SimError;
use crate::model::Model;
use crate::socket::{Client, Remote};

/// Describes the simulator's GPU with the PMU index `gpu`, and writes its topology into `folder`.
fn prepare(socket: &Path, gpu: usize, folder: &Path) -> Result<Target, SimError> {
    let description = Client(socket).describe(gpu)?;
    let nodes = discover::nodes(&Remote(socket.into()));
    let node = nodes
        .iter()
        .find(|node| node.render_minor == Some(description.render_minor));
    let Some((node, model)) = node.zip(Model::by_name(&description.model)) else {
        return Err(SimError(format!("the simulated GPU {gpu} is unplugged")));
    };
    topology::write(folder, node, model)
        .map_err(|error| SimError(format!("cannot write {}: {error}", folder.display())))?;
    Ok(Target {
        socket: socket.into(),
        render_node: format!("dri/renderD{}", description.render_minor),
        topology: folder.into(),
    })
}

fn cannot_intercept(error: io::Error) -> SimError {
    SimError(format!(
        "cannot intercept the program's system calls: {error}; that needs Linux 5.19 with \
         seccomp, and no other program around gpmu that intercepts them"
    ))
}

/// Calls `run_program` on a thread whose child processes see the GPU with the PMU index `gpu`, of
/// the simulator at `socket`. `folder` must be an empty folder that outlives the call.
///
/// This returns when `run_program` has, and every process that it started has ended too. Such a
/// process could not open any file without this one.
pub fn run<R: Send>(
    socket: &Path,
    gpu: usize,
    folder: &Path,
    run_program: impl FnOnce() -> R + Send,
) -> Result<R, SimError> {
    let target = prepare(socket, gpu, folder)?;
    let (listener_tx, listener_rx) = mpsc::channel();
    thread::scope(|scope| {
        let program_thread = thread::Builder::new().spawn_scoped(scope, move || {
            let listener = Listener::for_this_thread()?;
            // The receiver waits for this, so it cannot have gone.
            let _ = listener_tx.send(listener);
            Ok(run_program())
        })?;
        if let Ok(listener) = listener_rx.recv() {
            Supervisor::new(listener, target).run()?;
        }
        let outcome = program_thread.join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
    .map_err(cannot_intercept)
}
