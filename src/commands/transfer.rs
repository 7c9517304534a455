//! Moving a bitmap in and out of other systems' formats, and a number key in and out of `NUMBERS`.

use bitmill_core::bitmap::{Fresh, Merge};
use bitmill_core::format::portable::{Format, Import, Records, Text};
use bitmill_core::format::sparse::{Effect, NumberEdit};
use bitmill_core::{Bitmap, Buffer, Encoding, Result, Span, refuse, tasks};

use super::edit::{Edit, empty_value, encoding_of_new, outgrows_plain};
use super::number_key;
use super::signature::check_head;
use crate::jobs;
use crate::request::spec::{Cost, ENCODING, EXPIRY, OptionSpec, READ_KEY, Term, UPDATE_KEY, words};
use crate::request::{Change, Command, Deadline, Record, Reply, Request, Spec};
use crate::server::{self, Event, Keyspace};

/// The formats of sets, and then `NUMBERS`, which is `None`.
const FORMATS: [(&str, Option<Format>); Format::NAMED.len() + 1] = {
    let (mut all, mut index) = ([("NUMBERS", None); Format::NAMED.len() + 1], 0);
    while index < Format::NAMED.len() {
        all[index] = (Format::NAMED[index].0, Some(Format::NAMED[index].1));
        index += 1;
    }
    all
};
const FORMAT: Term = Term::OneOf(&words(FORMATS));
const AS_TEXT: Term = Term::Optional(&[Term::OneOf(&words(Text::NAMED))]);

/// Reads `format [BASE64|HEX]`, which `following` more arguments come after.
fn format_and_text(request: &Request, following: usize) -> Result<(Option<Format>, Text)> {
    let format = request.keyword(&FORMATS)?;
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
    jobs::read(request, keyspace, move |planner, _| match format {
        Some(format) => tasks::export(planner, format, text),
        None => tasks::export_numbers(planner, text),
    })
}

pub static IMPORT: Command = Spec::new(
    c"BM.IMPORT",
    Cost::SCAN,
    &[
        Term::Key(UPDATE_KEY),
        Term::Options(&[OptionSpec::flag(&["MERGE", "ADD"]), EXPIRY, ENCODING]),
        FORMAT,
        AS_TEXT,
        Term::Value("bytes"),
    ],
)
.summary("Loads a bitmap from portable Roaring, or from another system's format.")
.writes(import);

fn import(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, arguments, options) = (request.key()?, request.unread(), request.options()?);
    let ((format, text), data) = (format_and_text(request, 1)?, request.next()?);
    request.end()?;
    let (deadline, encoding) = (request.deadline(&options)?, options.encoding());
    let load = Load { request, name, arguments, deadline };
    let effect = options.choice(&[("MERGE", Effect::Replace), ("ADD", Effect::Add)]);
    // A new key is written whole even with MERGE or ADD, so that it takes no spare memory.
    let merging = effect.filter(|_| keyspace.contains(name));

    let Some(format) = format else {
        if encoding.is_some() {
            refuse!(Argument, "a number key has one encoding; leave out PLAIN or SPARSE");
        }
        let records = Records::open(text, data.bytes(), request.limits())?;
        return Ok(match merging {
            Some(effect) => load.merge_numbers(keyspace, &records, effect)?.into(),
            None => load.replace_numbers(keyspace, &records)?.into(),
        });
    };
    if effect == Some(Effect::Add) {
        refuse!(Argument, "ADD is for the format NUMBERS; MERGE adds ids to a bitmap");
    }
    let import = Import::open(format, text, data.bytes(), request.limits())?;
    Ok(match merging {
        Some(_) => load.merge(keyspace, encoding, import)?.into(),
        None => load.replace(keyspace, encoding, import)?.into(),
    })
}

/// An import into one key. Each way of writing it returns the key's count.
struct Load<'a> {
    request: &'a Request<'a>,
    name: &'a server::Text,
    /// Those after the key.
    arguments: &'a [server::Text],
    deadline: Option<Deadline>,
}

impl Load<'_> {
    /// Replicas repeat the import without `EX seconds`, and are then told when the key expires.
    fn record(&self, record: &mut Record, event: Option<Event>) {
        record.expires(self.deadline);
        let Some(event) = event else { return };
        match self
            .arguments
            .iter()
            .position(|word| word.is("EX"))
            .filter(|_| self.deadline.is_some())
        {
            Some(at) => {
                let rest = self.arguments[..at].iter().chain(&self.arguments[at + 2..]);
                record.as_command(event, c"BM.IMPORT", rest);
            }
            None => record.as_given(event),
        }
    }

    /// Adds the ids to a key in place.
    fn merge(
        &self,
        keyspace: &mut Keyspace,
        encoding: Option<Encoding>,
        import: Import,
    ) -> Result<u64> {
        let Self { request, name, .. } = *self;
        let Some(highest) = import.highest() else {
            let change = Change::of_string(request, keyspace, name)?;
            let bitmap = Bitmap::open(change.bytes())?;
            bitmap.check_has_no_numbers()?;
            let count = bitmap.count(Span::ALL)?;
            return change.commit(|_, record| {
                self.record(record, None);
                Ok(count)
            });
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
            self.record(record, (added > 0).then_some(Event::SET));
            Ok(before + added)
        })
    }

    fn merge_numbers(
        &self,
        keyspace: &mut Keyspace,
        records: &Records,
        effect: Effect,
    ) -> Result<u64> {
        let change = Change::of_string(self.request, keyspace, self.name)?;
        let key = number_key::open(change.bytes())?;
        number_key::check_decimals(self.name, key, records.decimals())?;
        let edit = NumberEdit::plan(key, records.iter(), effect, self.request.limits(), drop)?;
        let count = key.sparse().count() + edit.added;
        change.commit(|key, record| {
            number_key::apply(&edit, key, record)?;
            self.record(record, (!edit.is_empty()).then_some(Event::SET));
            Ok(count)
        })
    }

    /// Overwrites a key of any type.
    fn replace(
        &self,
        keyspace: &mut Keyspace,
        wanted: Option<Encoding>,
        import: Import,
    ) -> Result<u64> {
        let (request, length) = (self.request, import.length());
        if length == 0 {
            return self.delete(keyspace);
        }
        let change = Change::of_any(request, keyspace, self.name);
        let old = change.value().and_then(|value| Bitmap::open(value).ok());
        let old = old.filter(|old| old.numbers().is_none());
        let encoding = match old {
            Some(old)
                if wanted != Some(Encoding::Plain) && outgrows_plain(request, old, length) =>
            {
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
            self.record(record, Some(Event::SET));
            Ok(count)
        })
    }

    fn replace_numbers(&self, keyspace: &mut Keyspace, records: &Records) -> Result<u64> {
        if records.iter().len() == 0 {
            return self.delete(keyspace);
        }
        let fresh = Fresh::of_numbers(records, self.request.limits())?;
        Change::of_any(self.request, keyspace, self.name).commit(|key, record| {
            let count = fresh.write(key.create(fresh.size()));
            self.record(record, Some(Event::SET));
            Ok(count)
        })
    }

    fn delete(&self, keyspace: &mut Keyspace) -> Result<u64> {
        Change::of_any(self.request, keyspace, self.name).commit(|key, record| {
            self.record(record, key.delete().then_some(Event::DEL));
            Ok(0)
        })
    }
}
