//! The list of a job's GPUs, as Slurm writes it.

use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Result, bail};
use gpmu_fleet::Gpu;

use crate::usage::Usage;

/// Some GPUs and partitions, by their numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum GpuList {
    All,
    Only(Vec<RangeInclusive<usize>>),
}

impl FromStr for GpuList {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let items = text.split([',', ';', ' ']).map(str::trim);
        let ranges: Option<_> = items
            .filter(|item| !item.is_empty())
            .map(parse_range)
            .collect();
        ranges
            .map(Self::Only)
            .ok_or("give numbers and ranges, such as 0,4-7, or all")
    }
}

fn parse_range(text: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok()?..=last.parse().ok()?;
    (!range.is_empty()).then_some(range)
}

impl GpuList {
    /// Returns the numbers in the list, each of which must be that of one of `gpus`.
    pub(super) fn select(&self, gpus: &[Gpu]) -> Result<Vec<usize>> {
        let partitions = gpus.iter().flat_map(|gpu| &gpu.partitions);
        let known: Vec<usize> = partitions.map(|partition| partition.index).collect();
        let Self::Only(ranges) = self else {
            return Ok(known);
        };
        let mut selected = Vec::new();
        for number in ranges.iter().cloned().flatten() {
            if !known.contains(&number) {
                bail!(Usage(format!(
                    "there is no GPU {number}; 'gpmu telemetry' shows them"
                )));
            }
            selected.push(number);
        }
        Ok(selected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them() {
        let expected = Ok(GpuList::Only(vec![0..=0, 4..=7]));
        for text in ["0,4-7", " 0, 4-7\r\n", "0 4-7", "0;4-7,"] {
            assert_eq!(text.parse(), expected, "{text:?}");
        }
        assert_eq!("ALL".parse(), Ok(GpuList::All));
        for text in ["7-4", "-1", "one", "0-"] {
            assert!(text.parse::<GpuList>().is_err(), "{text:?}");
        }
    }
}
