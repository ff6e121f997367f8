//! The route `item`: all that is known of one call of a kernel, copy, scope, step or call of the
//! host, with links to what is around it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_analysis::trace::occupancy;
use gpmu_profile::{Api, Dispatch};
use gpmu_session::calls::{self, NumberedCall};
use gpmu_session::table::{Link, Schema, TableId, Unit};
use gpmu_text::{duration, thousands};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::part::keep_first_rows;
use super::range::LISTED_KERNELS;
use super::table::Table;
use crate::capture::Capture;
use crate::destination::{Destination, Item, ItemKind, LinkedText, TraceView};
use crate::draw::window::page_time;
use crate::error::Result;
use crate::recording::index::Recording;
use crate::recording::items::{Items, LaunchTime};

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct ItemRequest {
    item: Option<Item>,
}

/// What is known of one item.
#[derive(Default, Serialize, TS)]
pub(super) struct ItemDetails {
    /// What kind of thing the item is, such as `Call 3 of 70` or `Operator`.
    title: String,
    /// The item's whole name.
    name: String,
    facts: Vec<ItemFact>,
    /// The nanoseconds at which the item starts and ends, if it is on the timeline.
    span: Option<[i64; 2]>,
    /// For a call of a kernel, the indices of the kernel's previous and next call.
    previous: Option<usize>,
    next: Option<usize>,
    /// For a call of a kernel, its thread trace.
    trace: Option<Destination>,
    /// For a scope or a call of the host, the work that was launched in it.
    launched: Option<Table>,
}

#[derive(Serialize, TS)]
struct ItemFact {
    label: &'static str,
    /// One value, or a path from the outermost to the innermost.
    values: Vec<LinkedText>,
}

impl ItemDetails {
    fn add_links(&mut self, label: &'static str, values: impl IntoIterator<Item = LinkedText>) {
        let values = Vec::from_iter(values);
        if !values.is_empty() {
            self.facts.push(ItemFact { label, values });
        }
    }

    fn add(&mut self, label: &'static str, text: impl Into<Option<String>>) {
        self.add_links(label, text.into().map(LinkedText::plain));
    }
}

/// Answers with `None` if the capture has no such item.
pub(super) fn item(context: &Context<'_>, request: ItemRequest) -> Result<Option<ItemDetails>> {
    let capture = context.capture;
    let Some(item) = request.item else {
        return Ok(None);
    };
    let mut details = match item.kind {
        ItemKind::Dispatch => of_dispatch(capture, item.index as usize),
        _ => of_other_item(capture.recording(), item),
    };
    // The dispatches that only thread traces tell of are on no timeline.
    let is_on_timeline =
        item.kind != ItemKind::Dispatch || !capture.session.profile().dispatches.is_empty();
    if !is_on_timeline {
        return Ok(details);
    }
    if let Some(details) = &mut details {
        add_surroundings(details, capture.recording().items, item);
    }
    Ok(details)
}

fn of_dispatch(capture: &Capture, index: usize) -> Option<ItemDetails> {
    let profile = capture.session.kernel_profile();
    let dispatch = profile.dispatches.get(index)?;
    let launch = profile.launch(dispatch);
    let name = profile.names.get(launch.name);
    let calls = capture.session.calls_of(name).calls;
    let position = calls.iter().position(|call| call.index == index)?;
    let index_at = |position: usize| calls.get(position).map(|call| call.index);
    let mut details = ItemDetails {
        title: format!(
            "Call {} of {}",
            thousands(calls[position].number as u64),
            thousands(calls.len() as u64)
        ),
        name: name.into(),
        previous: position.checked_sub(1).and_then(index_at),
        next: index_at(position + 1),
        trace: thread_trace(capture, calls[position], dispatch),
        ..ItemDetails::default()
    };
    details.add("duration", dispatch.duration_ns().map(duration));
    details.add("GPU", profile.gpus[usize::from(launch.gpu)].name.clone());
    details.add("dispatch", dispatch.id.to_string());
    details.add("grid", calls::size(dispatch.grid));
    details.add("workgroup", calls::size(launch.workgroup));
    Some(details)
}

/// Returns the thread trace of a call. If its run has other dispatches too, only the call's cycles
/// are shown.
fn thread_trace(capture: &Capture, call: NumberedCall, dispatch: &Dispatch) -> Option<Destination> {
    let session = &capture.session;
    let run = call.run?;
    let mut cycles = None;
    if session.profile().dispatches.is_empty() {
        let dispatches = session.kernel_profile().dispatches.iter();
        let mut of_run = Vec::from_iter(dispatches);
        of_run.retain(|other| session.run_of_dispatch(other) == Some(run));
        if of_run.len() > 1 {
            let position = of_run.iter().position(|other| other.id == dispatch.id)?;
            let traced = occupancy::dispatches(&capture.wait_for_run(run).trace);
            cycles = traced
                .get(position)
                .map(|traced| [traced.begin, traced.end]);
        }
    }
    Some(Destination::Trace {
        run,
        view: TraceView::Code,
        cycles,
    })
}

fn of_other_item(recording: Recording<'_>, item: Item) -> Option<ItemDetails> {
    let items = recording.items;
    let profile = items.profile;
    let index = item.index as usize;
    let times = items.times(item)?;
    let mut details = ItemDetails {
        name: items.whole_name(item).into(),
        ..ItemDetails::default()
    };
    details.add("duration", duration(times.end - times.start));
    match item.kind {
        ItemKind::Step => {
            let step = &items.steps.steps[index];
            details.title = format!("Step {}", step.step.unwrap_or_default());
            details.name = step.name.clone().unwrap_or_default();
            details.add("GPU", step.gpu.clone());
            details.add("on the host", step.host_ns.map(duration));
        }
        ItemKind::Copy => {
            details.title = "Copy".into();
            details.add("bytes", profile.transfers[index].bytes.map(thousands));
        }
        ItemKind::HostCall => {
            let function = profile.function(&profile.calls[index]);
            details.title = title_of_api(function.api).into();
            let inputs = function.inputs.map(|inputs| profile.names.get(inputs));
            details.add("inputs", inputs.map(String::from));
        }
        ItemKind::Scope | ItemKind::Dispatch => details.title = "Scope".into(),
    }
    if items.thread(item).is_some() {
        details.launched = Some(launched_table(recording, item));
    }
    Some(details)
}

fn title_of_api(api: Api) -> &'static str {
    match api {
        Api::Python => "Python function",
        Api::Operator => "Operator",
        _ => "Call of the host",
    }
}

/// Adds an item's place on the timeline, its step, and what the host was in.
fn add_surroundings(details: &mut ItemDetails, items: Items<'_>, item: Item) {
    let Some(times) = items.times(item) else {
        return;
    };
    let span = [times.start, times.end].map(|ns| page_time(ns, items.origin_ns));
    details.span = Some(span);
    details.add("starts at", signed_duration(span[0]));
    if item.kind == ItemKind::Dispatch {
        let step = items.steps.step_of_call[item.index as usize];
        let link = |step: u32| LinkedText::new(step.to_string(), Destination::Step { step });
        details.add_links("step", step.map(link));
    }
    if let Some(launch) = items.launch(item) {
        let delay_ns = page_time(times.start, launch.ns);
        details.add("after its launch", signed_duration(delay_ns));
        details.add_links("launched in", open_at(items, launch, None));
    } else if let Some(tid) = items.thread(item) {
        let ns = times.start;
        details.add_links("inside", open_at(items, LaunchTime { tid, ns }, Some(item)));
    }
}

fn signed_duration(ns: i64) -> String {
    let sign = if ns < 0 { "-" } else { "" };
    format!("{sign}{}", duration(ns.unsigned_abs()))
}

/// Returns the scopes and the calls that a thread was in at some moment, the outermost first. With
/// `inner`, they are those around that item. Of Python's many functions, it gives the innermost.
fn open_at(items: Items<'_>, moment: LaunchTime, inner: Option<Item>) -> Vec<LinkedText> {
    let mut open = Vec::new();
    for item in items.all(&[ItemKind::Scope, ItemKind::HostCall]) {
        let Some(times) = items.times(item) else {
            continue;
        };
        let is_open = times.contains(&moment.ns) || times.start == moment.ns;
        if is_open && items.thread(item) == Some(moment.tid) {
            open.push((times.start, Reverse(times.end), item));
        }
    }
    open.sort_unstable();
    let outer = open.into_iter().map(|(_, _, item)| item);
    let mut outer = Vec::from_iter(outer.take_while(|&item| Some(item) != inner));
    let innermost_python = outer.iter().copied().rfind(|&item| items.is_python(item));
    outer.retain(|&item| !items.is_python(item) || Some(item) == innermost_python);
    let link = |item: Item| LinkedText::new(items.label(item), Destination::Item { item });
    outer.into_iter().map(link).collect()
}

/// The work of one name that a scope or a call launched.
struct LaunchedWork<'a> {
    name: &'a str,
    first: Item,
    calls: u64,
    total_ns: u64,
}

/// Returns a row for each kernel or direction of copies that was launched inside a scope or a call.
fn launched_table(recording: Recording<'_>, host: Item) -> Table {
    let items = recording.items;
    let mut by_name = BTreeMap::new();
    for launched in recording.launches().inside(items, host) {
        let name = items.whole_name(launched.work);
        let sum = by_name.entry(name).or_insert(LaunchedWork {
            name,
            first: launched.work,
            calls: 0,
            total_ns: 0,
        });
        let times = items.times(launched.work).unwrap_or_default();
        sum.calls += 1;
        sum.total_ns = sum.total_ns.saturating_add(times.end - times.start);
    }
    let mut rows = Vec::from_iter(by_name.into_values());
    rows.sort_by_key(|work| Reverse(work.total_ns));

    let mut schema = Schema::<LaunchedWork<'_>>::default();
    schema
        .add("name", Unit::Kernel, |work| work.name)
        .label("kernel or copy");
    schema.add("calls", Unit::Number, |work| work.calls);
    schema
        .add("total_ns", Unit::Nanoseconds, |work| work.total_ns)
        .label("total")
        .with_bar();
    schema.link(|work| {
        let is_kernel = work.first.kind == ItemKind::Dispatch;
        is_kernel.then_some(Link::Call(work.first.index as usize))
    });
    let mut table = schema.table(TableId::Plain, &rows);
    keep_first_rows(&mut table, LISTED_KERNELS, "They took the least time.");
    Table::new(&table.titled("What it launched; a row leads to its first call"))
}
