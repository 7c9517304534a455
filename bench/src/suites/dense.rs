//! Queries over plain bitmaps, beside `BITOP` and `BITCOUNT`, and beside merely reading the bytes.

use std::hint::black_box;
use std::time::Instant;

use bitmill_harness::{Client, Flavor, split};
use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::STOCK;
use crate::days::{self, USERS};
use crate::measure::{Job, longest_pause, medians, memory_peak, race, race_for_cpu};
use crate::table::{Figure, NO_WORSE, Table, Target};

pub fn run(table: &mut Table) {
    table.section("Queries: 30 plain days of 100 million users");
    let month: Vec<_> = days::month(USERS, 30).collect();
    let server = Flavor::Redis8.start("");
    let client = &mut server.client();
    let keys = days::load(client, "d", &month);
    let (union, stock) = (Job::one("BM.COUNT OR d[1..30]"), Job::stock([("OR", keys.clone())]));

    let both = race(client, &union, &stock);
    table.row("Union count", STOCK, both, Target::Gain(3.0)).headline("30-day union; Redis 8.8");
    for (flavor, peer, target) in [
        (Flavor::System, "Redis 7.0", Target::Gain(12.0)),
        (Flavor::Valkey, "Valkey 9.1", Target::None),
    ] {
        let other = flavor.start("");
        days::load(&mut other.client(), "d", &month);
        let both = race(&mut other.client(), &union, &stock);
        table.row("Union count", peer, both, target).headline(&format!("30-day union; {peer}"));
    }

    let threads = client.info("bitmill_threads");
    for (case, kernels, threads) in [
        ("AVX2", "avx2", &*threads),
        ("AVX2, one thread", "avx2", "1"),
        ("one thread", "auto", "1"),
    ] {
        let setting = format!("CONFIG SET bitmill.kernels {kernels} bitmill.threads {threads}");
        // An Arm CPU refuses AVX2, and its rows say so.
        if client.run(setting).is_error() {
            println!("| Union count, {case} | not on this CPU | | | | |");
            continue;
        }
        table.row(&format!("Union count, {case}"), STOCK, race(client, &union, &stock), NO_WORSE);
    }
    let [ours, bare @ ..] = medians(|| {
        let reads = [read::<1>, read::<3>, read::<5>, read::<6>, read::<10>, read::<15>];
        let [a, b, c, d, e, f] = reads.map(|read| read(&month));
        // Like those, it follows a read of its own bytes.
        union.run(client);
        [union.run(client).0, a, b, c, d, e, f]
    });
    let fastest = Figure::Micros(bare.map(Figure::value).into_iter().fold(f64::MAX, f64::min));
    table.row("Union count, one thread", "A bare read", [ours, fastest], Target::Within(1.15));
    client.ok(format!("CONFIG SET bitmill.threads {threads}"));

    let regulars = days::histogram(&month)[19..].iter().sum();
    let at_least = Job::one("BM.COUNT atleast(20,days) d[1..30]");
    let both = medians(|| {
        let (micros, answer) = at_least.run(client);
        assert_eq!(answer, [regulars]);
        [micros, union.run(client).0]
    });
    table.row("`atleast(20, days)`", "The union count", both, Target::Within(1.5));

    stores(table, client, &keys);
    for (case, word, count) in
        [("Intersection of 30", "AND", 30), ("Intersection of 2", "AND", 2), ("One key", "OR", 1)]
    {
        let ours = Job::one(split("BM.COUNT").arg(word).args(&keys[..count]));
        let both = race(client, &ours, &Job::stock([(word, keys[..count].to_vec())]));
        table.row(case, STOCK, both, NO_WORSE);
    }
    let pauses = medians(|| [&union, &stock].map(|job| longest_pause(&server, job)));
    table.row("Another client's longest wait, in a union count", STOCK, pauses, Target::None);
    let extra = memory_peak(&server, || drop(union.run(client)));
    table.bounded("Extra memory of a union count", extra, Some(Figure::Bytes(4e6)));

    small_keys(table, client);
}

fn small_keys(table: &mut Table, client: &mut Client) {
    let keys = days::load(client, "year", days::month(1_000_000, 365));
    let both = race(client, &Job::one("BM.COUNT OR year[1..365]"), &Job::stock([("OR", keys)]));
    table.row("Union of 365 keys of 125 KB", STOCK, both, NO_WORSE);

    let keys = days::load(client, "week", days::month(8000, 7));
    let stock = Job::stock([("OR", keys.clone())]).repeated(5000);
    for (form, arguments) in [("listed", keys.join(" ")), ("as a range", "week[1..7]".into())] {
        let ours = Job::one(format!("BM.COUNT OR {arguments}")).repeated(5000);
        let case = format!("Union of 7 keys of 1 KB, {form}");
        table.row(&case, STOCK, race(client, &ours, &stock), NO_WORSE);
        let both = race_for_cpu(client, &ours, &stock);
        table.row("The same, with parsing and replying", STOCK, both, NO_WORSE);
    }
}

fn stores(table: &mut Table, client: &mut Client, keys: &[String]) {
    let ours = Job::one("BM.STORE ours OR d[1..30]");
    let stock = Job::one(split("BITOP OR theirs").args(keys));
    for (case, before) in [("`BM.STORE OR`", "PING"), ("The same, to a new key", "DEL ours theirs")]
    {
        let both = medians(|| {
            client.ok(before);
            [ours.run(client).0, stock.run(client).0]
        });
        assert!(client.ok("GET ours") == client.ok("GET theirs"));
        table.row(case, STOCK, both, Target::Gain(2.0));
    }
}

/// Microseconds to read every byte, `STREAMS` days side by side, and do next to nothing with it.
fn read<const STREAMS: usize>(days: &[Vec<u8>]) -> f64 {
    let start = Instant::now();
    for group in days.as_chunks::<STREAMS>().0 {
        let streams = group.each_ref().map(|day| day.as_chunks::<64>().0);
        dispatch!(Level::new(), simd => {
            let mut seen = u8x64::splat(simd, 0);
            for index in 0..streams[0].len() {
                for stream in streams {
                    seen |= u8x64::load_array_ref(simd, &stream[index]);
                }
            }
            black_box(seen);
        });
    }
    start.elapsed().as_secs_f64() * 1e6
}
