//! The commands that replace a key with the result of a formula.

use bitmill_core::engine::{Rendered, Selection};
use bitmill_core::query::formula::{Formula, Query, Word};
use bitmill_core::query::inputs::Key;
use bitmill_core::{Encoding, Result, error};

use super::replay;
use crate::reply::Reply;
use crate::request::{KeyArgument, Request, number};
use crate::server::{Event, OwnedText, StringKey, Text};

pub fn store(request: &Request) -> Result<Reply> {
    let (dest, options) = (request.key()?, request.options()?);
    let deadline = request.deadline(&options)?;
    let wanted = options.choice(&[("PLAIN", Encoding::Plain), ("SPARSE", Encoding::Sparse)]);
    let stated_sizes = options.value("GROUP-SIZES").map(parse_sizes).transpose()?;
    let (text, sources) = (request.next()?, request.unread_keys());
    let formula = Formula::parse(text.bytes())?;

    let (result, encoding, sizes) = request.with_inputs(sources, |inputs| {
        let query = match &stated_sizes {
            Some(sizes) => Query::bind_sized(formula, inputs, sizes)?,
            None => Query::bind(formula, inputs)?,
        };
        let (selection, encoding) =
            (Selection::new(&query)?, wanted.unwrap_or(default_encoding(inputs.keys)));
        let result = Output::prepare(
            request,
            dest,
            inputs.keys,
            &selection,
            encoding,
            selection.reach(encoding, &request.engine)?,
        )?;
        let sizes = query
            .groups
            .iter()
            .take(query.formula.names.len())
            .map(|group| group.keys.len().to_string());
        Ok((result, encoding, sizes.collect::<Vec<_>>().join(",")))
    })?;

    let (count, event) = result.commit(request, dest);
    if let Some(event) = event {
        // Ranges reach a replica as their keys, so it must be told how many each name takes.
        let grouping = if sizes.is_empty() { &[][..] } else { &["GROUP-SIZES", &sizes] };
        let words: Vec<_> = [encoding.name()].iter().chain(grouping).map(OwnedText::new).collect();
        let head = words.iter().map(|word| &**word).chain([text]);
        replay::replicate(request, dest, head.chain(sources.iter().flat_map(KeyArgument::names)));
        request.context.announce(dest, event);
        request.expire(dest, deadline);
    }
    Ok(count.into())
}

fn parse_sizes(text: &Text) -> Result<Vec<usize>> {
    let sizes =
        text.bytes().split(|&byte| byte == b',').map(|size| number::strict(size.trim_ascii()));
    sizes.collect::<Option<_>>().ok_or_else(|| {
        error!(Argument, "GROUP-SIZES takes numbers with commas between, such as 7,1")
    })
}

pub fn bitop(request: &Request) -> Result<Reply> {
    let operation = request.next()?;
    let word = Word::parse(operation.bytes()).ok_or_else(|| error!(Argument, "syntax error"))?;
    let (dest, sources) = (request.key()?, request.unread_keys());
    let (result, length) = request.with_inputs(sources, |inputs| {
        let selection = Selection::new(&Query::of_word(word, inputs.flatten())?)?;
        let length = inputs.keys.iter().map(|key| key.bitmap().length()).max().unwrap_or(0);
        Ok((
            Output::prepare(
                request,
                dest,
                inputs.keys,
                &selection,
                default_encoding(inputs.keys),
                length,
            )?,
            length,
        ))
    })?;
    if let (_, Some(event)) = result.commit(request, dest) {
        let names = sources.iter().flat_map(KeyArgument::names);
        request.context.replicate(c"BM.BITOP", [operation, dest].into_iter().chain(names));
        request.context.announce(dest, event);
    }
    Ok(length.into())
}

/// Plain if the sources that exist are all plain, and there is one.
fn default_encoding(sources: &[Key]) -> Encoding {
    let mut encodings = sources.iter().filter_map(|key| Some(key.value?.encoding())).peekable();
    let is_plain =
        encodings.peek().is_some() && encodings.all(|encoding| encoding == Encoding::Plain);
    if is_plain { Encoding::Plain } else { Encoding::Sparse }
}

/// A result on its way to the destination, which may be a source and so must wait until they are
/// read.
enum Output {
    Empty,
    Rendered(Rendered),
    /// Already in the destination.
    Written {
        count: u64,
    },
}

impl Output {
    fn prepare(
        request: &Request,
        dest: &Text,
        sources: &[Key],
        selection: &Selection,
        encoding: Encoding,
        length: u64,
    ) -> Result<Self> {
        if length == 0 {
            return Ok(Self::Empty);
        }
        // Plain sources cannot fail halfway, so their result can go straight into another key.
        let is_other =
            |key: &Key| key.name != dest.bytes() && key.bitmap().encoding() == Encoding::Plain;
        if encoding == Encoding::Plain && sources.iter().all(is_other) {
            selection.check_plain(length, &request.engine)?;
            let mut key = StringKey::open_any(request.context, dest);
            return Ok(Self::Written {
                count: selection.write_plain(&request.engine, key.overwrite(length as usize))?,
            });
        }
        Ok(Self::Rendered(selection.render(encoding, length, &request.engine)?))
    }

    /// Returns the number of ids, and what happened to the key if anything did.
    fn commit(self, request: &Request, dest: &Text) -> (u64, Option<Event>) {
        match self {
            Self::Empty => {
                (0, StringKey::open_any(request.context, dest).delete().then_some(Event::DEL))
            }
            Self::Rendered(result) => {
                result.write(StringKey::open_any(request.context, dest).overwrite(result.size()));
                (result.count(), Some(Event::SET))
            }
            Self::Written { count } => (count, Some(Event::SET)),
        }
    }
}
