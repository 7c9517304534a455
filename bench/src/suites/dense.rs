//! Queries over plain bitmaps, beside `BITOP` and `BITCOUNT`, and beside merely reading the bytes.

use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use bitmill_harness::{Client, Flavor, split};
use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::answers::{self, Day};
use crate::days;
use crate::job::{Clock, Job};
use crate::measure::{beside, medians, memory_peak, race};
use crate::scale::{in_words, users};
use crate::servers::{self, NO_REUSE, STOCK};
use crate::table::{Figure, NO_WORSE, Table, Target};
use crate::waits::longest_pause;

pub fn run(table: &mut Table) {
    table.section(&format!("Queries: 30 plain days of {} users", in_words(users())));
    let month: Vec<_> = days::month(users(), 30).collect();
    let server = servers::start("");
    let client = &mut server.client();
    let keys = days::load(client, "d", &month);
    let actives = answers::count(&answers::union(&month));
    let union = Job::one("BM.COUNT OR d[1..30]").giving([actives]);
    let stock = Job::stock_union(&keys);

    // Memory bounds this case, so meeting either of its two targets is enough.
    table
        .row("Union count (this target or the next)", STOCK, Target::Gain(4.0), || {
            race(client, &union, &stock)
        })
        .headline(&format!("Monthly actives among {} users", in_words(users())), STOCK);
    let threads = client.stat("bitmill_threads") as usize;
    table.row("Union count", "A bare read on as many threads", Target::Within(1.1), || {
        beside_bare_read(client, &union, &month, threads)
    });
    let one_thread = union.clone().with("bitmill.threads", "1");
    table.row("Union count, one thread", "A bare read", Target::Within(1.15), || {
        beside_bare_read(client, &one_thread, &month, 1)
    });
    table.row("Union count, one thread", STOCK, NO_WORSE, || race(client, &one_thread, &stock));
    if cfg!(target_arch = "x86_64") {
        for (case, job) in [("AVX2", &union), ("AVX2, one thread", &one_thread)] {
            let job = job.clone().with("bitmill.kernels", "avx2");
            table.row(&format!("Union count, {case}"), STOCK, NO_WORSE, || {
                race(client, &job, &stock)
            });
        }
    }
    for (flavor, peer, target) in [
        (Flavor::System, "Redis 7.0", Target::Gain(12.0)),
        (Flavor::Valkey, "Valkey 9.1", Target::None),
    ] {
        let measure = || {
            let other = flavor.start(NO_REUSE);
            days::load(&mut other.client(), "d", &month);
            race(&mut other.client(), &union, &stock)
        };
        table.row("Union count", peer, target, measure).headline("The same", peer);
    }

    table.row("`atleast(20, days)`", "The union count", Target::Within(1.5), || {
        let regulars = answers::histogram(&month)[19..].iter().sum();
        beside(client, &Job::one("BM.COUNT atleast(20,days) d[1..30]").giving([regulars]), &union)
    });
    stores(table, client, &keys);
    for (case, word, count) in
        [("Intersection of 30", "AND", 30), ("Intersection of 2", "AND", 2), ("One key", "OR", 1)]
    {
        let ours = Job::one(split("BM.COUNT").arg(word).args(&keys[..count]));
        let stock = Job::stock([(word, keys[..count].to_vec())]);
        table.row(case, STOCK, NO_WORSE, || race(client, &ours, &stock));
    }
    table.row("Another client's longest wait, in a union count", STOCK, Target::None, || {
        medians(|| [&union, &stock].map(|job| longest_pause(&server, job)))
    });
    table.bounded("Extra memory of a union count", Some(Figure::Bytes(4e6)), || {
        memory_peak(&server, || drop(union.run(client)))
    });
    small_keys(table, client);
}

fn small_keys(table: &mut Table, client: &mut Client) {
    let stock = Job::stock_union(&days::load(client, "year", days::month(1_000_000, 365)));
    table.row("Union of 365 keys of 125 KB", STOCK, NO_WORSE, || {
        race(client, &Job::one("BM.COUNT OR year[1..365]"), &stock)
    });

    let keys = days::load(client, "week", days::month(8000, 7));
    for (form, arguments) in [("listed", &*keys.join(" ")), ("as a range", "week[1..7]")] {
        let [ours, stock] = [Job::one(format!("BM.COUNT OR {arguments}")), Job::stock_union(&keys)]
            .map(|job| job.repeated(5000).by(Clock::MainThread));
        let case = format!("Union of 7 keys of 1 KB, {form}");
        table.row(&case, STOCK, NO_WORSE, || race(client, &ours, &stock));
    }
}

fn stores(table: &mut Table, client: &mut Client, keys: &[String]) {
    let ours = Job::one("BM.STORE ours OR d[1..30]");
    let stock = Job::one(split("BITOP OR theirs").args(keys));
    for (case, before) in [("`BM.STORE OR`", "PING"), ("The same, to a new key", "DEL ours theirs")]
    {
        table.row(case, STOCK, Target::Gain(2.0), || {
            let both = medians(|| {
                client.ok(before);
                [ours.run(client).0, stock.run(client).0]
            });
            assert!(client.ok("GET ours") == client.ok("GET theirs"));
            both
        });
    }
}

/// The union's time, and that of the fastest of several ways to read the same bytes.
fn beside_bare_read(client: &mut Client, union: &Job, days: &[Day], threads: usize) -> [Figure; 2] {
    let [ours, bare @ ..] = medians(|| {
        let ways = [read::<1>, read::<3>, read::<5>, read::<6>, read::<10>, read::<15>];
        let [a, b, c, d, e, f] = ways.map(|read| read_on_threads(read, days, threads));
        // Like those, it follows a read of its own bytes.
        union.run(client);
        [union.run(client).0, a, b, c, d, e, f]
    });
    [ours, Figure::Micros(bare.map(Figure::value).into_iter().fold(f64::MAX, f64::min))]
}

/// Microseconds for `threads` threads to read every byte. Each takes its own share of the users.
pub fn read_on_threads(read: fn(&[Day], Range<usize>), days: &[Day], threads: usize) -> f64 {
    let lines = days[0].len() / 64;
    let share = |thread: usize| lines * thread / threads..lines * (thread + 1) / threads;
    let start = Instant::now();
    std::thread::scope(|scope| {
        for thread in 1..threads {
            scope.spawn(move || read(days, share(thread)));
        }
        read(days, share(0));
    });
    start.elapsed().as_secs_f64() * 1e6
}

/// Reads some cache lines of `STREAMS` days at a time, and does next to nothing with them.
pub fn read<const STREAMS: usize>(days: &[Day], lines: Range<usize>) {
    for group in days.as_chunks::<STREAMS>().0 {
        let streams = group.each_ref().map(|day| &day.as_chunks::<64>().0[lines.clone()]);
        dispatch!(Level::new(), simd => {
            let mut seen = u8x64::splat(simd, 0);
            for index in 0..lines.len() {
                for stream in streams {
                    seen |= u8x64::load_array_ref(simd, &stream[index]);
                }
            }
            black_box(seen);
        });
    }
}
