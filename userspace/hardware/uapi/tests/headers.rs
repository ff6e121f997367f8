//! Has the C compiler check every layout and constant against the kernel's own headers.

use std::fmt::Write;
use std::process::Command;

use gpmu_corpus::wait::RunInTime;

const INCLUDES: &str = "#include <stddef.h>\n#include <stdint.h>\n#include <linux/version.h>\n\
    #include <drm/amdgpu_drm.h>\n#include <linux/kfd_ioctl.h>\n";

fn compile(body: &str) -> Result<(), String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("check.c");
    std::fs::write(&path, format!("{INCLUDES}{body}")).unwrap();
    let output = Command::new("cc")
        .arg("-fsyntax-only")
        .arg(&path)
        .output_in_time()
        .map_err(|e| e.to_string())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

fn assertions(facts: impl IntoIterator<Item = gpmu_uapi::Fact>) -> String {
    facts
        .into_iter()
        .fold(String::new(), |mut body, (expression, value)| {
            writeln!(
                body,
                "_Static_assert(({expression}) == {value}ull, \"{expression}\");"
            )
            .unwrap();
            body
        })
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
    compile(&assertions(facts)).unwrap_or_else(|error| panic!("{error}"));

    // The check has teeth.
    assert!(
        compile(&assertions([(
            "offsetof(struct drm_amdgpu_info, query)".into(),
            8
        )]))
        .is_err()
    );
}
