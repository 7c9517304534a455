//! The servers of a soak.

use bitmill_harness::{Client, Cluster, Flavor, Server, eventually, module_path};

use crate::durability::{assert_same, wait_for_child};

/// Only keys with a TTL are evicted, so that an application knows which of its keys can go.
/// Busy I/O threads would keep each short slice waiting for its helpers, so the primary has none.
const OPTIONS: &str = "--io-threads 3 --io-threads-do-reads yes --appendonly yes \
    --appendfsync no --maxmemory 120mb --maxmemory-policy volatile-ttl \
    --cluster-node-timeout 60000 --propagation-error-behavior panic \
    --bitmill.slice-us 40 --bitmill.threads 1";

pub struct Deployment {
    /// The primary first and its replica last. In a cluster, another primary stands between.
    nodes: Vec<Server>,
    options: String,
}

impl Deployment {
    pub fn alone(flavor: Flavor) -> Self {
        let primary = flavor.start(OPTIONS);
        let replica = primary.replica(OPTIONS);
        Self { nodes: vec![primary, replica], options: OPTIONS.into() }
    }

    pub fn cluster(flavor: Flavor) -> Self {
        let mut cluster = Cluster::start_with(flavor, 2, OPTIONS);
        cluster.add_replica(0);
        Self { nodes: cluster.nodes, options: cluster.options }
    }

    pub fn primary(&self) -> &Server {
        &self.nodes[0]
    }

    pub fn replica(&self) -> &Server {
        self.nodes.last().unwrap()
    }

    /// A primary that has none of the keys.
    pub fn stranger(&self) -> Option<&Server> {
        (self.nodes.len() > 2).then(|| &self.nodes[1])
    }

    pub fn replica_client(&self) -> Client {
        let mut client = self.replica().client();
        client.ok("CONFIG SET bitmill.threads 2 bitmill.slice-us 1000");
        if self.stranger().is_some() {
            client.ok("READONLY");
        }
        client
    }

    /// Kills the primary at the end, and starts it again from its AOF.
    pub fn assert_all_copies_are_equal(mut self) {
        let mut primary = self.primary().client();
        primary.ok("CONFIG SET auto-aof-rewrite-percentage 0 maxmemory 0");
        wait_for_child(&mut primary);
        self.replica().catch_up_with(self.primary());
        assert_same(&mut primary, &mut self.replica_client());
        assert_eq!(primary.stat("sync_full"), 1, "a second full sync would hide a lost write");

        let before = primary.snapshot();
        self.nodes.pop();
        self.nodes[0].restart(&format!("--loadmodule \"{}\" {}", module_path(), self.options));
        primary.reconnect();
        eventually("the primary serves again", || primary.run("EXISTS {b}").to_string() == "0");
        assert!(primary.snapshot() == before, "the AOF holds other bytes than the primary did");
    }
}
