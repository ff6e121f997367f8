//! The commands that count and that find GPUs, on simulated GPUs and on copies of real sysfs trees.

#[path = "../common/mod.rs"]
mod common;

mod browser;
mod devices;
mod doctor;
mod faults;
mod stat;
mod usage;
