//! The tracer: a library that ROCr loads into a program as an HSA tool, and that tells the recorder
//! of the program's dispatches, copies and code objects. `docs/tracer.md` describes it for users.
//!
//! ROCr gives a tool its table of functions. The tracer puts its own functions there, and turns
//! each new queue into one whose packets pass through it. A dispatch gets a signal of the tracer's,
//! into which the GPU writes its times, and a barrier behind it completes the program's signal:
//!
//! ```text
//! the program writes   dispatch → its signal
//! the GPU runs         dispatch → our signal,   barrier → its signal
//! ```
//!
//! The program thus never waits for the tracer, unless counters are wanted. A thread of the
//! tracer's looks at the signals every few milliseconds, and sends what has ended.
//!
//! | Module | Job |
//! |---|---|
//! | `exports` | The functions that ROCr, the program and the C library call by name |
//! | `hooks` | The functions that go into ROCr's table |
//! | `hsa` | ROCr's types and tables, and calls of its functions |
//! | `process` | The one tracer of a process, with its lock and its thread |
//! | `tracer`, `counting` | What the tracer does, in safe code behind the trait in `runtime` |
//! | `kernels`, `packet`, `timing` | The code, packets and signals that those work with |
//! | `roctx` | ROCTx's functions |
//! | `os` | The system calls that Rust's library lacks |
//!
//! The tracer prints nothing, and whatever goes wrong, it lets the program run on.
//!
//! This crate is internal to `gpmu`, which has the library built in.

#[forbid(unsafe_code)]
mod counting;
mod exports;
mod hooks;
mod hsa;
#[forbid(unsafe_code)]
mod kernels;
mod os;
#[forbid(unsafe_code)]
mod packet;
mod process;
mod roctx;
#[forbid(unsafe_code)]
mod runtime;
#[cfg(test)]
mod tests;
#[forbid(unsafe_code)]
mod timing;
#[forbid(unsafe_code)]
mod tracer;
