//! The twins of Redis's `SETBIT`, `GETBIT`, `BITCOUNT` and `BITPOS`, down to their errors.

use bitmill_core::bitmap::edit::{self, Written};
use bitmill_core::engine::Answer;
use bitmill_core::query::formula::Query;
use bitmill_core::query::inputs;
use bitmill_core::reports::{self, Scope};
use bitmill_core::tasks;
use bitmill_core::{Bitmap, Encoding, Error, Result, Span, error, refuse};

use super::edit::{Edit, missing_bitmap};
use super::signature;
use crate::jobs;
use crate::request::number::{NOT_AN_INTEGER, strict};
use crate::request::spec::Term::{Key, OneOf, Optional, Value};
use crate::request::spec::{Cost, READ_KEY, READ_RANGE, Term, UPDATE_KEY};
use crate::request::{Command, Reply, Request, Spec};
use crate::server::{Event, Keyspace, Text};

const UNIT: Term = Optional(&[OneOf(&["BYTE", "BIT"])]);

/// Below this many bytes, counting one plain key directly beats starting the engine.
const SMALL_COUNT: usize = 1 << 20;

pub fn bad_offset() -> Error {
    error!(Argument, "bit offset is not an integer or out of range")
}

/// A plain string has Redis's limit on offsets; a sparse one has none.
pub fn check_offset(request: &Request, bitmap: Bitmap, offset: u64) -> Result<()> {
    let fits =
        bitmap.encoding() == Encoding::Sparse || offset / 8 < request.limits().value_len as u64;
    if fits { Ok(()) } else { Err(bad_offset()) }
}

pub static SETBIT: Command =
    Spec::new(c"BM.SETBIT", Cost::LOOKUP, &[Key(UPDATE_KEY), Value("offset"), Value("value")])
        .summary("SETBIT on either encoding.")
        .writes(setbit);

fn setbit(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let offset = strict(request.next()?.bytes()).ok_or_else(bad_offset)?;
    let on = match request.next()?.bytes() {
        b"0" => false,
        b"1" => true,
        _ => refuse!(Argument, "bit is not an integer or out of range"),
    };
    let plan = |bitmap: Bitmap| {
        check_offset(request, bitmap, offset)?;
        signature::check_spans(request, bitmap, &[Span::single(offset)], on)?;
        edit::check_bits(bitmap, 1, offset, request.limits())
    };
    Edit { request, name, highest: offset, encoding: None }.run(
        keyspace,
        plan,
        |(), key, record| {
            let Written { flipped, lengthened } = edit::write_bits(key, [(offset, on)], offset)?;
            if flipped || lengthened {
                record.as_given(Event::SETBIT);
            }
            Ok((on != flipped).into())
        },
    )
}

pub static GETBIT: Command =
    Spec::new(c"BM.GETBIT", Cost::LOOKUP, &[Key(READ_KEY), Value("offset")])
        .summary("GETBIT on either encoding.")
        .reads(getbit);

fn getbit(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let offset = strict(request.next()?.bytes()).ok_or_else(bad_offset)?;
    let bitmap = keyspace.bitmap(name)?.unwrap_or_else(missing_bitmap);
    check_offset(request, bitmap, offset)?;
    Ok(bitmap.get(offset)?.into())
}

/// `[start [end [BYTE|BIT]]]`. Negative indexes count from the end.
#[derive(Clone, Copy)]
struct Indexes {
    start: i128,
    end: Option<i128>,
    in_bits: bool,
}

fn index(text: Option<&Text>) -> Result<Option<i128>> {
    let parse = |text: &Text| strict(text.bytes()).filter(|&index: &i128| index >= i64::MIN.into());
    text.map(|text| parse(text).ok_or_else(|| error!(Argument, "{NOT_AN_INTEGER}"))).transpose()
}

fn is_in_bits(unit: Option<&Text>) -> Result<bool> {
    match unit {
        Some(unit) if !unit.is("BIT") && !unit.is("BYTE") => refuse!(Argument, "syntax error"),
        _ => Ok(unit.is_some_and(|unit| unit.is("BIT"))),
    }
}

impl Indexes {
    /// The ids that the indexes cover in a string of `length` bytes.
    fn span(&self, length: u64) -> Option<Span> {
        let ids_each = if self.in_bits { 1 } else { 8 };
        let total = i128::from(length) * 8 / ids_each;
        let place = |index: i128| if index < 0 { (total + index).max(0) } else { index };
        let (start, end) = (place(self.start), place(self.end.unwrap_or(-1)).min(total - 1));
        (start <= end).then(|| Span {
            first: (start * ids_each) as u64,
            last: ((end + 1) * ids_each - 1) as u64,
        })
    }
}

pub static BITCOUNT: Command = Spec::new(
    c"BM.BITCOUNT",
    Cost::SCAN,
    &[Key(READ_RANGE), Optional(&[Value("start"), Value("end"), UNIT])],
)
.summary("BITCOUNT on either encoding, or on the union of a range.")
.reads(bitcount);

fn bitcount(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    request.group()?;
    let given = request.unread();
    if matches!(given.len(), 1 | 4..) {
        refuse!(Argument, "syntax error");
    }
    let indexes = Indexes {
        start: index(given.first())?.unwrap_or(0),
        end: index(given.get(1))?,
        in_bits: is_in_bits(given.get(2))?,
    };
    let is_reversed = indexes.end.is_some_and(|end| end < indexes.start && indexes.start < 0);
    let span_in = move |keys: &[inputs::Key]| {
        let length = keys.iter().map(|key| key.bitmap().length()).max().unwrap_or(0);
        indexes.span(length).filter(|_| !is_reversed)
    };
    // One sparse key has its counts recorded, and a short span takes less time than a plan would.
    let count_directly = move |keys: &[inputs::Key]| match (keys, span_in(keys)) {
        (_, None) => Some(Ok(0)),
        ([key], Some(span)) if is_quick_to_read(key.bitmap(), span) => {
            Some(key.bitmap().count(span))
        }
        _ => None,
    };
    request.with_inputs(keyspace, request.all_keys(), |inputs| match count_directly(inputs.keys) {
        Some(count) => Ok(count?.into()),
        None => jobs::read_inputs(request, inputs, move |planner, inputs| {
            let Some(span) = span_in(inputs.keys) else { return Ok(Answer::Integer(0).into()) };
            reports::count(planner, Scope::default(), &Query::union_within(inputs.flatten(), span))
        }),
    })
}

/// Whether counting or searching `span` is over before a job for it could be planned.
pub fn is_quick_to_read(bitmap: Bitmap, span: Span) -> bool {
    bitmap.encoding() == Encoding::Sparse
        || bitmap.size().min((span.count() / 8) as usize) < SMALL_COUNT
}

pub static BITPOS: Command = Spec::new(
    c"BM.BITPOS",
    Cost::SCAN,
    &[Key(READ_KEY), Value("bit"), Optional(&[Value("start"), Optional(&[Value("end"), UNIT])])],
)
.summary("BITPOS on either encoding.")
.reads(bitpos);

fn bitpos(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let bit = match strict::<i64>(request.next()?.bytes()) {
        Some(bit @ (0 | 1)) => bit == 1,
        Some(_) => refuse!(Argument, "The bit argument must be 1 or 0."),
        None => refuse!(Argument, "{NOT_AN_INTEGER}"),
    };
    let given = request.unread();
    if given.len() > 3 {
        refuse!(Argument, "syntax error");
    }
    // They are read in Redis's order, so that a request with two faults gets the same error.
    let indexes = Indexes {
        start: index(given.first())?.unwrap_or(0),
        in_bits: is_in_bits(given.get(2))?,
        end: index(given.get(1))?,
    };
    // The span to search and the reply if it has no such bit, or else the reply at once.
    let search_in = move |key: Option<Bitmap>| -> Result<(Span, i128), i128> {
        let Some(bitmap) = key else { return Err(if bit { -1 } else { 0 }) };
        let span = indexes.span(bitmap.length()).ok_or(-1)?;
        // Without an end, the string counts as padded with zeros.
        Ok((span, if !bit && indexes.end.is_none() { i128::from(span.last) + 1 } else { -1 }))
    };
    let bitmap = keyspace.bitmap(name)?;
    match (search_in(bitmap), bitmap.unwrap_or(Bitmap::EMPTY)) {
        (Err(position), _) => Ok(position.into()),
        (Ok((span, otherwise)), bitmap) if is_quick_to_read(bitmap, span) => {
            Ok(bitmap.find(bit, span)?.map_or(otherwise, i128::from).into())
        }
        _ => jobs::read(request, keyspace, move |planner, inputs| {
            Ok(match search_in(inputs.keys[0].value) {
                Ok((span, otherwise)) => tasks::find(planner, bit, span, otherwise),
                Err(position) => Answer::Integer(position).into(),
            })
        }),
    }
}
