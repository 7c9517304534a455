//! The twins of Redis's `BITFIELD` and `BITFIELD_RO`.

use bitmill_core::bitmap::fields::FieldType;
use bitmill_core::bitmap::fields::bitfield::{self, Action, Operation, Overflow};
use bitmill_core::{Bitmap, Result, error, refuse};

use super::bits::{bad_offset, check_offset};
use crate::reply::Reply;
use crate::request::Request;
use crate::request::number::{NOT_AN_INTEGER, strict};
use crate::server::{Event, Text};

pub fn field_type(text: &Text) -> Result<FieldType> {
    FieldType::parse(text.bytes()).ok_or_else(|| {
        error!(
            Argument,
            "Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported \
            but i64 is."
        )
    })
}

pub fn read(request: &Request) -> Result<Reply> {
    let (name, operations) = (request.key()?, parse(request.unread())?);
    if bitfield::highest_written(&operations).is_some() {
        refuse!(Argument, "BITFIELD_RO only supports the GET subcommand");
    }
    get(request, name, &operations)
}

pub fn write(request: &Request) -> Result<Reply> {
    let (name, operations) = (request.key()?, parse(request.unread())?);
    let Some(highest) = bitfield::highest_written(&operations) else {
        return get(request, name, &operations);
    };
    let (mut key, ()) = request.open_bitmap(name, |bitmap| {
        check_offsets(request, bitmap, &operations)?;
        check_offset(request, bitmap, highest)?;
        bitfield::check(bitmap, &operations, highest, request.limits())
    })?;
    let (replies, changed) = bitfield::write(&mut key, &operations, highest)?;
    drop(key);
    if changed {
        request.replicate_as_given();
        request.context.announce(name, Event::SETBIT);
    }
    Ok(Reply::array(replies))
}

fn get(request: &Request, name: &Text, operations: &[Operation]) -> Result<Reply> {
    let bitmap = request.bitmap(name)?.unwrap_or_else(|| request.new_bitmap());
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
                operations.push(operation(kind, offset, |_| Ok(Action::Get))?);
                rest
            }
            [word, kind, offset, value, rest @ ..] if word.is("SET") || word.is("INCRBY") => {
                let action = if word.is("SET") { Action::Set } else { Action::Increment };
                operations.push(operation(kind, offset, |fits| match strict(value.bytes()) {
                    _ if !fits => Err(bad_offset()),
                    Some(value) => Ok(action(value, overflow)),
                    None => refuse!(Argument, "{NOT_AN_INTEGER}"),
                })?);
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

/// `action` is told whether the field ends within the 64-bit offsets.
fn operation(
    kind: &Text,
    offset: &Text,
    action: impl FnOnce(bool) -> Result<Action>,
) -> Result<Operation> {
    let kind = field_type(kind)?;
    let position = match offset.bytes() {
        [b'#', number @ ..] => {
            strict::<u64>(number).and_then(|number| number.checked_mul(kind.width.into()))
        }
        bit => strict(bit),
    };
    let position = position.ok_or_else(bad_offset)?;
    Ok(Operation {
        kind,
        position,
        action: action(position.checked_add(u64::from(kind.width) - 1).is_some())?,
    })
}
