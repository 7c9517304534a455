//! The keys of a request, as the server would lend them.

use bitmill_core::engine::{Answer, Engine, Planner, Read, Workers};
use bitmill_core::format::sparse::Builder;
use bitmill_core::query::inputs::{Argument, Inputs, Key};
use bitmill_core::query::ranges::{Clock, KeyPattern, Steps, Zone};
use bitmill_core::{Bitmap, Decimals, Error, Fault, Limits, Result, Span};
use bitmill_model as model;

pub struct Request {
    /// The text of each argument, its number of keys, and its range.
    arguments: Vec<(String, usize, Option<Steps>)>,
    pub names: Vec<String>,
    values: Vec<Option<Vec<u8>>>,
    /// The bytes that stand before each value, to shift it in memory.
    padding: usize,
}

fn encode(bitmap: &model::Bitmap) -> Vec<u8> {
    if !bitmap.is_sparse {
        return bitmap.to_plain();
    }
    let mut builder = Builder::default();
    match &bitmap.numbers {
        Some(numbers) => {
            builder = Builder::of_numbers(Decimals::new(numbers.decimals.into()).unwrap());
            numbers.units.iter().for_each(|(&id, &units)| builder.push_number(id, units));
        }
        None => bitmap.ids.iter().for_each(|&id| builder.push_span(Span::single(id))),
    }
    builder.close();
    builder.to_vec(bitmap.len)
}

impl Request {
    pub fn new<'t>(arguments: impl IntoIterator<Item = &'t str>, keys: &model::Keyspace) -> Self {
        let (clock, mut names) = (Clock { unix_seconds: 0, zone: Zone::UTC }, Vec::new());
        let expand = |text: &str| match KeyPattern::parse(text.as_bytes(), clock).unwrap() {
            KeyPattern::Range(range) => {
                range.for_each_name(|name| names.push(name.escape_ascii().to_string())).unwrap();
                (text.into(), range.steps.count() as usize, Some(range.steps))
            }
            _ => {
                names.push(text.into());
                (text.into(), 1, None)
            }
        };
        let arguments = arguments.into_iter().map(expand).collect();
        let values = names.iter().map(|name| keys.0.get(name).map(encode)).collect();
        Self { arguments, names, values, padding: 0 }
    }

    /// The key arguments of a command about a schema with no prefix.
    pub fn of(command: &impl ToString, keys: &model::Keyspace) -> Self {
        let is_key = |word: &&str| ["a", "b", "c"].contains(word) || word.contains(":[");
        Self::new(command.to_string().split(' ').filter(is_key), keys)
    }

    /// A copy with only the `kept` keys, whose bytes lie elsewhere and are aligned otherwise.
    pub fn moved(&self, kept: &[usize], padding: usize) -> Self {
        let copy = |(index, value): (usize, &Option<Vec<u8>>)| {
            let value = value.as_ref().filter(|_| kept.contains(&index))?;
            Some([&vec![0xff; padding], &value[self.padding..]].concat())
        };
        let values = self.values.iter().enumerate().map(copy).collect();
        Self { arguments: self.arguments.clone(), names: self.names.clone(), values, padding }
    }

    pub fn keys(&self) -> Vec<Key<'_>> {
        let open = |value| Bitmap::open(&Vec::as_slice(value)[self.padding..]).unwrap();
        let keys = self.names.iter().zip(&self.values);
        keys.map(|(name, value)| Key { name: name.as_bytes(), value: value.as_ref().map(open) })
            .collect()
    }

    pub fn with_inputs<T>(&self, work: impl FnOnce(Inputs) -> T) -> T {
        let mut keys = 0..0;
        let arguments = self.arguments.iter().map(|(text, count, steps)| {
            keys = keys.end..keys.end + count;
            Argument { text: text.as_bytes(), keys: keys.clone(), steps: *steps }
        });
        work(Inputs { keys: &self.keys(), arguments: &arguments.collect::<Vec<_>>() })
    }

    /// With no cache and no limits.
    pub fn plan(&self, plan: impl FnOnce(&Planner, Inputs) -> Result<Read>) -> Result<Read> {
        self.with_inputs(|inputs| plan(&Planner::new(inputs.keys, Limits::NONE), inputs))
    }

    pub fn run(&self, read: Result<Read>, workers: &Workers) -> Result<Answer> {
        read?.run(&self.keys(), &Engine { workers, limits: Limits::NONE })
    }
}

/// An outcome in the model's terms. Any refusal but that of an unbounded formula is a failure.
pub fn as_modelled(outcome: Result<Answer>) -> model::Answer {
    let each = |answer| as_modelled(Ok(answer));
    match outcome {
        Ok(Answer::Ok) => "OK".into(),
        Ok(Answer::Nil) => model::Answer::Nil,
        Ok(Answer::Integer(number)) => number.into(),
        Ok(Answer::Real(number)) => model::Answer::Real(number),
        Ok(Answer::Text(text)) => text.escape_ascii().to_string().into(),
        Ok(Answer::List(items)) => model::Answer::list(items.into_iter().map(each)),
        Ok(Answer::Map(fields)) => model::Answer::list(
            fields.into_iter().flat_map(|(name, value)| [name.into(), each(value)]),
        ),
        Err(Error::Invalid(Fault::Formula, why)) if why.contains("no bounds") => {
            model::Answer::Unbounded
        }
        Err(other) => panic!("refused: {other:?}"),
    }
}

#[track_caller]
pub fn assert_right(read: &model::Read, keys: &model::Keyspace, outcome: Result<Answer>) {
    println!("{read}");
    let (given, right) = (as_modelled(outcome), read.answer(keys));
    assert!(given == right, "gave {:.3000}\n not {:.3000}", given.to_string(), right.to_string());
}

/// Asserts the kind of a refusal, and that its words hold `cause`.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, fault: Fault, cause: &str) {
    match outcome.err() {
        Some(Error::Invalid(found, why)) if found == fault && why.contains(cause) => {}
        other => panic!("expected a fault of {fault:?} about {cause:?}, not {other:?}"),
    }
}
