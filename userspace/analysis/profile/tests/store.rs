//! A recording gives back each sample as it was, to `gpmu` and to plain SQL, and its summaries have
//! the totals of its polls.

use std::path::Path;

use fastrand::Rng;
use gpmu_metrics::Quality;
use gpmu_profile::sampled::PollQuery;
use gpmu_profile::store::Writer;
use gpmu_profile::{Device, Kind, Profile, QualityNote, Sample, Series, SeriesKey};

const SERIES: usize = 6;
/// The series before this one are counters, and the rest are sensors.
const FIRST_SENSOR: usize = 4;

fn empty_profile() -> Profile {
    let mut profile = Profile::default();
    let gpu = profile.add_gpu(Device::default());
    for index in 0..SERIES {
        let key = SeriesKey {
            gpu: Some(gpu),
            kind: if index < FIRST_SENSOR {
                Kind::Counter
            } else {
                Kind::Sensor
            },
            name: format!("series_{index}"),
            ..SeriesKey::default()
        };
        profile.series.push(Series {
            key,
            samples: Vec::new(),
        });
    }
    profile.doubts.push(QualityNote {
        quality: Quality::Scaled,
        reason: "multiplexed".into(),
    });
    profile
}

fn random_value(random: &mut Rng, index: usize) -> f64 {
    const ODD_VALUES: [f64; 7] = [-1.0, 0.1, -273.15, 5e-324, 1e-310, 1.7e308, 9.3e18];
    if index >= FIRST_SENSOR && random.bool() {
        return ODD_VALUES[random.usize(..ODD_VALUES.len())];
    }
    // The sums of counts stay exact.
    let bits = if index < FIRST_SENSOR { 40 } else { 63 };
    let width = random.u32(..=bits);
    random.u64(..1 << width) as f64
}

/// Writes a recording in several commits, and returns the samples of each series.
fn record(path: &Path, random: &mut Rng) -> Vec<Vec<Sample>> {
    let mut profile = empty_profile();
    let mut writer = Writer::create(path, false).unwrap();
    let mut written = vec![Vec::new(); SERIES];
    let mut end_ns = random.u64(1..1 << 50);
    for _ in 0..random.usize(1..8) {
        for _ in 0..random.usize(1..40) {
            let start_ns = end_ns;
            let longest_ns = 1 << random.u32(20..34);
            end_ns += random.u64(1..longest_ns);
            for (index, series) in profile.series.iter_mut().enumerate() {
                // Now and then a series misses a poll.
                if random.u8(..50) == 0 {
                    continue;
                }
                let is_scaled = index < FIRST_SENSOR && random.bool();
                let sample = Sample {
                    start_ns,
                    end_ns,
                    value: random_value(random, index),
                    lost_ns: u64::from(is_scaled) * random.u64(..end_ns - start_ns),
                    doubt: is_scaled.then_some(0),
                };
                series.samples.push(sample);
                written[index].push(sample);
            }
        }
        writer.append(&profile, &[]).unwrap();
        profile.clear_events();
    }
    writer.finish().unwrap();
    written
}

fn samples_by_sql(path: &Path, series: usize) -> Vec<Sample> {
    let database = rusqlite::Connection::open(path).unwrap();
    let sql = "SELECT end_ns, span_ns, value, lost_ns, doubt FROM samples WHERE series = ? \
        ORDER BY end_ns";
    let mut query = database.prepare(sql).unwrap();
    let rows = query.query_map([series as i64], |row| {
        let time = |column| row.get(column).map(i64::unsigned_abs);
        Ok(Sample {
            start_ns: time(0)? - time(1)?,
            end_ns: time(0)?,
            value: row.get(2)?,
            lost_ns: time(3)?,
            doubt: row.get(4)?,
        })
    });
    rows.unwrap().map(Result::unwrap).collect()
}

/// Returns the count of a series, and the time in which it was counted.
fn totals(samples: &[Sample]) -> (f64, u64) {
    let counted_ns = |sample: &Sample| sample.end_ns - sample.start_ns - sample.lost_ns;
    let count = samples.iter().map(|sample| sample.value).sum();
    (count, samples.iter().map(counted_ns).sum())
}

#[test]
fn every_reader_gets_what_was_written() {
    let mut random = Rng::with_seed(2);
    for _ in 0..30 {
        let folder = gpmu_scratch::folder().unwrap();
        let path = folder.path().join("a.gpmu");
        let written = record(&path, &mut random);

        let whole = gpmu_profile::open(&path).unwrap();
        let lazy = gpmu_profile::open_lazily(&path, Default::default()).unwrap();

        assert_eq!(whole.problems, [""; 0]);
        for (index, expected) in written.iter().enumerate() {
            assert_eq!(&whole.series[index].samples, expected);
            assert_eq!(&samples_by_sql(&path, index), expected);
        }
        for window_ns in [0, 250_000_000, 4_000_000_000, u64::MAX] {
            let query = PollQuery::default().merged_up_to(window_ns);
            let reader = lazy.series_reader(query, |_| true);
            for (index, expected) in written[..FIRST_SENSOR].iter().enumerate() {
                let merged = reader.samples(index);
                assert!(merged.len() <= expected.len());
                assert_eq!(totals(&merged), totals(expected), "window {window_ns}");
            }
        }
    }
}
