//! ROCr's interface for tools, as `hsa.h`, `hsa_ext_amd.h` and `hsa_api_trace.h` declare it.

pub(crate) mod executable;
pub(crate) mod rocr;
pub(crate) mod table;
pub(crate) mod types;
