//! The released interface gives what it gave when it was released.
#![allow(deprecated)]

use gpmu_metrics::sheet::Sheet;
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Count, Gpu, Library, Outcome, Quality};

/// Evaluates `sq_waves` from a total of 5 with this status.
fn waves(quality: Quality, reason: Option<&str>) -> Outcome {
    let gpu = Gpu::new("gfx1201");
    let count = Count {
        quality,
        reason: reason.map(String::from),
        ..Count::total(5.0, None)
    };
    let formula = Library::default().compile("sq_waves", &gpu).unwrap();
    formula.evaluate(&[count], &gpu)
}

#[test]
fn the_reason_of_a_count_reaches_the_outcome_as_it_is() {
    for reason in [Some("any text"), Some("the GPU was reset"), None] {
        let outcome = waves(Quality::Scaled, reason);
        assert_eq!(outcome.values.scalar(), Some(5.0));
        assert_eq!(outcome.quality, Quality::Scaled);
        assert_eq!(outcome.reason.as_deref(), reason);
        assert_eq!(outcome.missing, None);
    }
    let outcome = waves(Quality::Unavailable, None);
    assert_eq!(outcome.values.scalar(), None);
    assert_eq!(outcome.reason.as_deref(), Some("no reason is known"));
    assert_eq!(outcome.missing, outcome.reason);
}

#[test]
fn a_sheet_evaluates_definitions() {
    let counters = [("A".to_owned(), Tensor::from_fn([1; 6], |_| 2.0).unwrap())];
    let mut sheet = Sheet::new(&counters);
    sheet.define("file", "x := A + 1").unwrap();
    assert_eq!(sheet.value("x").unwrap().scalar(), Some(3.0));
}
