//! Holds the arrows between the groups of crates, as `docs/architecture.md` draws them.

mod common;

use std::path::Path;

use common::{checkout, other};
use serde_json::Value;

/// What the crates of each group may depend on, beside their own group and `support` and `kernel`.
/// An entry is a whole group, or a single crate.
const ARROWS: [(&str, &[&str]); 6] = [
    ("kernel", &[]),
    ("support", &[]),
    // The simulator writes thread traces with the decoder's encoder.
    ("hardware", &["gpmu-sqtt"]),
    // Collecting evaluates metrics, and recording writes a profile with its code objects.
    (
        "capture",
        &["hardware", "gpmu-metrics", "gpmu-profile", "gpmu-code"],
    ),
    ("analysis", &[]),
    ("frontends", &["hardware", "capture", "analysis"]),
];

/// These were added after the first release. They are not published, so their interfaces are free.
const INTERNAL: [&str; 10] = [
    "gpmu-fleet",
    "gpmu-hip",
    "gpmu-link",
    "gpmu-vulkan",
    "gpmu-wire",
    "gpmu-session",
    "gpmu-record",
    "gpmu-exporter",
    "gpmu-mcp",
    "gpmu-progress",
];

struct Crate {
    name: String,
    group: String,
    is_published: bool,
    /// The crate's dependencies, without those that only its tests have.
    dependencies: Vec<String>,
}

/// Returns the group of a crate of the product, and `None` for one under `tests`.
fn group_of(manifest: &Path) -> Option<String> {
    let root = checkout("").canonicalize().unwrap();
    let manifest = manifest.canonicalize().unwrap();
    let mut folders = manifest.strip_prefix(root).unwrap().iter();
    match folders.next()?.to_str()? {
        "kernel" => Some("kernel".to_owned()),
        "userspace" => Some(folders.next()?.to_str()?.to_owned()),
        _ => None,
    }
}

fn crates() -> Vec<Crate> {
    let manifest = checkout("Cargo.toml");
    let arguments = [
        "metadata",
        "--no-deps",
        "--offline",
        "--format-version=1",
        "--manifest-path",
        manifest.to_str().unwrap(),
    ];
    let metadata: Value = serde_json::from_str(&other(env!("CARGO"), &arguments)).unwrap();
    let mut crates = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let Some(group) = group_of(Path::new(package["manifest_path"].as_str().unwrap())) else {
            continue;
        };
        let mut dependencies = Vec::new();
        for dependency in package["dependencies"].as_array().unwrap() {
            if dependency["kind"] != "dev" {
                dependencies.push(dependency["name"].as_str().unwrap().to_owned());
            }
        }
        crates.push(Crate {
            name: package["name"].as_str().unwrap().to_owned(),
            group,
            is_published: package["publish"].is_null(),
            dependencies,
        });
    }
    crates
}

fn may_depend(user: &Crate, used: &Crate) -> bool {
    let (_, allowed) = ARROWS
        .into_iter()
        .find(|(group, _)| *group == user.group)
        .unwrap_or_else(|| panic!("{} is in no known group", user.name));
    let is_shared = used.group == "support" || used.group == "kernel";
    used.group == user.group
        || (is_shared && user.group != "kernel")
        || allowed.contains(&used.group.as_str())
        || allowed.contains(&used.name.as_str())
}

/// Returns the names of the crates that depend on this one, sorted.
fn users_of(name: &str) -> Vec<String> {
    let mut users = Vec::new();
    for user in crates() {
        if user.dependencies.iter().any(|used| used == name) {
            users.push(user.name);
        }
    }
    users.sort();
    users
}

#[test]
fn each_group_depends_only_on_what_the_flow_needs() {
    let crates = crates();
    let mut arrows = 0;
    for user in &crates {
        for used in &crates {
            if user.dependencies.contains(&used.name) {
                arrows += 1;
                assert!(
                    may_depend(user, used),
                    "{} ({}) must not depend on {} ({})",
                    user.name,
                    user.group,
                    used.name,
                    used.group
                );
            }
        }
    }
    assert!(arrows > 50, "only {arrows} dependencies were found");
}

#[test]
fn only_the_binary_knows_the_command_line() {
    for library in ["clap", "clap_complete", "clap_mangen", "anyhow"] {
        assert_eq!(users_of(library), ["gpmu"], "{library}");
    }
}

#[test]
fn only_the_binary_can_choose_the_simulator() {
    assert_eq!(users_of("gpmu-sim"), ["gpmu"]);
}

#[test]
fn every_front_end_that_reads_captures_goes_through_the_session() {
    let front_ends = ["gpmu", "gpmu-export", "gpmu-mcp", "gpmu-viewer"];
    assert_eq!(users_of("gpmu-session"), front_ends);
}

#[test]
fn the_internal_crates_are_not_published() {
    let crates = crates();
    for name in INTERNAL {
        let internal = crates.iter().find(|found| found.name == name).expect(name);
        assert!(!internal.is_published, "{name}");
    }
}
