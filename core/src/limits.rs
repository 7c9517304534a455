//! What one request may cost. Each check runs before the cost is paid.

use crate::{Error, Result, refuse};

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

    pub fn check_work(&self, work: u64) -> Result<()> {
        if work > self.work {
            refuse!(
                "the request is estimated at {work} bytes of work, past bitmill.max-work ({}); \
                 ask about fewer keys or ids, or raise the setting",
                self.work
            );
        }
        Ok(())
    }

    pub fn check_cells(&self, cells: u128) -> Result<()> {
        if cells > self.cells as u128 {
            refuse!(
                "the reply would hold {cells} cells, past bitmill.max-cells ({}); \
                 ask for less, or raise the setting",
                self.cells
            );
        }
        Ok(())
    }

    pub fn check_value_len(&self, len: u64) -> Result<()> {
        if len > self.value_len as u64 {
            refuse!(
                "the value would take {len} bytes, past the size limit of a string ({}); \
                 high ids need the sparse encoding",
                self.value_len
            );
        }
        Ok(())
    }

    pub fn check_new_bytes(&self, bytes: usize) -> Result<()> {
        if bytes > self.new_bytes {
            refuse!(
                "the request needs {bytes} new bytes, past bitmill.max-new-bytes ({})",
                self.new_bytes
            );
        }
        if bytes > self.room {
            return Err(Error::Reply(format!(
                "OOM the request needs {bytes} new bytes, more than is left under 'maxmemory'"
            )));
        }
        Ok(())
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
