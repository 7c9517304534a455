//! A write that changes nothing must not ask to write, since the module then copies the key for
//! the reads that are running.

use bitmill_core::bitmap::Merge;
use bitmill_core::bitmap::edit::{SpanEdit, write_bits};
use bitmill_core::format::portable::{Format, Import, Text};
use bitmill_core::format::sparse::{Builder, Effect, NumberEdit};
use bitmill_core::{Bitmap, Buffer, Decimals, Encoding, Limits, Span};
use croaring::{Bitmap64, Portable};

use crate::for_seeds;
use crate::portable::{import, random_set};

struct ReadOnly<'a>(&'a [u8]);

impl Buffer for ReadOnly<'_> {
    fn bytes(&self) -> &[u8] {
        self.0
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        panic!("the write asked for the bytes")
    }

    fn resize(&mut self, _: usize) {
        panic!("the write asked for another length")
    }
}

fn change_spans(value: &[u8], ids: impl Iterator<Item = u64>, on: bool) {
    let mut spans = ids.map(Span::single).collect();
    Span::normalize(&mut spans);
    let edit = SpanEdit::plan(Bitmap::open(value).unwrap(), &spans, on, &Limits::NONE).unwrap();
    assert_eq!(edit.apply(&mut ReadOnly(value)), Ok(0));
}

#[test]
fn on_either_encoding() {
    for_seeds(12, |rng| {
        let mut set = random_set(rng, &[0, 1, 2, 5]);
        // Enough other containers that a merge is made in place.
        set.add_many(&(9..3000).map(|chunk| chunk << 16).collect::<Vec<_>>());
        let members = || set.iter().take_while(|&id| id < 9 << 16);
        let strangers = || (0..6 << 16).step_by(5).filter(|&id| !set.contains(id));
        for encoding in [Encoding::Plain, Encoding::Sparse] {
            let value = import(Format::Roaring64, &set.serialize::<Portable>(), encoding).unwrap();
            let bits = members().map(|id| (id, true)).chain(strangers().map(|id| (id, false)));
            assert!(!write_bits(&mut ReadOnly(&value), bits, 0).unwrap().flipped);
            change_spans(&value, members(), true);
            change_spans(&value, strangers(), false);
            for again in [members().collect::<Bitmap64>(), set.clone()] {
                let bytes = again.serialize::<Portable>();
                let again = Import::open(Format::Roaring64, Text::None, &bytes, &Limits::NONE);
                let merge =
                    Merge::plan(again.unwrap(), Bitmap::open(&value).unwrap(), &Limits::NONE);
                assert_eq!(merge.unwrap().apply(&mut ReadOnly(&value)), Ok(0));
            }
        }
    });
}

#[test]
fn on_a_number_key() {
    let ids = || (0..100_000).step_by(2).chain([1 << 30]);
    let mut builder = Builder::of_numbers(Decimals::default());
    ids().for_each(|id| builder.push_number(id, 7));
    builder.close();
    let value = builder.to_vec(1 << 30);
    let key = Bitmap::open(&value).unwrap().numbers().unwrap();
    for (effect, amount) in [(Effect::Replace, 7), (Effect::Add, 0)] {
        let edit = NumberEdit::plan(key, ids().map(|id| (id, amount)), effect, &Limits::NONE, drop);
        assert_eq!(edit.unwrap().apply(&mut ReadOnly(&value)), Ok(()));
    }
    change_spans(&value, ids().map(|id| id + 1), false);
}
