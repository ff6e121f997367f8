//! Reads the tables of a recording that its events refer to, a row at a time.

use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_metrics::{Gpu, Quality};
use rusqlite::{Result, Row};

use super::columns::{optional_reference, or_zero, reference, text};
use crate::calls::{Api, HostFunction};
use crate::model::{Counter, Device, KernelTotal, Launch, Name};
use crate::profile::Profile;
use crate::series::{Kind, QualityNote, SeriesKey};

pub(super) fn read_fact(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.about.insert(row.get("key")?, row.get("value")?);
    Ok(())
}

pub(super) fn read_problem(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.problem(text(row, "text")?);
    Ok(())
}

pub(super) fn read_gpu(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.gpus.push(Device {
        name: row.get("name")?,
        product: row.get("product")?,
        gpu: Gpu::new(&text(row, "arch")?),
    });
    Ok(())
}

pub(super) fn read_constant(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let gpu: usize = reference(row, "gpu", profile.gpus.len())?;
    let name = text(row, "name")?;
    let value = row.get("value")?;
    let source = text(row, "source")?;
    profile.gpus[gpu].gpu.set(&name, value, &source);
    Ok(())
}

pub(super) fn read_name(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.names.add(&text(row, "text")?);
    Ok(())
}

pub(super) fn read_launch(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.launches.push(Launch {
        name: Name(reference(row, "name", profile.names.count())?),
        gpu: reference(row, "gpu", profile.gpus.len())?,
        queue: or_zero(row, "queue")?,
        pid: or_zero(row, "pid")?,
        tid: or_zero(row, "tid")?,
        workgroup: [
            or_zero(row, "workgroup_x")?,
            or_zero(row, "workgroup_y")?,
            or_zero(row, "workgroup_z")?,
        ],
        lds_bytes: row.get("lds_bytes")?,
        scratch_bytes: row.get("scratch_bytes")?,
        vgpr: row.get("vgpr")?,
        agpr: row.get("agpr")?,
        sgpr: row.get("sgpr")?,
        wave: row.get("wave")?,
    });
    Ok(())
}

pub(super) fn read_function(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let names = profile.names.count();
    profile.functions.push(HostFunction {
        api: Api::from_prefix(&text(row, "api")?),
        name: Name(reference(row, "name", names)?),
        inputs: optional_reference(row, "inputs", names)?.map(Name),
        pid: or_zero(row, "pid")?,
        tid: or_zero(row, "tid")?,
    });
    Ok(())
}

pub(super) fn read_kernel_total(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let calls: u64 = row.get("calls")?;
    profile.kernel_totals.push(KernelTotal {
        name: Name(reference(row, "name", profile.names.count())?),
        calls: calls.max(1),
        total_ns: row.get("total_ns")?,
        min_ns: row.get("min_ns")?,
        max_ns: row.get("max_ns")?,
        stddev_ns: row.get("stddev_ns")?,
    });
    Ok(())
}

pub(super) fn read_counter(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    profile.counters.push(Counter {
        name: row.get("name")?,
        pass: row.get("pass")?,
    });
    Ok(())
}

pub(super) fn read_series(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let gpu = optional_reference(row, "gpu", profile.gpus.len())?;
    let kind_name = text(row, "kind")?;
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == kind_name);
    profile.add_series(&SeriesKey {
        gpu,
        kind: kind.unwrap_or(Kind::Derived),
        name: row.get("name")?,
        pass: row.get("pass")?,
        place: SeriesKey::parse_place(&text(row, "place")?),
        instances: row.get("instances")?,
    });
    Ok(())
}

pub(super) fn read_quality_note(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let status = text(row, "status")?;
    let quality = Quality::ALL
        .into_iter()
        .find(|quality| quality.name() == status);
    profile.doubts.push(QualityNote {
        quality: quality.unwrap_or(Quality::Suspect),
        reason: row.get("reason")?,
    });
    Ok(())
}

pub(super) fn read_code_object(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let origin = text(row, "origin")?;
    let elf: Vec<u8> = row.get("elf")?;
    match CodeObject::from_bytes(&origin, &elf) {
        Ok(object) => {
            profile.add_code(object);
        }
        Err(why) => profile.problem(why),
    }
    Ok(())
}

/// Restores what was known of a kernel beyond its ELF file, such as the LDS that Triton sets.
pub(super) fn read_compiled_kernel(profile: &mut Profile, row: &Row<'_>) -> Result<()> {
    let checksum = text(row, "sha256")?;
    let symbol = text(row, "symbol")?;
    let mut objects = profile.code.iter_mut();
    let Some(object) = objects.find(|object| object.checksum == checksum) else {
        return Ok(());
    };
    let object = Arc::make_mut(object);
    object.chip = row.get("arch")?;
    let mut kernels = object.kernels.iter_mut();
    if let Some(kernel) = kernels.find(|kernel| kernel.symbol == symbol) {
        kernel.resources.workgroup = row.get("workgroup")?;
        kernel.resources.lds_bytes = row.get("lds_bytes")?;
        kernel.scratch_bytes = row.get("scratch_bytes")?;
    }
    Ok(())
}
