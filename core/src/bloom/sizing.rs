//! Sizes a layer from its exact error curve. Blocks fill unevenly, so the textbook formula
//! promises too much.
//!
//! Only `+ - * /` are used, which IEEE 754 fixes to the last bit, so every machine sizes alike.

use std::sync::{Mutex, OnceLock};

use super::block::BLOCK_BITS;
use super::probe::MAX_PROBES;

/// The most items in one block for which an error rate is worked out.
const MAX_LOAD: usize = 512;
/// One cache line per item is faster, so it wins unless it needs this much more space than two.
const ONE_LINE_ALLOWANCE: f64 = 1.08;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// How many blocks an item touches: one in each of this many equal parts.
    pub lines: u8,
    /// How many bits an item sets in each of its blocks.
    pub probes: u8,
    /// How many blocks each line has.
    pub blocks: u64,
}

impl Geometry {
    pub fn total_blocks(self) -> u64 {
        self.blocks * u64::from(self.lines)
    }
}

/// The smallest layer whose false-positive rate at `capacity` is at most `error`.
pub fn geometry(capacity: u64, error: f64) -> Geometry {
    // Applications create many filters alike, and the search costs far more than a small filter.
    static RECENT: Mutex<[Option<(u64, f64, Geometry)>; 61]> = Mutex::new([None; 61]);
    let mut recent = RECENT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let slot = &mut recent[((capacity ^ error.to_bits()) % 61) as usize];
    let known = slot.filter(|known| (known.0, known.1) == (capacity, error));
    slot.insert(known.unwrap_or_else(|| (capacity, error, search(capacity, error)))).2
}

fn search(capacity: u64, error: f64) -> Geometry {
    let items = planned_items(capacity, error);
    let (one, two) = (smallest(items, error, 1), smallest(items, error, 2));
    let one_is_close = one.total_blocks() as f64 <= two.total_blocks() as f64 * ONE_LINE_ALLOWANCE;
    if one_is_close { one } else { two }
}

/// How many items to size for. Those that already look present are not counted, so a few more than
/// `capacity` are offered. The margin keeps even an unlucky small filter under its rate.
pub fn planned_items(capacity: u64, error: f64) -> u64 {
    (capacity as f64 / (1.0 - error / 2.0)) as u64 + 2 * capacity.isqrt() + 1
}

fn smallest(items: u64, error: f64, lines: u8) -> Geometry {
    let fits = |blocks, probes| power(rate_of_line(items, blocks, probes), lines.into()) <= error;
    // Uneven blocks do best with somewhat fewer probes than the textbook's log2(1 / error).
    let halvings = (1..=128u8).find(|&n| power(0.5, n.into()) <= error).unwrap_or(128);
    let most = halvings.div_ceil(lines).min(MAX_PROBES);
    let mut best = Geometry { lines, probes: most, blocks: items << 12 };
    for probes in (most.div_ceil(2)..=most).rev() {
        if fits(best.blocks, probes) {
            let (mut too_few, mut enough) = (0, best.blocks);
            while enough - too_few > 1 {
                let middle = too_few.midpoint(enough);
                if fits(middle, probes) { enough = middle } else { too_few = middle }
            }
            best = Geometry { lines, probes, blocks: enough };
        }
    }
    best
}

/// The chance that an absent item finds all its bits set in its block, over the binomial loads.
fn rate_of_line(items: u64, blocks: u64, probes: u8) -> f64 {
    let curve = rates_by_load(probes);
    let mean = items / blocks;
    if mean > MAX_LOAD as u64 / 2 {
        return 1.0;
    }
    if blocks == 1 {
        return curve[items as usize];
    }
    let mut chance = power(1.0 - 1.0 / blocks as f64, items);
    let mut rate = 0.0;
    for load in 0..=items.min(MAX_LOAD as u64) {
        rate += chance * curve[load as usize];
        chance *= (items - load) as f64 / ((load + 1) as f64 * (blocks - 1) as f64);
        if load > mean && chance < rate * 1e-6 {
            break;
        }
    }
    rate
}

/// For each number of items in a block, the chance that `probes` more probes all hit set bits.
fn rates_by_load(probes: u8) -> &'static [f64; MAX_LOAD + 1] {
    static CURVES: [OnceLock<[f64; MAX_LOAD + 1]>; MAX_PROBES as usize] =
        [const { OnceLock::new() }; _];
    let (probes, bits) = (usize::from(probes), BLOCK_BITS as f64);
    CURVES[probes - 1].get_or_init(|| {
        // `clear[n]` is the chance that `n` distinct bits of the absent item are still clear.
        let mut clear = [0.0; MAX_PROBES as usize + 2];
        clear[0] = 1.0;
        for _ in 0..probes {
            for n in (0..=probes).rev() {
                let from_fewer =
                    if n == 0 { 0.0 } else { clear[n - 1] * (1.0 - (n - 1) as f64 / bits) };
                clear[n] = clear[n] * (n as f64 / bits) + from_fewer;
            }
        }
        let mut rates = [1.0; MAX_LOAD + 1];
        for rate in &mut rates {
            *rate = clear[0];
            if *rate > 0.999 {
                break;
            }
            for _ in 0..probes {
                for n in 0..=probes {
                    clear[n] =
                        clear[n] * (1.0 - n as f64 / bits) + clear[n + 1] * ((n + 1) as f64 / bits);
                }
            }
        }
        rates
    })
}

/// How many distinct items would be expected to set `set_bits` of a layer.
pub fn items_for_fill(geometry: Geometry, set_bits: u64) -> u64 {
    let hit_in_block = 1.0 - power(1.0 - 1.0 / BLOCK_BITS as f64, geometry.probes.into());
    let missed = 1.0 - hit_in_block / geometry.blocks as f64;
    let bits = (geometry.total_blocks() * BLOCK_BITS) as f64;
    let expected = |items: u64| bits * (1.0 - power(missed, items));
    // Comparing with the middle of each item's step rounds to the nearest.
    let is_enough = |items| expected(items).midpoint(expected(items + 1)) >= set_bits as f64;
    (0..40).rev().fold(0, |items, bit| {
        if is_enough(items + (1 << bit) - 1) { items } else { items + (1 << bit) }
    })
}

/// Raises to a power by squaring, because `powi` may round differently on another machine.
pub fn power(mut base: f64, mut exponent: u64) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result *= base;
        }
        base *= base;
        exponent >>= 1;
    }
    result
}
