//! A random mix of every write command.

use bitmill_harness::{Client, Line, split};
use croaring::{Bitmap, Portable};
use fastrand::Rng;

use crate::bloom::dump;

/// Some of the commands fail, as users' would.
pub fn random_writes(client: &mut Client, rng: &mut Rng, count: usize) {
    for _ in 0..count {
        for line in random_write(client, rng) {
            client.run(line);
        }
    }
}

fn random_write(client: &mut Client, rng: &mut Rng) -> Vec<Line> {
    let mut key = |prefix: &str| {
        format!("{prefix}{}", rng.choice(["1", "2", "3", "4", "5", "\\[1..2]"]).unwrap())
    };
    let (bitmap, other, filter, copy) = (key("b"), key("b"), key("f"), key("f"));
    let ids: Vec<_> =
        (0..rng.u8(1..200)).map(|_| rng.u32(..) >> rng.choice([11, 14, 22]).unwrap()).collect();
    let (id, items) = (ids[0], ids.iter().map(u32::to_string).collect::<Vec<_>>().join(" "));
    let (expiry, encoding) =
        (rng.choice(["", "", "EX 9000"]).unwrap(), rng.choice(["PLAIN", "SPARSE"]).unwrap());
    let line = match rng.u8(..24) {
        0 => format!(
            "CONFIG SET bitmill.new-key-encoding {encoding} bitmill.bf-initial-size {}",
            rng.u8(1..)
        ),
        1 => format!("DEL {bitmap} {filter}"),
        2 => format!("BM.SETBIT {bitmap} {id} {}", rng.u8(..2)),
        3 => {
            format!("BM.BITFIELD {bitmap} OVERFLOW SAT INCRBY i13 #{} {id} SET u4 {id} 9", id % 99)
        }
        4 => format!("BM.ADD {bitmap} {expiry} {items} {id}..{}", id + rng.u32(..99_999)),
        5 => format!("BM.ADD {bitmap} {}", rng.u64(..)),
        6 => format!("BM.REM b[1..4] {items} {id}..{}", id + rng.u32(..9999)),
        7 => format!(
            "BM.STORE {bitmap} {expiry} \"atleast(2, days...) & ~x | any(y)\" b[1..3] b5 {other} \
             b[4..4]"
        ),
        8 => format!("BM.STORE {bitmap} {encoding} XOR {other} b[2..4]"),
        9 => {
            let (word, more) = rng.choice([("NOT", ""), ("AND", "missing"), ("OR", "b1")]).unwrap();
            format!("BM.BITOP {word} {bitmap} {other} {more}")
        }
        10 => format!("BM.CONVERT b[2..5] {}", rng.choice([encoding, "SMALLEST"]).unwrap()),
        11 => {
            let command =
                format!("BM.IMPORT {bitmap} {} ROARING32", rng.choice(["", "MERGE"]).unwrap());
            return vec![split(&command).arg(Bitmap::of(&ids[1..]).serialize::<Portable>())];
        }
        12 => "BM.DICT.CREATE dict".into(),
        13 => format!("BM.DICT.ASSIGN dict {items}"),
        14 => format!("BM.DICT.MARK dict {bitmap} {expiry} NAMES {items}"),
        15 => format!("BM.DICT.FORGET dict {items}"),
        16 => format!("BM.BF.RESERVE {filter} 0.003 900 {expiry}"),
        17 => format!("BF.ADD {filter} {id}"),
        18 => format!("BF.MADD {filter} {items}"),
        19 => format!("BM.BF.INSERT {filter} CAPACITY 2 NONSCALING {expiry} ITEMS {items}"),
        20 => format!("BM.BF.DEDUPE f[1..{}] {expiry} ITEMS {items}", rng.u8(1..6)),
        21 => format!("BM.BF.MERGE {copy} {filter} {filter}"),
        22 if client.ok("EXISTS f1").number::<u8>() == 1 => {
            return [vec![split("DEL f6")], dump(client, "f1", "f6")].concat();
        }
        _ => {
            return vec![
                split("EVAL \"return redis.call('BM.ADD', KEYS[1], ARGV[1])\" 1")
                    .arg(bitmap)
                    .args([id]),
            ];
        }
    };
    vec![line.into()]
}
