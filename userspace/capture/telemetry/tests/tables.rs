//! `gpu_metrics`, against the layouts of the kernel's structures and against real tables.

use gpmu_corpus::Corpus;
use gpmu_telemetry::table::{Field, Table, layout, partition_stride};

#[test]
#[ignore = "needs the corpus"]
fn every_member_of_every_revision_is_where_the_compiler_puts_it() {
    let rows = Corpus::open().csv("counters/sysfs/gpu_metrics/layouts.csv");
    let mut revisions: Vec<&str> = rows
        .iter()
        .map(|row| row["revision"].as_str())
        .filter(|name| name.len() == 3)
        .collect();
    revisions.dedup();
    assert_eq!(revisions.len(), 15);
    for name in revisions {
        let revision = (name.as_bytes()[0] - b'0', name.as_bytes()[2] - b'0');
        for (field, offset, size, count) in layout(revision).unwrap() {
            let row = rows
                .iter()
                .find(|row| row["revision"] == name && row["offset"] == offset.to_string());
            let row = row
                .filter(|row| field.names().contains(&row["field"].as_str()))
                .unwrap_or_else(|| panic!("{field:?} in {name}"));
            let shape = [&row["element_size"], &row["count"]]
                .map(|number| number.parse::<usize>().unwrap());
            match field {
                Field::XccBusy => assert_eq!(Some(shape[0]), partition_stride(revision)),
                Field::PowerResidency | Field::ThermalResidency => assert_eq!(shape, [size, 1]),
                _ => assert_eq!(shape, [size, count], "{field:?} in {name}"),
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_tables_give_their_expected_values() {
    let corpus = Corpus::open();
    let expected = corpus.json("counters/expected/gpu_metrics.json");
    let mut compared = 0;
    for (file, values) in expected.as_object().unwrap() {
        let bytes =
            std::fs::read(corpus.path(&format!("counters/sysfs/gpu_metrics/{file}"))).unwrap();
        let table = Table::new(&bytes).unwrap();
        for (field, _, size, _) in layout(table.revision)
            .unwrap()
            .into_iter()
            .filter(|member| member.0 != Field::ThermalResidency)
        {
            let raw = field
                .names()
                .iter()
                .find_map(|name| values[name].as_u64())
                .unwrap();
            assert_eq!(
                table.all(field).next(),
                Some(raw).filter(|&raw| raw != u64::MAX >> (64 - 8 * size)),
                "{file}: {field:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 60);
}

#[test]
fn revision_1_9_is_read_by_its_tags() {
    let attribute = |kind: u64, id: u64, count: u64, values: &[u8]| {
        [&((kind << 20) | (id << 10) | count).to_le_bytes(), values].concat()
    };
    let body = [
        attribute(2, 0, 1, &[71, 0]),
        attribute(0, 999, 3, &[1, 2, 3]),
        attribute(6, 7, 1, &65536u64.to_le_bytes()),
        attribute(2, 33, 3, &[100, 0, 200, 0, 255, 255]),
        attribute(4, 40, 2, &[10, 0, 0, 0, 90, 0, 0, 0]),
    ];
    let mut bytes = [&[0, 0, 1, 9, 5, 0, 0, 0][..], &body.concat()].concat();
    bytes[0] = bytes.len() as u8;
    let table = Table::new(&bytes).unwrap();
    assert_eq!(
        [Field::Hotspot, Field::Energy, Field::GfxClock, Field::Edge].map(|field| table.get(field)),
        [Some(71.0), Some(65536.0), Some(150.0), None]
    );
    assert_eq!(table.partition_busy(1, 2), Some(90.0));
}

#[test]
fn no_bytes_make_it_panic() {
    let (mut random, mut read) = (fastrand::Rng::with_seed(9), 0);
    for _ in 0..20_000 {
        let mut bytes = vec![255, 0, random.u8(1..4), random.u8(..11)];
        bytes.extend((0..random.usize(..300)).map(|_| random.u8(..) >> random.u8(..8)));
        bytes.truncate(random.usize(..400));
        if let Ok(table) = Table::new(&bytes) {
            read += usize::from(
                table
                    .get(Field::Power)
                    .or(table.partition_busy(random.usize(..8), random.usize(..9)))
                    .is_some(),
            );
        }
    }
    assert!(read > 1000);
}
