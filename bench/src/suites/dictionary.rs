//! The id dictionary beside a Lua script that does the same, and what a name costs in memory.

use bitmill_harness::split;
use fastrand::Rng;

use crate::job::Job;
use crate::measure::{medians, memory_kept};
use crate::scale::scaled;
use crate::servers;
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
    let server = servers::start("");
    let client = &mut server.client();
    let digest = client.ok(split("SCRIPT LOAD").arg(SCRIPT)).text();
    client.ok("BM.DICTCREATE ours");
    let mut batches = 0;
    for (case, day) in [("new", 1), ("known", 2)] {
        let mut next = 0;
        let round = || {
            let seeds = (next..next + 50).map(|seed| if day == 1 { seed } else { seed % batches });
            let [ours, theirs] = [
                format!("BM.DICTMARK ours our{day} NAMES"),
                format!("EVALSHA {digest} 2 theirs their{day}"),
            ]
            .map(|start| {
                Job::of(seeds.clone().map(|seed| split(&start).args(names(seed)))).run(client)
            });
            assert_eq!(ours.1, theirs.1);
            next += 50;
            [ours.0 / 50.0, theirs.0 / 50.0]
        };
        let case = format!("`BM.DICTMARK` of 100 {case} names");
        table.row(&case, "A Lua script", Target::Gain(2.0), || medians(round));
        batches = next;
    }

    table.bounded("Memory for each of a million names", None, || {
        let batches = scaled(10_000);
        let memory = memory_kept(client, |client| {
            client.ok("BM.DICTCREATE million");
            for seed in 0..batches as u64 {
                client.ok(split("BM.DICTASSIGN million").args(names(seed)));
            }
        });
        Figure::Bytes(memory).per(batches * 100)
    });
}
