//! `kernels-cost GPMU PYTHON DIRECTORY`: `gpmu kernels` against pandas and DuckDB, on a kernel
//! trace of five million rows that is written into `DIRECTORY`.
//!
//! Each of the three is timed as a whole process and may use all cores. Each works out every
//! kernel's calls, total time and percentiles.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use gpmu_test_tools::{Speedup, best_of, run_once};

const ROWS: u64 = 5_000_000;
const KERNELS: u64 = 200;
const TARGET_PEAK_MIB: f64 = 300.0;

/// The columns of rocprofv3's kernel trace.
const HEADER: &str = "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,\
    Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,\
    VGPR_Count,Accum_VGPR_Count,SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,\
    Grid_Size_X,Grid_Size_Y,Grid_Size_Z";

/// Another way to get the same figures.
struct Competitor {
    name: &'static str,
    /// A Python program that takes the file, and prints the largest total time of a kernel.
    script: &'static str,
    /// gpmu should be at least this many times as fast.
    target: f64,
}

const PANDAS: Competitor = Competitor {
    name: "pandas",
    script: "
import sys, pandas
rows = pandas.read_csv(sys.argv[1], usecols=['Kernel_Name', 'Start_Timestamp', 'End_Timestamp'])
times = (rows.End_Timestamp - rows.Start_Timestamp).groupby(rows.Kernel_Name)
times.quantile([.5, .9, .99])
print(times.agg(['count', 'sum', 'min', 'max'])['sum'].max())
",
    target: 5.0,
};

const DUCKDB: Competitor = Competitor {
    name: "DuckDB",
    script: "
import sys, duckdb
duckdb.execute('set enable_progress_bar = false')
query = '''
    select sum(d), count(*), min(d), max(d), quantile_disc(d, [.5, .9, .99])
    from (select Kernel_Name, End_Timestamp - Start_Timestamp as d from read_csv(?))
    group by Kernel_Name order by 1 desc'''
print(duckdb.execute(query, sys.argv[1:]).fetchall()[0][0])
",
    target: 1.0,
};

/// Writes a kernel trace that is like one of PyTorch: long names, of which a few are frequent.
fn write_trace(file: &File) -> Result<()> {
    let mut out = BufWriter::new(file);
    let mut random = fastrand::Rng::with_seed(5);
    let mut end_ns: u64 = 1_550_151_853_029_637;
    writeln!(out, "\"{}\"", HEADER.replace(',', "\",\""))?;
    for id in 1..=ROWS {
        // The lower of two draws favours the low numbers, which are also the short kernels.
        let kernel = random.u64(..KERNELS).min(random.u64(..KERNELS));
        let start_ns = end_ns + random.u64(..3000);
        let grid = 256 * random.u32(1..4096);
        end_ns = start_ns + 2000 + random.u64(..=500 * kernel);
        let queue = 1 + id % 4;
        let vgprs = 8 + kernel % 16 * 8;
        let name = format!(
            "void at::native::elementwise_kernel_{kernel}<4, float, std::array<char*, 2ul> >\
             (int, float const*, float*)"
        );
        writeln!(
            out,
            "\"KERNEL_DISPATCH\",\"Agent 4\",{queue},1,834304,{id},{kernel},\"{name}\",{id},\
             {start_ns},{end_ns},0,0,{vgprs},0,32,256,1,1,{grid},1,1"
        )?;
    }
    out.flush()?;
    // Otherwise the kernel's write-back would take a core from whichever program runs first.
    file.sync_all()?;
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, python, directory] = &arguments[..] else {
        bail!("usage: kernels-cost GPMU PYTHON DIRECTORY");
    };
    let trace = tempfile::Builder::new()
        .suffix(".csv")
        .tempfile_in(directory)?;
    write_trace(trace.as_file())?;
    let megabytes = trace.as_file().metadata()?.len() / 1_000_000;
    println!("{ROWS} dispatches, {megabytes} MB of CSV");

    let mut our_command = Command::new(gpmu);
    our_command.args(["--format", "csv", "kernels"]);
    our_command.arg(trace.path());
    let ours = best_of(3, &mut our_command)?;
    println!(
        "  gpmu kernels: {:.2} s, {:.0} MiB (target {TARGET_PEAK_MIB})",
        ours.seconds, ours.peak_mib
    );
    let mut targets_met = ours.peak_mib < TARGET_PEAK_MIB;
    let our_top_kernel = ours.output.lines().nth(1).unwrap_or_default();

    for Competitor {
        name,
        script,
        target,
    } in [PANDAS, DUCKDB]
    {
        let mut their_command = Command::new(python);
        their_command.args(["-c", script]).arg(trace.path());
        let theirs = run_once(&mut their_command)?;
        let their_total = format!(",{},", theirs.output.trim());
        ensure!(
            our_top_kernel.contains(&their_total),
            "{name} gives a different total"
        );

        let speedup = Speedup::measure(|| {
            let their_seconds = run_once(&mut their_command)?.seconds;
            let our_seconds = run_once(&mut our_command)?.seconds;
            Ok(their_seconds / our_seconds)
        })?;
        println!(
            "  {name}: {:.2} s, {:.0} MiB; gpmu is {speedup} (target {target})",
            theirs.seconds, theirs.peak_mib
        );
        targets_met &= speedup.median >= target;
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
