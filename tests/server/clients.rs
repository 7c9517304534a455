//! Unmodified client libraries, and the examples that use them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use bitmill_harness::{Cluster, Flavor, eventually, project_root, tools_folder};

use crate::{on_each_server, output_of};

/// Runs a Python or JavaScript file of the project.
fn script(path: &str, arguments: &[u16]) -> Command {
    let python = tools_folder().join("python/bin/python");
    let mut command = Command::new(if path.ends_with(".py") { python } else { "node".into() });
    command
        .arg(project_root().join(path))
        .args(arguments.iter().map(u16::to_string))
        .env("NODE_PATH", tools_folder().join("node/node_modules"))
        .env("PYTHONPATH", project_root().join("examples"));
    command
}

#[test]
fn needs_clients_their_own_bloom_calls_work_in_both_protocols() {
    on_each_server("", |server, client| {
        for path in ["tests/clients/bloom.py", "tests/clients/bloom.js"] {
            for protocol in [2, 3] {
                client.ok("FLUSHALL");
                assert_eq!(output_of(&mut script(path, &[server.port, protocol])), "not found\n");
            }
        }
    });
}

#[test]
fn needs_clients_the_examples_run() {
    on_each_server("", |server, client| {
        for (path, printed) in [
            ("examples/actives.py", "2\n{'2024-06-01': 1, '2024-06-02': 2}\nTrue\n"),
            ("examples/actives.js", "2\n7 1600000000000000001\ntrue\n"),
        ] {
            client.ok("FLUSHALL");
            assert_eq!(output_of(&mut script(path, &[server.port])), printed);
        }
    });
}

#[test]
fn needs_clients_shards_add_up_through_a_migration_and_a_failover() {
    for flavor in Flavor::installed() {
        let (mut cluster, single) = (Cluster::start(flavor, 3), flavor.start(""));
        let (slot, from) = cluster.home_of("{7}");
        let to = (from + 1) % 3;
        let replica = cluster.add_replica(to);
        let mut checker =
            script("tests/clients/shards.py", &[cluster.nodes[from].port, single.port])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
        let mut outcomes = BufReader::new(checker.stdout.take().unwrap()).lines();
        let mut is_right = || {
            writeln!(checker.stdin.as_mut().unwrap()).unwrap();
            outcomes.next().expect("the answers are right or retryable").unwrap() == "right"
        };
        assert!(is_right());

        cluster.begin_migration(slot, from, to);
        assert!(cluster.migrate_key(slot, from, to));
        assert!(!is_right(), "the keys of one range are on two servers");
        cluster.finish_migration(slot, from, to);
        eventually("the moved shard answers", &mut is_right);

        cluster.nodes[replica].catch_up_with(&cluster.nodes[to]);
        cluster.nodes[to].kill();
        eventually("the replica takes over", &mut is_right);
        assert_eq!(cluster.nodes[replica].client().info("role"), "master");
        drop(checker.stdin.take());
        assert!(checker.wait().unwrap().success());
    }
}
