//! Moving a bitmap between encodings.

use bitmill_core::engine::Engine;
use bitmill_core::format::portable::Text;
use bitmill_core::format::sparse::Builder;
use bitmill_core::query::inputs::Key;
use bitmill_core::tasks::{Rendered, Selection, export_cost};
use bitmill_core::{Bitmap, Encoding, Error, Excess, Limits, Result};

use super::store::check_plain_head;
use crate::request::spec::{Cost, Term, UPDATE_RANGE};
use crate::request::{Change, Command, Reply, Request, Spec};
use crate::server::{Event, Keyspace, OwnedText};

pub static CONVERT: Command = Spec::new(
    c"BM.CONVERT",
    Cost::SCAN,
    &[Term::Key(UPDATE_RANGE), Term::OneOf(&["PLAIN", "SPARSE", "SMALLEST"])],
)
.summary("Changes the encoding of keys, or packs them tight.")
.frees(convert);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Plain,
    Sparse,
    Smallest,
}

fn convert(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let group = request.group()?;
    let targets =
        [("PLAIN", Target::Plain), ("SPARSE", Target::Sparse), ("SMALLEST", Target::Smallest)];
    let target = request.keyword(&targets)?;
    request.end()?;

    // Every new value is made before any key changes.
    let (results, sizes) = request.with_inputs(keyspace, request.all_keys(), |inputs| {
        let sizes: Vec<_> =
            inputs.keys.iter().map(|key| key.value.map(|bitmap| bitmap.size())).collect();
        Ok((convert_all(request, inputs.keys, target)?, sizes))
    })?;
    let (mut keys, mut before, mut after) = (0usize, 0, 0);
    for ((name, result), size) in group.names().zip(results).zip(sizes) {
        let Some(size) = size else { continue };
        (keys, before, after) =
            (keys + 1, before + size, after + result.as_ref().map_or(size, Rendered::size));
        let Some(result) = result else { continue };
        let (encoding, value) = (result.encoding(), result.into_vec());
        Change::of_string(request, keyspace, name)?.commit(|key, record| {
            let (expiry, changes) = (key.expiry(), key.value() != Some(&value));
            // Even the same bytes are written anew, to free the spare end of their allocation.
            key.create(value.len()).copy_from_slice(&value);
            key.set_expiry(expiry);
            if changes {
                let has_numbers = Bitmap::open(&value)?.numbers().is_some();
                let target = if has_numbers { "smallest" } else { encoding.name() };
                record.in_envelope(Event::SET, [&*OwnedText::new(target)]);
            }
            Ok(())
        })?;
    }
    Ok(Reply::map([
        ("keys", keys.into()),
        ("bytes-before", before.into()),
        ("bytes-after", after.into()),
    ]))
}

/// Each key's new value, or `None` if it stays as it is.
fn convert_all(request: &Request, keys: &[Key], target: Target) -> Result<Vec<Option<Rendered>>> {
    let limits = *request.limits();
    if target != Target::Smallest {
        keys.iter().try_for_each(|key| key.bitmap().check_has_no_numbers())?;
    }
    // Converting is how memory is freed, so only net growth needs room under `maxmemory`.
    let engine = Engine { limits: Limits { room: usize::MAX, ..limits }, ..request.engine };
    let check_sizes = |made: usize, replaced: usize| {
        engine.limits.check_new_bytes(made)?;
        limits.check_new_bytes(made.saturating_sub(replaced))
    };
    let selections = keys.chunks(1).map(Selection::union).collect::<Result<Vec<_>>>()?;
    let work = |(key, selection): (&Key, &Selection)| match (key.bitmap(), target) {
        // Repacking copies each container as it is, which takes no longer than an export.
        (sparse @ Bitmap::Sparse(_), Target::Sparse) => {
            export_cost(sparse, Text::None).work.min(selection.work_to_render())
        }
        _ => selection.work_to_render(),
    };
    limits.check_work(keys.iter().zip(&selections).map(work).fold(0, u64::saturating_add))?;
    if target == Target::Plain {
        // The size of a plain value is known before it is made.
        let sparse =
            || keys.iter().map(Key::bitmap).filter(|old| old.encoding() == Encoding::Sparse);
        sparse().try_for_each(|old| limits.check_value_len(old.length()))?;
        check_sizes(
            sparse().map(|old| old.length() as usize).sum(),
            sparse().map(|old| old.size()).sum(),
        )?;
    }

    let (mut results, mut made, mut replaced) = (Vec::new(), 0, 0);
    for (key, selection) in keys.iter().zip(&selections) {
        let result = key.value.map(|old| convert_one(request, old, selection, target, &engine));
        let result = result.transpose().map_err(|error| error.in_key(key.name))?.flatten();
        if let Some(result) = &result {
            (made, replaced) = (made + result.size(), replaced + key.bitmap().size());
            check_sizes(made, replaced)?;
        }
        results.push(result);
    }
    Ok(results)
}

fn convert_one(
    request: &Request,
    bitmap: Bitmap,
    selection: &Selection,
    target: Target,
    engine: &Engine,
) -> Result<Option<Rendered>> {
    let length = bitmap.length();
    let may_be_plain = || check_plain_head(request, selection);
    let as_plain = || match bitmap {
        Bitmap::Plain(_) => Ok(None),
        Bitmap::Sparse(_) => selection.render(Encoding::Plain, length, engine).map(Some),
    };
    let as_sparse = || match bitmap {
        Bitmap::Plain(_) => selection.render(Encoding::Sparse, length, engine),
        Bitmap::Sparse(sparse) => {
            Ok(Rendered::Sparse { builder: Builder::repack(sparse)?, length })
        }
    };
    if bitmap.numbers().is_some() {
        return as_sparse().map(Some);
    }
    match target {
        Target::Plain => may_be_plain().and_then(|()| as_plain()),
        Target::Sparse => as_sparse().map(Some),
        Target::Smallest => match as_sparse() {
            Ok(sparse) => {
                let is_plain_smaller = length <= sparse.size().min(engine.limits.value_len) as u64;
                if is_plain_smaller && may_be_plain().is_ok() {
                    as_plain()
                } else {
                    Ok(Some(sparse))
                }
            }
            // Plain is the smaller if sparse has passed its size, and the only choice if no sparse
            // value can hold the ids. Any other refusal says nothing about sizes.
            Err(Error::Exceeds(Excess::NewBytes { needed, .. })) if needed as u64 >= length => {
                as_plain()
            }
            Err(
                error @ (Error::Damaged { .. }
                | Error::Exceeds(Excess::NewBytes { .. } | Excess::Work { .. })),
            ) => Err(error),
            Err(_) => as_plain(),
        },
    }
}
