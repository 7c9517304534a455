//! The filter's promise: never a false negative, and false positives at or under the rate asked
//! for.

use std::fmt::Write;

use bitmill_core::bloom::{
    ALTERED_BLOCK, Added, Additions, Blueprint, Filter, Item, Parameters, add_all, add_if_room,
};
use bitmill_core::{Error, Limits};

use crate::for_seeds;

#[derive(Clone, Copy, Debug)]
enum Items {
    Sequential,
    Uuids,
    SharedPrefix,
}

const KINDS: [Items; 3] = [Items::Sequential, Items::Uuids, Items::SharedPrefix];
const RATES: [f64; 5] = [0.1, 0.01, 0.001, 0.0001, 0.00001];

impl Items {
    fn named(self, numbers: std::ops::Range<u64>) -> Vec<String> {
        let name = |number| {
            let mut item = String::new();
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
            item
        };
        numbers.map(name).collect()
    }
}

pub fn hashed(names: &[String]) -> Vec<Item<'_>> {
    names.iter().map(|name| Item::new(name.as_bytes())).collect()
}

fn empty_filter(parameters: Parameters) -> Vec<u8> {
    let blueprint = Blueprint::new(parameters, &Limits::NONE).unwrap();
    let mut value = vec![0; blueprint.size()];
    blueprint.write(&mut value);
    value
}

pub fn count_present(value: &[u8], items: &[Item]) -> usize {
    let mut flags = vec![false; items.len()];
    Filter::open(value).unwrap().flag_present(items, &mut flags).unwrap();
    flags.iter().filter(|&&flag| flag).count()
}

/// Fills a filter to `growth` times its capacity, and returns its measured rate over the requested
/// one.
fn measure(parameters: Parameters, growth: u64, items: Items, absent: &[Item]) -> f64 {
    let (mut value, total) = (empty_filter(parameters), parameters.capacity * growth);
    let mut offered = 0;
    while let wanted @ 1.. = total - Filter::open(&value).unwrap().items() {
        let names = items.named(offered..offered + wanted.min(1 << 20));
        let batch = hashed(&names);
        let outcomes = add_all(&mut value, &batch, &Limits::NONE).unwrap().outcomes;
        assert!(
            outcomes.iter().all(|outcome| [Added::New, Added::Present].contains(outcome)),
            "{parameters:?}"
        );
        assert_eq!(count_present(&value, &batch), batch.len());
        offered += batch.len() as u64;
    }
    let earliest = items.named(0..offered.min(10_000));
    assert_eq!(count_present(&value, &hashed(&earliest)), earliest.len());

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
        let absent = items.named(1 << 40..(1 << 40) + trials(RATES[4]));
        let absent = hashed(&absent);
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
    let absent = Items::Sequential.named(1 << 40..(1 << 40) + 10_000_000);
    let absent = hashed(&absent);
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

    add_all(&mut value, &hashed(&Items::Sequential.named(0..100_000)), &Limits::NONE).unwrap();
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
    let names = Items::Sequential.named(0..1030);
    let items = hashed(&names);
    let Additions { outcomes, obstacle } = add_all(&mut value, &items, &Limits::NONE).unwrap();
    assert!(obstacle.unwrap().to_string().contains("it has 1024 sub-filters"));
    assert_eq!(outcomes.to_vec(), [vec![Added::New; 1024], vec![Added::CannotGrow; 6]].concat());
    assert_eq!(count_present(&value, &items), 1024);
    assert!(Filter::open(&value).unwrap().fill().unwrap().error_rate <= 1e-15);
}

/// A replica gets the items in other batches than its primary did.
#[test]
fn batches_give_what_single_items_give() {
    for_seeds(150, |rng| {
        let parameters = Parameters {
            error: rng.choice([0.25, 0.01, 1e-4, 1e-12]).unwrap(),
            capacity: rng.choice([1, 7, 64, 65, 300]).unwrap(),
            expansion: rng.u16(0..4),
        };
        let limits = Limits { value_len: rng.usize(3000..20_000), ..Limits::NONE };
        let names: Vec<_> = (0..rng.usize(1..700)).map(|_| rng.u16(..500).to_string()).collect();
        let (items, mut together) = (hashed(&names), empty_filter(parameters));
        add_all(&mut together, &items[..items.len() / 3], &limits).unwrap();
        if rng.bool() {
            together[55 + rng.usize(..64)] ^= 1 << rng.u8(..8);
        }

        let (mut singly, mut expected) = (together.clone(), Vec::new());
        for item in items.chunks(1) {
            match add_if_room(&mut singly, item[0], &limits).unwrap() {
                Some(outcome) => expected.push(outcome),
                None => expected.extend(add_all(&mut singly, item, &limits).unwrap().outcomes),
            }
            if expected.last().unwrap().ends_batch() {
                break;
            }
        }
        assert_eq!(add_all(&mut together, &items, &limits).unwrap().outcomes.to_vec(), expected);
        assert!(together == singly);

        let (filter, mut flags) = (Filter::open(&together).unwrap(), vec![false; items.len()]);
        let one_by_one: Result<Vec<_>, _> = items.iter().map(|&it| filter.contains(it)).collect();
        assert_eq!(filter.flag_present(&items, &mut flags).map(|()| flags), one_by_one);
    });
}

#[test]
fn no_changed_bit_makes_an_item_absent() {
    let names = Items::Sequential.named(0..150);
    let items = hashed(&names);
    let mut sound = empty_filter(Parameters { error: 0.001, capacity: 50, expansion: 2 });
    add_all(&mut sound, &items, &Limits::NONE).unwrap();
    assert_damage_is_caught(&sound, &items, 0..0);
}

/// Flips each bit in turn, but for those of the `padding`. `sound` holds all the `items`.
pub fn assert_damage_is_caught(sound: &[u8], items: &[Item], padding: std::ops::Range<usize>) {
    for bit in (0..sound.len() * 8).filter(|bit| !padding.contains(&(bit / 8))) {
        let mut value = sound.to_vec();
        value[bit / 8] ^= 1 << (bit % 8);
        let filter = match Filter::open(&value) {
            Err(Error::Damaged { .. }) => continue,
            opened => opened.unwrap(),
        };
        assert_eq!(filter.fill().unwrap_err(), ALTERED_BLOCK, "bit {bit}");
        let mut flags = vec![false; items.len()];
        let is_refused = filter.flag_present(items, &mut flags) == Err(ALTERED_BLOCK);
        assert!(is_refused || !flags.contains(&false), "bit {bit}");
    }
}

#[test]
fn a_filter_that_cannot_grow_says_why() {
    let names = Items::Sequential.named(0..1100);
    for (limits, cause) in [
        (Limits { room: 100, ..Limits::NONE }, "more than 'maxmemory' leaves room for"),
        (Limits { new_bytes: 100, ..Limits::NONE }, "memory, past bitmill.max-new-bytes (100)"),
        (Limits { value_len: 4000, ..Limits::NONE }, "size limit of a string (4000 bytes)"),
    ] {
        let mut value = empty_filter(Parameters { error: 1e-4, capacity: 1000, expansion: 2 });
        let Additions { outcomes, obstacle } =
            add_all(&mut value, &hashed(&names), &limits).unwrap();
        assert_eq!(outcomes[999..1001], [Added::New, Added::CannotGrow]);
        assert!(obstacle.unwrap().to_string().contains(cause), "{cause}");
        assert_eq!(Filter::open(&value).unwrap().items(), 1000);
    }
}
