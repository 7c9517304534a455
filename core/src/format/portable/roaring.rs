//! Reads one portable 32-bit Roaring bitmap, as RoaringBitmap/RoaringFormatSpec defines it.
//!
//! ```text
//! no runs:    cookie (4)  containers (4)                  chunk and count of each (4)  offsets (4)  payloads
//! some runs:  cookie (2)  containers - 1 (2)  run flags   the same; offsets only from 4 containers up
//! ```

use zerocopy::little_endian::U16;

use super::input::{Flaw, Input, ensure};
use crate::format::container::{Container, Run, ascends};
use crate::kernels::Kernels;
use crate::span::{CHUNK_BYTES, CHUNK_IDS, Span};

pub const COOKIE_WITHOUT_RUNS: u16 = 12346;
pub const COOKIE_WITH_RUNS: u16 = 12347;
/// A bitmap with runs has offsets only if it has this many containers.
pub const OFFSETS_FROM: usize = 4;
/// A container with more members is a bitset, unless it is runs.
pub const ARRAY_MAX: usize = 4096;
/// The chunks of a 32-bit bitmap, which is one bucket of a 64-bit one.
pub const BUCKET_CHUNKS: u64 = 1 << 16;

/// Takes the containers of a set in ascending order, and keeps none.
pub trait Visit: FnMut(u64, Container) {}
impl<F: FnMut(u64, Container)> Visit for F {}

/// Holds a container whose portable form differs from ours.
#[derive(Default)]
pub struct RoaringReader {
    runs: Vec<Run>,
    bitset: Vec<u8>,
}

impl RoaringReader {
    /// Reads the bitmap of the ids whose high 32 bits are `bucket`. The offsets are only an aid to
    /// random access, and like other readers this one skips them.
    #[inline]
    pub fn read(
        &mut self,
        input: &mut Input,
        bucket: u32,
        visit: &mut impl Visit,
    ) -> Result<(), Flaw> {
        let (count, run_flags): (usize, &[u8]) = match (input.u16()?, usize::from(input.u16()?)) {
            (COOKIE_WITHOUT_RUNS, 0) => (input.u32()? as usize, &[]),
            (COOKIE_WITH_RUNS, last) => (last + 1, input.items(last / 8 + 1)?),
            _ => return Err("Roaring's cookie is missing".into()),
        };
        let descriptions: &[[U16; 2]] = input.items(count)?;
        if run_flags.is_empty() || count >= OFFSETS_FROM {
            input.items::<[u8; 4]>(count)?;
        }
        let mut least_key = 0;
        for (index, [key, last_member]) in descriptions.iter().enumerate() {
            let (key, members) = (u64::from(key.get()), usize::from(last_member.get()) + 1);
            ensure(key >= least_key, "its containers are out of order")?;
            least_key = key + 1;
            let is_runs = run_flags.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1);
            let container = if is_runs {
                self.runs(input)?
            } else if members <= ARRAY_MAX {
                let members = input.items(members)?;
                ensure(ascends(members), "an array is out of order")?;
                Container::Array(members)
            } else {
                self.bitset(input, members)?
            };
            visit(u64::from(bucket) * BUCKET_CHUNKS + key, container);
        }
        Ok(())
    }

    fn runs(&mut self, input: &mut Input) -> Result<Container<'_>, Flaw> {
        let count = input.u16()?;
        let runs: &[[U16; 2]] = input.items(count.into())?;
        // A run that passes the end of its chunk wraps around, and so ends before it starts.
        let run = |[first, more]: &[U16; 2]| {
            let first = u64::from(first.get());
            Run::new(Span { first, last: (first + u64::from(more.get())) % CHUNK_IDS })
        };
        self.runs.clear();
        self.runs.extend(runs.iter().map(run));
        ensure(Run::total_if_sound(&self.runs).is_some(), "its runs overlap or are out of order")?;
        Ok(Container::Runs(&self.runs))
    }

    fn bitset(&mut self, input: &mut Input, members: usize) -> Result<Container<'_>, Flaw> {
        self.bitset.clear();
        Kernels::active().mirror(input.items(CHUNK_BYTES)?, &mut self.bitset);
        let container = Container::Bitset(&self.bitset);
        ensure(container.count() == members as u64, "a bitset does not match its count")?;
        Ok(container)
    }
}
