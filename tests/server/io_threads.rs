//! With I/O threads the server may not ask the module for a command's keys, so the guard stands in.

use bitmill_harness::{Cluster, Flavor, Line, Server, split};

/// Valkey would otherwise leave its threads idle under so light a load.
pub fn threaded(flavor: Flavor) -> &'static str {
    match flavor {
        Flavor::Valkey => "--io-threads 3 --io-threads-always-active yes",
        _ => "--io-threads 3 --io-threads-do-reads yes",
    }
}

/// Each names the key `{t}a`, and some of `{t}b` and `{t}c`, at no fixed position.
const READS_OF_MOVING_KEYS: [(&str, &str); 12] = [
    ("BM.MEMBERS LIMIT 5 OR {t}a {t}b {t}c", "[nil, [1, 2, 3]]"),
    ("BM.MEMBERS LIMIT 5 OR KEYS {t}a {t}b {t}c", "[nil, [1, 2, 3]]"),
    ("BM.SERIES d... {t}b {t}a", r#"[["{t}b", 1], ["{t}a", 2]]"#),
    ("BM.SERIES d... KEYS {t}b {t}a", r#"[["{t}b", 1], ["{t}a", 2]]"#),
    ("BM.FUNNEL WHERE {t}a KEYS {t}b {t}c", "[1, 0]"),
    ("BM.HISTOGRAM KEYS {t}b {t}a {t}c", "[2, 1, 0]"),
    ("BM.FIELDCOUNTS u1 {t}b OR {t}a", "[[0, 1], [1, 1]]"),
    ("BM.FUNNEL KEYS {t}a", "[2]"),
    ("BM.FUNNEL FILTER x&~y {t}a {t}c KEYS {t}b", "[1]"),
    ("BM.PERCENTILES u1 {t}b 100 OR {t}a", "[1]"),
    ("BM.SPLIT 1 {t}b COUNT OR {t}a", r#"[["{t}b", 1]]"#),
    ("BM.SPLIT 2 {t}b {t}a FUNNEL KEYS {t}c", r#"[["{t}b", [0]], ["{t}a", [0]]]"#),
];
const DATA: &str = "BM.ADD {t}a 1 2; BM.ADD {t}b 2; BM.ADD {t}c 3";

/// Thirty connections pipeline each kind of command, and writes among them must reach the AOF.
fn flood(server: &mut Server, options: &str) {
    let ranges = ["BM.BITCOUNT {t}a", "BM.BITCOUNT {t}[1..3]", "BM.BFSEEN {t}f[1..2] x"];
    let writes = ["BM.STORE {t}out OR {t}a {t}b", "BM.REM {t}[1..3] 7", "INCR {t}counter"];
    let commands = READS_OF_MOVING_KEYS.iter().map(|read| read.0).chain(ranges).chain(writes);
    let batch: Vec<Line> = commands.cycle().take(18 * 4).map(split).collect();
    let mut clients: Vec<_> = (0..30).map(|_| server.client()).collect();
    clients[0].setup(DATA);
    for _ in 0..12 {
        clients.iter_mut().for_each(|client| client.send_all(&batch));
        for client in &mut clients {
            for line in &batch {
                let reply = client.receive();
                assert!(!reply.is_error(), "{line}gave {reply}");
            }
        }
    }
    clients[0].ok("SET {t}last 1");
    clients[0].check("GET {t}counter", r#""1440""#);
    // Redis 7.0 wakes its threads only under load, and never asks for keys on them.
    if server.flavor != Flavor::System {
        assert!(clients[0].stat("io_threaded_reads_processed") > 0);
    }
    let before = clients[0].snapshot();
    server.restart(&format!("--loadmodule \"{}\" {options}", bitmill_harness::module_path()));
    let mut client = server.client();
    bitmill_harness::eventually("it serves keys", || !client.run("EXISTS {t}a").is_error());
    assert!(client.snapshot() == before, "{:?}", server.flavor);
}

#[test]
fn a_flood_kills_no_server_and_loses_no_write() {
    for flavor in Flavor::installed() {
        let options = format!("{} --appendonly yes", threaded(flavor));
        flood(&mut flavor.start(&options), &options);
        let mut cluster = Cluster::start_with(flavor, 1, &options);
        flood(&mut cluster.nodes[0], &cluster.options);
    }
}

#[test]
fn moving_keys_are_checked_tracked_and_routed_at_any_number_of_threads() {
    for (flavor, has_threads) in
        Flavor::installed().into_iter().flat_map(|f| [(f, false), (f, true)])
    {
        println!("{flavor:?}, threads: {has_threads}");
        let cluster =
            Cluster::start_with(flavor, 2, if has_threads { threaded(flavor) } else { "" });
        let (slot, from) = cluster.home_of("{t}");
        let (home, other) = (&cluster.nodes[from], &cluster.nodes[1 - from]);
        let (mut admin, mut stranger) = (home.client(), other.client());
        admin.setup(DATA);
        admin.ok("ACL SETUSER u on nopass +@all ~{t}b ~{t}c ~{t}out %W~{t}a");
        let (mut user, mut cacher) = (home.client(), home.resp3_client());
        user.ok("AUTH u any");
        cacher.ok("CLIENT TRACKING ON");
        user.refuses("BM.STORE {t}out SPARSE OR {t}b {t}a", "NOPERM");
        admin.refuses("BM.STORE {t}out SPARSE OR {t}b {u}a", "CROSSSLOT");

        for (command, expected) in READS_OF_MOVING_KEYS {
            user.refuses(command, "NOPERM");
            stranger.refuses(command, &format!("MOVED {slot} 127.0.0.1:{}", home.port));
            if command.contains("{t}b") {
                admin.refuses(command.replace("{t}a", "{u}a"), "CROSSSLOT");
            }
            cacher.check(command, expected);
            admin.setup("BM.ADD {t}a 9; BM.REM {t}a 9");
            assert!(cacher.pushes().contains(&r#"[["{t}a"]]"#.into()), "{command}");
        }
        admin.check("COMMAND GETKEYS BM.SERIES BY day d KEYS a b", r#"["a", "b"]"#);
        if !has_threads {
            admin.check("COMMAND GETKEYS BM.MEMBERS REV OR a b", r#"["a", "b"]"#);
        }

        cluster.begin_migration(slot, from, 1 - from);
        while cluster.migrate_key(slot, from, 1 - from) {
            let reply = admin.run(READS_OF_MOVING_KEYS[0].0);
            assert!(reply.is_error_about("TRYAGAIN") || reply.is_error_about("ASK "), "{reply}");
        }
        for (command, expected) in READS_OF_MOVING_KEYS {
            admin.refuses(command, &format!("ASK {slot} 127.0.0.1:{}", other.port));
            stranger.ok("ASKING");
            stranger.check(command, expected);
        }
        stranger.ok("ASKING");
        stranger.refuses("BM.FUNNEL KEYS {t}a {t}missing", "TRYAGAIN");
    }
}

#[test]
fn needs_redis8_and_valkey_raising_io_threads_in_a_cluster_is_reported() {
    let cluster = Cluster::start(Flavor::Valkey, 1);
    let (mut client, alone) = (cluster.nodes[0].client(), Flavor::Valkey.start(""));
    for (threads, is_safe) in [(1, "yes"), (3, "no"), (1, "yes")] {
        client.ok(format!("CONFIG SET io-threads {threads}"));
        assert_eq!(client.info("bitmill_io_threads_safe"), is_safe);
    }
    assert_eq!(cluster.nodes[0].log().matches("io-threads was raised").count(), 1);
    alone.client().ok("CONFIG SET io-threads 3");
    assert_eq!(alone.client().info("bitmill_io_threads_safe"), "yes");
}

#[test]
fn a_transaction_in_one_slot_never_finds_the_keys_of_another_missing() {
    for flavor in Flavor::installed() {
        let cluster = Cluster::start_with(flavor, 1, threaded(flavor));
        let mut client = cluster.nodes[0].client();
        client.setup(&format!("{DATA}; DEBUG SET-ACTIVE-EXPIRE 0"));
        let mut after = |first: &str, command: &str| {
            client.setup("SET {e}old x PX 1; SET {e}older x PX 1; DEBUG SLEEP 0.002");
            client.pipeline(&["MULTI", first, command, "EXEC"].map(split))[3].to_string()
        };
        for (command, expected) in READS_OF_MOVING_KEYS {
            let reply = after("GET {u}x", command);
            assert!(reply.contains("CROSSSLOT"), "{flavor:?}: {command} gave {reply}");
            assert_eq!(after("GET {t}x", command), format!("[nil, {expected}]"));
        }
        assert_eq!(after("GET {e}x", "BM.FUNNEL KEYS {e}missing"), "[nil, [0]]");
        for slot in ["{t}", "{empty}"] {
            let mark = format!("BM.MARK 1 KEYS {slot}new");
            let reply = after("GET {u}x", &mark);
            assert!(reply.contains("CROSSSLOT"), "{flavor:?}: {mark} gave {reply}");
            assert_eq!(after(&format!("GET {slot}x"), &mark), "[nil, [1]]");
        }
        assert_eq!(client.ok("KEYS *new").items().len(), 2);
    }
}

#[test]
fn a_replay_stays_in_the_slot_of_its_envelope() {
    for flavor in Flavor::installed() {
        let cluster = Cluster::start(flavor, 1);
        let mut client = cluster.nodes[0].client();
        client.ok("BM.ADD {b}s 1");
        for carried in ["BM.STORE {b}d OR {b}s", "BM.STORE {a}d OR {b}s", "BM.REM {b}s 1"] {
            client.refuses(format!("BM.REPLAY {{a}} {carried}"), "CROSSSLOT");
        }
        client.check("BM.REPLAY {b} BM.STORE {b}d OR {b}s", 1);
    }
}
