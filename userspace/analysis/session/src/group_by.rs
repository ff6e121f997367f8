//! The groups that the kernels of a table can be in.

/// What makes a row of times or values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupBy {
    /// Each kernel.
    Kernel,
    /// Each scope, with the kernels that it launched.
    Scope,
    /// Each GPU.
    Gpu,
    /// Each family of kernels, such as GEMM.
    Family,
    /// Each operator of a framework, with the shapes of its inputs.
    Operator,
    /// Each step of the run.
    Step,
}
