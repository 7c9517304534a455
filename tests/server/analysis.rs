//! Breakdowns, filters, funnels and samples: known answers, and what the model cannot say.

use std::collections::BTreeMap;

use bitmill_harness::{Client, Cluster, Flavor};
use bitmill_model::{Motion, Schema};

use crate::model::upload;
use crate::{for_seeds, on_each_encoding, on_each_server};

#[test]
fn whole_leaves_out_periods_that_the_range_cuts() {
    on_each_encoding(|client, add| {
        add(client, "a:2024-06-08 1 2; a:2024-06-10 1 3; a:2024-06-16 4; a:2024-06-18 1");
        let days = "a:[2024-06-08..2024-06-18]";
        client.check(format!("BM.SERIES BY week WHOLE d {days}"), r#"[["2024-W24", 3]]"#);
        client.check(
            format!("BM.RETENTION BY week WHOLE PERIODS 1 KEYS {days} {days}"),
            r#"[["2024-W24", 3, [3, nil]]]"#,
        );
        client.check(format!("BM.SERIES BY quarter d {days}"), r#"[["2024-Q2", 4]]"#);
        client.check(format!("BM.SERIES BY year WHOLE d {days}"), "[]");

        add(client, "s:2024-06-02 1; s:2024-06-03 2");
        let days = "s:[2024-06-02..2024-06-03|week=sun]";
        client.check(
            format!("BM.RETENTION BY week KEYS {days} {days}"),
            r#"[["2024-06-02", 2, [2]]]"#,
        );
    });
}

#[test]
fn funnels_tell_who_was_reached_who_dropped_off_and_how_long_it_took() {
    on_each_encoding(|client, add| {
        add(client, "view1 1 2 3; buy3 1 2 3; promo2 1; promo4 2");
        client.check("BM.FUNNEL ORDERED WITHOUT promo[1..4] KEYS view[1..4] buy[1..4]", "[3, 2]");
        client.check("BM.FUNNEL ORDERED KEYS view[1..1] buy[1..4]", "[3, 3]");

        add(client, "seen1 1 2 3 4; paid1 1; paid2 2; paid4 3");
        let steps = "seen[1..4] paid[1..4]";
        client.check(
            format!("BM.FUNNEL ORDERED WINDOW 3 TIMES KEYS {steps}"),
            "[[4, 3], [1, 1, 0, 1]]",
        );
        client.check(format!("BM.FUNNEL STRICT WINDOW 1 TIMES KEYS {steps}"), "[[4, 1], [0, 1]]");
        client.check(format!("BM.MEMBERS \"any(s) & ~ordered(s, p)\" {steps}"), "[nil, [4]]");
        client.check(format!("BM.MEMBERS \"strictly(1, s, p)\" {steps}"), "[nil, [2]]");
    });
}

#[test]
fn splits_filters_and_percentiles() {
    on_each_encoding(|client, add| {
        add(client, "br 1 2; jp 3 4 5; us 6 7; on1 1 2 3 4; on2 5 6 7 9; staff 2 9");
        client.check("BM.SPLIT 3 br jp us TOP 2 COUNT OR on[1..2]", r#"[["jp", 3], ["br", 2]]"#);
        client.check("BM.HISTOGRAM FILTER ~staff staff KEYS on[1..2]", "[6, 0]");
        client.check("BM.SERIES FILTER \"j & ~s\" jp staff d on[1..2]", r#"[["1", 2], ["2", 1]]"#);
        client.check("BM.SERIES prev(1,d)|d on[1..2]", r#"[["2", 8]]"#);

        client.ok("BM.BITFIELD plan SET i4 #1 -2 SET i4 #3 7 SET i4 #4 7 SET i4 #8 5");
        client.check("BM.SPLIT 1 plan FIELD i4 COUNT OR on1", r#"[["-2", 1], ["0", 1], ["7", 2]]"#);
        client.check("BM.PERCENTILES i4 plan 0,25,25.1,50,100 OR on1", "[-2, -2, 0, 0, 7]");
        client.check("BM.PERCENTILES i4 plan 50,90 OR missing", "[nil, nil]");
    });
}

#[test]
fn names_that_became_words_keep_their_meaning() {
    on_each_encoding(|client, add| {
        add(client, "k1 1; k2 1 2; k3 1 2 3; a 2 3; FILTER 1; TIMES 1 2; WITHOUT 2; TOP 3");
        let rows = r#"[["1", 1], ["2", 2], ["3", 3]]"#;
        for name in ["whole", "WHOLE", "filter", "FILTER", "times", "ordered", "strictly"] {
            client.check(format!("BM.SERIES {name} k[1..3]"), rows);
            client.check(format!("BM.COUNT {name} a"), 2);
            client.check(format!("BM.MEMBERS {name} a"), "[nil, [2, 3]]");
            client.check(format!("BM.COUNT \"any({name}) & ~x\" k[1..3] a"), 1);
        }
        add(client, "d:2024-06-03 1; d:2024-06-04 2");
        for name in ["whole", "filter"] {
            client.check(
                format!("BM.SERIES BY week {name} d:[2024-06-03..2024-06-04]"),
                r#"[["2024-W23", 2]]"#,
            );
        }
        client.check("BM.SERIES filter... k1 k2", r#"[["k1", 1], ["k2", 2]]"#);
        client.check("BM.SERIES d&f k[1..2] FILTER", r#"[["1", 1], ["2", 1]]"#);
        client.check("BM.FUNNEL WHERE FILTER KEYS TIMES WITHOUT", "[1, 0]");
        client.check("BM.HISTOGRAM KEYS FILTER TIMES TOP", "[2, 1, 0]");
        // The released commands took these new words as missing keys.
        client.setup("DEL FILTER TIMES WITHOUT TOP");
        client.check("BM.FUNNEL KEYS a times", "[2, 0]");
        client.check("BM.HISTOGRAM KEYS a filter", "[2, 0]");
        client.refuses("BM.HISTOGRAM KEYS a FILTER x k1", "FILTER stands among the keys");
    });
}

#[test]
fn mistakes_name_their_remedy() {
    on_each_server("--bitmill.max-cells 20", |_, client| {
        client.ok("BM.BITFIELD f SET u32 #0 1 SET u32 #1 2 SET u32 #2 3");
        for (command, cause) in [
            ("SPLIT 1 s[1..7] SERIES d d[1..3]", "bitmill.max-cells"),
            ("SPLIT 1 f FIELD u32 COUNT OR a", "16 bits"),
            ("SPLIT 2 f g FIELD u4 COUNT OR a", "one key"),
            ("SPLIT 1 a MEMBERS OR b", "COUNT"),
            ("SPLIT 9 a COUNT OR b", "numkeys"),
            ("SPLIT 0 COUNT OR b", "numkeys"),
            ("SPLIT 1 a TOP 0 COUNT OR b", "TOP"),
            ("RETENTION WHOLE KEYS a[1..3] b[1..3]", "BY"),
            ("FUNNEL TIMES KEYS a[1..3] b[1..3]", "ORDERED or STRICT"),
            ("FUNNEL WITHOUT c[1..3] KEYS a[1..3] b[1..3]", "ORDERED or STRICT"),
            ("FUNNEL ORDERED WITHOUT c[2..3] KEYS a[1..3] b[1..3]", "same periods"),
            ("FUNNEL ORDERED KEYS a[1..4] b[1..3]", "same periods"),
            ("SERIES BY hour d d[20240101..20240103]", "cannot merge days into hours"),
            ("COUNT ordered(a,b) a[1..3] b[1..2]", "same periods"),
            ("COUNT prev(2,a) a[1..3]", "BM.SERIES"),
            ("PERCENTILES u8 f 101", "0 to 100"),
            ("PERCENTILES u8 f 50,,90", "0 to 100"),
            ("PERCENTILES u8 f nan", "0 to 100"),
            ("SAMPLE 21 0 ids(0,99)", "bitmill.max-cells"),
            ("SAMPLE 1 0 ~a a", "no bounds"),
        ] {
            client.refuses(format!("BM.{command}"), cause);
        }
    });
}

#[test]
fn a_wide_formula_moves_beside_a_large_group() {
    on_each_server("", |_, client| {
        client.ok("SETBIT d1 2000000 1");
        client.check(
            "BM.SERIES atleast(1,g,g,g,g,g,g,g,last(1,d)) g[1..9999] d[1..1]",
            r#"[["1", 1]]"#,
        );
    });
}

#[test]
fn a_page_that_fills_early_is_not_refused_for_the_rest_of_the_keys() {
    on_each_server("--bitmill.max-work 4mb --bitmill.sliced-work-factor 1", |_, client| {
        client.setup("SETBIT k1 400000000 1; SETBIT k2 400000001 1; BM.ADD k1 5 6");
        for mode in ["snapshot", "hold"] {
            client.ok(format!("CONFIG SET bitmill.long-reads {mode}"));
            client.check("BM.MEMBERS LIMIT 1 OR k[1..2]", "[5, [5]]");
            client.check("BM.MEMBERS LIMIT 1 REV OR k[1..2]", "[400000001, [400000001]]");
            client.refuses("BM.MEMBERS LIMIT 3 OR k[1..2]", "bitmill.max-work");
        }
    });
}

fn sample(client: &mut Client, arguments: &str) -> Vec<u64> {
    client.ok(format!("BM.SAMPLE {arguments}")).numbers()
}

#[test]
fn a_sample_depends_only_on_the_set_and_the_seed() {
    for_seeds(24, |client, rng| {
        let schema = Schema::random(rng);
        let (keys, query) = (schema.keyspace(rng), schema.query(rng, Motion::Still));
        upload(client, &keys);
        let (ids, count, seed) = (query.ids(&keys).unwrap(), rng.usize(1..200), rng.u64(..));
        let chosen = sample(client, &format!("{count} {seed} {query}"));
        assert_eq!(chosen.len(), count.min(ids.len()), "{query}");
        assert!(chosen.is_sorted_by(|a, b| a < b) && chosen.iter().all(|id| ids.contains(id)));

        let fits_plain = ids.last().is_none_or(|last| last >> 26 == 0);
        for encoding in ["SPARSE", "PLAIN"].iter().take(1 + usize::from(fits_plain)) {
            client.ok(format!("BM.STORE set {encoding} {query}"));
            for settings in ["1 bitmill.slice-us 1000", "3 bitmill.slice-us 1"] {
                client.ok(format!("CONFIG SET bitmill.threads {settings}"));
                assert_eq!(sample(client, &format!("{count} {seed} OR set")), chosen, "{query}");
            }
        }
    });
}

#[test]
fn every_subset_is_as_likely_as_another_and_the_same_on_every_server() {
    let draws_on = |flavor: &Flavor| {
        let server = flavor.start("");
        let mut client = server.client();
        client.ok("BM.ADD few 0 1 2 70000 70001 1099511627776");
        let lines: Vec<_> =
            (0..3000).map(|seed| format!("BM.SAMPLE 2 {seed} OR few").into()).collect();
        let pairs: Vec<Vec<u64>> =
            client.pipeline(&lines).iter().map(|ids| ids.numbers()).collect();
        (pairs, sample(&mut client, "3000 7 ids(0,9999999999)"))
    };
    let draws: Vec<_> = Flavor::installed().iter().map(draws_on).collect();
    assert!(draws.iter().all(|others| *others == draws[0]));

    // Each bound is passed by chance once in a million times, and the seeds are fixed.
    let (pairs, ids) = &draws[0];
    assert!(chi_squared(pairs.iter(), 15) < 55.0);
    assert!(chi_squared(ids.iter().map(|id| id / 1_000_000_000), 10) < 45.0);
    assert!(chi_squared(ids.iter().map(|id| id % 10), 10) < 45.0);
}

/// How far the draws are from falling evenly on so many outcomes, each of which must occur.
fn chi_squared<T: Ord>(draws: impl ExactSizeIterator<Item = T>, outcomes: usize) -> f64 {
    let (expected, mut counts) = (draws.len() as f64 / outcomes as f64, BTreeMap::new());
    draws.for_each(|draw| *counts.entry(draw).or_insert(0.0) += 1.0);
    assert_eq!(counts.len(), outcomes);
    counts.values().map(|count: &f64| (count - expected).powi(2) / expected).sum()
}

/// In each, `$` stands before a key or a range that a place of its own in the syntax holds.
const CALLS: [&str; 9] = [
    "SPLIT 2 $a $b[1..3] TOP 2 COUNT OR $c[1..3]",
    "SPLIT 1 $a FIELD u2 SERIES FILTER ~x $b2 d $c[1..3]",
    "SPLIT 1 $a FUNNEL ORDERED WITHOUT $b[1..3] KEYS $c[1..3]",
    "SPLIT 1 $a FIELDSTATS u2 $b[1..3] OR $c2",
    "SERIES FILTER x|any(y) $a $b[1..3] d $c[1..3]",
    "RETENTION FILTER x&~y $a $b2 KEYS $c[1..3] $c[1..3]",
    "FUNNEL STRICT FILTER x $a WITHOUT $b[1..3] KEYS $c[1..3]",
    "PERCENTILES u2 $a 50 any(x)&y $b[1..3] $c2",
    "SAMPLE 2 1 OR $a $b[1..3] $c2",
];

#[test]
fn every_key_needs_permission_and_a_split_needs_its_command_too() {
    on_each_server("", |server, admin| {
        admin.ok("ACL SETUSER u on nopass");
        let mut user = server.client();
        user.ok("AUTH u any");
        for call in CALLS.map(|call| format!("BM.{}", call.replace('$', ""))) {
            let rules =
                "ACL SETUSER u +@all resetkeys %R~*..* %R~a %R~b1 %R~b2 %R~b3 %R~c1 %R~c2 %R~c3";
            for denied in [" %R~a", " %R~b2", " %R~c2"] {
                admin.ok(rules.replace(denied, ""));
                user.refuses(&call, "NOPERM");
            }
            admin.ok(rules);
            user.check(&call, admin.ok(&call));
        }
        admin.ok("ACL SETUSER u -bm.count");
        user.refuses("BM.SPLIT 1 a COUNT OR b1", "NOPERM");
        user.check("BM.SPLIT 1 a HISTOGRAM KEYS b1", r#"[["a", [0]]]"#);
        admin.ok("ACL SETUSER u -bm.split");
        user.refuses("BM.SPLIT 1 a HISTOGRAM KEYS b1", "NOPERM");
    });
}

#[test]
fn every_key_must_be_in_one_slot_of_this_node() {
    for flavor in Flavor::installed() {
        let cluster = Cluster::start_with(flavor, 2, "--io-threads 2");
        let home = cluster.home_of("{b}").1;
        assert_eq!(cluster.home_of("{c}").1, home);
        let [mut owner, mut stranger] = [home, 1 - home].map(|node| cluster.nodes[node].client());
        for call in CALLS.map(|call| format!("BM.{call}")) {
            owner.ok(call.replace('$', "{b}"));
            stranger.refuses(call.replace('$', "{b}"), "MOVED");
            for key in ["$a", "$b", "$c"] {
                let mixed = call.replace(key, &key.replace('$', "{c}")).replace('$', "{b}");
                owner.refuses(mixed, "CROSSSLOT");
            }
        }
    }
}
