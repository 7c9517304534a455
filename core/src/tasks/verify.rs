//! Checks one stored value.

use super::stepwise::Stepwise;
use crate::Bitmap;
use crate::engine::{Answer, Estimate, Planner, Read};
use crate::format::sparse::Verifier;

/// Checks every byte of the planner's only key. Any plain string is sound.
pub fn verify(planner: &Planner) -> Read {
    let Bitmap::Sparse(sparse) = planner.keys[0].bitmap() else { return Answer::Ok.into() };
    let mut verifier = Verifier::default();
    Stepwise::read(Estimate::exactly(sparse.work_to_verify()), 0, move |bitmap| {
        let Bitmap::Sparse(sparse) = bitmap else { return Ok(Some(Answer::Ok)) };
        Ok(verifier.advance(sparse, 1)?.then_some(Answer::Ok))
    })
}
