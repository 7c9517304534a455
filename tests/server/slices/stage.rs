//! Reads that are sure to be running when something else happens.

use bitmill_harness::{Client, Line, Reply, Server, eventually, module_path, split};
use bitmill_model::{Answer, Keyspace, Page};

use crate::changes::Days;
use crate::model::assert_agrees;
use crate::on_all_servers_at_once;

/// Nothing is reused, so that a read takes as long the second time as the first.
pub const OPTIONS: &str = "--bitmill.slice-us 20 --bitmill.cache-bytes 0 --bitmill.threads 1 \
    --bitmill.max-work 100000gb --replica-read-only no";

/// A server with nine days, and keys that only serve to make a read slow.
pub struct Stage<'a> {
    pub server: &'a Server,
    pub client: Client,
    pub days: Days,
}

pub fn on_each_stage(test: impl Fn(&mut Stage) + Sync) {
    on_all_servers_at_once(|flavor| test(&mut Stage::on(&flavor.start(OPTIONS))));
}

/// A costly formula over the name `s`, which holds for no id of a key of alternating bits.
fn ballast(tests: usize) -> String {
    (0..tests).map(|test| format!("u11(s)={}", 4 * test + 3)).collect::<Vec<_>>().join("|")
}

impl<'a> Stage<'a> {
    pub fn on(server: &'a Server) -> Self {
        let mut stage = Self { server, client: server.client(), days: Days::new(0) };
        stage.restore();
        stage
    }

    pub fn restore(&mut self) {
        self.days.restore(&mut self.client);
        self.restore_ballast();
    }

    /// It has a field for each id of a day, so that the read is slow from end to end.
    pub fn restore_ballast(&mut self) {
        if self.client.ok("EXISTS {d}slow") == Reply::Integer(0) {
            self.client.ok(split("SET {d}slow").arg(vec![0x55; 3_300_000]));
        }
    }

    /// A formula and keys for the union of the days, which takes several milliseconds.
    pub fn slow_union(&self) -> String {
        format!("any(days)|{} {} {{d}}slow", ballast(16), self.days.range())
    }

    pub fn slow_read(&self) -> Line {
        split(&format!("BM.MEMBERS {}", self.slow_union()))
    }

    pub fn answer_on(&self, keys: &Keyspace) -> Answer {
        let union = keys.union(&self.days.range().names());
        Page { after: None, limit: 1000, descending: false }.of(&union)
    }

    /// What the slow read should give now.
    pub fn answer(&mut self) -> Answer {
        let keys = self.days.read_back(&mut self.client).expect("every day is a bitmap");
        self.answer_on(&keys)
    }

    #[track_caller]
    pub fn assert_right(&mut self, reply: &Reply) {
        assert_agrees(&self.slow_read(), reply, &self.answer());
    }

    #[track_caller]
    pub fn check_slow_read(&mut self) {
        let reply = self.client.run(self.slow_read());
        self.assert_right(&reply);
    }

    /// Expects the reply that is right once the commands have run.
    #[track_caller]
    pub fn check_despite(&mut self, commands: &str) {
        let reply = self.reply_despite(commands);
        self.assert_right(&reply);
    }

    pub fn stat(&mut self, name: &str) -> u64 {
        self.client.stat(&format!("bitmill_{name}"))
    }

    #[track_caller]
    pub fn wait_until_running(&mut self, reads: u64) {
        eventually(&format!("{reads} reads run"), || self.stat("running_reads") == reads);
    }

    /// Starts a read that would take tens of seconds, and gives its client and that client's id.
    pub fn start_endless(&mut self) -> (Client, u64) {
        if self.client.ok("EXISTS {d}endless") == Reply::Integer(0) {
            self.client.ok("BM.ADD {d}endless 0..8000000000");
        }
        let (mut reader, blocked) = (self.server.client(), self.client.stat("blocked_clients"));
        let id = reader.ok("CLIENT ID").number();
        reader.send(format!("BM.COUNT {} {{d}}endless", ballast(100)));
        eventually("the read starts", || self.client.stat("blocked_clients") > blocked);
        (reader, id)
    }

    /// Runs `commands` a millisecond after `read` starts. Gives the client that awaits its reply,
    /// and whether it was still running.
    ///
    /// The server orders the two by itself, so a loaded machine changes nothing: the commands wait
    /// in a pipeline behind a `BLPOP`, which the reader releases just before its read.
    #[track_caller]
    pub fn follow(&mut self, read: &Line, commands: &[Line]) -> (Client, bool) {
        let (mut reader, mut writer) = (self.server.client(), self.server.client());
        let gate = ["BLPOP {d}gate 0", "BLPOP {d}nothing 0.001", "INFO bitmill"].map(split);
        let (id, mut buffered) = (writer.ok("CLIENT ID"), 0);
        writer.send_all(&[&gate, commands].concat());
        eventually("the server has all the commands", || {
            let listed = self.client.ok(format!("CLIENT LIST ID {id}")).text();
            let size =
                listed.split(' ').find_map(|field| field.strip_prefix("qbuf=")?.parse().ok());
            std::mem::replace(&mut buffered, size.unwrap()) == buffered
                && listed.contains("flags=b")
        });
        reader.send_all(&[split("LPUSH {d}gate open"), read.clone()]);
        assert_eq!(reader.receive(), Reply::Integer(1));

        let [_, _, info] = gate.map(|_| writer.receive());
        // Valkey leaves a large command in its buffer until more bytes come.
        writer.send("PING");
        for line in commands {
            let reply = writer.receive();
            assert!(!reply.is_error(), "{line}gave {reply}");
        }
        (reader, info.info_field("bitmill_running_reads") != "0")
    }

    /// The same, for a read that is slow enough to be running for sure.
    #[track_caller]
    pub fn interrupt(&mut self, read: &Line, commands: &[Line]) -> Client {
        let (reader, was_running) = self.follow(read, commands);
        assert!(was_running, "{read}ended too soon");
        reader
    }

    /// The module then knows of no recent write, and so copies no key before a read.
    pub fn reload_module(&mut self) {
        eventually("the readers have left", || self.client.stat("connected_clients") == 1);
        self.client.ok("MODULE UNLOAD bitmill");
        self.client.ok(split("MODULE LOAD").arg(module_path()));
        self.client.ok("CONFIG SET bitmill.slice-us 20 bitmill.cache-bytes 0 bitmill.threads 1");
    }

    /// The slow read's reply, when these commands, with `;` between them, come in the middle of it.
    #[track_caller]
    pub fn reply_despite(&mut self, commands: &str) -> Reply {
        let commands: Vec<_> = commands.split(';').map(split).collect();
        self.interrupt(&self.slow_read(), &commands).receive()
    }
}
