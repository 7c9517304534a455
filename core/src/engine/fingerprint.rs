//! Short names for computations over particular versions of keys.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use smallvec::SmallVec;
use twox_hash::XxHash3_128;

/// Unknown to clients, so that none can search for two requests with one fingerprint.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// Of the computation and the keys' names. It says where the result is filed, so a newer
    /// result replaces the one that it outdates.
    pub place: u64,
    /// Of the computation and the keys' versions. Equal contents mean equal results.
    pub content: u128,
}

impl Fingerprint {
    pub fn of(value: impl Hash) -> Self {
        let content = digest(value);
        Self { place: content as u64, content }
    }

    pub fn of_key(db: i32, name: &[u8], stamp: u64) -> Self {
        Self { place: digest((db, name)) as u64, content: digest(("key", stamp)) }
    }

    /// Of this computation followed by `next`.
    pub fn then(self, next: Self) -> Self {
        let words = [self.content.to_le_bytes(), next.content.to_le_bytes()];
        // Two results that share a place only push each other out, so a cheap mix will do.
        let place = (self.place.rotate_left(23) ^ next.place).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { place, content: XxHash3_128::oneshot_with_seed(*SEED, words.as_flattened()) }
    }

    pub fn then_all(self, rest: impl IntoIterator<Item = Self>) -> Self {
        rest.into_iter().fold(self, Self::then)
    }

    /// For each of `prints`, one that stands for it and the `width - 1` before it, or as many as
    /// there are. The windows double at each round, so the time hardly depends on the width.
    pub fn of_windows(prints: &[Self], width: usize) -> Vec<Self> {
        let (mut windows, mut covered) = (prints.to_vec(), 1);
        while covered < width.min(prints.len()) {
            let more = covered.min(width - covered);
            for at in (more..prints.len()).rev() {
                windows[at] = windows[at - more].then(windows[at]);
            }
            covered += more;
        }
        windows
    }
}

fn digest(value: impl Hash) -> u128 {
    let mut bytes = HashInput(SmallVec::new());
    value.hash(&mut bytes);
    XxHash3_128::oneshot_with_seed(*SEED, &bytes.0)
}

/// Collects what a value would hash, since [`Hasher`] itself gives only 64 bits.
struct HashInput(SmallVec<[u8; 128]>);

impl Hasher for HashInput {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        XxHash3_128::oneshot(&self.0) as u64
    }
}
