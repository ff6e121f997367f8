//! Running a program under rocprofv3, which writes its files when the program ends.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use gpmu_profile::Profile;

use crate::capture::rocprof::locate;

/// The HIP calls say when each kernel was launched, and so in which scope.
const TRACES: [&str; 4] = [
    "--kernel-trace",
    "--memory-copy-trace",
    "--marker-trace",
    "--hip-runtime-trace",
];

pub(super) struct Rocprof {
    program: PathBuf,
    output: gpmu_scratch::Folder,
    options: Vec<OsString>,
}

impl Rocprof {
    /// Nothing if it is not installed.
    pub(super) fn find() -> Result<Option<Self>> {
        let Some(program) = locate()? else {
            return Ok(None);
        };
        let output = gpmu_scratch::folder()?;
        Ok(Some(Self {
            program,
            output,
            options: TRACES.map(Into::into).into(),
        }))
    }

    /// Has it count these groups for each dispatch. It runs the program once for each.
    pub(super) fn count(&mut self, groups: &[Vec<String>]) -> Result<()> {
        if let [only] = groups {
            self.options.extend(
                ["--pmc"]
                    .into_iter()
                    .chain(only.iter().map(String::as_str))
                    .map(Into::into),
            );
        } else {
            let path = self.output.path().join("counters.txt");
            std::fs::write(
                &path,
                groups
                    .iter()
                    .map(|group| format!("pmc: {}\n", group.join(" ")))
                    .collect::<Vec<_>>()
                    .concat(),
            )?;
            self.options.extend(["-i".into(), path.into()]);
        }
        Ok(())
    }

    /// The command that runs the user's.
    pub(super) fn wrap(&self, command: &[OsString]) -> Vec<OsString> {
        // Each process needs files of its own. The default format has changed, so it is named.
        let output = ["--output-format", "csv", "-o", "%pid%", "-d"].map(OsString::from);
        [
            &[self.program.clone().into()],
            &self.options[..],
            &output,
            &[self.output.path().into(), "--".into()],
            command,
        ]
        .concat()
    }

    pub(super) fn results(&self) -> Result<Profile, String> {
        let hint = "rocprofv3 gave no kernels; it sees only HIP and OpenCL programs, and writes only when they end normally";
        gpmu_profile::open(self.output.path()).map_err(|_| hint.into())
    }
}
