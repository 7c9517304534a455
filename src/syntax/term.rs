//! Reads the syntax lines of the command table.
//!
//! `WORD` is a keyword and `name` a value. `[x]` is optional, `(x)` a group, and `x...` repeats.
//! `A|B` is one of some keywords, and `A x | B y` one of some sequences.

/// The placeholders that stand for keys. All but the first three may be ranges.
const KEY_NAMES: [&str; 8] = ["key", "dest", "dict", "keys", "a", "b", "cohorts", "returns"];

pub struct Term {
    pub form: Form,
    pub optional: bool,
    pub repeats: bool,
}

pub enum Form {
    Word(&'static str),
    Value(&'static str),
    Key(&'static str),
    OneOf(Vec<Term>),
    Block(Vec<Term>),
}

pub fn takes_range(key_name: &str) -> bool {
    KEY_NAMES[3..].contains(&key_name)
}

impl From<Form> for Term {
    fn from(form: Form) -> Self {
        Self { form, optional: false, repeats: false }
    }
}

impl Term {
    pub fn parse_all(mut syntax: &'static str) -> Vec<Self> {
        let terms = sequence(&mut syntax);
        assert!(syntax.is_empty(), "unbalanced syntax line before {syntax}");
        terms
    }

    pub fn name(&self) -> String {
        match &self.form {
            Form::Word(name) | Form::Value(name) | Form::Key(name) => (*name).into(),
            Form::OneOf(choices) => choices.iter().map(Self::name).collect::<Vec<_>>().join("-"),
            Form::Block(terms) => terms[0].name(),
        }
    }

    /// The terms of a block, or else the term itself.
    pub fn parts(&self) -> &[Self] {
        match &self.form {
            Form::Block(terms) => terms,
            _ => std::slice::from_ref(self),
        }
    }

    /// The keywords that the term may be; none if it is anything else.
    pub fn words(&self) -> Vec<&'static str> {
        match &self.form {
            Form::Word(word) => vec![word],
            Form::OneOf(choices) => choices.iter().flat_map(Self::words).collect(),
            _ => Vec::new(),
        }
    }
}

fn eat(text: &mut &'static str, token: &str) -> bool {
    text.strip_prefix(token).map(|rest| *text = rest).is_some()
}

fn sequence(text: &mut &'static str) -> Vec<Term> {
    let mut terms = Vec::new();
    while !text.is_empty() && !text.starts_with([']', ')', '|']) {
        let optional = text.starts_with('[');
        let form = if eat(text, "[") || eat(text, "(") { enclosed(text) } else { atom(text) };
        let (form, inner_repeats) = match form {
            Form::Block(mut only) if only.len() == 1 => {
                only.pop().map(|term| (term.form, term.repeats)).expect("one term")
            }
            form => (form, false),
        };
        terms.push(Term { form, optional, repeats: eat(text, "...") || inner_repeats });
        eat(text, " ");
    }
    terms
}

fn enclosed(text: &mut &'static str) -> Form {
    let mut choices = vec![Form::Block(sequence(text))];
    while eat(text, "| ") {
        choices.push(Form::Block(sequence(text)));
    }
    assert!(eat(text, "]") || eat(text, ")"), "unclosed bracket in a syntax line");
    if choices.len() == 1 {
        choices.remove(0)
    } else {
        Form::OneOf(choices.into_iter().map(Term::from).collect())
    }
}

fn atom(text: &mut &'static str) -> Form {
    let name;
    (name, *text) = text.split_at(text.find([' ', ']', ')', '.']).unwrap_or(text.len()));
    if name.contains('|') {
        Form::OneOf(name.split('|').map(|word| Form::Word(word).into()).collect())
    } else if name.starts_with(char::is_uppercase) {
        Form::Word(name)
    } else if KEY_NAMES.contains(&name) {
        Form::Key(name)
    } else {
        Form::Value(name)
    }
}
