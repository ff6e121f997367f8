//! kernels-cost GPMU PYTHON DIRECTORY: `gpmu kernels` against pandas and DuckDB, on five million rows.
//!
//! Each is a whole process, may use all cores, and gives each kernel's calls, total and percentiles.

use std::io::{BufWriter, Write};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use gpmu_test_tools::{Ratio, best_of};

const ROWS: u64 = 5_000_000;
const HEADER: &str = "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,\
    End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,\
    Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";
const PANDAS: &str = "import sys, pandas
rows = pandas.read_csv(sys.argv[1], usecols=['Kernel_Name', 'Start_Timestamp', 'End_Timestamp'])
times = (rows.End_Timestamp - rows.Start_Timestamp).groupby(rows.Kernel_Name)
times.quantile([.5, .9, .99])
print(times.agg(['count', 'sum', 'min', 'max'])['sum'].max())";
const DUCKDB: &str = "import sys, duckdb
duckdb.execute('set enable_progress_bar = false')
print(duckdb.execute('select sum(d), count(*), min(d), max(d), quantile_disc(d, [.5, .9, .99]) from '
  '(select Kernel_Name, End_Timestamp - Start_Timestamp as d from read_csv(?)) group by Kernel_Name order by 1 desc', sys.argv[1:]).fetchall()[0][0])";

fn main() -> Result<()> {
    let [_, gpmu, python, directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("name gpmu, python and a directory")
    };
    let file = tempfile::Builder::new()
        .suffix(".csv")
        .tempfile_in(directory)?;
    let (mut out, mut random, mut time) = (
        BufWriter::new(file.as_file()),
        fastrand::Rng::with_seed(5),
        1_550_151_853_029_637u64,
    );
    writeln!(out, "\"{}\"", HEADER.replace(',', "\",\""))?;
    for id in 1..=ROWS {
        let (kernel, start, grid) = (
            random.u64(..200).min(random.u64(..200)),
            time + random.u64(..3000),
            256 * random.u32(1..4096),
        );
        time = start + 2000 + random.u64(..=500 * kernel);
        let name = format!(
            "void at::native::elementwise_kernel_{kernel}<4, float, std::array<char*, 2ul> >(int, float const*, float*)"
        );
        writeln!(
            out,
            "\"KERNEL_DISPATCH\",\"Agent 4\",{},1,834304,{id},{kernel},\"{name}\",{id},{start},{time},0,0,{},0,32,256,1,1,{grid},1,1",
            1 + id % 4,
            8 + kernel % 16 * 8
        )?;
    }
    out.flush()?;
    // Writing it back would take a core from whichever program runs first.
    file.as_file().sync_all()?;
    let mut kernels = Command::new(gpmu);
    let ours = best_of(
        3,
        kernels
            .args(["--format", "csv", "kernels"])
            .arg(file.path()),
    )?;
    println!(
        "{ROWS} dispatches, {} MB of CSV",
        file.as_file().metadata()?.len() / 1_000_000
    );
    println!(
        "  gpmu kernels: {:.2} s, {:.0} MiB (target 300)",
        ours.seconds, ours.peak_mib
    );
    let mut met = ours.peak_mib < 300.0;
    for (name, script, target) in [("pandas", PANDAS, 5.0), ("DuckDB", DUCKDB, 1.0)] {
        let mut other = Command::new(python);
        let theirs = best_of(1, other.args(["-c", script]).arg(file.path()))?;
        ensure!(
            ours.output
                .lines()
                .nth(1)
                .is_some_and(|top| top.contains(&format!(",{},", theirs.output.trim()))),
            "{name} has another total"
        );
        let ratio = Ratio::in_turns(|| {
            Ok(best_of(1, &mut other)?.seconds / best_of(1, &mut kernels)?.seconds)
        })?;
        println!(
            "  {name}: {:.2} s, {:.0} MiB; gpmu is {ratio} (target {target})",
            theirs.seconds, theirs.peak_mib
        );
        met &= ratio.median() >= target;
    }
    ensure!(met, "a target was missed");
    Ok(())
}
