//! Builds and runs the Vulkan program.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::OnceLock;

use gpmu_corpus::wait::RunInTime;

use crate::common::{Tree, assert_lacks, checkout, command, other, stderr, stdout, words};

#[derive(Clone, Copy)]
pub enum Driver {
    Lavapipe,
    /// RADV, for a chip that the drm-shim knows, such as `navi31`.
    Radv(&'static str),
}

pub const NAVI31: Driver = Driver::Radv("navi31");

pub fn built_program() -> &'static str {
    static PROGRAM: OnceLock<String> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let folder = format!("{}/vulkan", env!("CARGO_TARGET_TMPDIR"));
        other(checkout("tests/vulkan/build").to_str().unwrap(), &[&folder]);
        format!("{folder}/compute")
    })
}

/// Returns the path of the driver's manifest that has this at the start of its name.
fn manifest(driver: &str) -> String {
    let files = std::fs::read_dir("/usr/share/vulkan/icd.d")
        .unwrap()
        .flatten();
    let mut paths = files.map(|file| file.path().to_str().unwrap().to_owned());
    paths
        .find(|path| path.contains(&format!("/{driver}_icd")))
        .unwrap()
}

/// Returns the name of a test's copy of the program. Mesa names its captures in `/tmp` after that,
/// so no two tests may have the same.
pub fn program_name(tree: &Tree) -> String {
    format!(
        "compute{}",
        tree.path().file_name().unwrap().to_str().unwrap()
    )
}

/// Returns the words that run the program on a driver, in a test's folder.
pub fn program(tree: &Tree, driver: Driver, arguments: &str) -> String {
    let path = tree.at(&program_name(tree));
    if !Path::new(&path).exists() {
        std::os::unix::fs::symlink(built_program(), &path).unwrap();
    }
    let variables = match driver {
        // Without threads of its own, a dispatch has no time but that of its work.
        Driver::Lavapipe => format!("VK_DRIVER_FILES={} LP_NUM_THREADS=0", manifest("lvp")),
        Driver::Radv(chip) => format!(
            "VK_DRIVER_FILES={} LD_PRELOAD=libamdgpu_noop_drm_shim.so AMDGPU_GPU_ID={chip}",
            manifest("radeon")
        ),
    };
    format!(
        "env -C {} MESA_SHADER_CACHE_DISABLE=1 {variables} {path} {arguments}",
        tree.root()
    )
}

/// Returns a command of gpmu that runs in a test's folder, with the validation layer on.
pub fn gpmu_in(tree: &Tree, line: &str) -> Command {
    let mut gpmu = command(&words(line));
    gpmu.current_dir(tree.path());
    gpmu.env("XDG_CACHE_HOME", tree.place("cache"));
    gpmu.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
    gpmu.env("VK_LAYER_VALIDATE_SYNC", "1");
    gpmu
}

/// Runs the program with no layer.
pub fn run_alone(tree: &Tree, driver: Driver, arguments: &str) -> Output {
    let line = program(tree, driver, arguments);
    let words = words(&line);
    Command::new(words[0])
        .args(&words[1..])
        .output_in_time()
        .unwrap()
}

/// A run of the program under `gpmu record --tracer vulkan`.
pub struct Recorded {
    pub path: String,
    pub output: Output,
}

pub fn record_with(tree: &Tree, options: &str, driver: Driver, arguments: &str) -> Recorded {
    let path = tree.at("profile.gpmu");
    let program = program(tree, driver, arguments);
    let line = format!("record --tracer vulkan -f -o {path} {options} -- {program}");
    let output = gpmu_in(tree, &line).output_in_time().unwrap();
    assert_is_valid(&(stdout(&output) + &stderr(&output)));
    Recorded { path, output }
}

/// Records the program, which must succeed, with no counters.
pub fn record(tree: &Tree, driver: Driver, arguments: &str) -> Recorded {
    let recorded = record_with(tree, "--no-counters", driver, arguments);
    assert!(recorded.output.status.success(), "{:?}", recorded.output);
    recorded
}

/// Does what [`record`] does, without the validation layer, and returns the recording's path.
pub fn record_unchecked(tree: &Tree, driver: Driver, arguments: &str) -> String {
    let program = program(tree, driver, arguments);
    let mut gpmu = gpmu_in(
        tree,
        &format!("record --tracer vulkan --no-counters -- {program}"),
    );
    let output = gpmu
        .env_remove("VK_INSTANCE_LAYERS")
        .output_in_time()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    tree.at("profile.gpmu")
}

pub fn assert_is_valid(said: &str) {
    assert_lacks(said, "Validation");
}
