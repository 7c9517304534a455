//! Values altered by stock commands give errors, and never a crash, a hang or a false "absent".

use bitmill_harness::{Client, split};
use fastrand::Rng;

use crate::bloom::count_flags;
use crate::number_keys::{every_kind, records};
use crate::{for_seeds, on_each_server};

const SPARSE_COMMANDS: &str = "BM.COUNT OR k; BM.MEMBERS REV XOR k other; BM.CHECK 5 OR k; \
    BM.STORE out x&~y other k; BM.EXPLAIN OR k; BM.COMPARE k other; BM.GETBIT k 5; BM.BITCOUNT k 1 \
    -2; BM.BITPOS k 0 16384; BM.BITOP AND out k k; BM.BITFIELD_RO k GET i64 65530; BM.GETBITS k \
    70000; BM.RANK k 140000; BM.SELECT k 4000; BM.EXPORT k ROARING64; BM.INFO k; BM.VERIFY k; \
    BM.SERIES any(last(2,d...)) k other; BM.HISTOGRAM KEYS k other; BM.FUNNEL KEYS k other; \
    BM.HISTORY 5 KEYS k; BM.CALENDAR TO 99 KEYS k; BM.FIELDSTATS u7 k; BM.COUNT u4(x)>3 k; \
    BM.SETBIT k 65540 1; BM.BITFIELD k SET u16 131070 7; BM.ADD k 0..70000 999999999; BM.REM k \
    9..200000; BM.CONVERT k SMALLEST";
const NUMBER_COMMANDS: &str = "BM.COUNT OR k; BM.MEMBERS REV XOR k other; BM.INFO k; BM.VERIFY k; \
    BM.NUMGET k 5 262151 327683 393217; BM.EXPORT k NUMBERS; BM.EXPORT k ROARING64; \
    BM.COUNT sum(x,x)>3 k; BM.COUNT count(x>0,y)=2 k other; BM.NUMSTATS PERCENTILES 50 BUCKETS 2 x k; \
    BM.NUMSERIES max(last(2,x...)) k k k; BM.NUMTOP 9 FILTER y other x k; BM.NUMSTORE out x k; \
    BM.NUMSET k 2 1 262145 9 327681 70000 450000 1; BM.NUMINCRBY k 7 1 327682 1 450001 300; \
    BM.REM k 5 262151 327683..400000; BM.CONVERT k SMALLEST";
const BLOOM_COMMANDS: &str = "BF.EXISTS k 1; BM.BF.MEXISTS k 1 2; BF.CARD k; BF.INFO k; \
    BF.SCANDUMP k 0; BM.INFO k; BM.VERIFY k; BM.BF.SEEN k 1; BM.BF.MERGE out k; BF.ADD k x; \
    BF.INSERT k ITEMS y; BM.BF.DEDUPE k ITEMS z";

/// Every kind of container, over several pages.
fn make_sparse(client: &mut Client) {
    let ids = (65_536..65_700)
        .step_by(3)
        .chain((196_608..230_000).step_by(4))
        .chain((0..300u64).map(|n| n << 33));
    client.ok(split("BM.ADD sound 1 5 131072..140000 150000..150009").args(ids));
    client.ok("BM.ADD other 0..300000");
}

fn make_numbers(client: &mut Client) {
    client.ok(split("BM.IMPORT sound NUMBERS").arg(records(0, every_kind())));
    client.ok("BM.ADD other 0..300000");
}

fn make_bloom(client: &mut Client) {
    count_flags(client, "BF.MADD sound", 0..500);
}

#[test]
fn damage_to_a_header_or_length_is_reported_by_every_command() {
    on_each_server("", |_, client| {
        for (make, commands, header_len) in [
            (make_sparse as fn(&mut Client), SPARSE_COMMANDS, 64),
            (make_numbers, NUMBER_COMMANDS, 64),
            (make_bloom, BLOOM_COMMANDS, 55),
        ] {
            client.ok("FLUSHALL");
            make(client);
            let sound = client.ok("GET sound").bytes().to_vec();
            let flipped = (0..header_len)
                .map(|at| [&sound[..at], &[sound[at] ^ 1 << (at % 8)], &sound[at + 1..]].concat());
            let resized = [8, 20, header_len, sound.len() - 1].map(|len| sound[..len].to_vec());
            for value in flipped.chain(resized).chain([[&sound[..], b"x"].concat()]) {
                client.ok(split("SET k").arg(&value));
                commands
                    .split(';')
                    .for_each(|command| client.refuses(command, "key 'k' is damaged"));
                assert!(client.ok("GET k").bytes() == value);
            }
        }
    });
}

/// Copies `sound` to `k`, and overwrites a few bytes past its header.
fn damage_body(client: &mut Client, rng: &mut Rng, header_len: usize) {
    let len: usize = client.ok("STRLEN sound").number();
    let end = if rng.bool() { len - 8 } else { header_len + 200 };
    let at = rng.usize(header_len..end);
    let filler = rng.choice([Some(0), Some(0xff), None]).unwrap();
    let bytes: Vec<_> = (0..rng.usize(1..8)).map(|_| filler.unwrap_or(rng.u8(..))).collect();
    client.ok("COPY sound k REPLACE");
    client.ok(split(&format!("SETRANGE k {at}")).arg(bytes));
}

#[test]
fn damage_to_a_sparse_body_is_survived() {
    survive_damage(make_sparse, SPARSE_COMMANDS);
}

#[test]
fn damage_to_the_body_of_a_number_key_is_survived() {
    survive_damage(make_numbers, NUMBER_COMMANDS);
}

fn survive_damage(make: fn(&mut Client), commands: &str) {
    for_seeds(6, |client, rng| {
        make(client);
        let mut reported = 0;
        for _ in 0..60 {
            damage_body(client, rng, 64);
            let is_sound = !client.run("BM.VERIFY k").is_error();
            reported += usize::from(!is_sound);
            for command in commands.split(';') {
                let reply = client.run(command).to_string();
                assert!(
                    !reply.starts_with("(error)")
                        || (!is_sound && reply.contains("'k' is damaged")),
                    "{command} gave {reply}"
                );
            }
        }
        assert!(reported > 20, "{reported}");
    });
}

#[test]
fn a_damaged_filter_never_says_absent() {
    for_seeds(3, |client, rng| {
        make_bloom(client);
        for _ in 0..100 {
            damage_body(client, rng, 55);
            let reply = client.run(split("BF.MEXISTS k").args(0..500));
            assert!(reply.to_string().contains("is damaged") || !reply.numbers().contains(&0));
            BLOOM_COMMANDS.split(';').for_each(|command| drop(client.run(command)));
        }
        client.ok("COPY sound k REPLACE");
        client.ok(split("SETRANGE k 55").arg([0; 128]));
        client.refuses("BM.VERIFY k", "a block of the filter was altered");
    });
}
