//! Keeps the tables of `docs/columns.md` equal to the schemas.

use std::fmt::Write;

use super::{breakdown, changes, groups, instructions, kernels, panels, run, waves};
use crate::table::{Detail, Schema, TableId, Unit};

fn check<T>(name: &str, schema: Schema<'_, T>) {
    let table = schema.table(TableId::Plain, []);
    let mut text = String::from("| Column | Heading | Meaning |\n|---|---|---|\n");
    for column in table.columns() {
        assert!(!column.help.is_empty(), "{name}: {}", column.name);
        let heading = match column.detail {
            Detail::Hidden => "",
            _ => &column.label,
        };
        writeln!(text, "| `{}` | {heading} | {} |", column.name, column.help).unwrap();
    }
    gpmu_corpus::docs::check_generated("docs/columns.md", name, &text);
}

#[test]
fn the_docs_have_every_column() {
    check("summary", run::summary());
    check("findings", run::findings());
    check("kernels", kernels::top_kernels());
    check("occupancy", kernels::occupancy());
    check("values", kernels::values(Unit::Kernel));
    check("balance", kernels::balance());
    check("roofline", kernels::roofline());
    check("panels", panels::flat());
    check("roofs", panels::roofs());
    check("channels", panels::channels());
    check("copies", run::copies());
    check("scopes", kernels::scopes());
    check("sensors", run::sensors());
    check("breakdown", breakdown::gpus());
    check("gap sizes", breakdown::gap_sizes());
    check("gap causes", breakdown::gap_causes());
    check("gaps", breakdown::gaps());
    check("calls", breakdown::calls());
    check("families", groups::groups("family"));
    check("operators", groups::operators());
    check("steps", groups::steps());
    check("step summaries", groups::step_summaries());
    check("kernel changes", changes::kernels());
    check("metric changes", changes::metric_changes());
    check("instruction changes", changes::instructions());
    check("class changes", changes::classes());
    check("runs", waves::runs());
    check("instructions", instructions::instructions());
    check("source lines", instructions::source_lines());
    check("classes", instructions::classes());
    check("histogram", instructions::histogram());
    check("dependencies", instructions::dependencies());
    check("branches", instructions::branches());
    check("loops", instructions::loops());
    check("memory latency", instructions::memory_latency());
    check("waves", waves::waves());
    check("events", waves::events());
    check("states", waves::states());
    check("pipes", waves::pipes());
    check("resident waves", waves::resident_waves());
    check("dispatches", waves::dispatches());
    check("markers", waves::markers());
    check("trace counters", waves::counters());
}
