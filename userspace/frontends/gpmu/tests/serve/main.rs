//! `gpmu serve`, `gpmu job`, and the commands that show a whole machine.

#[path = "../common/mod.rs"]
mod common;

mod basics;
mod health;
mod jobs;
mod kubelet;
mod node;
mod page;
mod prometheus;
mod workloads;
