//! The rules that hold for every command, walked from the server's own list so that none is
//! forgotten.

use std::collections::BTreeSet;

use bitmill_harness::{Client, Flavor, Line, Reply, Server, split};

use crate::bloom::dump;
use crate::on_each_server;

const DATA: &str = "FLUSHALL; BM.ADD b1 1 2; SETBIT b2 2 1; BM.ADD b3 2 3; BM.ADD b4 2; BM.ADD \
    u202401 1; BF.ADD f1 a; BF.ADD f2 b; BF.ADD f3 c; BM.DICT.CREATE dict; BM.DICT.ASSIGN dict a; \
    BM.ADD torn 1; SETBIT torn 9999 1; BM.NUMSET n1 1 5 2 7";

/// A call that succeeds on [`DATA`], the keys that it only reads, and the keys that it changes.
const EXAMPLES: &[(&str, &str, &str)] = &[
    ("BM.COUNT OR b[1..3] b4", "b1 b2 b3 b4", ""),
    ("BM.MEMBERS LIMIT 5 DICT dict REV OR b[1..3] b4", "b1 b2 b3 b4 dict", ""),
    ("BM.CHECK 1 OR b[1..3]", "b1 b2 b3", ""),
    ("BM.MARK new DICT dict AT 0 EX 500 KEYS b1 b[2..2]", "", "b1 b2 dict"),
    ("BM.MCHECK DICT dict 2 a z OR b[1..3]", "b1 b2 b3 dict", ""),
    ("BM.WHICH a DICT dict KEYS b[1..3] b4", "b1 b2 b3 b4 dict", ""),
    ("BM.STORE out EX 500 SPARSE OR b[1..3]", "b1 b2 b3", "out"),
    ("BM.EXPLAIN OR b[1..3]", "b1 b2 b3", ""),
    ("BM.EXPAND b[1..3] b4", "b1 b2 b3 b4", ""),
    ("BM.COMPARE b[1..3] b4", "b1 b2 b3 b4", ""),
    ("BM.SETBIT b1 9 1", "", "b1"),
    ("BM.GETBIT b1 1", "b1", ""),
    ("BM.BITCOUNT b[1..3] 0 -1", "b1 b2 b3", ""),
    ("BM.BITPOS b1 1", "b1", ""),
    ("BM.BITOP OR out b[1..3]", "b1 b2 b3", "out"),
    ("BM.BITFIELD b1 SET u8 8 1", "", "b1"),
    ("BM.BITFIELD_RO b1 GET u8 0", "b1", ""),
    ("BM.ADD b1 EX 500 9", "", "b1"),
    ("BM.REM b[1..3] 2", "", "b1 b2 b3"),
    ("BM.NUMINCRBY n1 EX 500 DECIMALS 0 AT 0 DICT dict NAMES new 1", "", "n1 dict"),
    ("BM.NUMSET n[1..1] 1 9 3 9", "", "n1"),
    ("BM.NUMGET n1 DICT dict NAMES a", "n1 dict", ""),
    (
        "BM.NUMSTATS FILTER x b4 PERCENTILES 50 BUCKETS 2 n+count(b) n1 b[1..3]",
        "b1 b2 b3 b4 n1",
        "",
    ),
    ("BM.NUMSERIES FILTER x b4 n+count(prev(b)) n1 b[1..3]", "b1 b2 b3 b4 n1", ""),
    ("BM.NUMTOP 2 REV DICT dict n+count(b) n1 b[1..3]", "b1 b2 b3 dict n1", ""),
    ("BM.NUMSTORE out FILTER x b4 EX 500 n+count(b) n1 b[1..3]", "b1 b2 b3 b4 n1", "out"),
    ("BM.GETBITS b1 1", "b1", ""),
    ("BM.RANK b1 1", "b1", ""),
    ("BM.SELECT b1 1", "b1", ""),
    (
        r#"BM.IMPORT b1 MERGE ROARING32 "\x3a\x30\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x00\x09\x00""#,
        "",
        "b1",
    ),
    ("BM.EXPORT b1 ROARING32", "b1", ""),
    ("BM.CONVERT b[3..4] PLAIN", "", "b3 b4"),
    ("BM.INFO b1", "b1", ""),
    ("BM.VERIFY b1", "b1", ""),
    ("BM.REPAIR torn", "", "torn"),
    ("BM.SERIES day&x b[1..3] b4", "b1 b2 b3 b4", ""),
    ("BM.RETENTION FIRST WHERE b4 KEYS b[1..2] b[1..3]", "b1 b2 b3 b4", ""),
    ("BM.FUNNEL WHERE b4 ORDERED KEYS b[1..3] b[1..3]", "b1 b2 b3 b4", ""),
    ("BM.HISTOGRAM WHERE b4 KEYS b[1..3]", "b1 b2 b3 b4", ""),
    ("BM.HISTORY 2 GRACE KEYS b[1..3]", "b1 b2 b3", ""),
    ("BM.CALENDAR BASE 1 KEYS u[202312..202402]", "u202312 u202401 u202402", ""),
    ("BM.FIELDSTATS u2 b4 OR b[1..3]", "b1 b2 b3 b4", ""),
    ("BM.FIELDCOUNTS u2 b4", "b4", ""),
    ("BM.PERCENTILES u2 b4 50,90 OR b[1..3]", "b1 b2 b3 b4", ""),
    ("BM.SAMPLE 2 7 OR b[1..3] b4", "b1 b2 b3 b4", ""),
    ("BM.SPLIT 1 b4 TOP 1 HISTOGRAM FILTER ~x b1 KEYS b[2..3]", "b1 b2 b3 b4", ""),
    ("BM.DICT.CREATE out", "", "out"),
    ("BM.DICT.ASSIGN dict b", "", "dict"),
    ("BM.DICT.IDS dict a", "dict", ""),
    ("BM.DICT.NAMES dict 0", "dict", ""),
    ("BM.DICT.MARK dict b1 NAMES a b", "", "b1 dict"),
    ("BM.DICT.FORGET dict a", "", "dict"),
    ("BM.BF.RESERVE out 0.1 10", "", "out"),
    ("BM.BF.ADD f1 x", "", "f1"),
    ("BM.BF.MADD f1 x y", "", "f1"),
    ("BM.BF.INSERT f1 NOCREATE ITEMS x", "", "f1"),
    ("BM.BF.EXISTS f1 a", "f1", ""),
    ("BM.BF.MEXISTS f1 a", "f1", ""),
    ("BM.BF.CARD f1", "f1", ""),
    ("BM.BF.INFO f1", "f1", ""),
    ("BM.BF.SCANDUMP f1 0", "f1", ""),
    ("BM.BF.LOADCHUNK out", "", "out"),
    ("BM.BF.SEEN f[1..3] a", "f1 f2 f3", ""),
    ("BM.BF.DEDUPE f[1..3] ERROR 0.1 ITEMS x", "f1 f2", "f3"),
    ("BM.BF.MERGE out f[1..3]", "f1 f2 f3", "out"),
    ("BM.REPLAY out BM.STORE out OR b1 b2", "b1 b2", "out"),
];

pub fn registered_names(client: &mut Client) -> BTreeSet<String> {
    client
        .ok("COMMAND LIST FILTERBY MODULE bitmill")
        .items()
        .iter()
        .map(|name| name.text().to_uppercase())
        .collect()
}

pub struct Example {
    pub name: String,
    pub line: Line,
    pub reads: Vec<&'static str>,
    pub writes: Vec<&'static str>,
}

impl Example {
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.reads.iter().chain(&self.writes).copied()
    }
}

/// The name with two dots that a one-dot or `BF.*` name stands for.
pub fn full_name(name: &str) -> String {
    let short = name.strip_prefix("BM.").unwrap_or(name);
    let split = |family| Some((family, short.strip_prefix(family)?.trim_start_matches('.')));
    match ["BF", "DICT"].into_iter().find_map(split) {
        Some((family, rest)) => format!("BM.{family}.{rest}"),
        None => name.into(),
    }
}

/// Runs `test` for every name of every command, each time on fresh data. Redis 8 is never asked to
/// find keys through the module if it has I/O threads, so it is tried both ways.
pub fn walk(test: impl Fn(&Server, &mut Client, &Example)) {
    let plain = Flavor::installed().into_iter().map(|flavor| (flavor, ""));
    let threaded = Flavor::installed().into_iter().filter(|&flavor| flavor == Flavor::Redis8);
    plain.chain(threaded.map(|flavor| (flavor, "--io-threads 2"))).for_each(|(flavor, options)| {
        let server = &flavor.start(options);
        let client = &mut server.client();
        for name in registered_names(client) {
            let own_name = full_name(&name);
            let example =
                EXAMPLES.iter().find(|example| example.0.starts_with(&format!("{own_name} ")));
            let (text, reads, writes) =
                example.unwrap_or_else(|| panic!("{name} needs an example"));
            client.setup(DATA);
            let mut line = if name.ends_with("LOADCHUNK") {
                dump(client, "f1", "out").remove(0)
            } else {
                split(text)
            };
            line.0[0] = name.clone().into();
            println!("{line}");
            let (reads, writes) =
                (reads.split_whitespace().collect(), writes.split_whitespace().collect());
            test(server, client, &Example { name, line, reads, writes });
        }
    });
}

#[test]
fn is_documented_and_checks_its_arity() {
    walk(|server, client, Example { name, line, .. }| {
        let docs = client.ok(format!("COMMAND DOCS {name}")).items()[1].clone();
        assert!(
            docs.field("summary").text().ends_with('.')
                && !docs.field("arguments").items().is_empty()
        );
        client.refuses(name, "wrong number of arguments");
        // However it is cut short or padded, it answers once and does not panic.
        for len in 2..line.0.len() + 3 {
            let words = line.0.iter().cloned().chain(std::iter::repeat(b"1".to_vec()));
            assert_eq!(
                client.pipeline(&[Line(words.take(len).collect()), split("PING")])[1].text(),
                "PONG"
            );
        }
        client.setup(DATA);
        server.resp3_client().ok(line.clone());
    });
}

#[test]
fn takes_any_bytes_as_any_argument() {
    walk(|_, client, Example { line, .. }| {
        for position in 1..line.0.len() {
            for word in [
                &b""[..],
                b"\0\xff\r\n-ERR %s",
                b"[\xff\r..\n]",
                b"[1..2|%\xff\n]",
                b"-1",
                b"18446744073709551615",
            ] {
                let mut line = line.clone();
                line.0[position] = word.into();
                assert_eq!(client.pipeline(&[line, split("PING")])[1].text(), "PONG");
            }
        }
    });
}

#[test]
fn refuses_a_wrong_type_and_changes_nothing() {
    walk(|_, client, example| {
        let overwrites = ["BM.STORE", "BM.NUMSTORE", "BM.BITOP", "BM.BF.MERGE", "BM.REPLAY"]
            .contains(&&*full_name(&example.name));
        for key in example.keys().filter(|&key| !(overwrites && key == "out")) {
            client.setup(&format!("{DATA}; DEL {key}; RPUSH {key} x"));
            let before = client.snapshot();
            if ["BF.EXISTS", "BF.MEXISTS"].contains(&&*example.name) {
                assert!(client.ok(example.line.clone()).to_string().contains('0'));
            } else if example.name == "BM.EXPAND" {
                assert!(client.ok(example.line.clone()).to_string().contains(key));
            } else {
                client.refuses(example.line.clone(), "WRONGTYPE");
            }
            assert_eq!(client.snapshot(), before);
        }
    });
}

#[test]
fn obeys_acl_rules_for_every_real_key() {
    walk(|server, admin, example| {
        // The text of a range must be allowed too.
        let rules_without = |denied: &str| {
            let allowed = |keys: &[&str], access: &str| {
                keys.iter()
                    .filter(|&&key| key != denied)
                    .map(|key| format!("%{access}~{key} "))
                    .collect::<String>()
            };
            format!(
                "ACL SETUSER u reset on nopass +@all ~*..* {}{}",
                allowed(&example.reads, "R"),
                allowed(&example.writes, "RW")
            )
        };
        admin.ok(rules_without(""));
        let mut user = server.client();
        user.ok("AUTH u any");
        let before = admin.snapshot();
        for key in example.keys() {
            let other_access = if example.writes.contains(&key) { "R" } else { "W" };
            // Each selector must allow all the keys by itself.
            for extra in
                [String::new(), format!("%{other_access}~{key}"), format!("\"(+@all ~{key})\"")]
            {
                admin.ok(format!("{} {extra}", rules_without(key)));
                if !extra.contains('(') || example.keys().count() > 1 {
                    user.refuses(example.line.clone(), "NOPERM");
                    // The server words this itself when it can see the key.
                    let reply = user.run(in_script("EVAL", &example.line));
                    let causes = ["NOPERM", "No permissions", "can't access"];
                    assert!(causes.iter().any(|cause| reply.is_error_about(cause)), "{reply}");
                }
            }
        }
        assert_eq!(admin.snapshot(), before);
        admin.ok(rules_without(""));
        user.ok(example.line.clone());
    });
}

fn in_script(eval: &str, line: &Line) -> Line {
    line.0.iter().fold(split(&format!("{eval} \"return redis.call(unpack(ARGV))\" 0")), Line::arg)
}

#[test]
fn has_its_acl_categories_where_the_server_allows() {
    walk(|_, client, Example { name, writes, .. }| {
        let info = client.ok(format!("COMMAND INFO {name}")).items()[0].clone();
        let (flags, categories) = (info.items()[2].to_string(), info.items()[6].to_string());
        assert!(flags.contains(if writes.is_empty() { "readonly" } else { "write" }), "{flags}");
        let has_categories = !client.info("redis_version").starts_with("7.0");
        assert_eq!(
            categories.contains(if writes.is_empty() { "@read" } else { "@write" }),
            has_categories,
            "{categories}"
        );
    });
}

#[test]
fn signals_and_notifies_just_what_it_changes() {
    walk(|server, client, example| {
        let mut listener = server.resp3_client();
        listener.setup("CONFIG SET notify-keyspace-events KA");
        listener.pipeline(&[split("PSUBSCRIBE __keyspace@0__:*")]);
        let watch = |key| {
            let mut watcher = server.client();
            watcher.setup(&format!("WATCH {key}; MULTI"));
            (key, watcher)
        };
        let watchers: Vec<_> = example.keys().map(watch).collect();
        let dirty = client.stat("rdb_changes_since_last_save");
        let replies = client.pipeline(&[split("MULTI"), example.line.clone(), split("EXEC")]);
        assert!(!replies[2].items()[0].is_error(), "{}", replies[2]);

        assert_eq!(client.stat("rdb_changes_since_last_save") > dirty, !example.writes.is_empty());
        let events = listener.pushes().join(" ");
        for (key, mut watcher) in watchers {
            let is_written = example.writes.contains(&key);
            assert_eq!(
                (watcher.ok("EXEC") == Reply::Nil, events.contains(&format!(":{key}\""))),
                (is_written, is_written),
                "{key}"
            );
        }
    });
}

#[test]
fn writes_that_change_nothing_stay_quiet() {
    on_each_server("", |server, client| {
        client.setup(&format!("{DATA}; BM.CONVERT b1 SPARSE"));
        let (mut watcher, dirty) = (server.client(), client.stat("rdb_changes_since_last_save"));
        watcher.setup("WATCH b1 b2 f1 dict out; MULTI");
        client.setup(
            "BM.SETBIT b1 1 1; BM.SETBIT b2 3 0; BM.ADD b1 2; BM.REM b[0..3] 7; BM.BITFIELD b1 \
             INCRBY u4 0 0; BM.STORE out AND b1 missing; BM.CONVERT b1 SPARSE; BM.CONVERT b2 \
             PLAIN; BF.ADD f1 a; BM.DICT.CREATE dict; BM.DICT.ASSIGN dict a; BM.DICT.FORGET dict z; \
             BM.MARK 2 KEYS b1 b2",
        );
        watcher.check("EXEC", "[]");
        assert_eq!(client.stat("rdb_changes_since_last_save"), dirty);
    });
}

#[test]
fn keeps_client_caches_right() {
    walk(|server, client, example| {
        let mut cacher = server.resp3_client();
        cacher.ok("CLIENT TRACKING ON");
        let has_range = example.line.to_string().contains("..");
        for key in
            example.keys().filter(|key| example.writes.is_empty() || example.writes.contains(key))
        {
            client.setup(DATA);
            cacher.pushes();
            if !example.writes.is_empty() {
                cacher.ok(format!("EXISTS {key}"));
                client.ok(example.line.clone());
            } else if has_range && client.info("redis_version").starts_with("7.0") {
                return cacher.refuses(example.line.clone(), "CLIENT TRACKING");
            } else {
                cacher.ok(example.line.clone());
                client.ok(format!("SET {key} x"));
            }
            assert!(cacher.pushes().contains(&format!("[[\"{key}\"]]")), "{key}");
        }
    });
}

#[test]
fn only_reads_run_in_read_only_places() {
    walk(|_, client, Example { name, line, writes, .. }| {
        let before = client.snapshot();
        let check = |client: &mut Client, line: Line, is_allowed: bool, cause| {
            if is_allowed { drop(client.ok(line)) } else { client.refuses(line, cause) }
        };
        check(client, in_script("EVAL_RO", line), writes.is_empty(), "read-only scripts");
        // A replica of itself never syncs, and keeps its data.
        let port = client.info("tcp_port");
        client.ok(format!("REPLICAOF 127.0.0.1 {port}"));
        check(client, line.clone(), writes.is_empty(), "READONLY");
        client.ok("REPLICAOF NO ONE");
        assert_eq!(client.snapshot(), before);

        client.ok("CONFIG SET maxmemory 1");
        let frees_memory =
            ["BM.REM", "BM.CONVERT", "BM.REPAIR", "BM.DICT.FORGET"].contains(&&*full_name(name));
        check(client, line.clone(), writes.is_empty() || frees_memory, "OOM");
        client.setup(&format!("CONFIG SET maxmemory 0; {DATA}"));
        client.ok(in_script("EVAL", line));
    });
}
