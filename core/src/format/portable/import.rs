//! Another system's bytes, checked whole before any of them is used.

use std::borrow::Cow;

use super::input::Flaw;
use super::names::Format;
use super::text::Text;
use super::wrappers;
use crate::format::container::Container;
use crate::format::signature::Signature;
use crate::kernels::Op;
use crate::span::Span;
use crate::{Error, Limits, Result, error};

/// A sound set of ids, still in the bytes that it came in.
#[derive(Debug)]
pub struct Import<'a> {
    format: Format,
    bytes: Cow<'a, [u8]>,
    containers: usize,
    payload_len: usize,
    highest: Option<u64>,
    head: Signature,
    work: u64,
}

impl<'a> Import<'a> {
    pub fn open(format: Format, text: Text, data: &'a [u8], limits: &Limits) -> Result<Self> {
        let work = text.work_to_read(data);
        limits.check_work(work)?;
        let check = || {
            let bytes = text.decode(data)?;
            let (mut containers, mut payload_len, mut highest) = (0, 0, None);
            let mut head = Signature::default();
            wrappers::read(format, &bytes, &mut |chunk, container: Container| {
                if chunk == 0 {
                    container.paint(Op::Or, &mut head, 0);
                }
                containers += 1;
                payload_len += container.byte_len();
                highest = container.last().map(|last| Span::of_chunk(chunk).first + last);
            })?;
            Ok(Self { format, bytes, containers, payload_len, highest, head, work })
        };
        check().map_err(|flaw| refusal(format, text, data, flaw))
    }

    pub fn highest(&self) -> Option<u64> {
        self.highest
    }

    /// The length of the plain string that just reaches the highest id.
    pub fn length(&self) -> u64 {
        self.highest.map_or(0, |id| id / 8 + 1)
    }

    /// The start of that string, where its ids could spell a signature.
    pub fn head(&self) -> Signature {
        self.head
    }

    pub(crate) fn containers(&self) -> usize {
        self.containers
    }

    /// Bytes in all the containers.
    pub(crate) fn payload_len(&self) -> usize {
        self.payload_len
    }

    /// The work of [`Import::open`] and of one visit.
    pub(crate) fn work(&self) -> u64 {
        self.work
    }

    /// Visits each chunk that has members, ascending, until `visit` fails.
    pub fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(u64, Container) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(());
        self.for_each(|chunk, container| {
            if outcome.is_ok() {
                outcome = visit(chunk, container);
            }
        });
        outcome
    }

    pub fn for_each(&self, mut visit: impl FnMut(u64, Container)) {
        wrappers::read(self.format, &self.bytes, &mut visit).expect("the bytes were checked");
    }
}

/// The error for data that is not in `format`. Some bytes are valid in several formats, so none is
/// ever guessed: the message lists those that would fit.
#[cold]
fn refusal(format: Format, text: Text, data: &[u8], flaw: Flaw) -> Error {
    let mut fitting = Vec::new();
    for text in [Text::None, Text::Base64, Text::Hex] {
        let Some(Ok(bytes)) = text.may_spell(data).then(|| text.decode(data)) else { continue };
        let formats = Format::NAMED.iter().filter(|(_, format)| fits(*format, &bytes));
        fitting.extend(formats.map(|(name, _)| format!("{name}{}", text.suffix())));
    }
    let portable =
        if matches!(format, Format::Roaring32 | Format::Roaring64) { "portable " } else { "" };
    let hint = if fitting.is_empty() { "" } else { "; it would fit " };
    let (text, fitting) = (text.suffix(), fitting.join(" or "));
    error!(Data, "the data is not {portable}{format}{text}: {flaw}{hint}{fitting}")
}

fn fits(format: Format, bytes: &[u8]) -> bool {
    wrappers::read(format, bytes, &mut |_, _: Container| {}).is_ok()
}

/// Whether all of `bytes` is one portable Roaring bitmap, of 32 or 64 bits. Other strings are
/// nearly always told apart by their first 16 bytes.
pub fn is_portable(bytes: &[u8]) -> bool {
    // Eight zeros are an empty 64-bit bitmap, but far more often a plain one.
    fits(Format::Roaring32, bytes) || (bytes != [0; 8] && fits(Format::Roaring64, bytes))
}
