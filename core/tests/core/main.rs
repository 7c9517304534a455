//! The core against slow, obvious models. Every random test is seeded.

mod bloom;
mod bloom_adoption;
mod idle_writes;
mod kernels;
mod layers;
mod numbers;
mod painting;
mod portable;
mod ranges;
mod reads;
mod repair;
mod schedule;
mod sparse;

/// Runs `test` once for each seed, and names the seed that fails.
fn for_seeds(count: u64, test: impl Fn(&mut fastrand::Rng)) {
    for seed in 0..count {
        let run = std::panic::AssertUnwindSafe(|| test(&mut fastrand::Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "failed with seed {seed}");
    }
}
