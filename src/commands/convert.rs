//! Moving a bitmap between encodings.

use bitmill_core::query::inputs::Key;
use bitmill_core::tasks::Target;
use bitmill_core::{Bitmap, Encoding, Limits, Result};

use super::signature;
use crate::jobs::Converter;
use crate::request::spec::{Cost, Term, UPDATE_RANGE};
use crate::request::{Change, Command, Reply, Request, Spec};
use crate::server::{Event, Keyspace, OwnedText};

pub static CONVERT: Command = Spec::new(
    c"BM.CONVERT",
    Cost::SCAN,
    &[Term::Key(UPDATE_RANGE), Term::OneOf(&["PLAIN", "SPARSE", "SMALLEST"])],
)
.summary("Changes the encoding of keys, or packs them tight.")
.frees(convert);

fn convert(request: &Request, keyspace: &mut Keyspace) -> Result<Reply> {
    request.group()?;
    let targets =
        [("PLAIN", Target::Plain), ("SPARSE", Target::Sparse), ("SMALLEST", Target::Smallest)];
    let target = request.keyword(&targets)?;
    request.end()?;

    let (converter, work) = request.with_inputs(keyspace, request.all_keys(), |inputs| {
        let checked = Converter::check(inputs.keys, target, *request.limits())?;
        if target == Target::Plain {
            check_plain(request, inputs.keys)?;
        }
        Ok(checked)
    })?;
    converter.run(request, keyspace, work, |keyspace, name, value| {
        Change::of_string(request, keyspace, name)?.commit(|key, record| {
            let has_numbers = Bitmap::open(key.value().unwrap_or_default())?.numbers().is_some();
            let expiry = key.expiry();
            key.create(value.bytes.len()).copy_from_slice(&value.bytes);
            key.set_expiry(expiry);
            let target = if has_numbers { "smallest" } else { value.encoding.name() };
            record.in_envelope(Event::SET, [&*OwnedText::new(target)]);
            Ok(())
        })
    })
}

/// The size and the first bytes of a plain value are known before it is made.
fn check_plain(request: &Request, keys: &[Key]) -> Result<()> {
    let (mut made, mut replaced) = (0, 0);
    for old in keys.iter().map(Key::bitmap).filter(|old| old.encoding() == Encoding::Sparse) {
        signature::check_head(request, &old.head()?)?;
        (made, replaced) = (made + old.length() as usize, replaced + old.size());
    }
    Limits { room: usize::MAX, ..*request.limits() }.check_new_bytes(made)?;
    request.limits().check_new_bytes(made.saturating_sub(replaced))
}
