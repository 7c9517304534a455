//! Every kernel at every level that the CPU has, at odd lengths and alignments.

use std::io::Write;

use bitmill_core::kernels::{Kernels, LINE, Level, Op, Packed, STREAMS, Summary};
use fastrand::Rng;
use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use crate::for_seeds;

fn at_every_level(test: impl Fn(Kernels, &mut Rng)) {
    for kernels in Level::ALL.into_iter().filter_map(Level::kernels) {
        for_seeds(150, |rng| test(kernels, rng));
    }
}

#[test]
fn names_the_levels_that_run() {
    let (run, absent): (Vec<Level>, Vec<Level>) =
        Level::ALL.iter().partition(|level| level.kernels().is_some());
    // Straight to stderr, which the test runner does not hide.
    writeln!(std::io::stderr(), "\nkernel levels tested: {run:?}; not on this CPU: {absent:?}")
        .unwrap();
    assert_eq!(Kernels::active().level(), run[0]);
}

/// Up to `most` bytes of some density, at some offset from their allocation.
struct Input(Vec<u8>, usize);

impl Input {
    fn new(rng: &mut Rng, most: usize) -> Self {
        let (offset, style) = (rng.usize(..LINE), rng.u8(..5));
        let len = if rng.bool() { most } else { rng.usize(..=most) };
        let byte = |_| match style {
            0 => 0,
            1 => 0xff,
            2 => u8::from(rng.u8(..100) == 0) << rng.u8(..8),
            _ => rng.u8(..),
        };
        Self((0..offset + len).map(byte).collect(), offset)
    }

    fn several(rng: &mut Rng, count: usize, most: usize) -> Vec<Self> {
        (0..count).map(|_| Self::new(rng, most)).collect()
    }

    fn bytes(&self) -> &[u8] {
        &self.0[self.1..]
    }

    fn bit(&self, position: usize) -> bool {
        self.bytes().get(position / 8).is_some_and(|byte| byte >> (7 - position % 8) & 1 == 1)
    }
}

fn pack(len: usize, bit: impl Fn(usize) -> bool) -> Vec<u8> {
    (0..len)
        .map(|byte| (0..8).fold(0, |bits, at| bits << 1 | u8::from(bit(byte * 8 + at))))
        .collect()
}

#[test]
fn folds() {
    at_every_level(|kernels, rng| {
        let (len, count) = (LINE * rng.usize(1..5), rng.usize(2..=STREAMS + 1));
        let inputs = Input::several(rng, count, len);
        let rest: Vec<_> = inputs[1..].iter().map(Input::bytes).collect();
        for op in [Op::And, Op::Or, Op::Xor, Op::AndNot] {
            let expected = pack(len, |at| {
                let others = inputs[1..].iter().filter(|input| input.bit(at)).count();
                match op {
                    Op::And => inputs[0].bit(at) && others == count - 1,
                    Op::Or => inputs[0].bit(at) || others > 0,
                    Op::Xor => inputs[0].bit(at) != (others % 2 == 1),
                    Op::AndNot => inputs[0].bit(at) && others == 0,
                }
            });
            let (mut fresh, mut in_place) = (vec![0x55; len], pack(len, |at| inputs[0].bit(at)));
            let any = kernels.fold(op, &mut fresh, Some(inputs[0].bytes()), &rest);
            kernels.fold(op, &mut in_place, None, &rest);
            assert_eq!(
                (any, &fresh, &in_place),
                (expected.iter().any(|&byte| byte != 0), &expected, &expected)
            );
        }
    });
}

#[test]
fn counts_and_searches() {
    at_every_level(|kernels, rng| {
        let (a, b) = (Input::new(rng, 333), Input::new(rng, 333));
        let count =
            |test: &dyn Fn(usize) -> bool| (0..333 * 8).filter(|&at| test(at)).count() as u64;
        assert_eq!(kernels.count(a.bytes()), count(&|at| a.bit(at)));
        assert_eq!(kernels.count_both(a.bytes(), b.bytes()), count(&|at| a.bit(at) && b.bit(at)));
        assert_eq!(kernels.count_runs(a.bytes()), count(&|at| a.bit(at) && !a.bit(at + 1)));
        for filler in [0, 0xff] {
            assert_eq!(
                kernels.find_other(a.bytes(), filler),
                a.bytes().iter().position(|&byte| byte != filler)
            );
        }
    });
}

#[test]
fn lists_and_sifts() {
    at_every_level(|kernels, rng| {
        let (a, b) = (Input::new(rng, 333), Input::new(rng, 333));
        let members = |test: &dyn Fn(usize) -> bool| -> Vec<U16> {
            (0..333 * 8).filter(|&at| test(at)).map(|at| U16::new(at as u16)).collect()
        };
        let (in_a, in_b) = (members(&|at| a.bit(at)), members(&|at| b.bit(at)));
        let mut listed = vec![7];
        kernels.list(a.bytes(), in_a.len(), &mut listed);
        assert_eq!(listed, [&[7], in_a.as_bytes()].concat());
        for inside in [true, false].into_iter().filter(|_| !in_b.is_empty()) {
            let expected = members(&|at| a.bit(at) && b.bit(at) == inside);
            assert_eq!(kernels.sift(&in_a, &in_b, inside), expected);
        }
    });
}

#[test]
fn bit_sliced_counters() {
    at_every_level(|kernels, rng| {
        let (len, count, depth) = (LINE * rng.usize(1..4), rng.usize(1..30), 5);
        let inputs = Input::several(rng, count, len);
        let mut counters = vec![0; len * depth];
        for group in inputs.chunks(STREAMS) {
            kernels.add(
                &mut counters,
                depth,
                &std::array::from_fn(|i| group.get(i).map_or(&[][..], Input::bytes)),
            );
        }
        let [entering, mask] = [(); 2].map(|()| Input::new(rng, len));
        kernels.slide(&mut counters, depth, entering.bytes(), inputs[0].bytes());

        let value =
            |at| inputs[1..].iter().chain([&entering]).filter(|input| input.bit(at)).count() as u64;
        let (low, high, mut out) = (rng.u64(..35), rng.u64(..35), vec![0; len]);
        kernels.between(&mut out, &counters, depth, low, high);
        assert_eq!(out, pack(len, |at| (low..=high).contains(&value(at))));
        let (mut totals, mut expected) = ([0; 30], [0; 30]);
        kernels.histogram(&counters, depth, mask.bytes(), &mut totals);
        (0..len * 8).filter(|&at| mask.bit(at)).for_each(|at| expected[value(at) as usize] += 1);
        assert_eq!(totals, expected);
    });
}

#[test]
fn compares_fields() {
    at_every_level(|kernels, rng| {
        let width = if rng.u8(..4) == 0 { rng.usize(1..=64) } else { 1 << rng.u8(..6) };
        let (len, mask) = (rng.usize(..200), u64::MAX >> (64 - width));
        let (fields, low, extent) =
            (Input::new(rng, len * width), rng.u64(..=mask), rng.u64(..=mask));
        let field = |n: usize| {
            (0..width).fold(0u64, |value, at| value << 1 | u64::from(fields.bit(n * width + at)))
        };
        let mut out = vec![0x55; len];
        kernels.compare(&mut out, fields.bytes(), width as u32, low, extent);
        assert_eq!(
            out,
            pack(len, |n| field(n).wrapping_sub(low) & mask <= extent),
            "width {width}"
        );
    });
}

#[test]
fn summarises_and_slices_fields() {
    at_every_level(|kernels, rng| {
        let (len, width) =
            (LINE * rng.usize(1..20), if rng.bool() { rng.u32(1..=8) } else { rng.u32(9..=64) });
        let (input, mask) = (Input::new(rng, len * width as usize), Input::new(rng, len));
        let flip = u64::from(rng.bool()) << (width - 1);
        let fields = Packed { bytes: input.bytes(), width, flip };
        let bits = |field: usize| (0..width as usize).map(move |bit| field * width as usize + bit);
        let value =
            |field| bits(field).fold(0, |value, at| value << 1 | u64::from(input.bit(at))) ^ flip;

        let mut expected = Summary::EMPTY;
        (0..len * 8).filter(|&at| mask.bit(at)).for_each(|at| expected.add(value(at)));
        assert_eq!(kernels.summarise(fields, mask.bytes()), expected, "width {width}");
        if Packed::has_lanes(width) {
            let edges: Vec<_> =
                (0..rng.usize(1..15)).map(|_| value(rng.usize(..len * 8))).collect();
            let mut totals = vec![0; edges.len()];
            kernels.count_at_most(fields, mask.bytes(), &edges, &mut totals);
            let at_most = |&edge: &u64| {
                (0..len * 8).filter(|&at| mask.bit(at) && value(at) <= edge).count() as u64
            };
            assert_eq!(totals, edges.iter().map(at_most).collect::<Vec<_>>(), "width {width}");
        }
        if width <= 8 {
            let (depth, wanted) = ((width as usize).max(3), value(rng.usize(..len * 8)));
            let (mut numbers, mut out) = (vec![7; len * depth], vec![0; len]);
            kernels.slice(&mut numbers, depth, fields);
            kernels.between(&mut out, &numbers, depth, wanted, wanted);
            assert_eq!(out, pack(len, |at| value(at) == wanted), "width {width}");
        }
    });
}

#[test]
fn counts_each_row_against_each_column() {
    at_every_level(|kernels, rng| {
        let len = LINE * rng.usize(1..6);
        let [rows, columns] = [(); 2].map(|()| [(); 4].map(|()| Input::new(rng, len)));
        let shared = columns.each_ref().map(|column| {
            let both =
                |row: &Input| (0..len * 8).filter(|&at| row.bit(at) && column.bit(at)).count();
            rows.each_ref().map(|row| both(row) as u64)
        });
        let [rows, columns] = [&rows, &columns].map(|all| all.each_ref().map(Input::bytes));
        assert_eq!(kernels.count_pairs(rows, columns), shared);
        assert_eq!(kernels.count_pairs(rows, [columns[0]]), [shared[0]]);
    });
}
