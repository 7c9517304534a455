//! Gives one bitmap another encoding, or packs it tight.

use super::export::export_cost;
use super::stepwise::Stepwise;
use super::store::{Rendered, store};
use crate::engine::{Budget, Estimate, Planner, Task, Workers};
use crate::format::plain;
use crate::format::portable::Text;
use crate::format::sparse::Builder;
use crate::query::formula::{Query, Word};
use crate::query::inputs::{Group, Key};
use crate::{Bitmap, Encoding, Error, Excess, Fault, Result, cost};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Plain,
    Sparse,
    Smallest,
}

/// A task that gives the key's new value, or `None` if that would be no smaller than the old one
/// and the target is the smallest.
pub type Conversion = Box<dyn Task<Option<Rendered>>>;

/// Plans the conversion of the planner's only key, unless its header shows that it would come out
/// the same.
pub fn convert(planner: &Planner, target: Target) -> Result<Option<Conversion>> {
    let Some(bitmap) = planner.keys[0].value else { return Ok(None) };
    if target != Target::Smallest {
        bitmap.check_has_no_numbers()?;
    }
    let Bitmap::Sparse(sparse) = bitmap else {
        return (target != Target::Plain)
            .then(|| encode(planner, Encoding::Sparse, target))
            .transpose();
    };
    let is_plain_better = bitmap.length()
        <= sparse.packed_size().min(planner.limits.value_len) as u64
        && bitmap.numbers().is_none()
        && plain::check_head(&bitmap.head()?).is_ok();
    if target == Target::Plain || (target == Target::Smallest && is_plain_better) {
        return encode(planner, Encoding::Plain, Target::Plain).map(Some);
    }
    let needs_stamp = target == Target::Sparse && Builder::would_stamp(sparse);
    if sparse.packed_size() == bitmap.size() && !needs_stamp {
        return Ok(None);
    }
    planner.limits.check_new_bytes(sparse.packed_size())?;
    // Repacking copies each container as it is, which takes no longer than an export.
    let work =
        export_cost(bitmap, Text::None).work.min(bitmap.size() as u64 * cost::REWRITTEN_BYTE);
    let mut packed = None;
    let step = move |keys: &[Key], _: &Workers, _: Budget| match (packed.take(), keys[0].bitmap()) {
        (Some(builder), bitmap) => Ok(Some(Some(Rendered::sparse(&builder, bitmap.length())))),
        (None, Bitmap::Sparse(sparse)) => {
            packed =
                Some(Builder::repack(sparse).map_err(|why| Error::from(why).in_key(keys[0].name))?);
            Ok(None)
        }
        (None, Bitmap::Plain(_)) => unreachable!("the key is as it was planned"),
    };
    Ok(Some(Stepwise::task(Estimate::exactly(work), 2 * sparse.packed_size(), vec![0], step)))
}

fn encode(planner: &Planner, encoding: Encoding, target: Target) -> Result<Conversion> {
    let (query, length) = (
        Query::of_word(Word::Or, Group::new(planner.keys, None, true))?,
        planner.keys[0].bitmap().length(),
    );
    let mut task = store(planner, &query, encoding, Some(length))?;
    let (estimate, memory) = (task.estimate(), task.memory());
    let step = move |keys: &[Key], workers: &Workers, budget: Budget| {
        let outcome = task.advance(keys, workers, budget);
        if target != Target::Smallest {
            return Ok(outcome?.map(Some));
        }
        match outcome {
            Ok(value) => {
                Ok(value.map(|value| Some(value).filter(|it| (it.bytes.len() as u64) < length)))
            }
            // Plain is the smaller if sparse has passed its size, and the only choice if no sparse
            // value can hold the ids. Any other refusal says nothing about sizes.
            Err(Error::Exceeds(Excess::NewBytes { needed, .. })) if needed as u64 >= length => {
                Ok(Some(None))
            }
            Err(Error::Invalid(Fault::Argument, _)) => Ok(Some(None)),
            Err(error) => Err(error),
        }
    };
    Ok(Stepwise::task(estimate, memory, vec![0], step))
}
