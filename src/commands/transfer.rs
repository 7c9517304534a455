//! Moving a bitmap in and out of other systems' formats.

use bitmill_core::bitmap::{Fresh, Merge};
use bitmill_core::format::portable::{Format, Import, Text};
use bitmill_core::{Bitmap, Encoding, Result, Span, tasks};

use super::edit::{Edit, empty_value, encoding_of_new, outgrows_plain};
use super::signature::check_head;
use crate::jobs;
use crate::request::spec::{Cost, ENCODING, OptionSpec, READ_KEY, Term, UPDATE_KEY};
use crate::request::{Change, Command, Reply, Request, Spec};
use crate::server::{self, Event, Keyspace};

const FORMAT: Term = Term::OneOf(&words(Format::NAMED));
const AS_TEXT: Term = Term::Optional(&[Term::OneOf(&words(Text::NAMED))]);

const fn words<T: Copy, const N: usize>(named: [(&'static str, T); N]) -> [&'static str; N] {
    let (mut words, mut index) = ([""; N], 0);
    while index < N {
        words[index] = named[index].0;
        index += 1;
    }
    words
}

/// Reads `format [BASE64|HEX]`, which `following` more arguments come after.
fn format_and_text(request: &Request, following: usize) -> Result<(Format, Text)> {
    let format = request.keyword(&Format::NAMED)?;
    let is_text = request.unread().len() > following;
    Ok((format, if is_text { request.keyword(&Text::NAMED)? } else { Text::None }))
}

pub static EXPORT: Command =
    Spec::new(c"BM.EXPORT", Cost::SCAN, &[Term::Key(READ_KEY), FORMAT, AS_TEXT])
        .summary("Returns a bitmap as portable Roaring, or in another system's format.")
        .reads(export);

fn export(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (_, (format, text)) = (request.key()?, format_and_text(request, 0)?);
    request.end()?;
    jobs::read(request, keyspace, move |planner, _| tasks::export(planner, format, text))
}

pub static IMPORT: Command = Spec::new(
    c"BM.IMPORT",
    Cost::SCAN,
    &[
        Term::Key(UPDATE_KEY),
        Term::Options(&[OptionSpec::flag(&["MERGE"]), ENCODING]),
        FORMAT,
        AS_TEXT,
        Term::Value("bytes"),
    ],
)
.summary("Loads a bitmap from portable Roaring, or from another system's format.")
.writes(import);

fn import(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, options) = (request.key()?, request.options()?);
    let ((format, text), data) = (format_and_text(request, 1)?, request.next()?);
    request.end()?;
    let import = Import::open(format, text, data.bytes(), request.limits())?;
    // A new key is written whole even with MERGE, so that it takes no spare memory.
    let write = if options.has("MERGE") && keyspace.contains(name) { merge } else { replace };
    Ok(write(request, keyspace, name, options.encoding(), import)?.into())
}

/// Adds the ids to a key in place, and returns its count.
fn merge(
    request: &Request,
    keyspace: &mut Keyspace,
    name: &server::Text,
    encoding: Option<Encoding>,
    import: Import,
) -> Result<u64> {
    let Some(highest) = import.highest() else {
        return Ok(keyspace.bitmap(name)?.unwrap_or(Bitmap::EMPTY).count(Span::ALL)?);
    };
    let plan = |bitmap: Bitmap| {
        if let Bitmap::Plain(bytes) = bitmap {
            let mut head = import.head();
            head.iter_mut().zip(bytes).for_each(|(new, old)| *new |= old);
            check_head(request, &head)?;
        }
        Merge::plan(import, bitmap, request.limits())
    };
    Edit { request, name, highest, encoding }.run(keyspace, plan, |merge, key, record| {
        let (before, added) = (merge.count, merge.apply(key)?);
        if added > 0 {
            record.as_given(Event::SET);
        }
        Ok(before + added)
    })
}

/// Overwrites a key of any type, and returns its count.
fn replace(
    request: &Request,
    keyspace: &mut Keyspace,
    name: &server::Text,
    wanted: Option<Encoding>,
    import: Import,
) -> Result<u64> {
    let (change, length) = (Change::of_any(request, keyspace, name), import.length());
    if length == 0 {
        return change.commit(|key, record| {
            if key.delete() {
                record.as_given(Event::DEL);
            }
            Ok(0)
        });
    }
    let old = change.value().and_then(|value| Bitmap::open(value).ok());
    let encoding = match old {
        Some(old) if wanted != Some(Encoding::Plain) && outgrows_plain(request, old, length) => {
            Encoding::Sparse
        }
        Some(old) => old.encoding(),
        None => wanted.unwrap_or_else(|| encoding_of_new(length)),
    };
    if encoding == Encoding::Plain {
        check_head(request, &import.head())?;
    }
    let keeps_encoding = old.is_some_and(|old| old.encoding() == encoding);
    let fresh = Fresh::plan(import, encoding, request.limits())?;
    change.commit(|key, record| {
        let count = fresh.write(key.create(fresh.size()));
        // A replica keeps the encoding that it finds, so it must first be given this one.
        if !keeps_encoding {
            record.starts_from(empty_value(encoding));
        }
        record.as_given(Event::SET);
        Ok(count)
    })
}
