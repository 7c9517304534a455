//! The twins of Redis's `BITFIELD` and `BITFIELD_RO`.

use bitmill_core::bitmap::fields::FieldType;
use bitmill_core::bitmap::fields::bitfield::{self, Action, Operation, Overflow};
use bitmill_core::{Bitmap, Result, error, refuse};

use super::bits::{bad_offset, check_offset};
use super::edit::{Edit, missing_bitmap};
use super::signature;
use crate::request::number::{NOT_AN_INTEGER, strict};
use crate::request::spec::Term::{AnyOf, Key, OneOf, Value, Word};
use crate::request::spec::{Cost, READ_KEY, Term, UPDATE_KEY};
use crate::request::{Command, Reply, Request, Spec};
use crate::server::{Event, Keyspace, Text};

const GET: &[Term] = &[Word("GET"), Value("type"), Value("offset")];
const SET: &[Term] = &[Word("SET"), Value("type"), Value("offset"), Value("value")];
const INCRBY: &[Term] = &[Word("INCRBY"), Value("type"), Value("offset"), Value("increment")];
const OVERFLOW: &[Term] = &[Word("OVERFLOW"), OneOf(&["WRAP", "SAT", "FAIL"])];

pub fn field_type(text: &Text) -> Result<FieldType> {
    FieldType::parse(text.bytes()).ok_or_else(|| {
        error!(
            Argument,
            "Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported \
            but i64 is."
        )
    })
}

pub static BITFIELD_RO: Command =
    Spec::new(c"BM.BITFIELD_RO", Cost::EACH_ARGUMENT, &[Key(READ_KEY), AnyOf(&[GET])])
        .summary("BITFIELD_RO on either encoding.")
        .reads(read);

fn read(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let (name, operations) = (request.key()?, parse(request.unread())?);
    if bitfield::highest_written(&operations).is_some() {
        refuse!(Argument, "BITFIELD_RO only supports the GET subcommand");
    }
    get(request, keyspace, name, &operations)
}

pub static BITFIELD: Command = Spec::new(
    c"BM.BITFIELD",
    Cost::EACH_ARGUMENT,
    &[Key(UPDATE_KEY), AnyOf(&[GET, SET, INCRBY, OVERFLOW])],
)
.summary("BITFIELD on either encoding.")
.writes(write);

fn write(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let (name, operations) = (request.key()?, parse(request.unread())?);
    let Some(highest) = bitfield::highest_written(&operations) else {
        return get(request, keyspace, name, &operations);
    };
    let plan = |bitmap: Bitmap| {
        check_offsets(request, bitmap, &operations)?;
        check_offset(request, bitmap, highest)?;
        signature::check_fields(request, bitmap, &operations)?;
        bitfield::check(bitmap, &operations, highest, request.limits())
    };
    Edit { request, name, highest, encoding: None }.run(keyspace, plan, |(), key, record| {
        let (replies, changed) = bitfield::write(key, &operations, highest)?;
        if changed {
            record.as_given(Event::SETBIT);
        }
        Ok(Reply::array(replies))
    })
}

fn get(
    request: &Request,
    keyspace: &Keyspace,
    name: &Text,
    operations: &[Operation],
) -> Result<Reply> {
    let bitmap = keyspace.bitmap(name)?.unwrap_or_else(missing_bitmap);
    check_offsets(request, bitmap, operations)?;
    Ok(Reply::array(bitfield::read(bitmap, operations)?))
}

fn check_offsets(request: &Request, bitmap: Bitmap, operations: &[Operation]) -> Result<()> {
    operations.iter().try_for_each(|operation| check_offset(request, bitmap, operation.position))
}

fn parse(mut arguments: &[Text]) -> Result<Vec<Operation>> {
    let (mut operations, mut overflow) = (Vec::new(), Overflow::Wrap);
    while !arguments.is_empty() {
        arguments = match arguments {
            [word, kind, offset, rest @ ..] if word.is("GET") => {
                let (kind, position) = field(kind, offset)?;
                operations.push(Operation { kind, position, action: Action::Get });
                rest
            }
            [word, kind, offset, value, rest @ ..] if word.is("SET") || word.is("INCRBY") => {
                let (kind, position) = field(kind, offset)?;
                // A field that is read may run past the last id, but not one that is written.
                position.checked_add(u64::from(kind.width) - 1).ok_or_else(bad_offset)?;
                let value =
                    strict(value.bytes()).ok_or_else(|| error!(Argument, "{NOT_AN_INTEGER}"))?;
                let action = if word.is("SET") { Action::Set } else { Action::Increment };
                operations.push(Operation { kind, position, action: action(value, overflow) });
                rest
            }
            [word, mode, rest @ ..] if word.is("OVERFLOW") => {
                let modes = [
                    ("WRAP", Overflow::Wrap),
                    ("SAT", Overflow::Saturate),
                    ("FAIL", Overflow::Fail),
                ];
                let named = modes.iter().find(|(name, _)| mode.is(name));
                overflow =
                    named.ok_or_else(|| error!(Argument, "Invalid OVERFLOW type specified"))?.1;
                rest
            }
            _ => refuse!(Argument, "syntax error"),
        };
    }
    Ok(operations)
}

/// Reads a field's type, and its offset in bits.
fn field(kind: &Text, offset: &Text) -> Result<(FieldType, u64)> {
    let kind = field_type(kind)?;
    let position = match offset.bytes() {
        [b'#', number @ ..] => {
            strict::<u64>(number).and_then(|number| number.checked_mul(kind.width.into()))
        }
        bit => strict(bit),
    };
    Ok((kind, position.ok_or_else(bad_offset)?))
}
