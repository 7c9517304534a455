//! Adds an imported set to a sparse value, in a time that follows the smaller of the two.

use super::batch::{growth_for, replace};
use super::build::{Builder, check_packed_size};
use super::edit::Editor;
use super::encode::{Draft, shape_of};
use super::layout::{directory_size, packed_size};
use super::read::Sparse;
use super::rewrite::Rewriter;
use super::shape::Shape;
use crate::format::buffer::Buffer;
use crate::format::container::Container;
use crate::format::portable::Import;
use crate::{Damage, Limits, Result, cost};

pub enum MergeMethod {
    InPlace,
    /// The merged value is built already, and replaces the old one.
    Rewritten(Builder),
}

impl MergeMethod {
    /// The choice depends on the bytes alone and never on `limits`, so a replica makes the same.
    pub fn plan(sparse: Sparse, import: &Import, limits: &Limits) -> Result<Self> {
        let editing = import.containers() as u64 * cost::MERGED_CONTAINER;
        if sparse.containers() == 0 || editing >= work_to_rewrite(sparse, import) {
            return rewritten(sparse, import, limits).map(Self::Rewritten);
        }
        let (edited_bytes, most_growth) = measure(sparse, import, |old, _, new| {
            let new = shape_of(new);
            Shape::of_members(old.count + new.count, old.runs + new.runs)
        })?;
        limits.check_work(import.work() + editing + edited_bytes * cost::MERGED_BYTE)?;
        let check = |growth| limits.check_new_bytes(growth_for(sparse, growth, limits)?);
        // That bound counts every id as new. A load that is run again adds none, and must not be
        // refused, so the exact growth has the last word.
        if check(most_growth).is_err() {
            let mut draft = Draft::default();
            let exact = |_, old: Container, new: Container| shape_of(draft.changed(old, new, true));
            check(measure(sparse, import, exact)?.1)?;
        }
        Ok(Self::InPlace)
    }

    /// Returns how many ids were new.
    pub fn apply(self, import: &Import, buffer: &mut impl Buffer) -> Result<u64, Damage> {
        if let Self::Rewritten(builder) = self {
            return replace(buffer, &builder, import.highest());
        }
        let (mut editor, mut added) = (Editor::open(buffer)?, 0);
        if let Some(id) = import.highest() {
            editor.reach(id);
        }
        let outcome = import.try_for_each(|chunk, container| {
            editor.change(chunk, container, true).map(|changed| added += changed)
        });
        editor.finish();
        outcome.map(|()| added)
    }
}

fn work_to_rewrite(sparse: Sparse, import: &Import) -> u64 {
    let incoming = packed_size(import.containers(), import.payload_len());
    (sparse.containers() + import.containers() as u64) * cost::REWRITTEN_CONTAINER
        + (sparse.packed_size() + incoming) as u64 * cost::REWRITTEN_BYTE
}

/// The members of both, as a new value.
pub fn rewritten(sparse: Sparse, import: &Import, limits: &Limits) -> Result<Builder> {
    check_packed_size(packed_size(import.containers(), 0) as u128, limits)?;
    limits.check_work(import.work() + work_to_rewrite(sparse, import))?;
    let mut rewriter = Rewriter::new(sparse);
    let containers = sparse.containers() as usize + import.containers();
    rewriter.builder.reserve(containers, sparse.payload_len() + import.payload_len());
    import.try_for_each(|chunk, container| {
        rewriter.change(chunk, container, true)?;
        check_packed_size(rewriter.builder.size() as u128, limits)
    })?;
    let builder = rewriter.finish()?;
    check_packed_size(builder.size() as u128, limits)?;
    limits.check_new_bytes(builder.size().saturating_sub(sparse.size()))?;
    Ok(builder)
}

/// The bytes of the containers that the merge edits, and how much the packed value grows if
/// `merged` gives their new shapes, from the old shape and both containers.
/// It reads all that the merge will, so it brings out any damage.
fn measure(
    sparse: Sparse,
    import: &Import,
    mut merged: impl FnMut(Shape, Container, Container) -> Shape,
) -> Result<(u64, usize), Damage> {
    let (mut cursor, mut edited, mut growth, mut created) = (sparse.cursor(), 0, 0, 0);
    import.try_for_each(|chunk, container| {
        let slot = cursor.at(chunk)?;
        let shape = slot.map(|slot| slot.entry.shape(sparse.flavor())).unwrap_or_default();
        let old = slot.map_or(Container::EMPTY, |slot| slot.container);
        let size = merged(shape, old, container).size();
        edited += size as u64;
        growth += size.saturating_sub(shape.size());
        created += usize::from(slot.is_none());
        Ok(())
    })?;
    Ok((edited, growth + directory_size(created)))
}
