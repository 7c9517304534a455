//! What a read has worked out that a later one may reuse.

use std::sync::Arc;

use super::answer::Answer;
use super::fingerprint::Fingerprint;
use super::plan::SavedFold;

/// About what the map and the allocator spend on an entry.
const ENTRY_BYTES: usize = 192;

/// A result, and the fingerprint to file it under. It is true only if the task's keys kept the
/// versions that it was planned for, and only the task's caller can know that.
pub type Finding = (Fingerprint, Kept);

#[derive(Clone)]
pub enum Kept {
    /// A fold that a request could have used. The next request to want it saves it, and holds a
    /// clone of this meanwhile, so that no other starts on the same work.
    Wanted(Arc<()>),
    Fold(Arc<SavedFold>),
    Cells(Arc<KeptCells>),
    Answer(Arc<Answer>),
}

/// A group of a table's cells. Each can be reused without the others.
pub struct KeptCells {
    /// The [content](Fingerprint::content) of each cell.
    pub contents: Vec<u128>,
    /// Each segment that has any, and its cells.
    pub segments: Vec<(usize, Vec<i128>)>,
}

impl Kept {
    pub fn size(&self) -> usize {
        ENTRY_BYTES
            + match self {
                Self::Wanted(_) => 0,
                Self::Fold(fold) => fold.length as usize,
                Self::Cells(cells) => {
                    (size_of_val(&*cells.contents) + 48) * (1 + cells.segments.len())
                }
                Self::Answer(answer) => answer.size(),
            }
    }
}
