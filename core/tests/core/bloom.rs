//! The filter's promise: never a false negative, and false positives at or under the rate asked
//! for.

use std::fmt::Write;

use bitmill_core::Limits;
use bitmill_core::bloom::{Added, Blueprint, Filter, Hash, Parameters, add_all};

#[derive(Clone, Copy, Debug)]
enum Items {
    Sequential,
    Uuids,
    SharedPrefix,
}

const KINDS: [Items; 3] = [Items::Sequential, Items::Uuids, Items::SharedPrefix];
const RATES: [f64; 5] = [0.1, 0.01, 0.001, 0.0001, 0.00001];

impl Items {
    fn hashes(self, numbers: std::ops::Range<u64>) -> Vec<Hash> {
        let mut item = String::new();
        let hash = |number| {
            item.clear();
            let random = || fastrand::Rng::with_seed(number).u128(..);
            match self {
                Self::Sequential => write!(item, "{number}"),
                Self::Uuids => write!(
                    item,
                    "{:08x}-{:04x}-4{:03x}-{:016x}",
                    random() as u32,
                    random() >> 112,
                    number % 4096,
                    (random() >> 32) as u64
                ),
                Self::SharedPrefix => {
                    write!(item, "{}{number}", "https://example.com/a/long/path/".repeat(9))
                }
            }
            .unwrap();
            Hash::of(item.as_bytes())
        };
        numbers.map(hash).collect()
    }
}

fn empty_filter(parameters: Parameters) -> Vec<u8> {
    let blueprint = Blueprint::new(parameters, &Limits::NONE).unwrap();
    let mut value = vec![0; blueprint.size()];
    blueprint.write(&mut value);
    value
}

fn count_present(value: &[u8], hashes: &[Hash]) -> usize {
    let mut flags = vec![false; hashes.len()];
    Filter::open(value).unwrap().flag_present(hashes, &mut flags).unwrap();
    flags.iter().filter(|&&flag| flag).count()
}

/// Fills a filter to `growth` times its capacity, and returns its measured rate over the requested
/// one.
fn measure(parameters: Parameters, growth: u64, items: Items, absent: &[Hash]) -> f64 {
    let (mut value, total) = (empty_filter(parameters), parameters.capacity * growth);
    let mut offered = 0;
    while let wanted @ 1.. = total - Filter::open(&value).unwrap().items() {
        let batch = items.hashes(offered..offered + wanted.min(1 << 20));
        let outcomes = add_all(&mut value, &batch, &Limits::NONE).unwrap();
        assert!(
            outcomes.iter().all(|outcome| [Added::New, Added::Present].contains(outcome)),
            "{parameters:?}"
        );
        assert_eq!(count_present(&value, &batch), batch.len());
        offered += batch.len() as u64;
    }
    let earliest = items.hashes(0..offered.min(10_000));
    assert_eq!(count_present(&value, &earliest), earliest.len());

    let (found, allowed) =
        (count_present(&value, absent) as f64, absent.len() as f64 * parameters.error);
    assert!(
        found <= allowed + 4.0 * allowed.sqrt(),
        "{found} false positives for {allowed}: {parameters:?} x{growth} {items:?}"
    );
    // The bits give the rate without sampling error.
    let exact = Filter::open(&value).unwrap().fill().unwrap().error_rate;
    assert!(
        exact <= parameters.error * 1.02,
        "the bits give {exact}: {parameters:?} x{growth} {items:?}"
    );
    found / allowed
}

fn sweep(capacities: &[u64], most_items: u64, trials: impl Fn(f64) -> u64) {
    for items in KINDS {
        let absent = items.hashes(1 << 40..(1 << 40) + trials(RATES[4]));
        for (error, &capacity) in
            RATES.iter().flat_map(|&error| capacities.iter().map(move |capacity| (error, capacity)))
        {
            let shapes = [(0, 1), (2, 1), (2, 10), (2, 100), (1, 100)];
            let affordable = shapes.into_iter().filter(|&(expansion, growth)| {
                capacity * growth <= most_items && (expansion != 1 || capacity <= 100)
            });
            let ratios = affordable.map(|(expansion, growth)| {
                let absent =
                    &absent[..trials(error) as usize / if expansion == 1 { 10 } else { 1 }];
                format!(
                    "{:.2}",
                    measure(Parameters { error, capacity, expansion }, growth, items, absent)
                )
            });
            println!(
                "{items:?} error {error} capacity {capacity}: measured/requested {:?}",
                ratios.collect::<Vec<_>>()
            );
        }
    }
}

#[test]
fn false_positives_stay_under_the_rate() {
    sweep(&[1, 4, 100, 5000], 50_000, |error| ((30.0 / error) as u64).min(30_000));
}

#[test]
fn long_false_positives_stay_under_the_rate() {
    sweep(&[1, 100, 10_000, 1_000_000], 10_000_000, |error| {
        ((400.0 / error) as u64).min(2_000_000)
    });
    let absent = Items::Sequential.hashes(1 << 40..(1 << 40) + 10_000_000);
    for (error, expansion, growth) in [(0.1, 0, 1), (0.001, 0, 1), (0.00001, 0, 1), (0.01, 2, 10)] {
        let ratio = measure(
            Parameters { error, capacity: 10_000_000, expansion },
            growth,
            Items::Sequential,
            &absent,
        );
        println!("error {error} capacity 10000000 x{growth}: measured/requested {ratio:.2}");
    }
}

#[test]
fn the_largest_filter_is_probed_evenly() {
    let parameters = Parameters { error: 1e-6, capacity: 1 << 30, expansion: 0 };
    let refusal = Blueprint::new(parameters, &Limits::NONE).unwrap_err().to_string();
    let capacity = refusal.split(' ').rev().nth(2).unwrap().parse().unwrap();
    assert!(
        Blueprint::new(Parameters { capacity: capacity + 10, ..parameters }, &Limits::NONE)
            .is_err()
    );
    let mut value = empty_filter(Parameters { capacity, ..parameters });
    assert!(value.len() > (512 << 20) - 4096);

    add_all(&mut value, &Items::Sequential.hashes(0..100_000), &Limits::NONE).unwrap();
    let blocks = value[55..].as_chunks::<64>().0;
    let used: Vec<_> = blocks
        .chunks(blocks.len().div_ceil(16))
        .map(|part| part.iter().filter(|block| block[..62] != [0; 62]).count())
        .collect();
    assert!(used.iter().all(|&count| count.abs_diff(used[0]) < used[0] / 15), "{used:?}");
}

#[test]
fn the_smallest_rate_and_the_most_layers_work() {
    let mut value = empty_filter(Parameters { error: 1e-15, capacity: 1, expansion: 1 });
    let hashes = Items::Sequential.hashes(0..1030);
    let outcomes = add_all(&mut value, &hashes, &Limits::NONE).unwrap();
    assert_eq!(outcomes.to_vec(), [vec![Added::New; 1024], vec![Added::CannotGrow; 6]].concat());
    assert_eq!(count_present(&value, &hashes), 1024);
    assert!(Filter::open(&value).unwrap().fill().unwrap().error_rate <= 1e-15);
}
