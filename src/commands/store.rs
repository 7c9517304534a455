//! The commands that replace a key with the result of a formula.

use bitmill_core::format::plain;
use bitmill_core::query::formula::{Formula, Query, Word};
use bitmill_core::query::inputs::{Inputs, Key};
use bitmill_core::query::ranges::Steps;
use bitmill_core::tasks::{Rendered, Selection};
use bitmill_core::{Encoding, Result, error};

use super::signature;
use crate::request::spec::{Cost, DESTINATION, ENCODING, EXPIRY, OptionSpec, READ_RANGE, Term};
use crate::request::{
    Change, Command, Deadline, KeyArgument, Record, Reply, Request, Spec, number,
};
use crate::server::{Event, Keyspace, OwnedText, StringKey, Text};

pub static STORE: Command = Spec::new(
    c"BM.STORE",
    Cost::SCAN,
    &[
        Term::Key(DESTINATION),
        Term::Options(&[EXPIRY, ENCODING, OptionSpec::value(&["GROUP-SIZES"], "sizes")]),
        Term::Formula,
    ],
)
.summary("Stores the ids that a formula selects.")
.writes(store);

fn store(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (dest, options) = (request.key()?, request.options()?);
    let deadline = request.deadline(&options)?;
    let stated_sizes = options.value("GROUP-SIZES").map(parse_sizes).transpose()?;
    let (text, sources) = (request.next()?, request.unread_keys());
    let formula = Formula::parse(text.bytes())?;

    let compute = |inputs: Inputs| {
        let query = match &stated_sizes {
            Some(sizes) => Query::bind_sized(formula, inputs, sizes)?,
            None => Query::bind(formula, inputs)?,
        };
        let encoding = options.encoding().unwrap_or(default_encoding(inputs.keys));
        let selection = Selection::new(&query, inputs.keys)?;
        let length = selection.reach(encoding, &request.engine)?;
        let output = Output::prepare(request, &selection, encoding, length)?;
        // Ranges reach a replica as their keys, so it must be told how many each name takes.
        let named = query.groups.iter().take(query.formula.names.len());
        let sizes = named.map(|group| group.keys.len().to_string()).collect::<Vec<_>>().join(",");
        Ok((output, (encoding, sizes)))
    };
    let record = |record: &mut Record, event, (encoding, sizes): &(Encoding, String)| {
        let grouping = if sizes.is_empty() { &[][..] } else { &["GROUP-SIZES", sizes] };
        let words: Vec<_> = [encoding.name()].iter().chain(grouping).map(OwnedText::new).collect();
        let head = words.iter().map(|word| &**word).chain([text]);
        record.in_envelope(event, head.chain(sources.iter().flat_map(KeyArgument::names)));
    };
    Ok(replace(request, keyspace, dest, deadline, sources, compute, record)?.0.into())
}

fn parse_sizes(text: &Text) -> Result<Vec<usize>> {
    let sizes =
        text.bytes().split(|&byte| byte == b',').map(|size| number::strict(size.trim_ascii()));
    sizes.collect::<Option<_>>().ok_or_else(|| {
        error!(Argument, "GROUP-SIZES takes numbers with commas between, such as 7,1")
    })
}

pub static BITOP: Command = Spec::new(
    c"BM.BITOP",
    Cost::SCAN,
    &[
        Term::OneOf(&["AND", "OR", "XOR", "NOT", "DIFF", "DIFF1", "ANDOR", "ONE"]),
        Term::Key(DESTINATION),
        Term::Keys(READ_RANGE),
    ],
)
.summary("BITOP on either encoding, with ranges.")
.writes(bitop);

fn bitop(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let operation = request.next()?;
    let word = Word::parse(operation.bytes()).ok_or_else(|| error!(Argument, "syntax error"))?;
    let (dest, sources) = (request.key()?, request.unread_keys());
    let compute = |inputs: Inputs| {
        let selection = Selection::new(&Query::of_word(word, inputs.flatten())?, inputs.keys)?;
        let length = inputs.keys.iter().map(|key| key.bitmap().length()).max().unwrap_or(0);
        let encoding = default_encoding(inputs.keys);
        Ok((Output::prepare(request, &selection, encoding, length)?, length))
    };
    let record = |record: &mut Record, event, _: &u64| {
        let names = sources.iter().flat_map(KeyArgument::names);
        record.as_whole_command(event, c"BM.BITOP", [operation, dest].into_iter().chain(names));
    };
    Ok(replace(request, keyspace, dest, None, sources, compute, record)?.1.into())
}

/// Replaces `dest` with what `compute` makes of the sources, and calls `record_change` if that
/// changed anything. Returns the number of ids, and whatever else `compute` gave.
fn replace<T>(
    request: &Request,
    keyspace: &mut Keyspace,
    dest: &Text,
    deadline: Option<Deadline>,
    sources: &[KeyArgument],
    compute: impl FnOnce(Inputs) -> Result<(Output, T)>,
    record_change: impl FnOnce(&mut Record, Event, &T),
) -> Result<(u64, T)> {
    let finish = |(output, more): (Output, T), key: &mut StringKey, record: &mut Record| {
        let (count, event) = output.write(key);
        let Some(event) = event else { return Ok((count, more)) };
        // A replica gets a range as a list, which cannot say that two keys are one step.
        if sources.iter().any(|source| source.steps.is_some_and(Steps::has_split_step)) {
            record.as_value(event, key.value());
        } else {
            record_change(record, event, &more);
        }
        record.expires(deadline);
        Ok((count, more))
    };
    let result = request.with_inputs(keyspace, sources, compute)?;
    Change::of_any(request, keyspace, dest).commit(|key, record| finish(result, key, record))
}

/// A result is plain if at least one source exists, and all that do are plain.
fn default_encoding(sources: &[Key]) -> Encoding {
    let mut encodings = sources.iter().filter_map(|key| Some(key.value?.encoding())).peekable();
    let is_plain =
        encodings.peek().is_some() && encodings.all(|encoding| encoding == Encoding::Plain);
    if is_plain { Encoding::Plain } else { Encoding::Sparse }
}

/// Refuses to write a selection as a plain string, if its first bytes would spell a signature.
pub fn check_plain_head(request: &Request, selection: &Selection) -> Result<()> {
    let mut head = [0; 16];
    for id in selection.lowest(signature::HEAD, 128)? {
        head[id as usize / 8] |= plain::mask(id);
    }
    signature::check_head(request, &head)
}

/// A result on its way to the destination.
enum Output {
    Empty,
    Rendered(Rendered),
}

impl Output {
    fn prepare(
        request: &Request,
        selection: &Selection,
        encoding: Encoding,
        length: u64,
    ) -> Result<Self> {
        if length == 0 {
            return Ok(Self::Empty);
        }
        if encoding == Encoding::Plain {
            selection.check_plain(length, &request.engine)?;
            check_plain_head(request, selection)?;
        }
        Ok(Self::Rendered(selection.render(encoding, length, &request.engine)?))
    }

    /// Returns the number of ids, and what happened to the key if anything did.
    fn write(self, key: &mut StringKey) -> (u64, Option<Event>) {
        match self {
            Self::Empty => (0, key.delete().then_some(Event::DEL)),
            Self::Rendered(result) => {
                result.write(key.overwrite(result.size()));
                (result.count(), Some(Event::SET))
            }
        }
    }
}
