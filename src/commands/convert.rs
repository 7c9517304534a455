//! Moving a bitmap between encodings, and in and out of portable Roaring.

use bitmill_core::bitmap::Fresh;
use bitmill_core::engine::{Engine, Rendered, Selection};
use bitmill_core::format::portable::{Format, Import, Text};
use bitmill_core::format::sparse::Builder;
use bitmill_core::query::inputs::Key;
use bitmill_core::{Bitmap, Encoding, Error, Limits, Result, Span};

use super::replay;
use crate::reply::Reply;
use crate::request::Request;
use crate::server::{Event, OwnedText, StringKey};
use crate::settings;

const FORMATS: [(&str, Format); 2] =
    [("ROARING32", Format::Roaring32), ("ROARING64", Format::Roaring64)];

pub fn export(request: &Request) -> Result<Reply> {
    let (name, format) = (request.key()?, request.keyword(&FORMATS)?);
    let export = |bitmap: Bitmap| bitmap.export(format, Text::None, request.limits());
    Ok(request.bitmap(name)?.map(export).transpose()?.into())
}

pub fn import(request: &Request) -> Result<Reply> {
    let (name, merges) = (request.key()?, request.options()?.has("MERGE"));
    let (format, data) = (request.keyword(&FORMATS)?, request.next()?);
    request.end()?;
    let import = Import::open(format, Text::None, data.bytes(), request.limits())?;
    let fresh = Fresh::plan(import, Encoding::Sparse, request.limits())?;
    let mut incoming = vec![0; fresh.size()];
    fresh.write(&mut incoming);

    let mut key = if merges {
        StringKey::open(request.context, name)?
    } else {
        StringKey::open_any(request.context, name)
    };
    let existing = match key.value().map(Bitmap::open) {
        Some(Err(error)) if merges => return Err(error),
        opened => opened.and_then(Result::ok),
    };
    let encoding = existing.map_or(settings::new_key_encoding(), |bitmap| bitmap.encoding());
    let (is_new, kept) = (existing.is_none(), existing.filter(|_| merges));
    let sources =
        [Some(Bitmap::open(&incoming)?), kept].map(|value| Key { name: name.bytes(), value });
    let length = sources[0].bitmap().length().max(sources[1].bitmap().length());
    let result = Selection::union(&sources)?.render(encoding, length, &request.engine)?;

    let event = if merges && result.count() == sources[1].bitmap().count(Span::ALL)? {
        None
    } else if length == 0 {
        key.delete().then_some(Event::DEL)
    } else {
        let expiry = key.expiry().filter(|_| merges);
        result.write(key.create(result.size()));
        key.set_expiry(expiry);
        Some(Event::SET)
    };
    drop(key);
    if let Some(event) = event {
        if is_new {
            request.replicate_creation(name, encoding);
        }
        request.replicate_as_given();
        request.context.announce(name, event);
    }
    Ok(result.count().into())
}

pub fn convert(request: &Request) -> Result<Reply> {
    let group = request.group()?;
    let target = request.keyword(&[
        ("PLAIN", Some(Encoding::Plain)),
        ("SPARSE", Some(Encoding::Sparse)),
        ("SMALLEST", None),
    ])?;
    request.end()?;

    // Every new value is made before any key changes.
    let (results, sizes) = request.with_inputs(request.all_keys(), |inputs| {
        let sizes: Vec<_> =
            inputs.keys.iter().map(|key| key.value.map(|bitmap| bitmap.size())).collect();
        Ok((convert_all(inputs.keys, target, request.engine)?, sizes))
    })?;
    let (mut keys, mut before, mut after) = (0usize, 0, 0);
    for ((name, result), size) in group.names().zip(results).zip(sizes) {
        let Some(size) = size else { continue };
        (keys, before, after) =
            (keys + 1, before + size, after + result.as_ref().map_or(size, Rendered::size));
        let Some(result) = result else { continue };
        let (encoding, value) = (result.encoding(), result.into_vec());
        let mut key = StringKey::open(request.context, name)?;
        let (expiry, changes) = (key.expiry(), key.value() != Some(&value));
        // Even the same bytes are written anew, to free the spare end of their allocation.
        key.create(value.len()).copy_from_slice(&value);
        key.set_expiry(expiry);
        drop(key);
        if changes {
            replay::replicate(request, name, [&*OwnedText::new(encoding.name())]);
            request.context.announce(name, Event::SET);
        }
    }
    Ok(Reply::map([
        ("keys", keys.into()),
        ("bytes-before", before.into()),
        ("bytes-after", after.into()),
    ]))
}

/// Each key's new value, or `None` if it stays as it is. No target means the smaller encoding.
fn convert_all(
    keys: &[Key],
    target: Option<Encoding>,
    engine: Engine,
) -> Result<Vec<Option<Rendered>>> {
    let limits = engine.limits;
    let selections = keys.chunks(1).map(Selection::union).collect::<Result<Vec<_>>>()?;
    limits.check_work(
        selections.iter().map(Selection::work_to_render).fold(0, u64::saturating_add),
    )?;
    if target == Some(Encoding::Plain) {
        keys.iter().try_for_each(|key| limits.check_value_len(key.bitmap().length()))?;
        limits.check_new_bytes(
            keys.iter()
                .map(|key| (key.bitmap().length() as usize).saturating_sub(key.bitmap().size()))
                .sum(),
        )?;
    }

    // Converting is how memory is freed, so only net growth needs room under `maxmemory`.
    let engine = Engine { limits: Limits { room: usize::MAX, ..limits }, ..engine };
    let (mut results, mut held, mut replaced) = (Vec::new(), 0, 0);
    for (key, selection) in keys.iter().zip(&selections) {
        let result = key.value.map(|bitmap| convert_one(bitmap, selection, target, &engine));
        let result = result.transpose().map_err(|error| error.in_key(key.name))?.flatten();
        if let Some(result) = &result {
            (held, replaced) = (held + result.size(), replaced + key.bitmap().size());
            engine.limits.check_new_bytes(held)?;
            limits.check_new_bytes(held.saturating_sub(replaced))?;
        }
        results.push(result);
    }
    Ok(results)
}

fn convert_one(
    bitmap: Bitmap,
    selection: &Selection,
    target: Option<Encoding>,
    engine: &Engine,
) -> Result<Option<Rendered>> {
    let length = bitmap.length();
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
    match target {
        Some(Encoding::Plain) => as_plain(),
        Some(_) => as_sparse().map(Some),
        None => match as_sparse() {
            Ok(sparse)
                if (sparse.size() as u64) < length || length > engine.limits.value_len as u64 =>
            {
                Ok(Some(sparse))
            }
            Err(error @ Error::Damaged { .. }) => Err(error),
            // It is larger when sparse, or too large to be sparse at all.
            _ => as_plain(),
        },
    }
}
