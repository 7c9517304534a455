//! One application: a workload, and the other connections that read its keys.

use bitmill_harness::{Client, Server, split};
use bitmill_model::{Keys, Read};

use super::deployment::Deployment;
use crate::model::{agrees, assert_agrees, check};
use crate::workload::{Workload, every_step, random_write};

pub struct Application {
    pub work: Workload,
    /// These may only read.
    readers: Vec<Client>,
    replica: Client,
    /// A user who may read all the keys but one day's.
    outsider: Client,
    stranger: Option<Client>,
    /// Reads that come up again and again, as a dashboard's do.
    dashboard: Vec<Read>,
}

fn log_in(server: &Server, user: &str, rules: &str) -> Client {
    let mut client = server.client();
    client.setup(&format!("ACL SETUSER {user} on nopass +@all {rules}; AUTH {user} any"));
    client
}

impl Application {
    pub fn new(deployment: &Deployment, tag: &str, seed: u64) -> Self {
        let (primary, prefix) = (deployment.primary(), format!("{{{tag}}}"));
        let user = |role: &str, rules: &str| log_in(primary, &format!("{tag}-{role}"), rules);
        let mut work = Workload::new(user("writer", &format!("~{prefix}*")), &prefix, seed);
        work.keeps_ttls = false;
        let mut allowed = work.schema.names();
        allowed.remove(5);
        Self {
            readers: (0..8).map(|_| user("reader", &format!("%R~{prefix}*"))).collect(),
            replica: deployment.replica_client(),
            outsider: user("outsider", &format!("~*..* ~{}", allowed.join(" ~"))),
            stranger: deployment.stranger().map(Server::client),
            dashboard: (0..6).map(|_| work.schema.read(&mut work.rng)).collect(),
            work,
        }
    }

    /// Takes each step once, in a random order, with the other connections busy in between.
    /// A round with eviction meets a full server.
    pub fn round(&mut self, evicts: bool) {
        if evicts {
            self.race(evict);
        }
        let mut steps = every_step();
        self.work.rng.shuffle(&mut steps);
        for step in steps {
            step(&mut self.work);
            match self.work.rng.u8(..16) {
                0..4 => self.race(random_write),
                4 => self.read_the_replica(),
                5 => self.flood(),
                6 => self.read_without_the_right(),
                _ => {}
            }
        }
        drop_the_ballast(&mut self.work);
        let slot = self.work.rng.usize(..self.dashboard.len());
        self.dashboard[slot] = self.work.schema.window(&mut self.work.rng).read(&mut self.work.rng);
    }

    fn favourite(&mut self) -> Read {
        self.work.rng.choice(&self.dashboard).unwrap().clone()
    }

    /// The reply to a read must be right for some instant while it was out.
    fn race(&mut self, write: fn(&mut Workload)) {
        let read = self.favourite();
        self.readers[0].send(self.work.spell(read.to_string()));
        self.work.history = Some(vec![self.work.keys.clone()]);
        (0..self.work.rng.u8(1..3)).for_each(|_| write(&mut self.work));
        let (reply, history) = (self.readers[0].receive(), self.work.history.take().unwrap());
        let answers = || history.iter().map(|keys| read.answer(keys));
        assert!(
            answers().any(|answer| agrees(&reply, &answer)),
            "{read}\n  gave {reply}\n   not {}",
            answers().map(|answer| answer.to_string()).collect::<Vec<_>>().join("\n   nor ")
        );
    }

    fn read_the_replica(&mut self) {
        let read = self.favourite();
        // `WAIT` covers only this connection's own writes, and an eviction is not one of those.
        self.work.client.ok(format!("INCR {}clock", self.work.prefix));
        self.work.client.check("WAIT 1 100000", 1);
        self.work.spell(read.to_string());
        check(&mut self.replica, &self.work.keys, &read);
    }

    /// Pipelines on many connections at once put the server's I/O threads to work.
    fn flood(&mut self) {
        let small = Read::BitCount(Keys::One(self.work.schema.singles[0].clone()));
        let reads = [small, self.favourite()];
        let answers = reads.each_ref().map(|read| read.answer(&self.work.keys));
        let order = [0, 0, 0, 1, 0, 0, 0, 0];
        for reader in &mut self.readers {
            reader.send_all(&order.map(|which| self.work.spell(reads[which].to_string())));
        }
        for reader in &mut self.readers {
            for which in order {
                assert_agrees(&reads[which].to_string().into(), &reader.receive(), &answers[which]);
            }
        }
    }

    fn read_without_the_right(&mut self) {
        let range = self.work.schema.groups[0].clone();
        let union = self.work.keys.union(&range.names());
        self.work.expect(format!("BM.COUNT OR {range}"), union.len());
        for command in ["COUNT OR", "MEMBERS OR", "SERIES day", "HISTOGRAM KEYS", "BITCOUNT"] {
            let line = self.work.spell(format!("BM.{command} {range}"));
            self.outsider.refuses(line.clone(), "NOPERM");
            if let Some(stranger) = &mut self.stranger {
                stranger.refuses(line, "MOVED");
            }
        }
        self.readers[0].refuses(format!("BM.REM {range} 0..99"), "NOPERM");
    }
}

/// Gives one key the shortest TTL, and fills the memory with ballast until it has gone.
fn evict(work: &mut Workload) {
    let existing = work.schema.names().into_iter().filter(|name| work.keys.0.contains_key(name));
    let key = work.rng.choice(existing.collect::<Vec<_>>()).unwrap();
    work.keys.put(&key, None);
    work.record();
    work.client.check(format!("EXPIRE {key} 5000"), 1);
    for number in 0.. {
        if work.client.ok(format!("EXISTS {key}")).number::<u8>() == 0 {
            break;
        }
        let ballast = format!("{}ballast:{number}", work.prefix);
        let fill = [format!("SETRANGE {ballast} 4000000 x"), format!("EXPIRE {ballast} 9000")];
        let batch = ["MULTI", &fill[0], &fill[1], "EXEC"].map(split);
        assert_eq!(work.client.pipeline(&batch)[3].to_string(), "[4000001, 1]");
    }
}

fn drop_the_ballast(work: &mut Workload) {
    for key in work.client.ok(format!("KEYS {}ballast:*", work.prefix)).items() {
        work.client.ok(split("DEL").arg(key.bytes()));
    }
}
