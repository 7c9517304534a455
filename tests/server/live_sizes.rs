//! Values that grow take little more of the server's memory than their contents need.

use bitmill_harness::{Client, Line, split};
use fastrand::Rng;

use crate::on_all_servers_at_once;

fn memory(client: &mut Client) -> f64 {
    client.ok("MEMORY USAGE k").number()
}

/// Sends `writes` to a new key. After each, once the key is past a few kilobytes, gives its memory
/// over its packed size.
fn ratios(client: &mut Client, writes: impl Iterator<Item = Line>) -> Vec<f64> {
    client.ok("DEL k");
    let ratio = |write| {
        let replies = client.pipeline(&[write, split("MEMORY USAGE k"), split("BM.INFO k")]);
        assert!(!replies[0].is_error(), "{}", replies[0]);
        let packed: f64 = replies[2].field("packed-bytes").number();
        (packed > 4096.0).then(|| replies[1].number::<f64>() / packed)
    };
    writes.filter_map(ratio).collect()
}

#[track_caller]
fn assert_small(case: &str, ratios: &[f64]) {
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    let worst = ratios.iter().copied().fold(0.0, f64::max);
    println!("{case}: {mean:.2} on average, {worst:.2} at worst");
    assert!(mean <= 1.35 && worst <= 1.6, "{case}: {mean:.2} on average, {worst:.2} at worst");
}

#[test]
fn a_sparse_key_in_random_order() {
    on_all_servers_at_once(|flavor| {
        let (server, mut rng) = (flavor.start(""), Rng::with_seed(1));
        let client = &mut server.client();
        for (users, writes) in
            [(250_000, 60_000), (1_000_000, 50_000), (100_000_000, 60_000), (u64::MAX, 80_000)]
        {
            let add = |_| split("BM.ADD k EX 9000").args((0..500).map(|_| rng.u64(..users)));
            let ratios = ratios(client, (0..writes / 500).map(add));
            assert_small(&format!("{flavor:?}, {users} users"), &ratios);
            assert!(client.ok("TTL k").number::<u64>() > 8000);
        }
    });
}

#[test]
fn a_number_key_takes_six_bytes_a_buyer() {
    on_all_servers_at_once(|flavor| {
        let (server, mut rng) = (flavor.start(""), Rng::with_seed(2));
        let client = &mut server.client();
        let mut purchase = |_| [rng.u64(..5_000_000), rng.u64(..32_768)];
        let set = |_| split("BM.NUMSET k").args((0..500).flat_map(&mut purchase));
        assert_small(&format!("{flavor:?}"), &ratios(client, (0..100).map(set)));
        assert!(memory(client) <= 6.0 * client.ok("BM.BITCOUNT k").number::<f64>());
    });
}

#[test]
fn a_growing_filter_takes_one_fitted_allocation() {
    on_all_servers_at_once(|flavor| {
        let server = flavor.start("");
        let client = &mut server.client();
        client.ok("BF.RESERVE k 1e-12 600");
        for batch in 0..20 {
            client.ok(split("BF.MADD k").args(batch * 2000..(batch + 1) * 2000));
            // The allocator's sizes are up to a quarter apart.
            let (memory, len) = (memory(client), client.ok("STRLEN k").number::<f64>());
            assert!(memory <= 1.25 * len + 200.0, "{flavor:?}: {memory} for {len}");
        }
        client.check("BF.INFO k FILTERS", "[7]");
    });
}
