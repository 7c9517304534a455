//! The commands that replace a key with the result of a formula.

use bitmill_core::engine::Planner;
use bitmill_core::query::formula::{Formula, Query, Word};
use bitmill_core::query::inputs::{Inputs, Key};
use bitmill_core::query::ranges::Steps;
use bitmill_core::tasks::{self, Rendered};
use bitmill_core::{Encoding, Quoted, Result, error, refuse};

use super::scope::{self, FILTER};
use crate::jobs::{self, Destination, Plan};
use crate::request::spec::{Cost, DESTINATION, ENCODING, EXPIRY, OptionSpec, READ_RANGE, Term};
use crate::request::{Change, Command, KeyArgument, Options, Record, Reply, Request, Spec, number};
use crate::server::{Event, Keyspace, OwnedText, Text};

/// `snapshot` could be a formula of one name before it was an option, and still is in two cases:
/// `BM.STORE dest snapshot key`, and after `GROUP-SIZES`, which is how that reaches a replica. If
/// the one argument after it is a formula that needs no keys, such as `ids(1,5)`, it is the option.
pub const SNAPSHOT: OptionSpec = OptionSpec::flag(&["SNAPSHOT"]).only_if(|arguments, at| {
    let takes_no_keys = |text: &Text| {
        Word::parse(text.bytes()).is_none()
            && Formula::parse(text.bytes()).is_ok_and(|formula| formula.names.is_empty())
    };
    (arguments.len() > at + 2 || arguments.get(at + 1).is_some_and(takes_no_keys))
        && !arguments[2..at].iter().any(|word| word.is("GROUP-SIZES"))
});

pub static STORE: Command = Spec::new(
    c"BM.STORE",
    Cost::SCAN,
    &[
        Term::Key(DESTINATION),
        Term::Options(&[EXPIRY, ENCODING, SNAPSHOT, OptionSpec::value(&["GROUP-SIZES"], "sizes")]),
        Term::Formula,
    ],
)
.summary("Stores the ids that a formula selects.")
.writes(store);

fn store(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (dest, options) = (request.key()?, request.options()?);
    let stated_sizes = options.value("GROUP-SIZES").map(parse_sizes).transpose()?;
    let (text, encoding) = (request.next()?, options.encoding());
    let formula = Formula::parse(text.bytes())?;

    let (own_formula, own_sizes) = (formula.clone(), stated_sizes.clone());
    let plan = move |planner: &Planner, inputs: Inputs| {
        let query = bind(own_formula.clone(), own_sizes.as_deref(), inputs)?;
        tasks::store(planner, &query, encoding.unwrap_or(default_encoding(inputs.keys)), None)
    };
    // Ranges reach a replica as their keys, so it must be told how many each name takes.
    let resolved = |inputs: Inputs, value: &Rendered| {
        let query = bind(formula, stated_sizes.as_deref(), inputs)?;
        let named = query.groups.iter().take(query.formula.names.len());
        let sizes = named.map(|group| group.keys.len().to_string()).collect::<Vec<_>>().join(",");
        let grouping = if sizes.is_empty() { &[][..] } else { &["GROUP-SIZES", &sizes] };
        let words: Vec<_> =
            [value.encoding.name()].iter().chain(grouping).map(OwnedText::new).collect();
        Ok(Some(move |record: &mut Record, event| {
            let head = words.iter().map(|word| &**word).chain([text]);
            record.in_envelope(
                event,
                head.chain(request.unread_keys().iter().flat_map(KeyArgument::names)),
            );
        }))
    };
    Replacement { dest, options: Some(&options), reply: |value| value.count }
        .run(request, keyspace, plan, resolved)
}

fn bind<'a>(formula: Formula, sizes: Option<&[usize]>, inputs: Inputs<'a>) -> Result<Query<'a>> {
    match sizes {
        Some(sizes) => Query::bind_sized(formula, inputs, sizes),
        None => Query::bind(formula, inputs),
    }
}

fn parse_sizes(text: &Text) -> Result<Vec<usize>> {
    let sizes =
        text.bytes().split(|&byte| byte == b',').map(|size| number::strict(size.trim_ascii()));
    sizes.collect::<Option<_>>().ok_or_else(|| {
        error!(Argument, "GROUP-SIZES takes numbers with commas between, such as 7,1")
    })
}

pub static NUMSTORE: Command = Spec::new(
    c"BM.NUMSTORE",
    Cost::SCAN,
    &[Term::Key(DESTINATION), Term::Options(&[FILTER, EXPIRY, SNAPSHOT]), Term::Measure],
)
.summary("Stores a measure as a number key.")
.since("0.3.0")
.writes(store_numbers);

fn store_numbers(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (dest, options) = (request.key()?, request.options()?);
    let (filter, filter_keys) = (scope::filter(&options)?, options.keys("FILTER").len());
    let measure = Formula::parse_measure(request.next()?.bytes())?;
    let plan = move |planner: &Planner, inputs: Inputs| {
        let bind = |formula: &Formula, keys| Query::bind(formula.clone(), inputs.slice(keys));
        let filter = filter.as_ref().map(|filter| bind(filter, 0..filter_keys)).transpose()?;
        let measure = bind(&measure, filter_keys..inputs.arguments.len())?;
        tasks::store_numbers(planner, &measure, filter.as_ref())
    };
    let replacement = Replacement { dest, options: Some(&options), reply: |value| value.count };
    replacement.run(request, keyspace, plan, |_, _| Ok(None::<fn(&mut Record, Event)>))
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
    let plan = move |planner: &Planner, inputs: Inputs| {
        let length = inputs.keys.iter().map(|key| key.bitmap().length()).max().unwrap_or(0);
        let query = Query::of_word(word, inputs.flatten())?;
        tasks::store(planner, &query, default_encoding(inputs.keys), Some(length))
    };
    let record = |record: &mut Record, event| {
        let names = sources.iter().flat_map(KeyArgument::names);
        record.as_whole_command(event, c"BM.BITOP", [operation, dest].into_iter().chain(names));
    };
    Replacement { dest, options: None, reply: |value| value.length }.run(
        request,
        keyspace,
        plan,
        |_, _| Ok(Some(record)),
    )
}

/// Replacing a key with a value that is made from the request's other keys.
pub struct Replacement<'a, 'o> {
    pub dest: &'a Text,
    /// They may hold `EX` and `SNAPSHOT`.
    pub options: Option<&'a Options<'o>>,
    pub reply: fn(&Rendered) -> u64,
}

impl Replacement<'_, '_> {
    /// A long write reaches replicas as its value. For a short one, `recorder` is shown the sources
    /// and the value, and gives the function that records the write, or `None` to send the value too.
    pub fn run<R: FnOnce(&mut Record, Event)>(
        self,
        request: &Request,
        keyspace: &mut Keyspace,
        plan: impl Plan<Rendered>,
        recorder: impl FnOnce(Inputs, &Rendered) -> Result<Option<R>>,
    ) -> Result<Reply> {
        let (Self { dest, options, reply }, sources) = (self, &request.all_keys()[1..]);
        let deadline = options.map_or(Ok(None), |options| request.deadline(options))?;
        let seconds = options.map_or(Ok(None), |options| options.number("EX"))?;
        let is_snapshot = options.is_some_and(|options| options.has("SNAPSHOT"));
        let is_dest = |name: &Text| name.bytes() == dest.bytes();
        if is_snapshot && sources.iter().flat_map(KeyArgument::names).any(is_dest) {
            refuse!(
                Argument,
                "with SNAPSHOT, the destination {} may not be a source, since writes to it meanwhile \
                 would be lost; leave SNAPSHOT out, or store under another name",
                Quoted(dest.bytes())
            );
        }
        let destination = Destination { name: dest, seconds, is_snapshot, reply };
        let done = request.with_inputs(keyspace, sources, |inputs| {
            let value = jobs::store(request, sources, inputs, &destination, plan)?;
            value.map(|value| Ok((recorder(inputs, &value)?, value))).transpose()
        })?;
        let Some((record_write, value)) = done else { return Ok(Reply::Later) };
        Change::of_any(request, keyspace, dest).commit(|key, record| {
            let event = if value.length > 0 {
                key.overwrite(value.bytes.len()).copy_from_slice(&value.bytes);
                Event::SET
            } else if key.delete() {
                Event::DEL
            } else {
                return Ok(());
            };
            // A replica gets a range as a list, which cannot say that two keys are one step.
            let is_split = |source: &KeyArgument| source.steps.is_some_and(Steps::has_split_step);
            match record_write.filter(|_| !sources.iter().any(is_split)) {
                Some(record_write) => record_write(record, event),
                None => record.as_value(event, key.value()),
            }
            record.expires(deadline);
            Ok(())
        })?;
        Ok(reply(&value).into())
    }
}

/// A result is plain if at least one source exists, and all that do are plain.
fn default_encoding(sources: &[Key]) -> Encoding {
    let mut encodings = sources.iter().filter_map(|key| Some(key.value?.encoding())).peekable();
    let is_plain =
        encodings.peek().is_some() && encodings.all(|encoding| encoding == Encoding::Plain);
    if is_plain { Encoding::Plain } else { Encoding::Sparse }
}
