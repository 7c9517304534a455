//! Repairs of sparse values, after the writes that stock commands make.

use bitmill_core::bitmap::edit::write_bits;
use bitmill_core::format::sparse::{Repair, Sparse};
use bitmill_core::{Encoding, Error, Limits};
use croaring::Bitmap64;

use crate::for_seeds;
use crate::portable::{members, random_set, sparse_of};

fn stock_setbit(value: &mut Vec<u8>, id: u64) {
    value.resize(value.len().max(id as usize / 8 + 1), 0);
    value[id as usize / 8] |= 0x80 >> (id % 8);
}

/// The members afterwards, and the ids added and containers dropped.
fn repaired(value: &[u8]) -> (Bitmap64, [u64; 2]) {
    let Some(repair) = Repair::of(value, &Limits::NONE).unwrap() else {
        return (members(value), [0, 0]);
    };
    let mended = repair.builder.to_vec(repair.length);
    assert_eq!(Sparse::open(&mended).unwrap().verify(), Ok(()));
    (members(&mended), [repair.added, repair.dropped])
}

fn chunks(set: &Bitmap64) -> Bitmap64 {
    set.iter().map(|id| id >> 16).collect()
}

#[test]
fn bits_past_the_end_become_ids() {
    for_seeds(30, |rng| {
        let mut set = random_set(rng, &[0, 3, 9, 1 << 40]);
        let (mut value, before) = (sparse_of(&set), set.cardinality());
        assert!(Repair::of(&value, &Limits::NONE).unwrap().is_none());
        let end = value.len() as u64 * 8;
        for id in (0..rng.u64(..3000)).map(|_| rng.u64(end..1_000_000)).chain([end]) {
            stock_setbit(&mut value, id);
            set.add(id);
        }
        let added = set.cardinality() - before;
        assert!(repaired(&value) == (set, [added, 0]));
    });
}

#[test]
fn a_header_is_mended_from_its_checksum() {
    let set = Bitmap64::of(&[5, 9, 1 << 40]);
    let sound = sparse_of(&set);
    for bit in 0..512 {
        let mut value = sound.clone();
        value[bit / 8] ^= 1 << (bit % 8);
        if bit % 37 == 0 {
            value[bit * 5 % 64] ^= 4;
        }
        assert!(repaired(&value) == (set.clone(), [0, 0]), "{bit}");
    }
    let mut value = sound;
    value[20..28].fill(0xff);
    let Err(Error::Damaged { damage, .. }) = Repair::of(&value, &Limits::NONE) else { panic!() };
    assert!(damage.0.contains("beyond repair"));
}

#[test]
fn a_value_that_passes_for_plain_is_mended_and_a_plain_one_is_not() {
    let set = Bitmap64::of(&[5, 9, 1 << 40]);
    let mut value = sparse_of(&set);
    (1..128).step_by(5).for_each(|id| stock_setbit(&mut value, id));
    assert_eq!(Encoding::of(&value), Encoding::Plain);
    assert!(repaired(&value) == (set, [0, 0]));
    value[16..].fill(0);
    for plain in [&value[..], &[0; 100], &[0xff; 100], b""] {
        assert!(Repair::of(plain, &Limits::NONE).unwrap().is_none());
    }
}

#[test]
fn an_unsound_container_is_dropped_and_the_others_are_kept() {
    let kept: Bitmap64 = [3, 1 << 20].into_iter().collect();
    let bitset: Bitmap64 = (65_536..131_072).step_by(2).collect();
    let mut value = sparse_of(&kept.or(&bitset));
    *value.last_mut().unwrap() = 0xff;
    assert!(repaired(&value) == (kept, [0, 1]));
}

#[test]
fn an_entry_out_of_order_takes_no_later_ones_with_it() {
    let set: Bitmap64 = (0..100).map(|chunk| chunk << 16).collect();
    let chunk_of_entry = |index: usize| 64 + 16 + 16 * index + 2;
    // If it is now the twin of its neighbour, either could be the altered one.
    for (bit, lost) in [(64, &[10][..]), (1, &[10, 11])] {
        let mut value = sparse_of(&set);
        value[chunk_of_entry(10)] |= bit;
        let expected = set.iter().filter(|id| !lost.contains(&(id >> 16))).collect();
        assert!(repaired(&value) == (expected, [0, lost.len() as u64]));
    }
}

/// Some flips leave a sound value, which nothing can tell from the true one.
#[test]
fn a_flip_that_shows_invents_no_id_and_every_loss_is_reported() {
    for_seeds(3, |rng| {
        let mut value = Sparse::empty().to_vec();
        for _ in 0..1500 {
            let id = rng.u64(..200 << 16);
            write_bits(&mut value, [(id, true)], id).unwrap();
        }
        let (set, mut shown, mut inventions) = (members(&value), 0, 0);
        for _ in 0..1000 {
            let mut damaged = value.clone();
            damaged[rng.usize(64..value.len())] ^= 1 << rng.u8(..8);
            if Sparse::open(&damaged).unwrap().verify().is_ok() {
                continue;
            }
            let (kept, [added, dropped]) = repaired(&damaged);
            assert_eq!(
                (added, dropped),
                (0, chunks(&set).cardinality() - chunks(&kept).cardinality())
            );
            shown += 1;
            inventions += usize::from(!kept.is_subset(&set));
        }
        assert!(shown > 300 && inventions == 0, "{inventions} of {shown}");
    });
}
