//! Where in the page the evidence of each finding is, and the links inside its sentences.

use gpmu_analysis::breakdown::GapCause;
use gpmu_analysis::families::COLLECTIVE;
use gpmu_analysis::findings::Diagnosis;
use gpmu_analysis::report::DetailedReport;
use gpmu_metrics::panel::Panel;
use gpmu_session::table::TableId;

use crate::destination::{Destination, KernelTab, LinkedText, TraceView};

/// Returns the place that shows the figures which a finding cites.
pub(super) fn destination(detailed: &DetailedReport, diagnosis: &Diagnosis) -> Destination {
    let finding = &diagnosis.finding;
    if let Some(run) = diagnosis.run {
        return in_thread_trace(diagnosis, run);
    }
    match &finding.kernel {
        Some(name) => Destination::Kernel {
            name: name.clone(),
            tab: Some(kernel_tab(detailed, diagnosis, name)),
            gpu: diagnosis.evidence_gpu.clone(),
        },
        None => in_whole_run(detailed, finding.kind),
    }
}

fn in_thread_trace(diagnosis: &Diagnosis, run: usize) -> Destination {
    let finding = &diagnosis.finding;
    let cites_pipes = diagnosis
        .figures
        .iter()
        .any(|figure| figure.name.ends_with("busy_percent"));
    let view = match (finding.kind, finding.instruction) {
        ("compute-bound", _) if cites_pipes => TraceView::Pipes,
        ("small-grid" | "tail", _) => TraceView::Global,
        (_, Some((_, line))) => {
            let run = Some(run);
            return Destination::Instruction { run, line };
        }
        (_, None) => TraceView::Code,
    };
    Destination::Trace {
        run,
        view,
        cycles: None,
    }
}

fn kernel_tab(detailed: &DetailedReport, diagnosis: &Diagnosis, kernel: &str) -> KernelTab {
    let (tab, panel) = match diagnosis.finding.kind {
        "small-grid" | "tail" | "low-occupancy" | "spills" => return KernelTab::Code,
        "imbalance" => return KernelTab::Counters,
        "l2-channels" => return KernelTab::Panels,
        "lds-conflicts" => (KernelTab::Memory, Panel::MemoryChart),
        _ => (KernelTab::Sol, Panel::SpeedOfLight),
    };
    // A finding may rest on values that AMD's profiler derived. Those are in no panel.
    let is_cited = |metric: &str| diagnosis.figures.iter().any(|figure| figure.name == metric);
    let panels = detailed.panels.iter().find(|panels| panels.name == kernel);
    let shows_evidence = panels.is_none_or(|panels| {
        let mut figures = panels.values_of(panel);
        figures.any(|figure| figure.value.is_some() && is_cited(figure.metric))
    });
    if shows_evidence {
        tab
    } else {
        KernelTab::Counters
    }
}

fn in_whole_run(detailed: &DetailedReport, kind: &str) -> Destination {
    let table = |id: TableId| Destination::Table { id };
    let longest_gap = |causes: &[GapCause]| {
        let mut gaps = detailed.run.breakdown.longest_gaps.iter();
        let gap = gaps.find(|gap| causes.contains(&gap.cause));
        gap.map_or(table(TableId::GapCauses), |gap| Destination::Time {
            gpu: gap.gpu.clone(),
            from: gap.offset_ns,
            to: gap.offset_ns.saturating_add(gap.duration_ns),
        })
    };
    match kind {
        "launch-bound" => table(TableId::GapCauses),
        "host-bound" => longest_gap(&[GapCause::Host]),
        "synchronisation" => longest_gap(&[GapCause::Synchronisation]),
        "idle" => longest_gap(&[GapCause::StartUp, GapCause::Dependency, GapCause::Unknown]),
        "communication-bound" => {
            let mut families = detailed.run.families.iter();
            let collectives = families.find(|family| family.name == COLLECTIVE);
            collectives.map_or(table(TableId::Breakdown), |family| Destination::Search {
                name: family.top_kernel.clone(),
            })
        }
        "straggler" => table(TableId::CollectiveWaits),
        "copies" => table(TableId::Copies),
        "throttled" | "ecc" => table(TableId::Sensors),
        _ => table(TableId::KernelMetrics),
    }
}

/// Returns a sentence in which each address of an instruction is a link to it in a run.
pub(super) fn link_addresses(text: &str, run: usize) -> Vec<LinkedText> {
    let mut mentions = Vec::new();
    // An operand in a quoted instruction can look like an address.
    for unquoted in text.split('\'').step_by(2) {
        for word in unquoted.split(|letter: char| !letter.is_ascii_alphanumeric()) {
            if word.starts_with("0x") {
                let address = word.into();
                mentions.push(LinkedText::new(word, Destination::Address { run, address }));
            }
        }
    }
    link_mentions(text, mentions)
}

/// Splits a text into pieces, so that each of `mentions` is a link where it stands as a whole word.
/// They must be in the order of the text.
pub(super) fn link_mentions(text: &str, mentions: Vec<LinkedText>) -> Vec<LinkedText> {
    let mut pieces = Vec::new();
    let mut rest = text;
    for mention in mentions {
        let length = mention.text.len();
        let stands_alone = |&start: &usize| {
            let is_in_word = rest[..start].ends_with(char::is_alphanumeric)
                || rest[start + length..].starts_with(char::is_alphanumeric);
            !is_in_word
        };
        let mut starts = rest.match_indices(&mention.text).map(|(start, _)| start);
        let Some(start) = starts.find(stands_alone) else {
            continue;
        };
        pieces.push(LinkedText::plain(&rest[..start]));
        rest = &rest[start + length..];
        pieces.push(mention);
    }
    pieces.push(LinkedText::plain(rest));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_link_and_an_operand_is_not() {
        let text = "'s_load_dword s4, s[0:1], 0x10' at 0x100 is awaited at 0x1000.";
        let pieces = link_addresses(text, 0);
        let links = pieces.iter().filter(|piece| piece.link.is_some());
        let links = Vec::from_iter(links.map(|piece| piece.text.as_str()));
        assert_eq!(links, ["0x100", "0x1000"]);
        let whole = String::from_iter(pieces.iter().map(|piece| piece.text.as_str()));
        assert_eq!(whole, text);
    }
}
