//! Recording events and targeting users: `BM.MARK`, `BM.MCHECK`, `BM.WHICH`, and members by name.

use bitmill_harness::{Cluster, Flavor, module_path, split};
use bitmill_model::{Motion, Schema, Shape, Targeting, Unit};

use crate::io_threads::threaded;
use crate::model::{expect, upload};
use crate::{for_seeds, on_each_server};

const AT: &str = "AT 2024-06-01T23:30:00-04:00";

#[test]
fn one_call_files_an_event_under_its_own_time() {
    on_each_server("", |_, client| {
        client.setup("SETBIT buy:all 7 1; BM.ADD buy:2024-06 1; EXPIRE buy:2024-06 9000");
        let keys =
            "buy:[today..] buy:[hour..] buy:[month..] buy:all ny:[today..|tz=America/New_York]";
        client.check(format!("BM.MARK 7 {AT} EX 500 KEYS {keys}"), "[1, 1, 1, 0, 1]");
        client.check(format!("BM.MARK 7 AT 1717299000.25 KEYS {keys}"), "[0, 0, 0, 0, 0]");
        for (key, ttl) in [
            ("buy:2024-06-02", 500),
            ("buy:2024-06-02T03", 500),
            ("buy:2024-06", 9000),
            ("buy:all", 500),
            ("ny:2024-06-01", 500),
        ] {
            client.check(format!("BM.GETBIT {key} 7"), 1);
            assert!((ttl - 100..=ttl).contains(&client.ok(format!("TTL {key}")).number()), "{key}");
        }
        client.check("DBSIZE", 5);

        client.check("BM.MARK 9 PLAIN KEYS plain sparse plain", "[1, 1, 0]");
        client.check("GETBIT sparse 9", 1);
        client.check("BM.MARK 18446744073709551615 KEYS high", "[1]");
        client.ok("CONFIG SET bitmill.new-key-encoding auto");
        client.setup("BM.MARK 5 KEYS grows; BM.MARK 5000 KEYS grows");
        assert_eq!(client.ok("BM.INFO grows").field("encoding").text(), "sparse");
        client.check("BM.MEMBERS OR grows", "[nil, [5, 5000]]");
    });
}

#[test]
fn a_refused_mark_changes_no_key_and_no_dictionary() {
    on_each_server("", |_, client| {
        client.setup(
            "BM.DICTCREATE users; BM.DICTASSIGN users ada; COPY users rewound; HSET rewound #next 0;
             BM.ADD old 1; SETBIT plain 1 1; RPUSH list x; BF.ADD filter x; BM.ADD torn 1;
             APPEND torn x",
        );
        let before = client.snapshot();
        for (rest, cause) in [
            ("KEYS new old list", "WRONGTYPE"),
            ("KEYS new old filter", "WRONGTYPE"),
            ("KEYS new old users", "WRONGTYPE"),
            ("KEYS new old torn", "'torn' is damaged"),
            ("KEYS new a:[today-1..]", "range of 2 keys"),
            ("KEYS new a:[today]", "write [today..]"),
            ("KEYS new a:[today..|strict]", "has no key that exists"),
            ("KEYS new EX 60", "EX stands among the keys"),
            ("KEYS new ex 60", "EX stands among the keys"),
            ("KEYS new PLAIN", "PLAIN stands among the keys"),
            ("KEYS new KEYS old", "KEYS stands among the keys"),
            ("KEYS 2 new old", "KEYS takes no count"),
            ("new old", "expected KEYS"),
            ("EX 0 KEYS new", "invalid expire time"),
            ("PLAIN SPARSE KEYS new", "conflict"),
            ("DICT users KEYS new", "DICT is given twice"),
            ("AT 1717299000000 KEYS new", "not milliseconds"),
            ("AT 2024-06-01T13:05:00 KEYS new", "has no offset"),
            ("AT 20240601 KEYS new", "looks like a date"),
            ("AT yesterday KEYS new", "is not a time"),
        ] {
            client.refuses(format!("BM.MARK bob DICT users {rest}"), cause);
        }
        client.refuses("BM.MARK bob KEYS new", "without DICT, an id must be a whole number");
        client.refuses("BM.MARK bob DICT none KEYS new", "no dictionary at 'none'");
        client.refuses("BM.MARK bob DICT rewound KEYS new", "'rewound' is damaged");
        client.refuses("BM.MARK 99999999999 KEYS new plain", "out of range for a plain string");
        // Each key is within the limit, but the two together are not.
        client.ok("CONFIG SET bitmill.max-new-bytes 1500");
        client.refuses("BM.MARK 8000 PLAIN KEYS new plain", "max-new-bytes");
        assert!(client.snapshot() == before);
    });
}

#[test]
fn reads_take_names_and_never_assign_them() {
    on_each_server("", |_, client| {
        client.setup(
            r#"BM.DICTCREATE users; BM.MARK ada DICT users KEYS tag:1 tag:3 aud;
               BM.MARK KEYS DICT users KEYS aud out; BM.MARK "\x00\xff" DICT users KEYS aud;
               BM.MARK gone DICT users KEYS aud; BM.DICTFORGET users gone"#,
        );
        let before = client.snapshot();
        for (command, expected) in [
            ("BM.MCHECK DICT users 4 ada KEYS eve ada a&~b KEYS aud out", "[1, 0, 0, 1]"),
            ("BM.MCHECK DICT users 2 ada eve ids(0,99)&~b out", "[1, 0]"),
            ("BM.MCHECK 4 9 1 2 18446744073709551615 ids(2,9)^b out", "[1, 1, 1, 0]"),
            ("BM.WHICH ada DICT users KEYS aud out tag:[1..4]", r#"["aud", "tag:1", "tag:3"]"#),
            ("BM.WHICH eve DICT users KEYS aud", "[]"),
            ("BM.WHICH 1 KEYS out aud", r#"["out", "aud"]"#),
            ("BM.MEMBERS DICT users a&~b aud out", r#"[nil, ["ada", "\x00\xff", nil]]"#),
            ("BM.MEMBERS LIMIT 2 DICT users OR KEYS aud", r#"[1, ["ada", "KEYS"]]"#),
            ("BM.MEMBERS DICT users AFTER 2 REV STRINGS LIMIT 1 OR aud", r#"["1", ["KEYS"]]"#),
            ("BM.MEMBERS DICT users ids(0,0)", r#"[nil, ["ada"]]"#),
        ] {
            client.check(command, expected);
        }
        for (command, cause) in [
            ("BM.MCHECK 0 OR aud", "count must be"),
            ("BM.MCHECK 3 1 2 OR", "count must be"),
            ("BM.MCHECK 2 1 OR aud", "not 'OR'"),
            ("BM.MCHECK DICT users 1 eve ~a aud", "no bounds"),
            ("BM.MCHECK DICT none 1 ada OR aud", "no dictionary"),
            ("BM.WHICH eve DICT users KEYS users", "WRONGTYPE"),
            ("BM.WHICH 1 KEYS tag:*", "not a wildcard"),
            ("BM.MEMBERS DICT none OR empty", "no dictionary"),
            ("BM.MEMBERS OR aud DICT users", "DICT stands among the keys"),
        ] {
            client.refuses(command, cause);
        }
        assert!(client.snapshot() == before);

        client.ok("CONFIG SET bitmill.max-work 10000 bitmill.max-new-bytes 4");
        client.refuses(split("BM.MCHECK 100").args(0..100).args(["OR", "aud"]), "max-work");
        client.ok("CONFIG SET bitmill.max-work 1gb");
        client.refuses("BM.MEMBERS DICT users OR aud", "max-new-bytes");
    });
}

#[test]
fn random_questions_agree_with_the_model() {
    for_seeds(9, |client, rng| {
        let shape = Shape { bulk: 200, reach: if rng.bool() { 100 } else { u64::MAX } };
        let schema = Schema::new(rng, "", Unit::Day, 5, shape);
        let keys = schema.keyspace(rng);
        upload(client, &keys);
        for _ in 0..40 {
            let count = rng.choice([1, 63, 64, 65, 200]).unwrap();
            let ids: Vec<_> = (0..count).map(|_| shape.id(rng, true)).collect();
            let which = Targeting::Which(ids[0], vec![schema.keys(rng), schema.keys(rng)]);
            let query = schema.any_query(rng, Motion::Still);
            for asked in [which, Targeting::CheckEach(ids, query.into())] {
                expect(client, asked.to_string(), asked.answer(&keys));
            }
        }
    });
}

#[test]
fn dict_is_still_a_name_where_it_was_one() {
    on_each_server("", |_, client| {
        client.ok("BM.ADD a 1");
        for rest in ["dict a", "DICT a", "dict KEYS a", "LIMIT 5 dict a", "OR a dict"] {
            client.check(format!("BM.MEMBERS {rest}"), "[nil, [1]]");
        }
    });
}

#[test]
fn a_long_read_gives_names_from_its_own_database() {
    on_each_server("--bitmill.slice-us 1 --bitmill.threads 1", |_, client| {
        client.setup(
            "SELECT 3; BM.DICTCREATE users; HSET users #next 80000000;
             BM.MARK ada DICT users PLAIN KEYS late",
        );
        client.check("BM.MEMBERS DICT users OR late", r#"[nil, ["ada"]]"#);
        assert_eq!(client.stat("bitmill_sliced_reads"), 1);
    });
}

#[test]
fn replicas_and_the_aof_get_ids_real_keys_and_expiry_times() {
    for flavor in Flavor::installed() {
        let options = "--appendonly yes --appendfsync always";
        let mut primary = flavor.start(&format!("{options} --bitmill.timezone Pacific/Kiritimati"));
        let elsewhere = "--bitmill.timezone Pacific/Pago_Pago --bitmill.new-key-encoding plain";
        let (replica, mut client) = (primary.replica(elsewhere), primary.client());
        client.setup(&format!(
            "BM.DICTCREATE users:[year..]; BM.MARK 9 KEYS a:[today..] \\[1..2] all;
             BM.MARK ada DICT users:[year..] EX 9000 KEYS a:[today..] a:[hour..] all;
             BM.MARK 9 {AT} EX 9000 PLAIN KEYS a:[today..] \\[1..2];
             BM.ADD b:[today..] 7; BM.SETBIT b:[today..] 8 1; BM.BITFIELD c:[week..] SET u8 0 5;
             BM.STORE d:[today..] OR all; BM.BITOP OR e:[today..] all; BM.BFADD f:[today..] x"
        ));
        let written = client.snapshot();
        assert!(written.iter().all(|(name, ..)| name == b"[1..2]" || !name.contains(&b'[')));
        replica.catch_up_with(&primary);
        assert!(replica.client().snapshot() == written);
        replica.client().check("BM.WHICH 9 KEYS none all", r#"["all"]"#);
        primary.restart(&format!("--loadmodule \"{}\" {options} {elsewhere}", module_path()));
        assert!(primary.client().snapshot() == written);
    }
}

#[test]
fn an_acl_sees_the_dictionary_and_the_real_key_of_a_range() {
    on_each_server("", |server, client| {
        client.setup(
            "BM.DICTCREATE users; BM.DICTCREATE staff;
             ACL SETUSER u on nopass +@all ~open* ~*..* ~users %R~staff",
        );
        let (mut user, before) = (server.client(), client.snapshot());
        user.ok("AUTH u any");
        // The user may name the text of any range, so only the real key can be what is denied.
        for command in [
            "BM.MARK ada DICT users KEYS open shut:[today..]",
            "BM.MARK ada DICT staff KEYS open",
            "BM.NUMSET open DICT staff NAMES ada 1",
            "BM.NUMINCRBY shut:[today..] 1 1",
            "BM.NUMGET shut:[today..] 1",
            "BM.NUMGET open DICT shut NAMES ada",
            "BM.MCHECK DICT shut:[year..] 1 ada OR open",
            "BM.WHICH ada DICT shut KEYS open",
            "BM.MEMBERS DICT shut OR open",
            "BM.SPLIT 1 open NUMTOP 1 DICT shut x open",
            "BM.ADD shut:[today..] 1",
            "BM.GETBIT shut:[today..] 1",
            "BM.STORE shut:[today..] OR open",
        ] {
            user.refuses(command, "NOPERM");
        }
        assert!(client.snapshot() == before);
        user.check("BM.MARK ada DICT users KEYS open:[today..] open", "[1, 1]");
        user.check("BM.MCHECK DICT staff 1 ada OR open", "[0]");
    });
}

#[test]
fn a_cluster_routes_and_guards_them_at_any_number_of_threads() {
    let calls = [
        (format!("BM.MARK KEYS DICT @ {AT} KEYS {{t}}a:[today..] {{t}}b"), "[1, 1]"),
        ("BM.MCHECK DICT @ 2 ada bob OR KEYS {t}b".into(), "[1, 0]"),
        ("BM.WHICH KEYS DICT @ KEYS {t}b {t}c".into(), r#"["{t}b"]"#),
        ("BM.MEMBERS DICT @ OR KEYS {t}b".into(), r#"[nil, ["ada", "KEYS"]]"#),
    ];
    for flavor in Flavor::installed() {
        for options in ["", threaded(flavor)] {
            println!("{flavor:?} {options}");
            let cluster = Cluster::start_with(flavor, 2, options);
            let (slot, index) = cluster.home_of("{t}");
            let (home, mut stranger) = (&cluster.nodes[index], cluster.nodes[1 - index].client());
            let (mut admin, mut user) = (home.client(), home.client());
            admin.setup(
                "BM.DICTCREATE {t}users; BM.MARK ada DICT {t}users KEYS {t}b;
                 ACL SETUSER u on nopass +@all ~{t}a* ~{t}b ~{t}c %W~{t}users",
            );
            user.ok("AUTH u any");
            for (call, expected) in &calls {
                let command = call.replace('@', "{t}users");
                let keys = admin.ok(format!("COMMAND GETKEYS {command}"));
                assert!(keys.items().iter().all(|key| key.bytes().starts_with(b"{t}")), "{keys}");
                stranger.refuses(&command, &format!("MOVED {slot} 127.0.0.1:{}", home.port));
                admin.refuses(call.replace('@', "{u}users"), "CROSSSLOT");
                user.refuses(&command, "NOPERM");
                admin.check(&command, expected);
            }
            assert_eq!(stranger.snapshot(), []);

            // A mark must not start a second copy of a key that has already left.
            cluster.begin_migration(slot, index, 1 - index);
            assert!(cluster.migrate_key(slot, index, 1 - index));
            let before = admin.snapshot();
            let reply = admin.run(calls[0].0.replace('@', "{t}users"));
            assert!(reply.is_error_about("TRYAGAIN") || reply.is_error_about("ASK "), "{reply}");
            assert!(admin.snapshot() == before);
        }
    }
}

/// The steps are those of "Backups" in `docs/operations.md`.
#[test]
fn a_dictionary_from_an_older_backup_can_skip_the_ids_in_use() {
    on_each_server("", |_, client| {
        client.setup("BM.DICTCREATE users; BM.MARK ada DICT users KEYS paid");
        let backup = client.ok("DUMP users");
        client.ok("BM.MARK bob DICT users KEYS paid");
        client.ok(split("RESTORE users 0").arg(backup.bytes()).arg("REPLACE"));

        client.check("BM.MEMBERS REV LIMIT 1 OR paid", "[1, [1]]");
        client.check("HINCRBY users #next 1", 2);
        client.check("BM.MARK eve DICT users KEYS seen", "[1]");
        client.check("BM.MCHECK DICT users 2 ada eve OR paid", "[1, 0]");
        client.check("BM.MEMBERS DICT users OR paid", r#"[nil, ["ada", nil]]"#);
    });
}
