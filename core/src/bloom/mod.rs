//! A scalable, blocked Bloom filter in one string.
//!
//! ```text
//! header     layer 0             layer 1             ...   table
//! 55 bytes   blocks of 64 bytes  blocks of 64 bytes        16 bytes for each layer
//! ```
//!
//! Take `BF.ADD k ada`. The item is hashed once (`probe`). In each layer the hash picks a block,
//! and some bits in that block. If an older layer has all those bits set, the item is present
//! (`lookup`). Otherwise they are set in the newest layer, and when that one is full a larger one
//! is appended first (`add`, `growth`). A block is 496 bits and a checksum, so damage gives an
//! error and never a false "absent" (`block`).
//!
//! | Word | Meaning |
//! |---|---|
//! | layer | One plain Bloom filter of fixed capacity. The manual calls it a sub-filter. |
//! | line | A layer is cut into one or two equal lines, and an item has a block in each. |
//! | probe | One bit that an item sets or tests. |
//! | burst | Up to 64 items whose blocks are fetched from memory together. |
//! | adopted | Loaded from a RedisBloom dump. Such layers come first, and are only ever read. |
//!
//! `docs/formats.md` gives every byte.

mod add;
mod adopted;
mod block;
mod blueprint;
mod burst;
pub mod dump;
mod fill;
mod filter;
mod growth;
mod header;
mod layer;
mod lookup;
mod merge;
mod parameters;
mod probe;
mod redisbloom;
mod screen;
mod sizing;

pub use add::{Added, Additions, add_all, add_if_room};
pub use block::ALTERED_BLOCK;
pub use blueprint::Blueprint;
pub use fill::Fill;
pub use filter::Filter;
pub use merge::merge;
pub use parameters::{MAX_CAPACITY, MAX_ERROR, MAX_EXPANSION, MAX_LAYERS, MIN_ERROR, Parameters};
pub use probe::Item;
