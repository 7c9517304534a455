//! The module in real servers, over the wire.
//!
//! Tests run on every installed server. Those named `needs_*` need more than that, and `long_*`
//! and `packaging_*` take minutes; `scripts/test` says which it leaves out.

mod analysis;
mod bitmaps;
mod bloom;
mod bloom_adoption;
mod changes;
mod clients;
mod cluster;
mod damage;
mod dict;
mod docs;
mod durability;
mod every_command;
mod exporter;
mod fields;
mod fixtures;
mod formulas;
mod guard;
mod io_threads;
mod lifecycle;
mod limits;
mod live_sizes;
mod marking;
mod measures;
mod mismatches;
mod mistakes;
mod model;
mod number_keys;
mod packaging;
mod queries;
mod ranges;
mod reports;
mod reuse;
mod slices;
mod small_keys;
mod soak;
mod transfer;
mod twins;
mod unions;
mod upgrade;
mod whole_writes;
mod workload;

use std::process::Command;

use bitmill_harness::{Client, Flavor, Server};
use fastrand::Rng;

fn on_each_server(options: &str, test: impl Fn(&Server, &mut Client)) {
    for flavor in Flavor::installed() {
        let server = flavor.start(options);
        test(&server, &mut server.client());
    }
}

/// For tests that take a while. Each thread is named after its server.
fn on_all_servers_at_once(test: impl Fn(Flavor) + Sync) {
    std::thread::scope(|scope| {
        for flavor in Flavor::installed() {
            let (test, named) = (&test, std::thread::Builder::new().name(format!("{flavor:?}")));
            named.spawn_scoped(scope, move || test(flavor)).unwrap();
        }
    });
}

/// Runs `test` with new keys all plain, all sparse, and alternating.
fn on_each_encoding(test: impl Fn(&mut Client, &dyn Fn(&mut Client, &str))) {
    on_each_server("", |_, client| {
        for encodings in
            [["plain", "plain"], ["sparse", "sparse"], ["plain", "sparse"], ["sparse", "plain"]]
        {
            client
                .setup(&format!("FLUSHALL; CONFIG SET bitmill.new-key-encoding {}", encodings[0]));
            // Takes `key id...; key id...`.
            let add = |client: &mut Client, keys: &str| {
                for (key, encoding) in keys.split(';').zip(encodings.iter().cycle()) {
                    client.setup(&format!(
                        "CONFIG SET bitmill.new-key-encoding {encoding}; BM.ADD {key}"
                    ));
                }
            };
            test(client, &add);
        }
    });
}

/// Shares `count` seeds out over the servers. Each starts with no keys, and any kernels, threads
/// and length of slice.
fn for_seeds(count: u64, test: impl Fn(&mut Client, &mut Rng)) {
    let servers: Vec<_> = Flavor::installed().iter().map(|flavor| flavor.start("")).collect();
    for (seed, server) in (0..count).zip(servers.iter().cycle()) {
        println!("seed {seed}");
        let (mut client, mut rng) = (server.client(), Rng::with_seed(seed));
        client.setup(&format!(
            "FLUSHALL; CONFIG SET bitmill.kernels auto bitmill.threads {} bitmill.slice-us {}",
            rng.u8(1..4),
            rng.choice([1, 30, 1000]).unwrap()
        ));
        // A level that the CPU lacks is refused, and leaves the best.
        client.run(format!(
            "CONFIG SET bitmill.kernels {}",
            rng.choice(["auto", "avx2", "words"]).unwrap()
        ));
        test(&mut client, &mut rng);
    }
}

/// What a program prints. It must succeed.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
