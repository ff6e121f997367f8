//! Checks the parser of `gpu_metrics` against the layouts of the kernel's structures, and against
//! real tables.

use gpmu_corpus::Corpus;
use gpmu_telemetry::table::{Field, Table, fixed_layout, partition_stride};

/// Parses a revision such as `1.3`. The corpus also has rows that are not for a whole table.
fn parse_revision(name: &str) -> Option<(u8, u8)> {
    match name.as_bytes() {
        &[format, _, content] => Some((format - b'0', content - b'0')),
        _ => None,
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_member_of_every_revision_is_where_the_compiler_puts_it() {
    let rows = Corpus::open().csv("counters/sysfs/gpu_metrics/layouts.csv");
    let mut revisions: Vec<(u8, u8)> = rows
        .iter()
        .filter_map(|row| parse_revision(&row["revision"]))
        .collect();
    revisions.dedup();
    assert_eq!(revisions.len(), 15);

    for revision in revisions {
        for member in fixed_layout(revision).unwrap() {
            let context = format!("{:?} in {revision:?}", member.field);
            let offset = member.offset.to_string();
            let row = rows
                .iter()
                .filter(|row| parse_revision(&row["revision"]) == Some(revision))
                .find(|row| row["offset"] == offset)
                .expect(&context);
            let name = row["field"].as_str();
            assert!(member.field.names().contains(&name), "{context}");

            let size: usize = row["element_size"].parse().unwrap();
            let count: usize = row["count"].parse().unwrap();
            match member.field {
                // The kernel has an array of structures here, with one for each partition.
                Field::XccBusy => assert_eq!(Some(size), partition_stride(revision), "{context}"),
                // The kernel has a separate member for each element of these.
                Field::PowerResidency | Field::ThermalResidency => {
                    assert_eq!([size, count], [member.size, 1], "{context}");
                }
                _ => assert_eq!([size, count], [member.size, member.count], "{context}"),
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_tables_give_their_expected_values() {
    let corpus = Corpus::open();
    let expected_by_file = corpus.json("counters/expected/gpu_metrics.json");
    let mut compared = 0;
    for (file, values) in expected_by_file.as_object().unwrap() {
        let path = corpus.path(&format!("counters/sysfs/gpu_metrics/{file}"));
        let bytes = std::fs::read(path).unwrap();
        let table = Table::parse(&bytes).unwrap();
        for member in fixed_layout(table.revision).unwrap() {
            let field = member.field;
            // This field has several members, so its name does not tell which value comes first.
            if field == Field::ThermalResidency {
                continue;
            }
            let mut names = field.names().iter();
            let raw = names.find_map(|name| values[name].as_u64()).unwrap();
            let all_ones = u64::MAX >> (64 - 8 * member.size);
            let expected = (raw != all_ones).then_some(raw);
            assert_eq!(table.all(field).next(), expected, "{file}: {field:?}");
            compared += 1;
        }
    }
    assert!(compared > 60);
}

/// Encodes an attribute of revision 1.9, whose values have `SIZE` bytes each.
fn attribute<const SIZE: usize>(id: u64, values: &[u64]) -> Vec<u8> {
    let unsigned_type = 2 * u64::from(SIZE.ilog2());
    let tag = (unsigned_type << 20) | (id << 10) | values.len() as u64;
    let mut bytes = tag.to_le_bytes().to_vec();
    for value in values {
        bytes.extend(&value.to_le_bytes()[..SIZE]);
    }
    bytes
}

#[test]
fn revision_1_9_is_read_by_its_tags() {
    let attributes = [
        attribute::<2>(0, &[71]),                // the hotspot
        attribute::<1>(999, &[1, 2, 3]),         // an unknown attribute
        attribute::<8>(7, &[65536]),             // the energy
        attribute::<2>(33, &[100, 200, 0xffff]), // three shader clocks, of which one is absent
        attribute::<4>(40, &[10, 90]),           // the busy shares of two XCCs
    ];
    let mut bytes = vec![0, 0, 1, 9];
    bytes.extend((attributes.len() as u32).to_le_bytes());
    bytes.extend(attributes.concat());
    bytes[0] = bytes.len() as u8;

    let table = Table::parse(&bytes).unwrap();
    assert_eq!(table.get(Field::Hotspot), Some(71.0));
    assert_eq!(table.get(Field::Energy), Some(65536.0));
    assert_eq!(table.get(Field::GfxClock), Some(150.0));
    assert_eq!(table.get(Field::Edge), None);
    assert_eq!(table.partition_busy(1, 2), Some(90.0));
}

#[test]
fn random_bytes_cause_no_panic() {
    let mut random = fastrand::Rng::with_seed(9);
    let mut tables_with_a_value = 0;
    for _ in 0..20_000 {
        let mut bytes = vec![255, 0, random.u8(1..4), random.u8(..11)];
        for _ in 0..random.usize(..300) {
            // The shift favours small numbers, which make plausible counts and tags.
            bytes.push(random.u8(..) >> random.u8(..8));
        }
        bytes.truncate(random.usize(..400));
        let Ok(table) = Table::parse(&bytes) else {
            continue;
        };
        let power = table.get(Field::Power);
        let busy = table.partition_busy(random.usize(..8), random.usize(..9));
        if power.is_some() || busy.is_some() {
            tables_with_a_value += 1;
        }
    }
    assert!(tables_with_a_value > 1000);
}
