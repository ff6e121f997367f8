//! Both expression languages, and event strings.

use gpmu_collect::select::Selected;
use gpmu_collect::{Pmu, syntax};
use gpmu_metrics::sheet::Sheet;
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Count, Gpu, Library};
use pmu_core::protocol::PmuName;
use pmu_core::topology::Level;

use crate::machine::devices;
use crate::texts;

fn tensor(shape: [usize; 6]) -> Tensor {
    Tensor::from_fn(shape, |index| index.iter().sum::<usize>() as f64).expect("it is small")
}

/// An error must be fit to show.
fn is_ok<T>(result: Result<T, gpmu_metrics::Error>) -> bool {
    result
        .inspect_err(|error| _ = (error.to_string(), error.excerpt()))
        .is_ok()
}

/// An expression, or a file of definitions.
pub(crate) fn metrics(bytes: &[u8]) -> bool {
    let (text, gpu, mut library) = (
        String::from_utf8_lossy(bytes),
        Gpu::new("gfx1201"),
        Library::default(),
    );
    is_ok(library.load("file", &text));
    let evaluate = |metric: &str| {
        is_ok(library.compile(metric, &gpu).map(|formula| {
            let counts = formula
                .inputs()
                .iter()
                .map(|_| Count::instances(tensor([1, 2, 2, 2, 1, 1])));
            let outcome = formula.evaluate(&counts.collect::<Vec<_>>(), &gpu);
            assert!(
                outcome
                    .values
                    .elements()
                    .all(|(_, value)| !value.is_infinite())
            );
        }))
    };
    library.firmware_warnings(&gpu);
    let names = library
        .loaded_names()
        .into_iter()
        .take(8)
        .chain(gpmu_metrics::split_list(&text).take(8));
    names.filter(|metric| evaluate(metric)).count() > 0
}

pub(crate) fn metric_seeds() -> Vec<Vec<u8>> {
    texts(&[
        "a=100*reduce(select(SQ_WAVES,[DIMENSION_SHADER_ENGINE=[0,1]]),sum)/(reduce(GRBM_COUNT,max)-1.5e3),l2_hit_percent",
        "reduce(accumulate(SQ_INST_LEVEL_LDS,HIGH_RES),avr,[DIMENSION_WGP])/duration_s",
        "rocprofiler-sdk:\n  counters:\n    - name: A\n      definitions:\n        - architectures: [gfx1201]\n          expression: B*2\n    - name: B\n      definitions:\n        - architectures: [gfx12, gfx1201]\n          block: SQ\n          event: 4\n",
        "A:\n  architectures:\n    gfx12/gfx1201:\n      expression: reduce(SQ_WAVES,min)\n  description: a\n",
        "<gfx12>\n<metric name=\"A\" block=SQ event=4 descr=\"a\"></metric>\n</gfx12>\n<gfx1201 base=\"gfx12\">\n<metric name=B expr=sum(A,4)/2></metric>\n</gfx1201>\n",
    ])
}

pub(crate) fn sheet(bytes: &[u8]) -> bool {
    let counters = [
        ("SQ_A".into(), tensor([2, 2, 1, 1, 3, 4])),
        ("T:1".into(), tensor([1, 1, 1, 1, 1, 4])),
    ];
    let mut sheet = Sheet::new(&counters);
    let is_defined = is_ok(sheet.define("file", &String::from_utf8_lossy(bytes)));
    let names: Vec<_> = sheet
        .definitions()
        .iter()
        .map(|definition| definition.name.clone())
        .collect();
    names.iter().filter(|name| is_ok(sheet.value(name))).count() > 0 && is_defined
}

pub(crate) fn sheet_seeds() -> Vec<Vec<u8>> {
    texts(&[
        "_c := max[select[select[A, 0, axis=XCC], 0:2:1, axis=SE], axis=CU] + 0.001 # a\nB% := 100 * sum[A, axis=[XCC,SE]] / _c",
        "x := T:1 <= mean[A] | min(A, 2, -linear(4)) == 1 & min[A] > 3",
        "x := delta[remove[T:1, -1]] * linear(2)",
    ])
}

pub(crate) fn events(bytes: &[u8]) -> bool {
    let Ok(groups) = syntax::parse(&String::from_utf8_lossy(bytes)) else {
        return false;
    };
    let pmus: Vec<_> = (0..)
        .zip(devices())
        .map(|(index, device)| Pmu {
            name: PmuName(index),
            device,
        })
        .collect();
    let by = Level::ALL.get(bytes.len() % 8).copied();
    let _ = Selected::new(&groups, &pmus, by).map_err(|error| error.to_string());
    true
}

pub(crate) fn event_seeds() -> Vec<Vec<u8>> {
    texts(&[
        "{gl2c_hit,amdgpu_pmu/gl2c_miss,sa=1,name=a/}:D,sq_waves,se=1,by_se,block=SQ,select=4,accumulate=1",
        "amdgpu_pmu_1/config=30,config1=0x0100/,amdgpu_pmu*/ta_busy,xcc=1,cu=9,aggregate/D,tcc_hit/inst=3/",
    ])
}
