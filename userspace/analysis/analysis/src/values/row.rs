//! The row of one counter or metric, in its typed form and as it is serialised.

use gpmu_metrics::{Qualified, Quality};
use serde::Serialize;

/// One counter or metric of one kernel, scope or GPU, with a typed status.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QualifiedValue {
    /// The name of the kernel or the GPU, or the path of the scope.
    pub name: String,
    /// The name of the GPU.
    pub gpu: String,
    /// The number of calls. It is missing for the time in which no kernel ran.
    pub calls: Option<u64>,
    /// The name of the counter or the metric.
    pub metric: String,
    /// The value for the mean call, with its status.
    pub value: Qualified,
    /// The unit of the value, if it has one.
    pub unit: Option<String>,
    /// The sum over all calls, if the value is a count that adds up.
    pub total: Option<f64>,
    /// The least count of a dispatch, if the counter was counted for each dispatch.
    pub min: Option<f64>,
    /// The greatest count of a dispatch, if the counter was counted for each dispatch.
    pub max: Option<f64>,
}

/// One counter or metric of one kernel, scope or GPU: a row of `gpmu kernels --counters` or `-m`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Value {
    /// The name of the kernel or the GPU, or the path of the scope.
    pub name: String,
    /// The name of the GPU.
    pub gpu: String,
    /// The number of dispatches, or of times that the scope was entered. It is missing for the time
    /// in which no kernel ran.
    pub calls: Option<u64>,
    /// The name of the counter or the metric.
    pub metric: String,
    /// The value for the mean call, in `unit`. It is missing if the status is `unavailable`.
    pub value: Option<f64>,
    /// The unit of the value, such as `%` or `GB/s`. A plain count has none.
    pub unit: Option<String>,
    /// The sum over all calls, in `unit`, if the value is a count that adds up.
    pub total: Option<f64>,
    /// The least count of a dispatch, if the counter was counted for each dispatch.
    pub min: Option<f64>,
    /// The greatest count of a dispatch, if the counter was counted for each dispatch.
    pub max: Option<f64>,
    /// The value is `measured`, `scaled`, `estimated`, `suspect` or `unavailable`.
    pub status: &'static str,
    /// The reason for the status, unless the value is `measured`.
    pub reason: Option<String>,
}

impl From<QualifiedValue> for Value {
    fn from(row: QualifiedValue) -> Self {
        Self {
            name: row.name,
            gpu: row.gpu,
            calls: row.calls,
            metric: row.metric,
            value: row.value.get(),
            unit: row.unit,
            total: row.total,
            min: row.min,
            max: row.max,
            status: row.value.quality().name(),
            reason: row.value.status().reason_text(),
        }
    }
}

impl Value {
    /// The quality that `status` names, for a row that exists only in this form, as those of a
    /// report do. A row whose status was never set counts as measured.
    pub fn quality(&self) -> Quality {
        let mut qualities = Quality::ALL.into_iter();
        let named = qualities.find(|quality| quality.name() == self.status);
        named.unwrap_or_default()
    }
}
