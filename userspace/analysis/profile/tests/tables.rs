//! Checks that a table which lacks a column is refused, where reading it would give wrong figures.

#[test]
fn rows_of_counters_are_never_taken_for_dispatches() {
    let folder = gpmu_scratch::folder().unwrap();
    let path = folder.path().join("counter_collection.csv");
    for (column, cell) in [("Counter_Name", "SQ_WAVES"), ("Counter_Value", "64")] {
        let header = format!("Dispatch_Id,Kernel_Name,{column},Start_Timestamp,End_Timestamp\n");
        let row = format!("1,blur,{cell},5,9\n");
        std::fs::write(&path, header + &row.repeat(2)).unwrap();
        let error = gpmu_profile::open(&path).unwrap_err();
        let expected = "only one of Counter_Name and Counter_Value";
        assert!(error.why.contains(expected), "{error}");
    }
}
