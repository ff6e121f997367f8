//! `gpmu record`, the file that it writes, and the commands that read that file.

#[path = "../common/mod.rs"]
mod common;

mod compiled;
mod file;
mod modes;
mod parts;
mod passes;
mod simulated;
