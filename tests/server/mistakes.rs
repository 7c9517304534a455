//! Slips that would otherwise give a wrong number in silence, and the names that only look like one.

use bitmill_harness::split;

use crate::on_each_server;

#[test]
fn an_unquoted_formula_is_refused() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD role 3; BM.ADD denied 3; BM.ADD out 9");
        for command in [
            "BM.CHECK 3 any(roles...) & ~denied role denied",
            "BM.COUNT a | b role denied",
            "BM.MEMBERS a ^ b role denied",
            "BM.STORE out a & b role denied",
            "BM.COUNT OR role , denied",
            "BM.SERIES a & b role denied",
            "BM.FIELDSTATS u1 role a & b role denied",
            "BM.SPLIT 1 role COUNT a & b role denied",
        ] {
            client.refuses(command, "quote the formula");
        }
        client.refuses("BM.CHECK 3 any(roles...) &~denied role denied", "quote the whole formula");
        client.check("BM.CHECK 3 \"any(roles...) & ~denied\" role denied", 0);
        client.check("BM.MEMBERS OR out", "[nil, [9]]");
    });
}

#[test]
fn a_missing_key_that_looks_like_a_formula_or_a_pattern_is_refused() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD a 1 2; BM.ADD d1 1; BM.ADD d2 1");
        for (command, key, cause) in [
            ("BM.HISTOGRAM WHERE \"a & b\" KEYS a", "a & b", "looks like a formula"),
            ("BM.HISTOGRAM WHERE ~staff KEYS a", "~staff", "looks like a formula"),
            ("BM.FUNNEL KEYS d[1..2] ~promo:[1..2]", "~promo:2", "looks like a formula"),
            ("BM.COUNT OR \"a:1 & ~b:1\"", "a:1 & ~b:1", "looks like a formula"),
            ("BM.FUNNEL KEYS a & d1", "&", "looks like a formula"),
            ("BM.COUNT OR country:*", "country:*", "not a wildcard"),
            ("BM.REM day:*:seen 1", "day:*:seen", "not a wildcard"),
        ] {
            client.refuses(command, cause);
            client.ok(split("BM.ADD").arg(key).arg("1"));
            client.ok(command);
        }
        for name in [&b"r&d"[..], b"a|b", b"a*b", b"a~", b"shop:Home & Garden", b"~\x00\xff*"] {
            client.check(split("BM.COUNT OR").arg(name), 0);
        }
        client.check("BM.GETBIT ~new 1", 0);
    });
}

#[test]
fn an_option_among_the_keys_of_a_split_report_is_refused() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD s 1 2; BM.ADD a 1 2; BM.ADD b 1");
        for (report, word) in [
            ("HISTOGRAM KEYS a WHERE b", "WHERE"),
            ("FUNNEL KEYS a b ORDERED", "ORDERED"),
            ("FUNNEL KEYS a FILTER x b", "FILTER"),
            ("SERIES OR d:[2024-06-01..2024-06-09] BY week", "BY"),
            ("NUMTOP 1 sum(n...) n1 REV", "REV"),
            ("COUNT AND a top 1", "TOP"),
        ] {
            client.refuses(format!("BM.SPLIT 1 s {report}"), &format!("{word} stands among"));
        }
        client.check("BM.SPLIT 1 s FUNNEL KEYS a ordered", r#"[["s", [2, 0]]]"#);
        client.check("BM.SPLIT 1 WHERE FUNNEL KEYS a", r#"[["WHERE", [0]]]"#);
        client.ok("BM.ADD ORDERED 2");
        client.check("BM.SPLIT 1 s FUNNEL KEYS a ORDERED", r#"[["s", [2, 1]]]"#);
    });
}

#[test]
fn a_tag_that_was_emptied_is_no_formula() {
    on_each_server("", |_, client| {
        client.ok("BM.ADD aud 1 2");
        for tag in ["tag:home & garden", "tag:a | b:[today..]", "black & white:2024-06-01"] {
            client.check(split("BM.COUNT OR aud").arg(tag), 2);
        }
    });
}

#[test]
fn a_lone_relative_bound_is_a_slip_unless_there_is_such_a_key() {
    on_each_server("", |_, client| {
        for command in [
            "BM.COUNT OR @",
            "BM.GETBIT @ 1",
            "BM.STORE out OR @",
            "BM.HISTOGRAM WHERE @ KEYS a",
            "BM.BFEXISTS @ x",
            "BM.MARK 1 KEYS @",
        ] {
            client.refuses(command.replace('@', "a:[today]"), "write [today..]");
        }
        client.refuses("BM.COUNT OR a:[Hour|utc]:b", "write [Hour..]");
        client.refuses("BM.COUNT OR a:[today..", "write [today..]");
        client.refuses("BM.MARK 1 KEYS a:[today..|tz=Asia/Tokyo", "write [today..]");
        client.refuses("BM.COUNT OR a:[today-1]", "write [today-1..today-1]");
        client.check("BM.COUNT OR a:[todays] a:[hour glass] a:[1] a:today", 0);
        client.check("BF.EXISTS a:[today] x", 0);
        client.check("DBSIZE", 0);

        client.check("BM.ADD a:[today] 1", 1);
        client.check("BM.MARK 2 KEYS a:[today]", "[1]");
        client.check("BM.COUNT OR a:[today]", 2);
    });
}

#[test]
fn two_names_that_are_spelled_like_each_others_keys_are_refused() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD buy:2024-01-01 1 2 3; BM.ADD cancel:2024-01-01 3");
        let keys = "buy:2024-01-01 cancel:2024-01-01";
        for command in [
            "BM.COUNT cancel&~buy @",
            "BM.CHECK 1 cancel&~buy @",
            "BM.COUNT cancel&buy|cancel @",
            "BM.COUNT ordered(cancel,buy) @",
            "BM.STORE out cancel&~buy @",
            "BM.HISTOGRAM FILTER cancel&~buy @ KEYS a",
        ] {
            let cause = "'cancel' would stand for the key 'buy:2024-01-01', and 'buy' for";
            client.refuses(command.replace('@', keys), cause);
        }
        client.check(format!("BM.COUNT buy&~cancel {keys}"), 2);
        client.check(format!("BM.COUNT cancel&~x {keys}"), 2);

        // Where the two could change places, the answer is right either way.
        for (formula, count) in [
            ("cancel&buy", 1),
            ("any(cancel)|any(buy...)", 3),
            ("exactly(1,cancel,buy)", 2),
            ("cancel&~buy|buy&~cancel", 2),
            ("ids(0,9)&~cancel&~buy", 7),
        ] {
            client.check(format!("BM.COUNT {formula} {keys}"), count);
        }
    });
}

#[test]
fn keys_after_a_formula_is_a_keyword_unless_it_must_be_a_key() {
    on_each_server("", |server, client| {
        client.setup("BM.ADD a 1 2; BM.ADD d1 1; ACL SETUSER u on nopass +@all ~a");
        client.check("BM.MEMBERS AND KEYS a", "[nil, [1, 2]]");
        client.check("BM.SERIES day keys d[1..2]", r#"[["1", 1], ["2", 0]]"#);
        client.check("BM.MEMBERS x&y KEYS a a", "[nil, [1, 2]]");
        client.check("BM.MEMBERS x&y KEYS a", "[nil, []]");

        client.ok("BM.ADD KEYS 2");
        client.check("BM.MEMBERS AND KEYS a", "[nil, [2]]");
        client.check("BM.MEMBERS OR KEYS", "[nil, [2]]");
        client.check("BM.MEMBERS x KEYS a", "[nil, [1, 2]]");
        let mut user = server.client();
        user.ok("AUTH u any");
        user.refuses("BM.MEMBERS AND KEYS a", "NOPERM");

        client.setup("BM.NUMSET keys 1 5; BM.NUMSET doors 1 2");
        client.check("BM.NUMTOP 1 x+y keys doors", "[[1, 7]]");
        client.check("BM.NUMTOP 1 x+y KEYS doors doors", "[[1, 4]]");
    });
}

#[test]
fn keys_where_it_is_no_keyword_is_refused_if_it_would_change_the_answer() {
    on_each_server("", |_, client| {
        client.setup("BM.ADD a 1 2; BM.ADD b 2; BM.ADD out 9");
        for command in [
            "BM.COUNT AND KEYS a b",
            "BM.CHECK 1 DIFF KEYS a b",
            "BM.STORE out ANDOR KEYS a b",
            "BM.SPLIT 1 a COUNT DIFF1 KEYS a b",
        ] {
            client.refuses(command, "leave out KEYS");
        }
        client.check("BM.MEMBERS OR out", "[nil, [9]]");
        client.check("BM.COUNT OR KEYS a b", 2);
        client.check("BM.COUNT AND keys a b", 0);
        client.ok("BM.ADD KEYS 2");
        client.check("BM.COUNT AND KEYS a b", 1);
    });
}

#[test]
fn spellings_that_were_once_accepted_still_are() {
    on_each_server("", |_, client| {
        client.check("BM.BITFIELD g SET U8 0 1", "[0]");
        client.ok("BF.ADD w1 x");
        client.check("BM.BFSEEN w[1..2] ITEMS x", "[0, 1]");
    });
}
