//! The server's real allocation for keys that grow id by id, in random order, and for the same keys
//! packed. Also what keeping them small costs the writes.

use std::path::Path;

use bitmill_harness::{Client, Flavor, Line, split};
use fastrand::Rng;

use super::growth::slowest;
use crate::job::timed;
use crate::measure::{median, memory_kept};
use crate::scale::{in_words, users};
use crate::table::{Figure, NO_WORSE, Table, Target};
use crate::{days, servers};

const PERCENTS: [f64; 5] = [0.1, 1.0, 4.0, 10.0, 25.0];
/// A key is measured this many times while it grows.
const SAMPLES: usize = 200;
/// Below this many packed bytes, the server's own record of a key would blur the ratio.
const LEAST_MEASURED: f64 = 4096.0;

/// Takes a hundredth and a tenth of the users, times `factor`.
pub fn run(table: &mut Table, factor: usize, roaring: Option<&Path>, previous: Option<&Path>) {
    let server = servers::start(&roaring.map(servers::loading).unwrap_or_default());
    println!("\n### Memory of a day's key, whose ids arrive in random order\n");
    println!(
        "| Users | Active | Plain string, live | Packed | Sparse, live | Packed | Number key, live \
         | Packed | redis-roaring | Sparse over `packed-bytes`: mean, worst | Target | Result |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|---|");
    let populations = [users() / 100 * factor, users() / 10 * factor];
    for (users, percent) in populations.into_iter().flat_map(|users| PERCENTS.map(|p| (users, p))) {
        let case = format!("{} | {percent}%", in_words(users));
        let row = || sizes(&mut server.client(), &shuffled(users, percent), roaring.is_some());
        let Some((cells, ratios)) = table.attempt(&case, row) else { continue };
        let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
        let worst = ratios.iter().copied().fold(0.0, f64::max);
        if ratios.is_empty() {
            println!("| {case} | {cells} | | | |");
        } else {
            let verdict = table.judge("≤ 1.35, 1.6", mean <= 1.35 && worst <= 1.6);
            println!("| {case} | {cells} | {mean:.2}, {worst:.2} | {verdict} |");
        }
    }
    if roaring.is_none() {
        table.leave_out("the memory of redis-roaring (--roaring)");
    }
    match previous {
        Some(build) => writes(table, build, populations[1]),
        None => table.leave_out("growing keys in an older build (--previous)"),
    }
}

fn shuffled(users: usize, percent: f64) -> Vec<u32> {
    let mut rng = Rng::with_seed(20);
    let mut ids = days::active_ids(&mut rng, users, percent);
    rng.shuffle(&mut ids);
    ids
}

fn batches(ids: &[u32]) -> impl Iterator<Item = &[u32]> {
    ids.chunks(ids.len().div_ceil(SAMPLES).min(20_000))
}

fn memory(client: &mut Client) -> f64 {
    client.ok("MEMORY USAGE k").number()
}

/// The cells of one row, and the sparse key's memory over its packed size as it grew.
fn sizes(client: &mut Client, ids: &[u32], has_roaring: bool) -> (String, Vec<f64>) {
    let (mut cells, mut ratios) = (Vec::new(), Vec::new());
    // The amounts are under 32,768.
    let purchases =
        |ids: &[u32]| split("BM.NUMSET k").args(ids.iter().flat_map(|&id| [id, id % 32_749]));
    for (write, pack) in [
        (&(|ids: &[u32]| split("BM.ADD k PLAIN").args(ids)) as &dyn Fn(&[u32]) -> Line, "PLAIN"),
        (&|ids| split("BM.ADD k SPARSE").args(ids), "SPARSE"),
        (&purchases, "SMALLEST"),
    ] {
        client.ok("FLUSHALL");
        for batch in batches(ids) {
            client.check(write(batch), batch.len());
            if pack == "SPARSE" {
                let packed: f64 = client.ok("BM.INFO k").field("packed-bytes").number();
                ratios.extend((packed > LEAST_MEASURED).then(|| memory(client) / packed));
            }
        }
        client.check("BM.BITCOUNT k", ids.len());
        cells.push(Figure::Bytes(memory(client)).to_string());
        // A copy has no spare end, as after a restart.
        client.setup(&format!("BM.CONVERT k {pack}; COPY k copy; RENAME copy k"));
        cells.push(Figure::Bytes(memory(client)).to_string());
    }
    cells.push(if has_roaring { peer_memory(client, ids).to_string() } else { String::new() });
    (cells.join(" | "), ratios)
}

/// `MEMORY USAGE` would only give the module's own estimate.
fn peer_memory(client: &mut Client, ids: &[u32]) -> Figure {
    batches(ids).for_each(|batch| drop(client.ok(split("R.APPENDINTARRAY r").args(batch))));
    client.check("R.BITCOUNT r", ids.len());
    Figure::Bytes(-memory_kept(client, |client| drop(client.ok("DEL r"))))
}

fn writes(table: &mut Table, build: &Path, users: usize) {
    table.section(&format!(
        "Growing a day's key of {} users, beside an older build",
        in_words(users)
    ));
    let log = "--slowlog-log-slower-than 10 --slowlog-max-len 1000";
    let older = Flavor::Redis8.start_bare(&format!("{} {log}", servers::loading(build)));
    let servers = [servers::start(log), older];
    let peer = format!("bitmill {}", servers[1].client().info("bitmill_version"));
    for percent in [0.1, 1.0, 4.0] {
        // Enough writes for the key to reach its size, but no more than take a few seconds.
        let ids = shuffled(users, percent);
        let each = ids.len().div_ceil(100_000);
        let lines: Vec<_> = ids.chunks(each).map(|ids| split("BM.ADD k").args(ids)).collect();
        let on_both = |measure: &dyn Fn(&mut Client) -> f64| {
            let rounds = [(); 3].map(|()| {
                servers.each_ref().map(|server| {
                    let client = &mut server.client();
                    client.setup("FLUSHALL; MEMORY PURGE");
                    let micros = measure(client);
                    client.check("BM.BITCOUNT k", ids.len());
                    micros
                })
            });
            [0, 1].map(|side| median(rounds.map(|round| round[side]).into()))
        };
        let all =
            |client: &mut Client| lines.chunks(5000).map(|lines| timed(client, lines).0).sum();
        let case = format!("`BM.ADD` of {each}, up to {percent}%");
        table.row(&case, &peer, Target::Within(1.2), || {
            on_both(&all).map(|all| all.per(lines.len()))
        });
        table.row("The slowest of those", &peer, NO_WORSE, || {
            on_both(&|client| slowest(client, &lines).0)
        });
    }
}
