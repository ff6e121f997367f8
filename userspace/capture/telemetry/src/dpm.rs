//! Reads the `pp_dpm_*` files, which list the levels of a clock or a link and star the present one:
//!
//! ```text
//! 0: 2.5GT/s, x1 81Mhz
//! 1: 8.0GT/s, x8 619Mhz *
//! ```

use crate::quantity::Quantity;
use crate::sensors::Sensors;
use crate::sysfs::DeviceFiles;

/// Returns what follows the number of the starred level.
fn starred_level(text: &str) -> Option<&str> {
    let line = text.lines().find(|line| line.contains('*'))?;
    let (_number, level) = line.split_once(':')?;
    Some(level)
}

/// Returns the present frequency in a file such as `pp_dpm_sclk`.
pub(crate) fn clock_mhz(files: &mut DeviceFiles<'_>, name: &str) -> Option<f64> {
    let text = files.text(name)?;
    let (mhz, _) = starred_level(&text)?.split_once("mhz")?;
    mhz.trim().parse().ok()
}

/// Corrects the speed and the width of the PCIe link with `pp_dpm_pcie`.
///
/// On a card with a PCIe switch, the device's `current_link_*` files describe the link to that
/// switch, which is always at its fastest. The starred level is that of the link to the host.
pub(crate) fn read_host_link(files: &mut DeviceFiles<'_>, sensors: &mut Sensors) {
    let Some(text) = files.text("pp_dpm_pcie") else {
        return;
    };
    let Some((speed, lanes)) = starred_level(&text).and_then(split_link_level) else {
        return;
    };
    for (quantity, text) in [(Quantity::PcieSpeed, speed), (Quantity::PcieLanes, lanes)] {
        let Ok(level) = text.trim().parse::<f64>() else {
            return;
        };
        // Without a switch, a level can promise more than the slot has, so the lower value counts.
        let lower = sensors.get(quantity).map_or(level, |link| link.min(level));
        sensors.prefer(quantity, Some(lower));
    }
}

/// Splits `8.0gt/s, x8 619mhz` into `8.0` and `8`.
fn split_link_level(level: &str) -> Option<(&str, &str)> {
    let (speed, rest) = level.split_once("gt/s")?;
    let (_, rest) = rest.split_once('x')?;
    let lanes = rest
        .split(|character: char| !character.is_ascii_digit())
        .next()?;
    Some((speed, lanes))
}
