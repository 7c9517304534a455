//! Counts that take less time than planning a scan for them would.

use std::sync::atomic::Ordering;

use crate::engine::BYTES_SCANNED;
use crate::engine::ops::{Algebra, Scratch};
use crate::format::sparse::Sparse;
use crate::kernels::{Kernels, LINE, Op, STREAMS};
use crate::query::formula::{Expr, Query, Word};
use crate::query::inputs::Key;
use crate::span::CHUNK_BYTES;
use crate::{Bitmap, Damage, Limits};

const MOST_BYTES: usize = 256 << 10;
const TILE: usize = 2048;

/// The count of `AND`, `OR` or `XOR` over small plain keys, or of `AND` over two small sparse ones.
/// `None` leaves the query, and any error in it, to a scan.
pub fn small_count(query: &Query, limits: &Limits) -> Option<u64> {
    let op = match query.formula.root {
        Expr::Word(Word::And) => Op::And,
        Expr::Word(Word::Or) => Op::Or,
        Expr::Word(Word::Xor) => Op::Xor,
        _ => return None,
    };
    let (group, keys) = (query.groups[0], query.groups[0].keys);
    if op != Op::Or && group.step_count() != keys.len() {
        return None;
    }
    let sizes = || keys.iter().map(|key| key.bitmap().size());
    let (longest, total) = (sizes().max()?, sizes().sum::<usize>() as u64);
    if longest * keys.len() > MOST_BYTES || total > limits.work {
        return None;
    }
    let count = match (op, keys) {
        _ if keys.iter().all(|key| matches!(key.bitmap(), Bitmap::Plain(_))) => {
            fold_plain(op, keys, longest)
        }
        (Op::And, [a, b]) => match (a.bitmap(), b.bitmap()) {
            (Bitmap::Sparse(a), Bitmap::Sparse(b)) => intersect_sparse(a, b).ok()?,
            _ => return None,
        },
        _ => return None,
    };
    BYTES_SCANNED.fetch_add(total, Ordering::Relaxed);
    Some(count)
}

fn fold_plain(op: Op, keys: &[Key], longest: usize) -> u64 {
    let (kernels, mut row, mut count) = (Kernels::active(), [0; TILE], 0);
    for start in (0..longest).step_by(TILE) {
        let row = &mut row[..(longest - start).next_multiple_of(LINE).min(TILE)];
        row.fill(if op == Op::And { 0xff } else { 0 });
        for group in keys.chunks(STREAMS) {
            let mut streams = [&[][..]; STREAMS];
            for (stream, key) in streams.iter_mut().zip(group) {
                *stream = key.bitmap().as_bytes().get(start..).unwrap_or_default();
            }
            kernels.fold(op, row, None, &streams[..group.len()]);
        }
        count += kernels.count(row);
    }
    count
}

fn intersect_sparse(a: Sparse, b: Sparse) -> Result<u64, Damage> {
    let scratch = Scratch::default();
    let algebra = Algebra { kernels: Kernels::active(), scratch: &scratch, len: CHUNK_BYTES };
    let (few, many) = if a.size() < b.size() { (a, b) } else { (b, a) };
    let (mut cursor, mut count) = (many.cursor(), 0);
    for slot in few.slots() {
        let slot = slot?;
        if let Some(other) = cursor.at(slot.chunk)? {
            count += algebra.count_both(&slot.container.into(), &other.container.into());
        }
    }
    Ok(count)
}
