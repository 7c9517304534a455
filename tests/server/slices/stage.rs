//! Jobs that are sure to be running when something else happens.

use std::cell::Cell;

use bitmill_harness::{Client, Line, Reply, Server, eventually, split};
use bitmill_model::{Answer, Keyspace, Page};

use crate::changes::{Days, apply};
use crate::model::assert_agrees;
use crate::on_all_servers_at_once;

/// Short slices make small jobs long. The cache is on. There is one thread, since on a busy machine
/// each slice would wait for the others.
pub const OPTIONS: &str =
    "--bitmill.slice-us 20 --bitmill.threads 1 --bitmill.sliced-work-factor 1000000";

/// For the tests of what a job reads. There are threads even on a machine with one core.
pub const THREADED: &str = "--bitmill.slice-us 100 --bitmill.threads 2";

/// Where the slow store goes.
pub const OUT: &str = "{d}out";
/// Stops a write in its tracks, so that a test may take its time.
pub const FREEZE: &str = "CLIENT PAUSE 600000 WRITE";

/// A server with nine days, and keys that only serve to make a job slow.
pub struct Stage<'a> {
    pub server: &'a Server,
    pub client: Client,
    pub days: Days,
    /// Where writes go, if the server is a replica.
    primary: Option<&'a Server>,
    /// How many slow formulas have been made.
    formulas: Cell<usize>,
}

pub fn on_each_stage(test: impl Fn(&mut Stage) + Sync) {
    on_all_servers_at_once(|flavor| test(&mut Stage::on(&flavor.start(OPTIONS))));
}

/// A costly formula over the name `s`, which holds for no id of a key of alternating bits.
fn ballast(tests: std::ops::Range<usize>) -> String {
    tests.map(|test| format!("u11(s)={}", test % 512 * 4 + 3)).collect::<Vec<_>>().join("|")
}

/// Commands with `;` between them.
pub fn lines(commands: &str) -> Vec<Line> {
    commands.split(';').map(split).collect()
}

/// The reply of a command that may not run in slices.
pub fn at_once(client: &mut Client, line: impl Into<Line>) -> Reply {
    client.pipeline(&[split("MULTI"), line.into(), split("EXEC")])[2].items()[0].clone()
}

/// A client that may read from a cluster's replica too. Any other server refuses, and needs nothing.
fn connect(server: &Server) -> Client {
    let mut client = server.client();
    client.run("READONLY");
    client
}

impl<'a> Stage<'a> {
    pub fn on(server: &'a Server) -> Self {
        Self::new(server, None)
    }

    pub fn on_replica(replica: &'a Server, primary: &'a Server) -> Self {
        Self::new(replica, Some(primary))
    }

    fn new(server: &'a Server, primary: Option<&'a Server>) -> Self {
        let (client, days) = (connect(server), Days::new(0));
        let mut stage = Self { server, client, days, primary, formulas: Cell::new(0) };
        stage.restore();
        stage
    }

    /// Lends a client of the primary, and then waits until the server has what it wrote.
    pub fn write<T>(&mut self, work: impl FnOnce(&mut Days, &mut Client) -> T) -> T {
        let Some(primary) = self.primary else { return work(&mut self.days, &mut self.client) };
        let result = work(&mut self.days, &mut primary.client());
        self.server.catch_up_with(primary);
        result
    }

    pub fn restore(&mut self) {
        self.write(Days::restore);
        self.restore_ballast();
    }

    /// It has a field for each id of a day, so that a job is slow from end to end.
    pub fn restore_ballast(&mut self) {
        if self.client.ok("EXISTS {d}slow") == Reply::Integer(0) {
            self.write(|_, client| client.ok(split("SET {d}slow").arg(vec![0x55; 3_300_000])));
        }
    }

    /// Makes `count` plain keys of random bytes, from `prefix` and 1 on.
    pub fn add_noise(&mut self, prefix: &str, count: usize, len: usize) {
        self.write(|days, client| {
            for number in 1..=count {
                let mut block = vec![0; 100_003];
                days.rng.fill(&mut block);
                let bytes = &block.repeat(len.div_ceil(block.len()))[..len];
                client.ok(split(&format!("SET {prefix}{number}")).arg(bytes));
            }
        });
    }

    /// The module then knows of no recent write, and so copies no key before a read.
    pub fn forget_writes(&mut self) {
        self.write(|_, client| client.ok("SWAPDB 0 0"));
    }

    /// A formula and keys for the union of the days, which takes several milliseconds. Each formula
    /// is new, so the cache cannot hold its answer.
    pub fn slow_union(&self) -> String {
        let first = self.formulas.replace(self.formulas.get() + 1);
        format!("any(days)|{} {} {{d}}slow", ballast(first..first + 16), self.days.range())
    }

    pub fn slow_read(&self) -> Line {
        split(&format!("BM.MEMBERS {}", self.slow_union()))
    }

    pub fn slow_store(&self, options: &str) -> Line {
        split(&format!("BM.STORE {OUT} {options} {}", self.slow_union()))
    }

    /// Expects that a store gave `reply`, and left the union of these days.
    #[track_caller]
    pub fn assert_stored(&mut self, reply: &Reply, days: &Keyspace) {
        let (read, size) = (format!("BM.MEMBERS OR {OUT}"), days.union(&self.days.range().names()));
        assert_eq!(reply, &Reply::Integer(size.len() as i64));
        assert_agrees(&split(&read), &self.client.ok(read), &self.answer_on(days));
    }

    /// The same, for the days as they are now.
    #[track_caller]
    pub fn assert_stored_right(&mut self, reply: &Reply) {
        let days = self.days_now();
        self.assert_stored(reply, &days);
    }

    #[track_caller]
    pub fn assert_nothing_stored(&mut self) {
        self.wait_until("running_writes", 0);
        self.client.check("KEYS *out", "[]");
    }

    pub fn days_now(&mut self) -> Keyspace {
        self.days.read_back(&mut self.client).expect("every day is a bitmap")
    }

    pub fn answer_on(&self, keys: &Keyspace) -> Answer {
        let union = keys.union(&self.days.range().names());
        Page { after: None, limit: 1000, descending: false }.of(&union)
    }

    /// What the slow read should give now.
    pub fn answer(&mut self) -> Answer {
        let keys = self.days_now();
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
    pub fn wait_until(&mut self, stat: &str, value: u64) {
        eventually(&format!("{stat} is {value}"), || self.stat(stat) == value);
    }

    #[track_caller]
    pub fn wait_until_running(&mut self, reads: u64) {
        self.wait_until("running_reads", reads);
    }

    /// Starts a read that would take tens of seconds, and gives its client and that client's id.
    pub fn start_endless(&mut self) -> (Client, u64) {
        self.start_endless_with("BM.COUNT", "")
    }

    /// The same, for any command that takes a formula. It reads `keys` too, if that names any.
    pub fn start_endless_with(&mut self, command: &str, keys: &str) -> (Client, u64) {
        if self.client.ok("EXISTS {d}endless") == Reply::Integer(0) {
            self.write(|_, client| client.ok("BM.ADD {d}endless 0..8000000000"));
        }
        let more = if keys.is_empty() { "" } else { "|atleast(2,keys...)" };
        self.start(format!("{command} {}{more} {{d}}endless {keys}", ballast(0..100)))
    }

    /// Sends a request that cannot end soon, and waits until the server has it.
    pub fn start(&mut self, request: impl Into<Line>) -> (Client, u64) {
        let (mut client, blocked) = (connect(self.server), self.client.stat("blocked_clients"));
        let id = client.ok("CLIENT ID").number();
        client.send(request);
        eventually("the job starts", || self.client.stat("blocked_clients") > blocked);
        (client, id)
    }

    /// Has `client` send `request`, and runs `commands` once it has started: a millisecond later
    /// if `is_late`. Tells whether it was still running then. On a replica they come from the primary.
    ///
    /// The server orders the two by itself, so a loaded machine changes nothing: the commands wait
    /// in a pipeline behind a blocking read, which `client` ends just before its request.
    #[must_use]
    #[track_caller]
    pub fn race(
        &mut self,
        client: &mut Client,
        request: &Line,
        commands: &[Line],
        is_late: bool,
    ) -> bool {
        let commands = match self.primary {
            Some(primary) => &self.hold_back(primary, commands),
            None => commands,
        };
        let block = |milliseconds| format!("XREAD BLOCK {milliseconds} STREAMS {{d}}gate $");
        let delay = if is_late { block(1) } else { "PING".into() };
        let gate = [block(0), delay, "INFO bitmill".into()].map(Line::from);
        let (mut rival, mut buffered) = (connect(self.server), 0);
        let (id, before) = (rival.ok("CLIENT ID"), rival.ok("INFO bitmill"));
        rival.send_all(&[&gate, commands].concat());
        eventually("the server has all the commands", || {
            let listed = self.client.ok(format!("CLIENT LIST ID {id}")).text();
            let field = |name| listed.split(' ').find_map(|field| field.strip_prefix(name));
            let size = field("qbuf=").unwrap().parse().unwrap();
            std::mem::replace(&mut buffered, size) == buffered
                && field("flags=").unwrap().contains('b')
        });
        client.send_all(&[format!("CLIENT UNBLOCK {id}").into(), request.clone()]);
        assert_eq!(client.receive(), Reply::Integer(1));

        let [_, _, during] = gate.map(|_| rival.receive());
        // Valkey leaves a large command in its buffer until more bytes come.
        rival.send("PING");
        for line in commands {
            let reply = rival.receive();
            assert!(!reply.is_error(), "{line}gave {reply}");
        }
        self.write(|_, _| ());
        ["bitmill_running_reads", "bitmill_running_writes"]
            .iter()
            .any(|name| during.info_field(name) != before.info_field(name))
    }

    /// Runs `commands` on the primary, and has this replica receive them but not obey them. Gives
    /// the command that lets it go on.
    fn hold_back(&mut self, primary: &Server, commands: &[Line]) -> Vec<Line> {
        let mut writer = primary.client();
        self.client.ok(FREEZE);
        apply(&mut writer, commands);
        eventually("the replica has the writes", || {
            self.client.stat("slave_read_repl_offset") >= writer.stat("master_repl_offset")
        });
        lines("CLIENT UNPAUSE")
    }

    /// Runs `commands` in the middle of `request`, which must be slow enough for that. Gives the
    /// client that awaits its reply.
    #[track_caller]
    pub fn interrupt(&mut self, request: &Line, commands: &[Line]) -> Client {
        let mut client = connect(self.server);
        assert!(self.race(&mut client, request, commands, true), "{request}ended too soon");
        client
    }

    /// Starts a write and stops it midway, until `CLIENT UNPAUSE`. Gives its client and that
    /// client's id.
    #[track_caller]
    pub fn start_frozen(&mut self, write: &Line) -> (Client, u64) {
        let mut client = self.server.client();
        let id = client.ok("CLIENT ID").number();
        assert!(self.race(&mut client, write, &lines(FREEZE), true), "{write}ended too soon");
        (client, id)
    }

    /// The slow read's reply, when these commands, with `;` between them, come in the middle of it.
    #[track_caller]
    pub fn reply_despite(&mut self, commands: &str) -> Reply {
        self.interrupt(&self.slow_read(), &lines(commands)).receive()
    }
}
