//! Writes a command's syntax out, for `COMMAND DOCS` and for error messages.

use super::spec::{KeySlot, OptionSpec, Spec, Takes, Term};
use crate::server::register::{Argument, Form};

fn once(form: Form) -> Argument {
    Argument { form, is_optional: false, repeats: false }
}

fn repeated(form: Form) -> Argument {
    Argument { repeats: true, ..once(form) }
}

fn optional(mut parts: Vec<Argument>) -> Argument {
    let is_single = matches!(&parts[..], [only] if !only.is_optional && !only.repeats);
    let whole = if is_single { parts.remove(0) } else { once(Form::Block(parts)) };
    Argument { is_optional: true, ..whole }
}

fn one_of(words: impl IntoIterator<Item = &'static str>) -> Argument {
    let mut words: Vec<_> = words.into_iter().map(|word| once(Form::Word(word))).collect();
    if words.len() == 1 { words.remove(0) } else { once(Form::OneOf(words)) }
}

fn option(option: &OptionSpec) -> Argument {
    let mut parts = vec![one_of(option.words.iter().copied())];
    parts.extend(match option.takes {
        Takes::Nothing => vec![],
        Takes::Value(name) => term(&Term::Value(name)),
        Takes::OneOf(words) => term(&Term::OneOf(words)),
        Takes::Key(slot) => term(&Term::Key(slot)),
        Takes::Formula => term(&Term::Formula),
        Takes::EventTime => term(&Term::Value("time")),
        Takes::Dictionary(access) => term(&Term::Key(KeySlot::dictionary(access))),
    });
    optional(parts)
}

fn term(term: &Term) -> Vec<Argument> {
    let is_measure = matches!(term, Term::Measure | Term::MeasureWithKeysWord);
    let formula = once(Form::Value(if is_measure { "measure" } else { "formula" }));
    let keys = repeated(Form::Key("keys"));
    match *term {
        Term::Word(word) => vec![one_of([word])],
        Term::OneOf(words) => vec![one_of(words.iter().copied())],
        Term::Value(name) => vec![once(Form::Value(name))],
        Term::Values(name) => vec![repeated(Form::Value(name))],
        Term::Key(slot) => vec![once(Form::Key(slot.name))],
        Term::Keys(slot) => vec![repeated(Form::Key(slot.name))],
        Term::Formula | Term::Measure => vec![formula, keys],
        Term::FormulaWithKeysWord | Term::MeasureWithKeysWord => {
            vec![formula, optional(vec![one_of(["KEYS"])]), keys]
        }
        Term::Counted(slot) => vec![once(Form::Value("numkeys")), repeated(Form::Key(slot.name))],
        Term::CountedValues(name) => vec![once(Form::Value("count")), repeated(Form::Value(name))],
        Term::Options(options) => options.iter().map(option).collect(),
        Term::Optional(terms) => vec![optional(arguments(terms))],
        Term::AnyOf(sequences) => {
            let block = |terms: &&[Term]| once(Form::Block(arguments(terms)));
            let mut choices: Vec<_> = sequences.iter().map(block).collect();
            let any =
                if choices.len() == 1 { choices.remove(0) } else { once(Form::OneOf(choices)) };
            vec![Argument { is_optional: true, repeats: true, ..any }]
        }
        Term::Nested(commands) => vec![
            one_of(commands.iter().map(|command| command.short_name())),
            repeated(Form::Value("argument")),
        ],
    }
}

pub fn arguments(terms: &[Term]) -> Vec<Argument> {
    terms.iter().flat_map(term).collect()
}

/// The arguments as the manual writes them, such as `key [EX seconds] id...`.
pub fn line(spec: &Spec) -> String {
    joined(&arguments(spec.syntax), " ")
}

fn joined(arguments: &[Argument], separator: &str) -> String {
    arguments.iter().map(written).collect::<Vec<_>>().join(separator)
}

fn written(argument: &Argument) -> String {
    let text = match &argument.form {
        Form::Word(name) | Form::Value(name) | Form::Key(name) => name.to_string(),
        Form::OneOf(choices) if matches!(choices[0].form, Form::Word(_)) => joined(choices, "|"),
        Form::OneOf(choices) => joined(choices, " | "),
        Form::Block(parts) => joined(parts, " "),
    };
    let dots = if argument.repeats { "..." } else { "" };
    if argument.is_optional { format!("[{text}]{dots}") } else { format!("{text}{dots}") }
}
