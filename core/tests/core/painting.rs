//! Containers turned into bits, against a bit at a time.

use bitmill_core::format::container::{Container, Run};
use bitmill_core::format::plain;
use bitmill_core::kernels::{Level, Op};
use bitmill_core::span::{CHUNK_BYTES, Span};
use fastrand::Rng;
use zerocopy::little_endian::U16;

use crate::for_seeds;

/// Some runs of one chunk, and their members.
fn random_runs(rng: &mut Rng) -> (Vec<Run>, Vec<U16>) {
    let (longest, widest_gap) = ([1, 9, 70, 3000][rng.usize(..4)], 1 << rng.u8(2..16));
    let (mut runs, mut first) = (Vec::new(), rng.u64(..2) * rng.u64(..widest_gap));
    while first < 65_536 {
        let last = (first + rng.u64(..longest)).min(65_535);
        runs.push(Run::new(Span { first, last }));
        first = last + rng.u64(2..widest_gap);
    }
    let members = runs.iter().flat_map(|run| run.span().first..=run.span().last);
    let members = members.map(|member| U16::new(member as u16)).collect();
    (runs, members)
}

fn painted(mut bytes: Vec<u8>, op: Op, members: &[U16], skipped: usize) -> Vec<u8> {
    for position in members.iter().map(|member| member.get()) {
        if let Some(byte) = bytes.get_mut(usize::from(position / 8).wrapping_sub(skipped)) {
            *byte = op.apply(*byte, plain::mask(position.into()));
        }
    }
    bytes
}

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.u8(..) & rng.u8(..)).collect()
}

#[test]
fn arrays_and_runs_are_painted_into_any_window() {
    for_seeds(100, |rng| {
        let (runs, members) = random_runs(rng);
        let (skipped, len) =
            if rng.bool() { (0, CHUNK_BYTES) } else { (rng.usize(..8192), rng.usize(..9000)) };
        let before = noise(rng, len);
        for op in [Op::Or, Op::Xor, Op::AndNot] {
            for container in [Container::Runs(&runs), Container::Array(&members)] {
                let mut bytes = before.clone();
                container.paint(op, &mut bytes, skipped);
                assert!(bytes == painted(before.clone(), op, &members, skipped), "{op:?}");
            }
        }
    });
}

#[test]
fn a_union_is_painted_at_every_level() {
    for_seeds(40, |rng| {
        let sets: Vec<_> = (0..rng.usize(..6)).map(|_| random_runs(rng)).collect();
        let len = if rng.u8(..4) == 0 { rng.usize(..9000) } else { CHUNK_BYTES };
        let mut bytes = noise(rng, len);
        let expected =
            sets.iter().fold(bytes.clone(), |bytes, set| painted(bytes, Op::Or, &set.1, 0));
        for kernels in Level::ALL.into_iter().filter_map(Level::kernels) {
            let Ok(mut chunk) = bytes.clone().try_into() else { break };
            kernels.set_listed(&mut chunk, sets.iter().map(|set| &set.1[..]));
            assert!(chunk[..] == expected, "{:?}", kernels.level());
        }
        let containers: Vec<_> = sets
            .iter()
            .map(|set| if rng.bool() { Container::Runs(&set.0) } else { Container::Array(&set.1) })
            .collect();
        Container::paint_union(&containers, &mut bytes);
        assert!(bytes == expected);
    });
}
