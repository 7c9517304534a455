//! Queries that other systems have got wrong, and what each mistake in a query is told.

use bitmill_harness::split;

use crate::{on_each_encoding, on_each_server};

#[test]
fn known_traps() {
    on_each_encoding(|client, add| {
        add(client, "a 1 100; odd 1 3 5 8 9; even 1 2 4 6 8; y 0; bytes 0 8 16");
        client.check("BM.COUNT \"p & ~q\" a missing", 2);
        client.check("BM.MEMBERS \"p & ~q\" odd even", "[nil, [3, 5, 9]]");
        client.check("BM.MEMBERS DIFF odd even", "[nil, [3, 5, 9]]");
        client.check("BM.COUNT DIFF missing y", 0);
        client.check("BM.COUNT diff1 missing y", 1);
        client.check("BM.COUNT XOR a a", 0);
        client.check("BM.COUNT \"atleast(2, k...)\" a a", 2);
        client.refuses("BM.BITOP NOT out a y", "single source key");
        client.refuses("BM.COUNT NOT a", "everyone & ~a");
        client.refuses("BM.ADD day:[1..3] 7", "is a range");
        client.check("KEYS day*", "[]");
        client.check("BM.MEMBERS LIMIT 3 OR bytes", "[nil, [0, 8, 16]]");
        client.check("BM.MEMBERS STRINGS LIMIT 2 OR bytes", r#"["8", ["0", "8"]]"#);
        client.setup("HSET h f v; SET kept x");
        client.refuses("BM.STORE kept OR a h", "WRONGTYPE");
        client.check("GET kept", "\"x\"");
        client.check("BM.BITOP NOT h missing", 0);
        client.check("EXISTS h", 0);
    });
}

#[test]
fn precedence_names_and_spacing() {
    on_each_encoding(|client, add| {
        add(client, "mon 1 2 3; tue 2 3 4; wed 3 4 5; vip 2 3 9");
        client.check("BM.MEMBERS a|b&c mon tue wed", "[nil, [1, 2, 3, 4]]");
        client.check("BM.MEMBERS a^b&~c mon tue wed", "[nil, [1, 3]]");
        client.check("BM.COUNT \"atleast(2, days...) & vip\" mon tue wed vip", 2);
        client.check("BM.COUNT \" vip&AtLeast ( 3 ,\\x0a días ... ) \" vip mon tue wed", 1);
        client.check("BM.COUNT \" or \" mon tue", 4);
        client.check("BM.COUNT \"one & all\" mon tue", 2);
        let explained =
            client.ok("BM.EXPLAIN \"a | ~b & u4(c) == 2 & ANY(d...)\" mon tue wed vip x[1..2]");
        assert_eq!(explained.field("formula").text(), "a | (~b & (u4(c) = 2) & any(d...))");
        let surplus = &explained.field("names").items()[3];
        assert_eq!(surplus.field("missing").to_string(), r#"["x1", "x2"]"#);
        assert_eq!(surplus.field("keys").items()[0].field("bytes"), &client.ok("STRLEN vip"));
    });
}

#[test]
fn mistakes_name_their_cause() {
    on_each_server("", |_, client| {
        client.setup("SETBIT a 1 1; SETBIT d1 1 1; BF.ADD filter x; SET out kept");
        let before = client.snapshot();
        for (query, cause) in [
            ("\"b & ~a\" a b", "order of first appearance"),
            ("\"x & y\" a", "2 name(s) [x, y] but 1"),
            ("x a a", "start with a formula such as OR"),
            ("\"x & y\" a a a", "name... takes the surplus"),
            ("\"any(x...) & any(y...)\" a a", "only one name"),
            ("day d[1..3]", "any(day) or all(day)"),
            ("~x a", "no bounds"),
            ("\"u4(x) < 3\" a", "no bounds"),
            ("\"ids(0, 18446744073709551615) | ~x\" a", "no bounds"),
            ("\"x & \" a", "position 5: expected a name, but the formula ends"),
            ("\"x && y\" a a", "single characters"),
            ("\"x and y\" a a", "write & for and"),
            ("\"x & !y\" a a", "negation is ~"),
            ("active:2024-06-01 a", "names are placeholders"),
            ("\"(x | y\" a a", "expected ')'"),
            ("\"most(x)\" a", "unknown function 'most'"),
            ("\"u64(x) = 1\" a", "unknown function"),
            ("\"u4(x)\" a", "expected a comparison"),
            ("\"atleast(x)\" a", "whole number"),
            ("\"ids(5, 1)\"", "reversed"),
            ("\"streak(0, x)\" a", "at least 1"),
            ("\"any(last(2, x))\" d[1..3]", "only in BM.SERIES"),
            ("\"x \\x00\\xff\\x0d\\x0a\" a", "found '\\0'"),
            ("where a", "never a formula"),
            ("DIFF a", "at least two"),
            ("OR", "at least one key"),
            ("OR a filter", "WRONGTYPE"),
            ("AND d[1..3|strict]", "key 'd2' is missing"),
            ("OR d[2024-02-30..2024-03-01]", "not a real date"),
            ("OR d[1..10001]", "bitmill.max-keys"),
            ("OR d[1..10000] a", "bitmill.max-keys"),
            ("OR d[0..18446744073709551615]", "bitmill.max-keys"),
        ] {
            client.refuses(format!("BM.COUNT {query}"), cause);
            client.refuses(format!("BM.STORE out {query}"), cause);
        }
        let nested = |depth| format!("{}x{}", "(".repeat(depth), ")".repeat(depth));
        client.check(format!("BM.COUNT {} a", nested(32)), 1);
        client.refuses(format!("BM.COUNT {} a", nested(33)), "limited to 32");
        client.refuses(format!("BM.COUNT {}x a", "~".repeat(4000)), "limited to 32");
        client.refuses(format!("BM.COUNT x{} a", "|x".repeat(2048)), "4096 bytes");
        client.refuses("BM.MEMBERS LIMIT 0 OR a", "at least 1");
        client.refuses("BM.MEMBERS REV REV OR a", "given twice");
        client.refuses("BM.STORE out PLAIN SPARSE OR a", "conflict");
        client.refuses("BM.STORE out EX 0 OR a", "invalid expire time");
        client.refuses("BM.STORE out GROUP-SIZES 3 any(x) a a", "add up");
        client.refuses("BM.CHECK -1 OR a", "whole number");
        assert_eq!(client.snapshot(), before);
    });
}

#[test]
fn time_follows_the_data_not_the_span() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD a 1 1099511627776 18446744073709551615");
        client.check(
            "BM.MEMBERS LIMIT 10 OR a",
            r#"[nil, [1, 1099511627776, "18446744073709551615"]]"#,
        );
        client.check("BM.COUNT \"ids(0, 1000000000000000) & ~a\" a", 999_999_999_999_999u64);
        client.check("BM.COUNT \"ids(0, 18446744073709551615)\"", "\"18446744073709551616\"");
        let everyone_else = "\"ids(0, 18446744073709551615) & ~a\" a";
        client.check(
            format!("BM.MEMBERS REV LIMIT 1 {everyone_else}"),
            r#"["18446744073709551614", ["18446744073709551614"]]"#,
        );
        client.check(
            "BM.SERIES \"ids(0, 999999999999) & ~k...\" a b",
            r#"[["a", 999999999999], ["b", 1000000000000]]"#,
        );
        client.refuses(format!("BM.STORE out {everyone_else}"), "size limit");
        client.refuses("BM.BITOP NOT out a", "size limit");
        client.refuses("BM.ADD k 0..18446744073709551615", "size limit");
        client.check("BM.REM a 2..18446744073709551615", 2);
        client.check("DBSIZE", 1);
    });
}

#[test]
fn stores_follow_bitop_for_types_ttls_and_encodings() {
    on_each_server("", |_, client| {
        client.setup("SETBIT p 9 1; SETBIT p 100 0; BM.ADD s 3; RPUSH out x; EXPIRE out 100");
        let mut stores = |command: &str, count: u64, encoding: &str, length: u64| {
            client.check(command, count);
            let info = client.ok("BM.INFO out");
            assert_eq!(
                (info.field("encoding").text(), info.field("length").number()),
                (encoding.into(), length)
            );
            client.check("TTL out", -1);
            client.ok("EXPIRE out 100");
        };
        stores("BM.STORE out OR p missing", 1, "plain", 2);
        stores("BM.STORE out OR p", 1, "plain", 2);
        stores("BM.STORE out OR out s", 2, "sparse", 2);
        stores("BM.STORE out PLAIN OR out", 2, "plain", 2);
        stores("BM.STORE out XOR out p", 1, "plain", 1);
        stores("BM.STORE out ids(7,8)", 2, "sparse", 2);
        stores("BM.BITOP AND out p missing", 13, "plain", 13);
        client.check("BM.STORE out EX 500 OR s", 1);
        assert!((490..=500).contains(&client.ok("TTL out").number()));
        client.check("BM.STORE out EX 500 AND s p", 0);
        client.check("EXISTS out", 0);
    });
}

#[test]
fn compares() {
    on_each_encoding(|client, add| {
        add(client, "a1 1 2; a2 2 3; b 3 4");
        client.check(
            "BM.COMPARE a[1..2] b",
            r#"["a", 3, "b", 2, "both", 1, "either", 4, "jaccard", "0.25"]"#,
        );
        client
            .check("BM.COMPARE x y", r#"["a", 0, "b", 0, "both", 0, "either", 0, "jaccard", "0"]"#);
        client.check("BM.BITCOUNT a[1..2]", 3);
        client.check("BM.BITCOUNT a[1..2] 2 -1 BIT", 2);
    });
}

#[test]
fn scans_skip_what_cannot_matter_and_thread_only_when_large() {
    on_each_server("--bitmill.threads 2", |_, client| {
        for key in 1..=20 {
            client.ok(split(&format!("SET k{key}"))
                .arg(vec![if key == 2 { 0x0f } else { 0xf0 }; 1 << 20]));
        }
        let mut cost = |command: &str, reply: &str| {
            let stats = ["bitmill_bytes_scanned", "bitmill_threaded_scans"];
            let before = stats.map(|name| client.stat(name));
            client.check(command, reply);
            (client.stat(stats[0]) - before[0], client.stat(stats[1]) - before[1])
        };
        assert_eq!(cost("BM.COUNT OR k[1..20]", "8388608"), (20 << 20, 1));
        assert_eq!(cost("BM.COUNT AND k[1..20]", "0"), (9 << 20, 1));
        assert_eq!(cost("BM.COUNT \"ids(512, 1023) & any(k)\" k[1..20]", "512"), (20 * 64, 0));
        let one_tile = 128 << 10;
        assert_eq!(cost("BM.MEMBERS LIMIT 1 OR k[1..20]", "[0, [0]]"), (20 * one_tile, 0));
        assert_eq!(cost("BM.CHECK 5 OR k[1..20]", "1"), (0, 0));
    });
}

#[test]
fn an_option_among_the_keys_is_not_taken_for_a_missing_key() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD a 1 2; BM.ADD out 9");
        for command in [
            "BM.MEMBERS AND a a LIMIT 10",
            "BM.MEMBERS AND a rev",
            "BM.STORE out AND a ex 60",
            "BM.STORE out AND a SPARSE",
            "BM.STORE out AND a a sparse",
            "BM.HISTOGRAM KEYS a WHERE out",
            "BM.FUNNEL KEYS a a ordered",
            "BM.HISTORY 1 KEYS a GRACE",
        ] {
            client.refuses(command, "stands among the keys");
        }
        client.check("BM.MEMBERS OR out", "[nil, [9]]");
        client.setup("BM.ADD LIMIT 2; BM.ADD sparse 2");
        client.check("BM.STORE out AND a sparse", 1);
        client.check("BM.MEMBERS AND a LIMIT", "[nil, [2]]");
    });
}
