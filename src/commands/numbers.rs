//! Writing and looking up the numbers of single ids.

use bitmill_core::engine::Answer;
use bitmill_core::format::sparse::{Effect, NumberEdit, Sparse};
use bitmill_core::{Buffer, Decimals, Result};
use smallvec::{SmallVec, smallvec};

use super::dictionary::{ids_to_read, ids_to_write};
use super::number_key::{apply, check_decimals, open};
use crate::request::spec::Term::{AnyOf, Key, Optional, Options, Value, Values, Word};
use crate::request::spec::{
    AT, Cost, DICT, DICT_TO_ASSIGN, EXPIRY, OptionSpec, READ_KEY, Term, UPDATE_KEY,
};
use crate::request::{Change, Command, Reply, Request, Spec, number};
use crate::server::{Event, Keyspace, OwnedText, Text};

const NAMES: Term = Optional(&[Word("NAMES")]);
const WRITE: &[Term] = &[
    Key(UPDATE_KEY),
    Options(&[EXPIRY, OptionSpec::value(&["DECIMALS"], "n"), AT, DICT_TO_ASSIGN]),
    NAMES,
    Value("id"),
    Value("amount"),
    AnyOf(&[&[Value("id"), Value("amount")]]),
];

/// The rest of the arguments. A name may be spelled like an option, so `NAMES` ends the options.
fn members<'a>(request: &Request<'a>) -> Result<&'a [Text]> {
    if request.dictionary.is_some() {
        request.expect("NAMES")?;
        return request.rest();
    }
    let rest = request.rest()?;
    if rest[0].is("NAMES") {
        return Err(request.usage("NAMES needs DICT dict before it"));
    }
    let mut words =
        rest.iter().filter(|text| text.bytes().first().is_some_and(u8::is_ascii_alphabetic));
    match words.find_map(|text| request.spec.option_word(text.bytes())) {
        Some(word) => Err(request.usage(format_args!("{word} must come before the ids"))),
        None => Ok(rest),
    }
}

pub static NUMINCRBY: Command = Spec::new(c"BM.NUMINCRBY", Cost::EACH_ARGUMENT, WRITE)
    .summary("Adds amounts to the numbers of ids.")
    .since("0.3.0")
    .writes(|request, keyspace| write(request, keyspace, Effect::Add));

pub static NUMSET: Command = Spec::new(c"BM.NUMSET", Cost::EACH_ARGUMENT, WRITE)
    .summary("Sets the numbers of ids.")
    .since("0.3.0")
    .writes(|request, keyspace| write(request, keyspace, Effect::Replace));

fn write(request: &Request, keyspace: &mut Keyspace, effect: Effect) -> Result<Reply> {
    let (name, options) = (request.key()?, request.options()?);
    let (deadline, rest) = (request.deadline(&options)?, members(request)?);
    let given = options.number("DECIMALS")?.map(Decimals::new).transpose()?;
    let (pairs, []) = rest.as_chunks::<2>() else {
        return Err(request.usage("each id needs an amount"));
    };
    let assignment = ids_to_write(request, keyspace, pairs.iter().map(|[member, _]| member))?;

    let change = Change::of_string(request, keyspace, name)?;
    let empty =
        change.value().is_none().then(|| Sparse::empty_with(given.or(Some(Decimals::default()))));
    let key = open(empty.as_ref().map_or(change.bytes(), |empty| empty))?;
    let decimals = key.decimals();
    check_decimals(name, key, given.unwrap_or(decimals))?;

    // Each id, its place among the arguments, and its amount. An id that repeats takes its amounts
    // in the order given.
    let mut amounts = SmallVec::<[(u64, usize, i64); 2]>::with_capacity(pairs.len());
    for (place, (&id, [_, amount])) in assignment.ids.iter().zip(pairs).enumerate() {
        amounts.push((id, place, decimals.parse(amount.bytes())?));
    }
    amounts.sort_unstable();
    let mut numbers: SmallVec<[i64; 2]> = smallvec![0; pairs.len()];
    let mut places = amounts.iter().map(|&(_, place, _)| place);
    let note = |number| numbers[places.next().expect("one for each amount")] = number;
    let by_id = amounts.iter().map(|&(id, _, amount)| (id, amount));
    let edit = NumberEdit::plan(key, by_id, effect, request.limits(), note)?;

    change.commit(|key, record| {
        if let Some(empty) = &empty {
            key.create(empty.len()).copy_from_slice(empty);
        }
        apply(&edit, key, record)?;
        let is_resolved = deadline.is_none() && request.dictionary.is_none() && !options.has("AT");
        if !edit.is_empty() && is_resolved {
            record.as_given(Event::SETBIT);
        } else if !edit.is_empty() {
            // Replicas get ids for names, and are told the key's name and TTL as they turned out.
            let creation =
                empty.map(|_| [OwnedText::new("DECIMALS"), number::spelled(decimals.get().into())]);
            let named = if request.dictionary.is_some() { &assignment.ids[..] } else { &[] };
            let ids: Vec<_> = named.iter().map(|&id| number::spelled(id)).collect();
            let pairs = pairs.iter().enumerate();
            let pairs =
                pairs.flat_map(|(at, [id, amount])| [ids.get(at).map_or(id, |id| id), amount]);
            let rest = creation.iter().flatten().map(|text| &**text).chain(pairs);
            record.as_command(Event::SETBIT, request.spec.name, rest);
        }
        record.expires(deadline);
        Ok(())
    })?;
    assignment.commit(request, keyspace)?;
    Ok(match effect {
        Effect::Add => {
            Reply::array(numbers.iter().map(|&units| Answer::number(units.into(), decimals)))
        }
        Effect::Replace => edit.added.into(),
    })
}

pub static NUMGET: Command = Spec::new(
    c"BM.NUMGET",
    Cost::EACH_ARGUMENT,
    &[Key(READ_KEY), Options(&[DICT]), NAMES, Values("id")],
)
.summary("Reads the numbers of ids.")
.since("0.3.0")
.reads(get);

fn get(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (name, _) = (request.key()?, request.options()?);
    let ids = ids_to_read(request, keyspace, members(request)?)?;
    let key = keyspace.read(name)?.map(open).transpose()?;
    let number_of = |id: Option<u64>| {
        let Some((key, id)) = key.zip(id) else { return Ok(None) };
        Ok(key.get(id)?.map(|units| Answer::number(units.into(), key.decimals())))
    };
    ids.into_iter().map(number_of).collect::<Result<Vec<_>>>().map(Reply::array)
}
