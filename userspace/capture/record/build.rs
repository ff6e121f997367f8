//! Builds the tracer's shared library, so that it can be a part of the `gpmu` binary.
//!
//! `cargo install` and pip install only that binary, and stable Cargo cannot make one crate depend
//! on the file that another builds. So this runs Cargo again, with a target folder of its own.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

/// What the library is built from, relative to this crate.
const SOURCES: [&str; 5] = [
    "../hip",
    "../scope",
    "../wire",
    "../../../Cargo.lock",
    "../../../Cargo.toml",
];
/// These are meant for the outer build. A fuzzer's flags, for one, would break a shared library.
const OUTER_VARIABLES: [&str; 3] = [
    "CARGO_ENCODED_RUSTFLAGS",
    "RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
];

fn main() -> Result<(), Box<dyn Error>> {
    let target = env::var("TARGET")?;
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .args(["build", "--locked", "--package", "gpmu-hip"])
        .args(["--profile", "tracer", "--target", &target])
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .stdout(io::stderr());
    for name in OUTER_VARIABLES {
        cargo.env_remove(name);
    }
    if !cargo.status()?.success() {
        return Err("the tracer did not build".into());
    }

    let library = folder.join(target).join("tracer/libgpmu_hip.so");
    println!("cargo::rustc-env=GPMU_HIP_LIBRARY={}", library.display());
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    Ok(())
}
