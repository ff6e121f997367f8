//! The table for people on a machine with many GPUs or partitions: a line for each PCI device.

use gpmu_fleet::Gpu;
use gpmu_session::table::{Detail, Schema, Table, TableId, Unit};
use gpmu_telemetry::Quantity;

use crate::commands::summary::{self, busy_strip, health, numbers};

pub(super) fn table(gpus: &[Gpu]) -> Table {
    let whole = |gpu: &Gpu, quantity| Some(gpu.sensors().get(quantity)?.round());

    let mut schema = Schema::<Gpu>::default();
    schema.add("GPU", Unit::Text, numbers);
    schema
        .add("model", Unit::Name, Gpu::name)
        .detail(Detail::Extra);
    schema
        .add("PCI address", Unit::Text, |gpu| gpu.address.to_string())
        .detail(Detail::Extra);
    schema.add("health", Unit::Text, health);
    schema.add("busy %", Unit::Number, |gpu| gpu.busy().map(f64::round));
    schema.add("partitions", Unit::Text, busy_strip);
    schema.add("VRAM (GiB)", Unit::Text, summary::vram_gib);
    schema.add("W", Unit::Number, move |gpu| whole(gpu, Quantity::Power));
    schema.add("°C", Unit::Number, summary::temperature);
    schema
        .add("MHz", Unit::Number, move |gpu| whole(gpu, Quantity::Clock))
        .detail(Detail::Extra);
    schema
        .add("mode", Unit::Text, summary::partition_mode)
        .detail(Detail::Extra);
    schema.table(TableId::Plain, gpus)
}
