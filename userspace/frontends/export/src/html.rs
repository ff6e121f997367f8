//! A report as one page, which has no script and asks for nothing.

use gpmu_analysis::findings::Finding;
use gpmu_analysis::report::Report;
use gpmu_profile::Profile;

use crate::sections::{self, Section};
use crate::table::{clip, heading, show, shown_columns};
use crate::{escape, plot};

fn tag(name: &str, content: &str) -> String {
    format!(
        "<{name}>{content}</{}>",
        name.split(' ').next().unwrap_or_default()
    )
}

fn table(section: &Section) -> String {
    let columns = shown_columns(&section.rows, section.hidden);
    let cell = |row: Option<usize>, &(index, is_number): &(usize, bool)| {
        let (name, value) = &section.rows[row.unwrap_or(0)][index];
        let class = if (is_number && !section.sideways) || (section.sideways && row.is_some()) {
            " class=\"number\""
        } else {
            ""
        };
        let tip = value
            .as_str()
            .filter(|text| clip(text) != *text)
            .map_or(String::new(), |text| format!(" title=\"{}\"", escape(text)));
        match row {
            None => tag(&format!("th{class}"), &escape(heading(name))),
            Some(_) => tag(&format!("td{class}{tip}"), &escape(&show(name, value))),
        }
    };
    let rows = || [None].into_iter().chain((0..section.rows.len()).map(Some));
    let lines: Vec<String> = match section.sideways {
        true => columns
            .iter()
            .map(|column| rows().map(|row| cell(row, column)).collect())
            .collect(),
        false => rows()
            .map(|row| columns.iter().map(|column| cell(row, column)).collect())
            .collect(),
    };
    let notes = section
        .notes
        .iter()
        .map(|note| tag("div class=\"note\"", &escape(note)));
    tag(
        "div class=\"scroll\"",
        &tag(
            "table",
            &lines
                .iter()
                .map(|line| tag("tr", line) + "\n")
                .collect::<String>(),
        ),
    ) + &notes.collect::<String>()
}

fn finding(finding: &Finding) -> String {
    let kernel = finding.kernel.as_ref().map_or(String::new(), |name| {
        tag("code", &escape(&clip(name))) + " "
    });
    let (title, evidence, next) = (
        tag("b", &escape(&finding.title)),
        tag("p class=\"note\"", &escape(&finding.evidence)),
        tag("p", &escape(&finding.next_step)),
    );
    tag(
        "li",
        &format!(
            "{kernel}{title} {}{evidence}{next}",
            tag("span class=\"note\"", finding.kind)
        ),
    )
}

/// The page. `title` names the input.
pub fn page(title: &str, profile: &Profile, report: &Report) -> String {
    let (title, badge) = (
        escape(title),
        if report.summary.simulated {
            " <mark>simulated</mark>"
        } else {
            ""
        },
    );
    let facts = sections::summary(report).into_iter().map(|(name, value)| {
        tag(
            "div",
            &(tag("dt", &escape(&name)) + &tag("dd", &escape(&value))),
        )
    });
    let mut parts = vec![
        tag("h1", &format!("{title}{badge}")),
        tag("dl", &facts.collect::<String>()),
    ];
    let mut add = |title: &str, content: String| {
        parts.extend((!content.is_empty()).then(|| tag("h2", title) + &content))
    };
    let list = |items: String| {
        if items.is_empty() {
            items
        } else {
            tag("ol", &items)
        }
    };
    add(
        "Problems",
        list(
            report
                .problems
                .iter()
                .map(|problem| tag("li", &escape(problem)))
                .collect(),
        ),
    );
    add(
        "Findings",
        list(report.findings.iter().map(finding).collect())
            + &tag("p", &escape(&report.coverage())),
    );
    add("Timeline", plot::timeline(profile, report));
    for section in sections::sections(report) {
        let picture = match &*section.title {
            "Top kernels" => plot::kernels(report),
            "Balance across engines" => plot::balance(&report.balance, report),
            "Roofline" => plot::roofline(&report.roofline, report),
            _ => String::new(),
        };
        add(&section.title, picture + &table(&section));
    }
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n{}\n</html>\n",
        include_str!("report.css"),
        parts.join("\n")
    )
}
