//! The two upgrades of docs/operations.md, step by step and under writes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicU64};
use std::thread::JoinHandle;

use bitmill_harness::{
    Client, Flavor, Reply, Server, eventually, module_path, project_root, split,
};

use crate::{on_all_servers_at_once, on_each_server};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The user and the setting of the manual's example.
const CONFIG: &str = "user app on >secret ~* +@connection +@transaction +bm.setbit +bm.bitcount
    bitmill.max-keys 20000";

/// Every kind of write that a release sends to its replicas and its AOF.
const WRITES: &str = r#"SETBIT p1 9 1; BM.SETBIT p1 70000 1; BM.SETBIT s1 1600000000000000000 1;
    BM.ADD s2 EX 9000 1 5..90000 200000; BM.ADD s3 7 8 300000; BM.REM s[1..3] 8 100..200;
    BM.STORE all EX 9000 "atleast(1, s) & ~p" s[1..3] p1; BM.STORE flat PLAIN XOR s[2..3];
    BM.BITOP ANDOR both p1 s[2..3]; BM.BITOP NOT rest p1;
    BM.BITFIELD fields SET u8 #70000 200 OVERFLOW SAT INCRBY i4 #3 99;
    BM.CONVERT s[2..3] SMALLEST; BM.CONVERT p1 SPARSE;
    BM.IMPORT seven ROARING32 "\x3a\x30\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x00\x07\x00";
    BM.DICT.CREATE users; BM.DICT.ASSIGN users ann bob; BM.DICT.FORGET users ann;
    BM.DICT.MARK users seen EX 9000 NAMES bob cy;
    BF.RESERVE f1 0.01 2; BF.MADD f1 a b c d e f g; BF.ADD f2 a; BM.BF.INSERT f3 EX 9000 ITEMS b;
    BM.BF.DEDUPE f[2..4] ITEMS a b c; BM.BF.MERGE f5 f[2..3]"#;

/// The module of each release, oldest first.
fn releases() -> Vec<String> {
    let paths = std::env::var("BITMILL_PREVIOUS").expect("scripts/test --all builds the releases");
    paths.split(':').map(Into::into).collect()
}

/// Runs `test` with each installed server and the module of each release.
fn from_each_release(test: impl Fn(Flavor, &str) + Sync) {
    on_all_servers_at_once(|flavor| releases().iter().for_each(|module| test(flavor, module)));
}

/// Each key with its value and expiry time. Versions may lay out one sparse bitmap differently,
/// so such a value is its length and its ids.
fn contents(server: &Server) -> Vec<(String, String, Reply)> {
    let mut client = server.client();
    let snapshot = client.snapshot();
    let describe = |(name, value, expiry): (Vec<u8>, Reply, Reply)| {
        let name = String::from_utf8(name).unwrap();
        let info = client.run(format!("BM.INFO {name}"));
        if info.is_error() || info.field("encoding").text() != "sparse" {
            return (name, value.to_string(), expiry);
        }
        let ids = client.ok(format!("BM.MEMBERS LIMIT 1000000 OR {name}"));
        (name, format!("{} {ids}", info.field("length")), expiry)
    };
    snapshot.into_iter().map(describe).collect()
}

/// Sets one bit after another as the user `app`, and sends again what was not acknowledged.
struct Writer {
    /// The primary's, or 0 to stop.
    port: Arc<AtomicU16>,
    acknowledged: Arc<AtomicU64>,
    thread: JoinHandle<()>,
}

impl Writer {
    fn start(primary: &Server) -> Self {
        let (port, acknowledged) = (Arc::new(AtomicU16::new(primary.port)), Arc::default());
        let (target, count) = (Arc::downgrade(&port), Arc::clone(&acknowledged));
        let thread = std::thread::spawn(move || {
            let port = || target.upgrade().map_or(0, |port| port.load(SeqCst));
            while port() != 0 {
                // The upgrade cuts connections, so an error is only a reason to connect again.
                let _ = Self::write_while(port(), &count, || port() != 0);
            }
        });
        Self { port, acknowledged, thread }
    }

    fn write_while(
        port: u16,
        count: &AtomicU64,
        goes_on: impl Fn() -> bool,
    ) -> std::io::Result<()> {
        let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port))?);
        let mut send = |line: String| {
            let mut reply = String::new();
            stream.get_mut().write_all(line.as_bytes())?;
            stream.read_line(&mut reply).map(|_| reply)
        };
        send("AUTH app secret\r\n".into())?;
        while goes_on() {
            let reply = send(format!("BM.SETBIT k {} 1\r\n", count.load(SeqCst) * 1000))?;
            if !reply.starts_with(':') {
                let is_failover = reply.starts_with("-READONLY") || reply.starts_with("-UNBLOCKED");
                assert!(reply.is_empty() || is_failover, "a write gave {reply}");
                break;
            }
            count.fetch_add(1, SeqCst);
        }
        Ok(())
    }

    fn await_writes(&self) {
        let goal = self.acknowledged.load(SeqCst) + 20;
        eventually("writes flow", || {
            assert!(!self.thread.is_finished(), "the writer failed");
            self.acknowledged.load(SeqCst) > goal
        });
    }

    /// Stops, and checks that `primary` and its `replica` hold every acknowledged write.
    fn finish(self, primary: &Server, replica: &Server) {
        self.await_writes();
        self.port.store(0, SeqCst);
        self.thread.join().unwrap();
        replica.catch_up_with(primary);
        primary.client().check("BM.BITCOUNT k", self.acknowledged.load(SeqCst));
        assert!(contents(replica) == contents(primary));
    }
}

/// Points `link` at another library, as installing does.
fn install(library: &str, link: &Path) {
    let _ = std::fs::remove_file(link);
    std::os::unix::fs::symlink(library, link).unwrap();
}

/// A primary and its replica, which load the module from `link`.
fn start_pair(flavor: Flavor, link: &Path, more: &str) -> (Server, Server) {
    let config = format!("loadmodule \"{}\"\n{CONFIG}\n{more}", link.display());
    let primary = flavor.start_with_file(&config);
    let replica = flavor.start_with_file(&format!(
        "{config}\nreplicaof 127.0.0.1 {}\npropagation-error-behavior panic",
        primary.port
    ));
    replica.catch_up_with(&primary);
    (primary, replica)
}

/// A client that has queued one of the module's commands.
fn in_transaction(server: &Server) -> Client {
    let mut client = server.client();
    client.setup("AUTH app secret; MULTI; BM.BITCOUNT k");
    client
}

fn check_upgraded(server: &Server) {
    let mut client = server.client();
    assert_eq!(client.info("bitmill_version"), VERSION);
    client.check("CONFIG GET bitmill.max-keys", r#"["bitmill.max-keys", "20000"]"#);
    client.setup("CLIENT LIST; AUTH app secret; BM.BITCOUNT k");
    client.refuses("BM.COUNT OR k", "NOPERM");
}

#[test]
fn needs_previous_an_upgrade_by_failover_loses_no_write() {
    from_each_release(|flavor, module| {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("libbitmill.so");
        install(module, &link);
        let (mut old, mut new) = start_pair(flavor, &link, "");
        let (writer, _queued) = (Writer::start(&old), in_transaction(&old));
        assert_ne!(old.client().info("bitmill_version"), VERSION);
        writer.await_writes();

        install(&module_path(), &link);
        new.restart("");
        eventually("the replica is back", || old.client().info("slave0").contains("state=online"));
        writer.await_writes();

        old.client().ok(format!("FAILOVER TO 127.0.0.1 {}", new.port));
        eventually("the roles swap", || old.client().info("master_link_status") == "up");
        writer.port.store(new.port, SeqCst);
        writer.await_writes();
        for server in [&old, &new] {
            server.client().ok("CONFIG REWRITE");
        }
        old.restart("");

        writer.finish(&new, &old);
        new.restart("");
        [old, new].iter().for_each(check_upgraded);
    });
}

/// Sends the manual's own lines.
fn upgrade_in_place(server: &Server, library: &Path) {
    let manual = std::fs::read_to_string(project_root().join("docs/operations.md")).unwrap();
    let steps = manual.split("```").find_map(|block| block.strip_prefix("text\nMULTI\n")).unwrap();
    let shown = format!("/usr/lib/bitmill/libbitmill-{VERSION}.so");
    let mut client = server.client();
    client.ok("MULTI");
    for line in steps.lines() {
        let reply = client.ok(line.replace(&shown, &format!("\"{}\"", library.display())));
        assert!(!reply.to_string().contains("(error)"), "{line} gave {reply}");
    }
    let mapped = std::fs::read_to_string(format!("/proc/{}/maps", server.pid())).unwrap();
    assert!(mapped.contains(library.to_str().unwrap()));
}

fn check_upgrade_in_place(flavor: Flavor, from: &str) {
    let folder = tempfile::tempdir().unwrap();
    let [link, versioned] = ["libbitmill.so", "new.so"].map(|name| folder.path().join(name));
    install(from, &link);
    let io_threads = if from == module_path() { "io-threads 2" } else { "" };
    let (mut primary, mut replica) = start_pair(flavor, &link, io_threads);
    let (writer, _queued) = (Writer::start(&primary), in_transaction(&primary));
    writer.await_writes();

    std::fs::copy(module_path(), &versioned).unwrap();
    install(versioned.to_str().unwrap(), &link);
    replica.restart("");
    upgrade_in_place(&primary, &versioned);

    writer.finish(&primary, &replica);
    check_upgraded(&primary);
    primary.restart("");
    check_upgraded(&primary);
}

#[test]
fn needs_previous_an_upgrade_in_place_loses_no_write() {
    from_each_release(check_upgrade_in_place);
}

#[test]
fn the_next_upgrade_in_place_will_lose_no_write() {
    on_all_servers_at_once(|flavor| check_upgrade_in_place(flavor, &module_path()));
}

#[test]
fn an_unload_that_would_leave_a_dangling_command_is_refused() {
    on_each_server("", |server, admin| {
        let mut other = server.client();
        let refused = |admin: &mut Client, cause: &str| {
            admin.refuses("MODULE UNLOAD bitmill", "Error unloading");
            // Valkey makes the check of ACL rules itself.
            let is_logged = server.log().contains(cause);
            assert!(
                is_logged || (server.flavor == Flavor::Valkey && cause.contains("user")),
                "{cause}"
            );
            admin.check("BM.COUNT OR k", 0);
        };
        for (rules, cause) in [
            ("+bm.count", "user app names bm.count"),
            ("+@all -BF.ADD", "user app names bf.add"),
            ("\"(~* +bm.dictids)\"", "user app names bm.dictids"),
        ] {
            admin.ok(format!("ACL SETUSER app reset {rules}"));
            refused(admin, cause);
        }
        admin.ok("ACL SETUSER app reset ~+bm.count +@all");
        other.ok("BM.BITCOUNT k");
        refused(admin, "last sent bm.bitcount");
        other.setup("MULTI; BM.BITCOUNT k; PING");
        refused(admin, "queued in MULTI");
        other.check("EXEC", "[0, PONG]");

        let mut blocked = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        blocked.write_all(b"BLPOP list 0\r\nBM.BITCOUNT k\r\n").unwrap();
        eventually("a client is blocked", || admin.stat("blocked_clients") == 1);
        refused(admin, "is blocked");
        admin.ok("CLIENT KILL TYPE normal");

        let mut idle = server.client();
        idle.ok("PING");
        admin.setup("MODULE UNLOAD bitmill; CLIENT LIST; ACL LIST");
        idle.refuses("BM.COUNT OR k", "unknown command");
    });
}

#[test]
fn needs_previous_a_release_edits_a_live_key_and_refuses_a_number_key() {
    from_each_release(|flavor, module| {
        let (old, new) =
            (flavor.start_bare(&format!("--loadmodule \"{module}\"")), flavor.start(""));
        let (old, new) = (&mut old.client(), &mut new.client());
        let add = |ids: Range<u64>| split("BM.ADD k").args(ids.map(|n| n * 7919 % 3_000_017));
        (0..200).for_each(|batch| new.check(add(batch * 50..batch * 50 + 50), 50));
        old.ok(split("SET k").arg(new.ok("GET k").bytes()));
        old.check(add(9000..12_000), 2000);
        new.ok(split("SET k").arg(old.ok("GET k").bytes()));
        new.check(add(0..15_000), 3000);
        new.check("BM.VERIFY k", "OK");

        new.ok("BM.NUMSET n 1 5");
        old.ok(split("SET n").arg(new.ok("GET n").bytes()));
        for line in ["BM.COUNT OR n", "BM.GETBIT n 1", "BM.ADD n 2"] {
            old.refuses(line, "from a newer bitmill");
        }
        let lacks_repair = old.info("bitmill_version") == "0.1.0";
        old.refuses(
            "BM.REPAIR n",
            if lacks_repair { "unknown command" } else { "from a newer bitmill" },
        );
    });
}

#[test]
fn needs_previous_a_new_replica_a_replayed_aof_and_a_snapshot_hold_the_same_data() {
    from_each_release(|flavor, module| {
        let with = |module: &str| {
            format!("--loadmodule \"{module}\" --appendonly yes --appendfsync always")
        };
        let mut primary = flavor.start_bare(&with(module));
        let replica = primary.replica("");
        let mut client = primary.client();
        client.setup(WRITES);
        let mut cursor = 0;
        while let [next, chunk] = client.ok(format!("BF.SCANDUMP f1 {cursor}")).items()
            && next.number::<u64>() != 0
        {
            cursor = next.number::<u64>();
            client.ok(split(&format!("BF.LOADCHUNK copy {cursor}")).arg(chunk.bytes()));
        }
        let written = contents(&primary);

        replica.catch_up_with(&primary);
        let latecomer = primary.replica("");
        primary.restart(&with(&module_path()));
        for (what, server) in
            [("the replica", &replica), ("the snapshot", &latecomer), ("the AOF", &primary)]
        {
            let found = contents(server);
            assert_eq!(found.len(), written.len());
            for (found, written) in found.iter().zip(&written) {
                assert!(found == written, "{what} differs in {}", written.0);
            }
        }
    });
}
