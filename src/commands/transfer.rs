//! Moving a bitmap in and out of other systems' formats.

use bitmill_core::bitmap::Fresh;
use bitmill_core::engine::Selection;
use bitmill_core::format::portable::{Format, Import, Text};
use bitmill_core::query::inputs::Key;
use bitmill_core::{Bitmap, Encoding, Result, Span};

use super::edit::{empty_value, encoding_of_new, outgrows_plain};
use super::store::check_plain_head;
use crate::request::spec::{Cost, ENCODING, OptionSpec, READ_KEY, Term, UPDATE_KEY};
use crate::request::{Change, Command, Reply, Request, Spec};
use crate::server::{Event, Keyspace};

const FORMAT: Term = Term::OneOf(&["ROARING32", "ROARING64"]);
const FORMATS: [(&str, Format); 2] =
    [("ROARING32", Format::Roaring32), ("ROARING64", Format::Roaring64)];

pub static EXPORT: Command = Spec::new(c"BM.EXPORT", Cost::SCAN, &[Term::Key(READ_KEY), FORMAT])
    .summary("Returns a bitmap as portable Roaring.")
    .reads(export);

fn export(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (name, format) = (request.key()?, request.keyword(&FORMATS)?);
    let export = |bitmap: Bitmap| bitmap.export(format, Text::None, request.limits());
    Ok(keyspace.bitmap(name)?.map(export).transpose()?.into())
}

pub static IMPORT: Command = Spec::new(
    c"BM.IMPORT",
    Cost::SCAN,
    &[
        Term::Key(UPDATE_KEY),
        Term::Options(&[OptionSpec::flag(&["MERGE"]), ENCODING]),
        FORMAT,
        Term::Value("bytes"),
    ],
)
.summary("Loads a portable Roaring bitmap.")
.writes(import);

fn import(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, options) = (request.key()?, request.options()?);
    let (format, data) = (request.keyword(&FORMATS)?, request.next()?);
    request.end()?;
    let import = Import::open(format, Text::None, data.bytes(), request.limits())?;
    let fresh = Fresh::plan(import, Encoding::Sparse, request.limits())?;
    let mut incoming = vec![0; fresh.size()];
    fresh.write(&mut incoming);

    let (merges, wanted) = (options.has("MERGE"), options.encoding());
    let change = if merges {
        Change::of_string(request, keyspace, name)?
    } else {
        Change::of_any(request, keyspace, name)
    };
    let existing = match change.value().map(Bitmap::open) {
        Some(Err(error)) if merges => return Err(error),
        opened => opened.and_then(Result::ok),
    };
    let kept = existing.filter(|_| merges);
    let sources =
        [Some(Bitmap::open(&incoming)?), kept].map(|value| Key { name: name.bytes(), value });
    let length = sources[0].bitmap().length().max(sources[1].bitmap().length());
    let encoding = match existing {
        Some(old) if wanted != Some(Encoding::Plain) && outgrows_plain(request, old, length) => {
            Encoding::Sparse
        }
        Some(old) => old.encoding(),
        None => wanted.unwrap_or_else(|| encoding_of_new(length)),
    };
    let selection = Selection::union(&sources)?;
    if encoding == Encoding::Plain {
        check_plain_head(request, &selection)?;
    }
    let result = selection.render(encoding, length, &request.engine)?;
    if merges && result.count() == sources[1].bitmap().count(Span::ALL)? {
        return Ok(result.count().into());
    }
    // A replica keeps the encoding that it finds, so it must first be given the one chosen here.
    let start = match kept {
        _ if existing.is_some_and(|old| old.encoding() == encoding) => None,
        Some(old) => {
            let old_ids = Selection::union(&sources[1..])?;
            Some(old_ids.render(encoding, old.length(), &request.engine)?.into_vec())
        }
        None => Some(empty_value(encoding).to_vec()),
    };
    drop(selection);

    change.commit(|key, record| {
        let event = if length == 0 {
            key.delete().then_some(Event::DEL)
        } else {
            let expiry = key.expiry().filter(|_| merges);
            result.write(key.create(result.size()));
            key.set_expiry(expiry);
            Some(Event::SET)
        };
        if let Some(event) = event {
            start.inspect(|value| record.starts_from(value));
            record.as_given(event);
        }
        Ok(result.count().into())
    })
}
