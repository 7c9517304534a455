//! A small cluster, and the steps of moving a slot.

use crate::{Flavor, Reply, Server, eventually, split};

const OPTIONS: &str =
    "--cluster-enabled yes --cluster-node-timeout 2000 --cluster-allow-replica-migration no";
const SLOTS: usize = 16384;

pub struct Cluster {
    /// The primaries, which share the slots evenly, and then any replicas.
    pub nodes: Vec<Server>,
    primaries: usize,
    /// What each node is started with.
    pub options: String,
}

impl Cluster {
    pub fn start(flavor: Flavor, primaries: usize) -> Self {
        Self::start_with(flavor, primaries, "")
    }

    pub fn start_with(flavor: Flavor, primaries: usize, options: &str) -> Self {
        let options = format!("{OPTIONS} {options}");
        let mut cluster = Self { nodes: Vec::new(), primaries, options };
        for index in 0..primaries {
            let node = flavor.start(&cluster.options);
            let (first, last) = (index * SLOTS / primaries, (index + 1) * SLOTS / primaries - 1);
            node.client().setup(&format!(
                "CLUSTER SET-CONFIG-EPOCH {}; CLUSTER ADDSLOTSRANGE {first} {last}",
                index + 1
            ));
            cluster.join(node);
        }
        cluster.wait_until_healthy();
        cluster
    }

    fn join(&mut self, node: Server) {
        for known in &self.nodes {
            node.client().ok(format!("CLUSTER MEET 127.0.0.1 {}", known.port));
        }
        self.nodes.push(node);
    }

    pub fn wait_until_healthy(&self) {
        for node in &self.nodes {
            let mut client = node.client();
            eventually("the cluster is up", || {
                let known = client.ok("CLUSTER NODES").text();
                let has_met_all =
                    known.lines().count() == self.nodes.len() && !known.contains("handshake");
                has_met_all && client.ok("CLUSTER INFO").text().contains("cluster_state:ok")
            });
        }
    }

    /// Returns the replica's index.
    pub fn add_replica(&mut self, primary: usize) -> usize {
        self.join(self.nodes[0].flavor.start(&self.options));
        self.wait_until_healthy();
        let replica = self.nodes.len() - 1;
        self.nodes[replica].client().ok(format!("CLUSTER REPLICATE {}", self.id(primary)));
        self.nodes[replica].catch_up_with(&self.nodes[primary]);
        replica
    }

    pub fn id(&self, node: usize) -> String {
        self.nodes[node].client().ok("CLUSTER MYID").text()
    }

    /// The slot of `key`, and the primary that it starts out on.
    pub fn home_of(&self, key: &str) -> (usize, usize) {
        let slot = self.nodes[0].client().ok(split("CLUSTER KEYSLOT").arg(key)).number();
        (
            slot,
            (0..self.primaries)
                .rfind(|index| index * SLOTS / self.primaries <= slot)
                .expect("a first primary"),
        )
    }

    pub fn begin_migration(&self, slot: usize, from: usize, to: usize) {
        self.nodes[to].client().ok(format!("CLUSTER SETSLOT {slot} IMPORTING {}", self.id(from)));
        self.nodes[from].client().ok(format!("CLUSTER SETSLOT {slot} MIGRATING {}", self.id(to)));
    }

    /// Moves one key of the slot, and tells whether there was one.
    pub fn migrate_key(&self, slot: usize, from: usize, to: usize) -> bool {
        let mut source = self.nodes[from].client();
        let keys = source.ok(format!("CLUSTER GETKEYSINSLOT {slot} 1"));
        let Some(key) = keys.items().first() else { return false };
        source.ok(split("MIGRATE 127.0.0.1")
            .args([self.nodes[to].port])
            .arg(key.bytes())
            .args([0, 5000]));
        true
    }

    pub fn finish_migration(&self, slot: usize, from: usize, to: usize) {
        while self.migrate_key(slot, from, to) {}
        let is_primary = |&node: &usize| self.nodes[node].client().info("role") == "master";
        for node in [to, from].into_iter().chain((0..self.nodes.len()).filter(is_primary)) {
            self.nodes[node].client().ok(format!("CLUSTER SETSLOT {slot} NODE {}", self.id(to)));
        }
    }

    /// Starts to move a slot as a whole, which Redis 7.0 cannot.
    pub fn begin_atomic_migration(&self, slot: usize, from: usize, to: usize) {
        let (node, command) = match self.nodes[from].flavor {
            Flavor::Valkey => {
                (from, format!("MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", self.id(to)))
            }
            _ => (to, format!("MIGRATION IMPORT {slot} {slot}")),
        };
        self.nodes[node].client().ok(format!("CLUSTER {command}"));
    }

    /// Waits until every node knows that `owner` serves the slot.
    pub fn wait_for_owner(&self, slot: usize, owner: usize) {
        let is_its_range = |range: &Reply| {
            let [first, last, primary, ..] = range.items() else { panic!("not a range: {range}") };
            (first.number()..=last.number()).contains(&slot)
                && primary.items()[1].number::<u16>() == self.nodes[owner].port
        };
        for mut client in self.nodes.iter().map(Server::client) {
            eventually("the slot has its owner", || {
                client.ok("CLUSTER SLOTS").items().iter().any(is_its_range)
            });
        }
    }
}
