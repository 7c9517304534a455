//! Random commands give the same replies as Redis 8.8's own, on a plain key and on a sparse one.

use bitmill_harness::{Client, Flavor};
use fastrand::Rng;

use crate::model::load;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    rng.choice(choices).unwrap()
}

/// Usually `good`, and now and then something that Redis refuses.
fn mostly(rng: &mut Rng, good: String) -> String {
    if rng.u8(..40) > 0 {
        good
    } else {
        pick(rng, &["x", "-1", "+1", "01", "1.0", "\"\"", "\" 1\"", "-0", "99999999999999999999"])
            .into()
    }
}

fn offset(rng: &mut Rng) -> String {
    let offset = rng.choice([0, 0, 65_500, 131_060]).unwrap() + rng.u32(..90);
    mostly(rng, offset.to_string())
}

fn indexes(rng: &mut Rng) -> String {
    let index = |rng: &mut Rng| {
        let index = rng.choice([0, 0, 8190, 65_530, 200_000]).unwrap() + rng.i64(0..20);
        let index = if rng.bool() { index } else { -index };
        mostly(rng, index.to_string())
    };
    let words = [
        index(rng),
        index(rng),
        pick(rng, &["BIT", "bit", "BYTE", "nibble"]).into(),
        "extra".into(),
    ];
    words[..rng.choice([0, 1, 2, 2, 3, 3, 3, 3, 4]).unwrap()].join(" ")
}

fn bitfield_operation(rng: &mut Rng) -> String {
    let kind = if rng.u8(..30) == 0 {
        pick(rng, &["u64", "i65", "u0", "x8", "u08"]).into()
    } else {
        format!("{}{}", pick(rng, &["u", "i"]), rng.u8(1..64))
    };
    let kind = if rng.u8(..10) == 0 { "i64".into() } else { kind };
    let place = if rng.bool() { offset(rng) } else { format!("#{}", rng.u8(..9)) };
    // Redis's own overflow check wraps around for values within 2^62 of the smallest.
    let value = (rng.i64(..) >> rng.u8(1..64)).to_string();
    match rng.u8(..40) {
        0 => pick(rng, &["GET u8", "OVERFLOW up", "PUT u8 0 1"]).into(),
        1..9 => format!("overflow {}", pick(rng, &["WRAP", "sat", "FAIL"])),
        9..19 => format!("GET {kind} {place}"),
        _ => format!("{} {kind} {place} {}", pick(rng, &["SET", "incrby"]), mostly(rng, value)),
    }
}

/// With `@` before each key.
fn random_command(rng: &mut Rng) -> String {
    let key = |rng: &mut Rng| format!("@{}", rng.u8(..4));
    let bit = rng.u8(..2).to_string();
    match rng.u8(..12) {
        0..3 => format!("SETBIT {} {} {}", key(rng), offset(rng), mostly(rng, bit)),
        3 => format!("GETBIT {} {}", key(rng), offset(rng)),
        4..6 => format!("BITCOUNT {} {}", key(rng), indexes(rng)),
        6..8 => format!("BITPOS {} {} {}", key(rng), mostly(rng, bit), indexes(rng)),
        8 => {
            let word = pick(
                rng,
                &["AND", "or", "XOR", "NOT", "NOT", "DIFF", "DIFF1", "ANDOR", "ONE", "NAND"],
            );
            format!(
                "BITOP {word} {}",
                (0..rng.u8(2..6)).map(|_| key(rng)).collect::<Vec<_>>().join(" ")
            )
        }
        _ => {
            let operations: Vec<_> = (0..rng.u8(..4)).map(|_| bitfield_operation(rng)).collect();
            format!(
                "{} {} {}",
                pick(rng, &["BITFIELD", "BITFIELD", "BITFIELD_RO"]),
                key(rng),
                operations.join(" ")
            )
        }
    }
}

fn compare_random_commands(client: &mut Client, rng: &mut Rng) {
    client.ok("FLUSHALL");
    for _ in 0..150 {
        let command = random_command(rng);
        let expected = client.run(command.replace('@', "stock"));
        for encoding in ["plain", "sparse"] {
            client.ok(format!("CONFIG SET bitmill.new-key-encoding {encoding}"));
            assert_eq!(
                client.run(format!("BM.{}", command.replace('@', encoding))),
                expected,
                "{encoding}: {command}"
            );
        }
    }
    for key in 0..4 {
        let (expected, ids) =
            (client.ok(format!("GET stock{key}")), load(client, &format!("stock{key}")));
        assert_eq!(load(client, &format!("sparse{key}")), ids);
        client.ok(format!("BM.CONVERT sparse{key} PLAIN"));
        assert!(
            client.ok(format!("GET plain{key}")) == expected
                && client.ok(format!("GET sparse{key}")) == expected
        );
    }
}

#[test]
fn needs_redis8_commands_match_their_twins() {
    let server = Flavor::Redis8.start("");
    for seed in 0..100 {
        println!("seed {seed}");
        compare_random_commands(&mut server.client(), &mut Rng::with_seed(seed));
    }
}

#[test]
fn needs_redis8_words_count_what_bitop_stores() {
    let (server, mut rng) = (Flavor::Redis8.start(""), Rng::with_seed(0));
    let mut client = server.client();
    for keys in 2..40 {
        // Short keys are counted without a scan.
        let most = if keys < 20 { 6000 } else { 150_000 };
        let bytes: Vec<_> = (0..rng.usize(..most)).map(|_| rng.u8(..) & rng.u8(..)).collect();
        client.ok(bitmill_harness::split(&format!("SET k{keys}")).arg(bytes));
        for word in ["AND", "OR", "XOR", "DIFF", "DIFF1", "ANDOR", "ONE"] {
            let first = rng.u8(1..keys);
            let names: Vec<_> = (first..=keys).map(|key| format!("k{key}")).collect();
            let length = client.ok(format!("BITOP {word} stock {}", names.join(" ")));
            let count = client.ok("BITCOUNT stock");
            client.check(format!("BM.COUNT {word} k[{first}..{keys}]"), count);
            client.check(format!("BM.BITOP {word} ours k[{first}..{keys}]"), length);
            assert!(client.ok("GET ours") == client.ok("GET stock"), "{word} {names:?}");
        }
    }
}
