//! The counter panels of kernels, as text.

use std::io::{self, Write};

use gpmu_analysis::panels::KernelPanels;
use gpmu_metrics::panel::Panel;
use gpmu_session::panels::panel_tables;
use gpmu_session::report::SENTENCE_NAME_WIDTH;
use gpmu_session::table::kernel_labels;

use super::prose::fold;
use super::section::write_section;
use super::style::{HEADING, Screen};

/// Writes some panels of each kernel, under a heading that names the kernel and its GPU.
pub fn panels_text(
    kernels: &[KernelPanels],
    panels: &[Panel],
    is_simulated: bool,
    screen: Screen,
    out: &mut dyn Write,
) -> io::Result<()> {
    let names: Vec<&str> = kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    let labels = kernel_labels(&names, SENTENCE_NAME_WIDTH);
    for (position, (kernel, mut heading)) in kernels.iter().zip(labels).enumerate() {
        if kernel.gpu != kernel.name {
            heading += &format!(" on {}", kernel.gpu);
            heading += &match kernel.dispatch {
                Some(id) => format!(", dispatch {id}"),
                None => ", the mean call".to_owned(),
            };
        }
        if is_simulated {
            heading += " (SIMULATED)";
        }
        if position > 0 {
            writeln!(out)?;
        }
        writeln!(
            out,
            "{}",
            screen.paint(HEADING, &fold("", &heading, screen.width))
        )?;
        for &panel in panels {
            for table in panel_tables(kernel, panel) {
                write_section(&table, screen, out)?;
            }
        }
    }
    Ok(())
}
