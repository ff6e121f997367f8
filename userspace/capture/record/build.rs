//! Builds what runs inside or beside a traced program, so that it can be a part of the `gpmu`
//! binary.
//!
//! `cargo install` and pip install only that binary, and stable Cargo cannot make one crate depend
//! on the file that another builds. So this runs Cargo again, with a target folder of its own.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

/// A file that is built into `gpmu`.
struct Part {
    package: &'static str,
    /// The arguments of `cargo rustc` that choose and link the target.
    arguments: &'static [&'static str],
    file: &'static str,
    /// The variable in which this crate finds the file's path.
    variable: &'static str,
}

/// A library is linked so that it is never unloaded. Its threads and hooks outlive any `dlclose`.
const LIBRARY: &[&str] = &[
    "--lib",
    "--crate-type=cdylib",
    "--",
    "-Clink-arg=-Wl,-z,nodelete",
];
const PARTS: [Part; 3] = [
    Part {
        package: "gpmu-hip",
        arguments: LIBRARY,
        file: "libgpmu_hip.so",
        variable: "GPMU_HIP_LIBRARY",
    },
    Part {
        package: "gpmu-vulkan",
        arguments: LIBRARY,
        file: "libgpmu_vulkan.so",
        variable: "GPMU_VULKAN_LIBRARY",
    },
    Part {
        package: "gpmu-vulkan",
        arguments: &["--bin=gpmu-vulkan-probe"],
        file: "gpmu-vulkan-probe",
        variable: "GPMU_VULKAN_PROBE",
    },
];
/// What the parts are built from, relative to this crate.
const SOURCES: [&str; 7] = [
    "../hip",
    "../link",
    "../scope",
    "../vulkan",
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
    for part in &PARTS {
        let path = build(part)?;
        println!("cargo::rustc-env={}={}", part.variable, path.display());
    }
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    Ok(())
}

fn build(part: &Part) -> Result<PathBuf, Box<dyn Error>> {
    let target = env::var("TARGET")?;
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    // Clippy makes no binary, so an empty file saves it a minute.
    if cfg!(clippy) {
        let path = folder.join(part.file);
        fs::write(&path, "")?;
        return Ok(path);
    }
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .args(["rustc", "--locked", "--package", part.package])
        .args(["--profile", "tracer", "--target", &target])
        .args(part.arguments)
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .stdout(io::stderr());
    for name in OUTER_VARIABLES {
        cargo.env_remove(name);
    }
    if !cargo.status()?.success() {
        return Err(format!("{} did not build", part.file).into());
    }
    Ok(folder.join(target).join("tracer").join(part.file))
}
