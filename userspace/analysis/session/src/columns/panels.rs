//! The columns of the counter panels.

use gpmu_analysis::panels::{Channel, KernelPanels, LevelRoof, PanelValue};

use super::word::word;
use crate::table::{Cell, Detail, Link, Schema, Unit};

/// One figure of a panel, with the kernel that it is of.
pub(crate) struct FlatRow<'a> {
    pub(crate) kernel: &'a KernelPanels,
    pub(crate) value: PanelValue,
}

/// Every figure of some panels.
pub(crate) fn flat<'a>() -> Schema<'a, FlatRow<'a>> {
    let mut schema = Schema::<FlatRow<'_>>::default();
    schema
        .add("name", Unit::Kernel, |row| row.kernel.name.clone())
        .help("The kernel, or the GPU if the figures are of all its work.");
    schema
        .add("gpu", Unit::Text, |row| row.kernel.gpu.clone())
        .label("GPU")
        .help("The GPU on which it was counted.");
    schema
        .add("dispatch", Unit::Identifier, |row| row.kernel.dispatch)
        .help("The id of the dispatch, with `--dispatch`.");
    schema
        .add("panel", Unit::Text, |row| row.value.panel)
        .help("The panel, such as `sol`.");
    schema
        .add("section", Unit::Text, |row| row.value.section.clone())
        .help("The part of the GPU, the channel or the roof that the figure belongs to.");
    schema
        .add("label", Unit::Text, |row| row.value.label)
        .help("What people call the figure.");
    schema
        .add("metric", Unit::Text, |row| row.value.metric)
        .help(
            "The name that `-m` takes. Those that start with `channel_` and `roof_` exist only \
             here.",
        );
    schema
        .add("value", Unit::Number, |row| row.value.value)
        .help("The value for the mean call.");
    schema
        .add("unit", Unit::Text, |row| row.value.unit)
        .help("The value's unit. A plain count has none.");
    schema
        .add("peak", Unit::Number, |row| row.value.peak)
        .help("The theoretical peak of a rate, or the height of a roof.");
    schema
        .add("peak_percent", Unit::Percent, |row| row.value.peak_percent)
        .label("% of peak")
        .help("The value as a share of that. For a percentage, it is the value itself.");
    schema
        .add("status", Unit::Text, |row| row.value.quality.name())
        .help("How far the value can be trusted.");
    schema
        .add("reason", Unit::Sentence, |row| row.value.reason.clone())
        .help("Why the status is not `measured`.");
    schema
}

/// The roofs of one kernel.
pub(crate) fn roofs() -> Schema<'static, LevelRoof> {
    let mut schema = Schema::<LevelRoof>::default();
    schema
        .add("level", Unit::Text, |roof| roof.level.clone())
        .label("roof")
        .help("The level of memory, or the main type of operation and its unit.");
    schema
        .add("flop_per_byte", Unit::Number, |roof| roof.flop_per_byte)
        .label("FLOP/byte")
        .help("The kernel's operations for each byte of that level.");
    schema
        .add("peak_gb_per_s", Unit::Number, |roof| roof.peak_gb_per_s)
        .label("peak GB/s")
        .help("The peak bandwidth of the level.");
    schema
        .add("roof_tflop_per_s", Unit::Number, |roof| {
            roof.roof_tflop_per_s
        })
        .label("allows TFLOP/s")
        .help("The most that the kernel can compute under this roof.");
    schema
        .add("source", Unit::Text, |roof| word(roof.source))
        .label("peak")
        .help(
            "The peak is `measured` if it comes from `roofline.csv`, and otherwise `theoretical`.",
        );
    schema
        .add("roof_percent", Unit::Percent, |roof| roof.roof_percent)
        .label("% of roof")
        .with_bar_up_to(100.0)
        .help("The kernel's rate as a share of the roof.");
    schema
}

/// Each kernel under its lowest roof.
pub(crate) fn lowest_roofs() -> Schema<'static, KernelPanels> {
    fn lowest<V: Into<Cell>>(kernel: &KernelPanels, get: impl Fn(&LevelRoof) -> V) -> Cell {
        let roof = kernel
            .roofline
            .as_ref()
            .and_then(|roofline| roofline.lowest());
        roof.map(get).into()
    }
    let mut schema = Schema::<KernelPanels>::default();
    schema
        .add("name", Unit::Kernel, |kernel| kernel.name.clone())
        .label("kernel");
    schema
        .add("gpu", Unit::Text, |kernel| kernel.gpu.clone())
        .label("GPU");
    schema
        .add("tflop_per_s", Unit::Number, |kernel| {
            Some(kernel.roofline.as_ref()?.tflop_per_s)
        })
        .label("TFLOP/s");
    schema
        .add("roof", Unit::Text, |kernel| {
            lowest(kernel, |roof| roof.level.clone())
        })
        .label("lowest roof");
    schema
        .add("flop_per_byte", Unit::Number, |kernel| {
            lowest(kernel, |roof| roof.flop_per_byte)
        })
        .label("FLOP/byte")
        .detail(Detail::Extra);
    schema
        .add("roof_percent", Unit::Percent, |kernel| {
            lowest(kernel, |roof| roof.roof_percent)
        })
        .label("% of roof");
    schema.link(|kernel| Some(Link::Kernel(kernel.name.clone())));
    schema
}

/// The channels of L2.
pub(crate) fn channels() -> Schema<'static, Channel> {
    let mut schema = Schema::<Channel>::default();
    schema
        .add("channel", Unit::Identifier, |row| row.channel)
        .help("The profiler's number of the channel, or its place among those of the GPU.");
    schema
        .add("hit_percent", Unit::Percent, |row| row.hit_percent)
        .label("hit %")
        .help("The share of its requests that hit.");
    schema
        .add("share_percent", Unit::Percent, |row| row.share_percent)
        .label("share %")
        .help("Its share of the requests of all channels.");
    schema
        .add("requests", Unit::Number, |row| row.requests)
        .with_bar()
        .help("Its requests in the mean call.");
    schema
}
