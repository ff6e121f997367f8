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

/// One family, operator or scope, which stands for the kernels that ran in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Group {
    /// The family with this name.
    Family(String),
    /// The operator with this name and these inputs.
    Operator(String),
    /// The scope with this path, and all scopes inside it.
    Scope(String),
}
