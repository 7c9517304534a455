//! The unit that a measure counts in, which its keys decide.

use std::fmt;

use super::bind::Query;
use super::tree::{Arithmetic, Expr};
use crate::bitmap::fields::FieldType;
use crate::query::inputs::Key;
use crate::{Decimals, Error, Quoted, Result, refuse};

/// Something in a measure that has decimals of its own.
#[derive(Clone, Copy)]
enum Witness<'a> {
    Key(&'a [u8], Decimals),
    Fields(FieldType),
    Count,
}

impl Witness<'_> {
    fn decimals(self) -> Decimals {
        if let Self::Key(_, decimals) = self { decimals } else { Decimals::default() }
    }
}

impl fmt::Display for Witness<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Key(name, decimals) => write!(f, "key {} has DECIMALS {decimals}", Quoted(name)),
            Self::Fields(kind) => write!(f, "{kind}() gives whole numbers"),
            Self::Count => f.write_str("count() gives whole numbers"),
        }
    }
}

impl<'a> Query<'a> {
    /// The decimals that all parts of `measure` share: 0 if all its keys are missing. It refuses a
    /// bitmap where a number belongs.
    pub fn decimals_of(&self, measure: &Expr) -> Result<Decimals> {
        let mut first = None;
        self.compare_decimals(measure, &mut first)?;
        Ok(first.map_or_else(Decimals::default, Witness::decimals))
    }

    fn compare_decimals(&self, expr: &Expr, first: &mut Option<Witness<'a>>) -> Result<()> {
        let name = match (expr, expr.name()) {
            (Expr::Fields(kind, _), _) => return agree(first, Witness::Fields(*kind)),
            (Expr::Measure(Arithmetic::Count, _), _) => return agree(first, Witness::Count),
            (_, Some(name)) => name,
            _ => return expr.operands().iter().try_for_each(|op| self.compare_decimals(op, first)),
        };
        let (keys, name) = (self.groups[name].keys, self.spelling(name));
        let remedy = format_args!(
            "count({name}) gives how many keys hold an id, and a packed type such as u8({name}) \
             reads fields"
        );
        agree_all(first, keys, remedy)
    }
}

/// The decimals that all `keys` share: 0 if they are missing. `remedy` is for one that is a bitmap.
pub fn shared_decimals(keys: &[Key], remedy: &str) -> Result<Decimals> {
    let mut first = None;
    agree_all(&mut first, keys, remedy)?;
    Ok(first.map_or_else(Decimals::default, Witness::decimals))
}

fn agree_all<'a>(
    first: &mut Option<Witness<'a>>,
    keys: &[Key<'a>],
    remedy: impl fmt::Display,
) -> Result<()> {
    for key in keys {
        match key.value.map(|value| value.decimals()) {
            Some(Some(decimals)) => agree(first, Witness::Key(key.name, decimals))?,
            Some(None) => {
                let key = Quoted(key.name);
                let why = format!("key {key} is a bitmap, where a number belongs; {remedy}");
                return Err(Error::WrongType(Some(why.into())));
            }
            None => {}
        }
    }
    Ok(())
}

fn agree<'a>(first: &mut Option<Witness<'a>>, next: Witness<'a>) -> Result<()> {
    let first = *first.get_or_insert(next);
    if first.decimals() != next.decimals() {
        refuse!(
            Formula,
            "the numbers of one measure need the same DECIMALS, but {first}, and {next}"
        );
    }
    Ok(())
}
