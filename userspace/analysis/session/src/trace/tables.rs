//! The thread-trace tables that take more than one schema and one list to make.

use gpmu_analysis::trace::bins::Bins;
use gpmu_analysis::trace::costs::{self, InstructionRow, StatsOptions, instruction_stats};
use gpmu_analysis::trace::{RangeRule, Selection, TraceAnalysis, occupancy, waves};
use gpmu_sqtt::State;

use crate::columns;
use crate::filter::NameFilter;
use crate::table::{Cell, Column, Detail, Row, Table, TableId, Unit};

/// Makes a table of instructions. For PC samples, it has a column for each state of a wave too.
pub(super) fn instruction_table(id: TableId, rows: &[InstructionRow]) -> Table {
    let mut schema = columns::instructions::instructions();
    let first_samples = rows.first().and_then(|row| row.samples.as_ref());
    for state in first_samples.into_iter().flat_map(|samples| samples.keys()) {
        let column = schema.add(state, Unit::Number, {
            let state = state.clone();
            move |row| samples_in_state(row, &state)
        });
        let has_samples = rows
            .iter()
            .any(|row| samples_in_state(row, state).is_some_and(|count| count > 0));
        column.detail(if has_samples {
            Detail::Extra
        } else {
            Detail::Hidden
        });
    }
    schema.table(id, rows)
}

/// Makes the titled table of the costliest instructions, which stands beside other tables.
pub(crate) fn hotspot_section(rows: &[InstructionRow]) -> Table {
    let mut table = instruction_table(TableId::Hotspots, rows);
    // The CSV files of PC sampling have no addresses.
    if rows.iter().all(|row| row.named.vaddr == 0) {
        table.set_detail(&["vaddr"], Detail::Hidden);
    }
    if rows.iter().any(|row| row.samples.is_some()) {
        table.titled("Instructions, by samples")
    } else {
        table.titled("Instructions, by exposed latency")
    }
}

fn samples_in_state(row: &InstructionRow, state: &str) -> Option<u64> {
    row.samples.as_ref()?.get(state)?.as_u64()
}

/// Returns every instruction of the functions that match, in order of address, with its cycles.
pub fn instructions_of(
    trace: &TraceAnalysis,
    selection: &Selection,
    functions: NameFilter<'_>,
) -> Table {
    let options = StatsOptions::sum_with_hidden(RangeRule::ByStart);
    let stats = instruction_stats(trace, selection, options);
    let mut rows = costs::stats(trace, &stats, true);
    rows.retain(|row| functions.matches(row.function.as_deref().unwrap_or_default()));
    instruction_table(TableId::Instructions, &rows)
}

/// Returns a table of the executed instructions for each selected wave.
///
/// A run can have many millions of events, so each table is made only when it is asked for.
pub fn event_tables<'a>(
    trace: &'a TraceAnalysis,
    selection: &'a Selection,
) -> impl Iterator<Item = Table> + 'a {
    let schema = columns::waves::events();
    selection.waves(trace).map(move |(wave, _)| {
        let events = waves::events(trace, selection, wave);
        schema.table(TableId::Events, &events)
    })
}

pub(super) fn states_over_time(trace: &TraceAnalysis, selection: &Selection, bins: usize) -> Table {
    let mut table = over_time_table(Column::new("state", Unit::Text));
    let series = waves::states_over_time(trace, selection, bins);
    for (state, bins) in State::ALL.into_iter().zip(series) {
        push_bins(&mut table, state.name().into(), &bins);
    }
    table
}

pub(super) fn kernels_over_time(
    trace: &TraceAnalysis,
    selection: &Selection,
    bins: usize,
) -> Table {
    let mut table = over_time_table(Column::new("kernel", Unit::Kernel));
    for (kernel, bins) in occupancy::over_time(trace, selection, bins, false) {
        let name = trace.kernels[kernel as usize].name.as_str();
        push_bins(&mut table, name.into(), &bins);
    }
    table
}

pub(super) fn engines_over_time(
    trace: &TraceAnalysis,
    selection: &Selection,
    bins: usize,
) -> Table {
    let mut column = Column::new("se", Unit::Identifier);
    column.label("SE");
    let mut table = over_time_table(column);
    for (engine, bins) in occupancy::over_time(trace, selection, bins, true) {
        push_bins(&mut table, engine.into(), &bins);
    }
    table
}

fn over_time_table(series: Column) -> Table {
    let columns = vec![
        series,
        Column::new("begin", Unit::Cycles),
        Column::new("end", Unit::Cycles),
        Column::new("mean_waves", Unit::Number),
    ];
    Table::new(TableId::WavesOverTime, columns)
}

fn push_bins(table: &mut Table, series: Cell, bins: &Bins) {
    for (bin, mean_waves) in bins.means().into_iter().enumerate() {
        let cells = vec![
            series.clone(),
            bins.start(bin).into(),
            bins.start(bin + 1).into(),
            Cell::Real(mean_waves),
        ];
        table.push(Row::from(cells));
    }
}
