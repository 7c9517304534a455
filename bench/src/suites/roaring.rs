//! Sparse bitmaps beside the redis-roaring module, in one server.

use std::fs::File;
use std::io::read_to_string;
use std::path::Path;

use bitmill_harness::{Client, Line, split};
use croaring::{Bitmap, Portable};
use fastrand::Rng;

use crate::job::{Job, timed};
use crate::measure::{median, memory_kept, race};
use crate::scale::{in_words, scaled, users};
use crate::table::{Figure, NO_WORSE, Table, Target};
use crate::{days, servers};

const PEER: &str = "redis-roaring";

pub fn run(table: &mut Table, peer: &Path, data: Option<&Path>) {
    table.section("Sparse bitmaps");
    let server = servers::start(&servers::loading(peer));
    let client = &mut server.client();
    for name in ["census1881", "wikileaks-noquotes"] {
        match data.map(|folder| unzip(&folder.join(format!("{name}.zip")))) {
            Some(real) => sets(table, client, name, &real, 5.0),
            None => table.leave_out(&format!("{name} (--data)")),
        }
    }
    let mut rng = Rng::with_seed(4);
    let days: Vec<_> = (0..200).map(|_| days::sparse(&mut rng, users(), 0.1)).collect();
    sets(table, client, "Days at 0.1%", &days, 5.0);
    for (rows, longest) in [(1_400_000, 200), (4_300_000, 3000)] {
        let sorted: Vec<_> = (0..200).map(|_| runs(&mut rng, rows, longest)).collect();
        sets(table, client, &format!("Sorted, in runs of up to {longest}"), &sorted, 10.0);
    }
    single_writes(table, client);
}

/// What a value of a column looks like once a table is sorted: runs of rows, in one region of it.
fn runs(rng: &mut Rng, rows: u32, longest: u32) -> Bitmap {
    let (mut set, region) = (Bitmap::new(), rng.u32(rows / 20..rows));
    let first = rng.u32(..=rows - region);
    for _ in 0..rng.u32(1..150) {
        let (start, at_most) = (first + rng.u32(..region), rng.u32(1..=longest));
        set.add_range(start..start + rng.u32(1..=at_most));
    }
    set
}

fn unzip(path: &Path) -> Vec<Bitmap> {
    let file = File::open(path).unwrap_or_else(|why| panic!("{}: {why}", path.display()));
    let mut archive = zip::ZipArchive::new(file).expect("a zip archive");
    let set = |index| {
        let text = read_to_string(archive.by_index(index).expect("a member")).expect("text");
        text.split(',').map(|id| id.trim().parse::<u32>().expect("an id")).collect()
    };
    (0..200).map(set).collect()
}

fn sets(table: &mut Table, client: &mut Client, name: &str, sets: &[Bitmap], gain: f64) {
    client.ok("FLUSHALL");
    let mut load = |prefix: char, add: &str, pack: &str| {
        Figure::Bytes(memory_kept(client, |client| {
            for (number, set) in sets.iter().enumerate() {
                client.ok(split(&format!("{add} {prefix}{number}")).args(set.iter()));
                client.ok(pack.replace("key", &format!("{prefix}{number}")));
            }
        }))
    };
    let memory = [
        load('b', "BM.ADD", "BM.CONVERT key SPARSE"),
        load('r', "R.SETINTARRAY", "R.OPTIMIZE key"),
    ];

    let theirs =
        Job::one(split("R.BITOP OR tmp").args((0..200).map(|number| format!("r{number}"))));
    table.row(&format!("{name}: union of 200"), PEER, Target::Gain(gain), || {
        race(client, &Job::one("BM.COUNT OR b[0..199]"), &theirs)
    });
    if name.starts_with("census") {
        table.headline("The union of 200 sparse bitmaps, from a census", PEER);
    }
    let pairs = |command: &str, prefix: char| {
        Job::of((1..200).map(|next| format!("{command} {prefix}{} {prefix}{next}", next - 1)))
    };
    table.row(&format!("{name}: intersection of 2"), PEER, NO_WORSE, || {
        let both = race(client, &pairs("BM.COUNT AND", 'b'), &pairs("R.BITOP AND tmp", 'r'));
        both.map(|all| all.per(199))
    });
    table.row(&format!("{name}: memory"), PEER, NO_WORSE, || memory);

    let portable = sets.iter().cloned().map(|mut set| {
        set.run_optimize();
        set.get_serialized_size_in_bytes::<Portable>() as f64
    });
    let lengths = (0..200).map(|number| client.ok(format!("STRLEN b{number}")).number::<f64>());
    let both = [lengths.sum(), portable.sum()].map(Figure::Bytes);
    table
        .row(&format!("{name}: string lengths"), "Portable Roaring", Target::Within(1.25), || both);
}

/// Sets each id in `b` and in `r`, in turns of 1000. Returns the microseconds of each turn.
fn set_each(client: &mut Client, peer_command: &str, ids: &[u64]) -> Vec<[f64; 2]> {
    let turn = |ids: &[u64]| {
        let [ours, theirs] = [("BM.SETBIT", 'b'), (peer_command, 'r')].map(|(command, key)| {
            let line = |id| Line::from(format!("{command} {key} {id} 1"));
            timed(client, &ids.iter().map(line).collect::<Vec<_>>())
        });
        assert_eq!(ours.1, theirs.1);
        [ours.0, theirs.0]
    };
    ids.chunks(1000).map(turn).collect()
}

/// The mean of each side, so that the rare write that compacts is counted too.
fn per_write(turns: &[[f64; 2]]) -> [Figure; 2] {
    let mean = |turns: &[[f64; 2]], side: usize| {
        turns.iter().map(|turn| turn[side]).sum::<f64>() / (turns.len() * 1000) as f64
    };
    [0, 1]
        .map(|side| median(turns.chunks(turns.len() / 3).map(|third| mean(third, side)).collect()))
}

fn single_writes(table: &mut Table, client: &mut Client) {
    let mut rng = Rng::with_seed(5);
    let mut random =
        |count: usize, last: u64| (0..count).map(|_| rng.u64(..=last)).collect::<Vec<_>>();
    let mut small_cost = None;
    for members in [100_000, scaled(10_000_000)] {
        client.ok("FLUSHALL");
        for ids in random(members, u32::MAX.into()).chunks(100_000) {
            client.ok(split("BM.ADD b").args(ids));
            client.ok(split("R.APPENDINTARRAY r").args(ids));
        }
        let both = per_write(&set_each(client, "R.SETBIT", &random(60_000, u32::MAX.into())));
        let case = format!("A random 32-bit `BM.SETBIT` at {} members", in_words(members));
        table.row(&case, PEER, Target::Within(1.25), || both);
        if let Some(small) = small_cost {
            table.row("The same", "Itself at 100,000", Target::Within(3.0), || [both[0], small]);
        }
        small_cost.get_or_insert(both[0]);
    }

    client.ok("FLUSHALL");
    let ids = random(scaled(333).max(1) * 3000, u64::MAX);
    let both = per_write(&set_each(client, "R64.SETBIT", &ids));
    table.row("A million scattered 64-bit ids: each write", PEER, Target::None, || both);
    let small = small_cost.expect("it was measured");
    table.row("The same", "32-bit ids, at 100,000", Target::Within(3.0), || [both[0], small]);
    let [ours, theirs] = ["b", "r"].map(|key| {
        Figure::Bytes(-memory_kept(client, |client| drop(client.ok(format!("DEL {key}")))))
            .per(ids.len())
    });
    table.row("The same: memory for each id", PEER, Target::None, || [ours, theirs]);
    table.bounded("The same", Some(Figure::Bytes(40.0)), || ours);
}
