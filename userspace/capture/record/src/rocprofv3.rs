//! Finds rocprofv3, which both the recorder and the capture of thread traces run.

use std::env;
use std::path::PathBuf;

use crate::error::Error;

/// The environment variable that names the program to use, instead of a search for it.
const PROGRAM_VARIABLE: &str = "GPMU_ROCPROFV3";
/// Where ROCm is installed, unless `ROCM_PATH` says otherwise.
const DEFAULT_ROCM_PATH: &str = "/opt/rocm";

/// Returns the path of rocprofv3, or `None` if it is not installed.
pub(crate) fn locate() -> Result<Option<PathBuf>, Error> {
    if let Some(named) = env::var_os(PROGRAM_VARIABLE) {
        return match which::which(&named) {
            Ok(path) => Ok(Some(path)),
            Err(_) => Err(Error::Rocprofv3Misnamed(named)),
        };
    }
    if let Ok(path) = which::which("rocprofv3") {
        return Ok(Some(path));
    }
    let rocm = env::var_os("ROCM_PATH").map_or(DEFAULT_ROCM_PATH.into(), PathBuf::from);
    Ok(which::which(rocm.join("bin/rocprofv3")).ok())
}
