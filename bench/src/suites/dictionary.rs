//! The id dictionary beside a Lua script that does the same, and what a name costs in memory.

use bitmill_harness::{Flavor, split};
use fastrand::Rng;

use crate::measure::{Job, medians, memory_kept};
use crate::table::{Figure, Table, Target};

const SCRIPT: &str = "
local added = 0
for _, name in ipairs(ARGV) do
  local id = redis.call('HGET', KEYS[1], 'n' .. name)
  if not id then
    id = redis.call('HINCRBY', KEYS[1], '#next', 1) - 1
    redis.call('HSET', KEYS[1], 'n' .. name, id, 'i' .. id, name)
  end
  added = added + 1 - redis.call('SETBIT', KEYS[2], id, 1)
end
return added";

/// As long as a UUID.
fn names(seed: u64) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(seed);
    (0..100).map(move |_| format!("{:036x}", rng.u128(..)))
}

pub fn run(table: &mut Table) {
    table.section("The id dictionary, with names of 36 bytes");
    let server = Flavor::Redis8.start("");
    let client = &mut server.client();
    let digest = client.ok(split("SCRIPT LOAD").arg(SCRIPT)).text();
    client.ok("BM.DICT.CREATE ours");
    let mut batches = 0;
    for (case, day) in [("new", 1), ("known", 2)] {
        let mut next = 0;
        let both = medians(|| {
            let seeds = (next..next + 50).map(|seed| if day == 1 { seed } else { seed % batches });
            let [ours, theirs] = [
                format!("BM.DICT.MARK ours our{day} NAMES"),
                format!("EVALSHA {digest} 2 theirs their{day}"),
            ]
            .map(|start| {
                Job::of(seeds.clone().map(|seed| split(&start).args(names(seed)))).run(client)
            });
            assert_eq!(ours.1, theirs.1);
            next += 50;
            [ours.0 / 50.0, theirs.0 / 50.0]
        });
        batches = next;
        table.row(
            &format!("`BM.DICT.MARK` of 100 {case} names"),
            "A Lua script",
            both,
            Target::Gain(2.0),
        );
    }
    table.headline("Marking 100 known names; Lua");

    let memory = memory_kept(client, |client| {
        client.ok("BM.DICT.CREATE million");
        (0..10_000)
            .for_each(|seed| drop(client.ok(split("BM.DICT.ASSIGN million").args(names(seed)))));
    });
    table.bounded("Memory for each of a million names", Figure::Bytes(memory).per(1_000_000), None);
}
