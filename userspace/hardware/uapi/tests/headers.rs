//! Has the C compiler check every layout and constant against the kernel's headers.

use std::process::Command;

use gpmu_corpus::wait::RunInTime;
use gpmu_uapi::Fact;

const INCLUDES: &str = "\
#include <stddef.h>
#include <stdint.h>
#include <linux/version.h>
#include <drm/amdgpu_drm.h>
#include <linux/kfd_ioctl.h>
";

/// Compiles a static assertion for each fact. The error is what the compiler printed.
fn check_with_c_compiler(facts: &[Fact]) -> Result<(), String> {
    let mut source = INCLUDES.to_owned();
    for (expression, value) in facts {
        source += &format!("_Static_assert(({expression}) == {value}ull, \"{expression}\");\n");
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("check.c");
    std::fs::write(&path, source).unwrap();

    let output = Command::new("cc")
        .arg("-fsyntax-only")
        .arg(&path)
        .output_in_time()
        .map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(())
}

#[test]
#[ignore = "needs the headers of Linux 7"]
fn structures_and_constants_match_the_kernel() {
    let mut facts = gpmu_uapi::facts();
    assert!(facts.len() > 250);
    facts.push((
        "_IOW('G', 0xE0, uint64_t[4])".into(),
        pmu_core::protocol::EXCHANGE.into(),
    ));
    if let Err(errors) = check_with_c_compiler(&facts) {
        panic!("{errors}");
    }

    // A wrong fact must fail, or the check above would prove nothing.
    let wrong_offset = ("offsetof(struct drm_amdgpu_info, query)".into(), 8);
    assert!(check_with_c_compiler(&[wrong_offset]).is_err());
}
