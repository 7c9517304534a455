//! What one request may cost. Each check runs before the cost is paid.

use crate::{Excess, Result};

/// The longest string that the module API can make.
pub const MAX_VALUE_LEN: usize = 512 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Estimated work. The unit is the time it takes to read one byte from memory.
    pub work: u64,
    /// The length of any one string.
    pub value_len: usize,
    /// Bytes that the request may add.
    pub new_bytes: usize,
    /// Bytes left under `maxmemory`.
    pub room: usize,
    /// Numbers in one reply.
    pub cells: usize,
}

impl Limits {
    /// Only what the formats impose: for writes that a primary has already accepted.
    pub const NONE: Self = Self {
        work: u64::MAX,
        value_len: MAX_VALUE_LEN,
        new_bytes: usize::MAX,
        room: usize::MAX,
        cells: usize::MAX,
    };

    pub fn check_work(&self, needed: u64) -> Result<()> {
        allow(needed <= self.work, Excess::Work { needed, most: self.work })
    }

    pub fn check_cells(&self, cells: u128) -> Result<()> {
        let needed = cells.try_into().unwrap_or(u64::MAX);
        allow(cells <= self.cells as u128, Excess::Cells { needed, most: self.cells })
    }

    pub fn check_value_len(&self, needed: u64) -> Result<()> {
        allow(needed <= self.value_len as u64, Excess::ValueLen { needed, most: self.value_len })
    }

    pub fn check_new_bytes(&self, needed: usize) -> Result<()> {
        allow(needed <= self.new_bytes, Excess::NewBytes { needed, most: self.new_bytes })?;
        allow(needed <= self.room, Excess::Memory { needed })
    }

    /// Checks a string that grows from `old` to `new` bytes.
    pub fn check_growth(&self, old: usize, new: u64) -> Result<()> {
        if new <= old as u64 {
            return Ok(());
        }
        self.check_value_len(new)?;
        self.check_new_bytes(new as usize - old)
    }
}

#[inline]
fn allow(is_within: bool, otherwise: Excess) -> Result<()> {
    if is_within { Ok(()) } else { Err(otherwise.into()) }
}

/// What an edit will take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub work: u64,
    pub new_bytes: usize,
}

impl Cost {
    pub fn check(self, limits: &Limits) -> Result<()> {
        limits.check_work(self.work)?;
        limits.check_new_bytes(self.new_bytes)
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.work += more.work;
        self.new_bytes += more.new_bytes;
    }
}
