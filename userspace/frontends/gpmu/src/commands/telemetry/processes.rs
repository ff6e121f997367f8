//! The columns of the table of processes.

use gpmu_session::table::{Detail, Schema, Unit};
use gpmu_telemetry::Usage;

/// The name of each engine in fdinfo, and the name of its column.
const ENGINES: [(&str, &str); 5] = [
    ("gfx", "engine_gfx_ns"),
    ("compute", "engine_compute_ns"),
    ("dma", "engine_dma_ns"),
    ("dec", "engine_decode_ns"),
    ("enc", "engine_encode_ns"),
];

pub(super) fn schema() -> Schema<'static, Usage> {
    let mut schema = Schema::<Usage>::default();
    schema.add("pid", Unit::Identifier, |usage| usage.pid);
    schema.add("name", Unit::Name, |usage| usage.name.clone());
    schema
        .add("pci_address", Unit::Text, |usage| usage.address.to_string())
        .label("PCI address");
    schema
        .add("busy_percent", Unit::Percent, |usage| usage.busy_percent)
        .label("busy %");
    schema
        .add("vram_bytes", Unit::Bytes, |usage| usage.vram_bytes)
        .label("VRAM bytes");
    schema
        .add("gtt_bytes", Unit::Bytes, |usage| usage.gtt_bytes)
        .label("GTT bytes");
    schema
        .add("kfd", Unit::Flag, |usage| usage.kfd)
        .label("KFD");
    for (engine, column) in ENGINES {
        schema
            .add(column, Unit::Nanoseconds, move |usage| {
                usage.engine_ns.get(engine).copied()
            })
            .label(&format!("{engine} time"))
            .detail(Detail::Extra);
    }
    schema.add("cgroup", Unit::Text, |usage| usage.cgroup.clone());
    schema
}
