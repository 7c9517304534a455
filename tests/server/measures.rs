//! Measures over the wire: in formulas, in the reports on numbers, and stored.

use bitmill_harness::{Reply, split};
use bitmill_model::{Bitmap, Keyspace, Motion, Schema};

use crate::model::{check, load, upload};
use crate::{for_seeds, on_each_server};

const SHOP: &str = "BM.NUMSET spent:1 DECIMALS 2 1 19.99 2 5 3 0; BM.NUMSET spent:2 DECIMALS 2 1 \
    -19.99 2 0.01 4 -3; BM.NUMSET clicks 1 3 9 1; BM.ADD buyers 1 2; BM.ADD everyone 0..9; \
    BM.BITFIELD level SET u4 #1 9 SET u4 #2 3";

#[test]
fn every_read_agrees_with_the_model() {
    for_seeds(12, |client, rng| {
        let schema = Schema::random(rng).with_numbers(rng);
        let keys = schema.keyspace(rng);
        upload(client, &keys);
        for _ in 0..12 {
            check(client, &keys, &schema.window(rng).read(rng));
        }
    });
}

#[test]
fn what_is_stored_agrees_with_the_model() {
    for_seeds(9, |client, rng| {
        let schema = Schema::random(rng).with_numbers(rng);
        let mut keys: Keyspace = schema.keyspace(rng);
        upload(client, &keys);
        for _ in 0..6 {
            let query = schema.query(rng, Motion::Still);
            let ids = query.ids(&keys).unwrap();
            client.check(format!("BM.STORE set SPARSE {query}"), ids.len());
            assert!(ids.is_empty() || load(client, "set").iter().eq(&ids), "{query}");

            let measure = schema.any_measure(rng, Motion::Still);
            let filter = rng.bool().then(|| schema.any_query(rng, Motion::Still));
            let only = filter.as_ref().map_or(String::new(), |filter| format!("FILTER {filter}"));
            let line =
                format!("BM.NUMSTORE out {only} {} {measure}", ["", "SNAPSHOT"][rng.usize(..2)]);
            match measure.stored(&keys, filter.as_ref()) {
                Some(numbers) => {
                    client.check(line, numbers.units.len());
                    keys.put("out", Bitmap::of_numbers(numbers));
                }
                None => client.refuses(line, "would overflow"),
            }
            let stored = client.ok("BM.EXPORT out NUMBERS");
            match &keys.bitmap("out").numbers {
                Some(numbers) => {
                    assert!(stored.bytes() == numbers.to_bytes(), "{measure}");
                    client.check("BM.VERIFY out", "OK");
                }
                None => assert_eq!(stored, Reply::Nil),
            }
        }
    });
}

#[test]
fn refunds_and_zeros_stay_members_and_constants_are_exact() {
    on_each_server("", |server, _| {
        let client = &mut server.resp3_client();
        client.setup(SHOP);
        client.check(
            "BM.NUMSTATS PERCENTILES 0,50,100 BUCKETS 0,0.001,5.01 sum(s) spent:[1..2]",
            r#"{count: 4, sum: "2.01", min: "-3.00", max: "5.01", mean: 0.5025, percentiles: ["-3.00", "0.00", "5.01"], buckets: [1, 2, 0, 1]}"#,
        );
        client.check(
            "BM.NUMSTATS PERCENTILES 50 BUCKETS 1 s missing",
            "{count: 0, sum: 0, min: nil, max: nil, mean: nil, percentiles: [nil], buckets: [0, 0]}",
        );
        client.check(
            "BM.NUMTOP 3 REV sum(s) spent:[1..2]",
            r#"[[4, "-3.00"], [1, "0.00"], [3, "0.00"]]"#,
        );
        for (formula, ids) in [
            ("sum(s) > 5.009", "[2]"),
            ("sum(s) >= 5.011", "[]"),
            ("sum(s) = 5.010", "[2]"),
            ("sum(s) = 5.011", "[]"),
            ("sum(s) != 0", "[2, 4]"),
            ("sum(s) < -2.999", "[4]"),
            ("any(s) & sum(s) = 0", "[1, 3]"),
            ("min(s) > 0", "[2]"),
            ("latest(s) < 0", "[1, 4]"),
            ("count(s) >= 1.5", "[1, 2]"),
            ("sum(s) > 99999999999999999999999999999999999999999999", "[]"),
        ] {
            client.check(format!("BM.MEMBERS \"{formula}\" spent:[1..2]"), format!("[nil, {ids}]"));
        }
        client.check(
            "BM.MCHECK 3 1 2 5 \"everyone & sum(s) < 3\" everyone spent:[1..2]",
            "[1, 0, 1]",
        );
        client.check("BM.NUMTOP 2 \"u4(level) - clicks\" level clicks", "[[1, 6], [2, 3]]");
    });
}

#[test]
fn percentiles_of_narrow_fields_may_lie_outside_their_type() {
    on_each_server("", |_, client| {
        client.setup(
            "BITFIELD a SET u2 #0 1 SET u2 #1 1 SET u2 #2 1 SET u2 #3 2; BM.NUMSET n 10000000 4",
        );
        let stats = client.ok("BM.NUMSTATS PERCENTILES 0,50,80,100 u2(a)+n a n");
        assert_eq!(stats.field("percentiles").numbers::<i64>(), [1, 1, 2, 4]);
    });
}

#[test]
fn sums_pass_64_bits_exactly_but_are_not_stored() {
    on_each_server("", |_, client| {
        let (most, twice) = (i64::MAX, i128::from(i64::MAX) * 2);
        client
            .setup(&format!("BM.NUMSET n:1 7 {most} 8 {most}; BM.NUMSET n:2 7 {most}; SET out x"));
        client.check(
            "BM.NUMSERIES n n:[1..2]",
            format!(r#"[["1", 2, "{twice}"], ["2", 1, {most}]]"#),
        );
        client.check("BM.NUMTOP 1 sum(n) n:[1..2]", format!(r#"[[7, "{twice}"]]"#));
        client.check(format!("BM.MEMBERS \"sum(n) = {twice}\" n:[1..2]"), "[nil, [7]]");
        client.refuses("BM.NUMSTORE out sum(n) n:[1..2]", "of id 7 would overflow");
        client.check("GET out", r#""x""#);
        client.check("BM.NUMSTORE out \"sum(n) - max(n)\" n:[1..2]", 2);
        client.check("BM.NUMGET out 7 8", format!("[{most}, 0]"));
    });
}

#[test]
fn a_mistake_is_refused_by_its_cause() {
    on_each_server("", |_, client| {
        client.setup(SHOP);
        for (line, cause) in [
            ("BM.COUNT \"b > 1\" buyers", "count(b) gives how many keys hold an id, and a packed"),
            ("BM.NUMSTATS a+b spent:1 clicks", "'spent:1' has DECIMALS 2, and key 'clicks' has"),
            ("BM.NUMSTATS a+count(b) spent:1 buyers", "count() gives whole numbers"),
            ("BM.COUNT \"s < 3\" spent:1", "no bounds"),
            ("BM.NUMSTATS count(~b) buyers", "no bounds"),
            ("BM.NUMSERIES count(~s) spent:[1..2]", "no bounds"),
            ("BM.COUNT \"s > 3\" spent:[1..2]", "write sum(s) or max(s)"),
            ("BM.COUNT sum(s) spent:[1..2]", "expected a comparison"),
            ("BM.COUNT \"s > 1e3\" spent:1", "a decimal number"),
            ("BM.COUNT \"s + 1 > 3\" spent:1", "a constant belongs after a comparison"),
            ("BM.COUNT \"u8(s) > 3\" spent:1", "is a number key"),
            ("BM.FIELDSTATS u8 spent:1", "is a number key"),
            ("BM.NUMSTATS OR spent:1", "write sum(keys...)"),
            ("BM.NUMSTATS \"s > 3\" spent:1", "in a FILTER"),
            ("BM.NUMSTATS sum(last(2,s)) spent:[1..2]", "only in BM.SERIES and BM.NUMSERIES"),
            ("BM.NUMSERIES sum(s) spent:[1..2]", "needs a moving group"),
            ("BM.NUMSERIES last(2,s) spent:[1..2]", "are groups"),
            ("BM.NUMSTATS BUCKETS 5,5.0 s spent:1", "must ascend"),
            ("BM.NUMSTATS BUCKETS 0.29999999999999993,0.3 s spent:1", "9 decimal places"),
            ("BM.NUMSTATS BUCKETS 1,,2 s spent:1", "a decimal number"),
            ("BM.NUMTOP 0 s spent:1", "at least 1"),
            ("BM.NUMTOP 18446744073709551615 s spent:1", "max-cells"),
            ("BM.NUMSTORE spent:1 SNAPSHOT sum(s) spent:[1..2]", "may not be a source"),
            ("BM.SPLIT 1 buyers NUMSTORE out s spent:1", "syntax error"),
            ("BM.RETENTION ATLEAST many KEYS spent:[1..2] spent:[1..2]", "a decimal number"),
        ] {
            client.refuses(line, cause);
        }
        client.setup("BM.ADD spent:3 1");
        client.refuses("BM.RETENTION SUM KEYS spent:[1..2] spent:[1..3]", "'spent:3' is a bitmap");
        client.refuses("BM.RETENTION ATLEAST 2 KEYS spent:[1..2] spent:[1..3]", "not both");
    });
}

#[test]
fn the_new_words_are_still_names() {
    on_each_server("", |_, client| {
        client.setup(SHOP);
        client.check("BM.COUNT \"sum & count\" everyone buyers", 2);
        client.check("BM.COUNT \"min | max & ~latest\" buyers everyone clicks", 9);
        client.check("BM.COUNT \"everyone & ~u4(sum) > 3\" everyone level", 9);
        client.check("BM.COUNT \"everyone & u4(sum) > - 1\" everyone level", 10);
    });
}

#[test]
fn leaders_are_named_alone_and_in_a_split() {
    on_each_server("", |_, client| {
        client.setup(
            "BM.DICTCREATE users; BM.NUMSET score DICT users NAMES ada 5 bob 9 cy 7; \
             BM.DICTFORGET users cy; BM.ADD red 0 2; BM.ADD blue 1",
        );
        client.check("BM.NUMTOP 2 DICT users s score", r#"[["bob", 9], [nil, 7]]"#);
        client.check(
            "BM.SPLIT 2 blue red TOP 2 NUMTOP 1 REV DICT users s score",
            r#"[["red", [["ada", 5]]], ["blue", [["bob", 9]]]]"#,
        );
        client.refuses("BM.NUMTOP 2 DICT nobody s score", "no dictionary");
    });
}

#[test]
fn a_segment_keeps_its_members_past_the_end_of_the_fields() {
    on_each_server("", |server, _| {
        let client = &mut server.resp3_client();
        client.setup("BM.ADD cohort 1 2 3; BM.BITFIELD s SET u32 #1 900; BM.BITFIELD f SET u8 #1 4 SET u8 #5 4");
        let map = "{count: 3, sum: 900, min: 0, max: 900, mean: 300}";
        client.check("BM.FIELDSTATS u32 s OR cohort", map);
        client.check("BM.SPLIT 1 cohort FIELDSTATS u32 s", format!(r#"[["cohort", {map}]]"#));
        client.check(
            "BM.SPLIT 1 f FIELD u8 FIELDSTATS u32 s",
            r#"[["0", {count: 4, sum: 0, min: 0, max: 0, mean: 0}], ["4", {count: 2, sum: 900, min: 0, max: 900, mean: 450}]]"#,
        );
    });
}

#[test]
fn each_number_of_a_map_counts_as_a_cell() {
    on_each_server("", |_, client| {
        let every_value: Vec<_> = (0..=u16::MAX).flat_map(u16::to_be_bytes).collect();
        client.ok(split("SET f").arg(every_value));
        (1..=15).for_each(|day| client.setup(&format!("SETBIT t:{day} 65535 1")));
        client.refuses("BM.SPLIT 1 f FIELD u16 FIELDSTATS u1 t:[1..15]", "max-cells");
        let largest = client.ok("BM.SPLIT 1 f FIELD u16 TOP 1 FIELDSTATS u1 t:[1..15]");
        assert_eq!(largest.items().len(), 1);
    });
}

/// The limit is to these keys as the default is to 96 MB of fields, and to 2.4 million ids.
#[test]
fn many_percentiles_and_scattered_fields_take_work_in_proportion() {
    on_each_server("--bitmill.long-reads hold --bitmill.max-work 180000000", |_, client| {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut fields: Vec<_> = (0..125_000).map(|_| rng.i64(..)).collect();
        client.ok(split("SET f").arg(fields.iter().flat_map(|n| n.to_be_bytes()).collect::<Vec<_>>()));
        fields.sort_unstable();
        let percents: Vec<_> =
            (0..=1000).map(|share| format!("{}.{}", share / 10, share % 10)).collect();
        let found: Vec<i64> =
            client.ok(format!("BM.PERCENTILES i64 f {}", percents.join(","))).numbers();
        assert!(
            found.into_iter().eq((0..=1000usize).map(|share| fields[(share * 125).max(1) - 1]))
        );

        // The cells of so many segments miss the CPU's cache, and are priced so.
        client.ok(split("SET g").arg((0..4_000_000).map(|_| rng.u8(..)).collect::<Vec<_>>()));
        client.refuses("BM.SPLIT 1 g FIELD u16 TOP 1 FIELDSTATS u16 g", "max-work");

        for day in 1..=12 {
            let bits = (0..2000).map(|_| rng.u64(..1 << 60) * 3 + 2);
            client.ok(split(&format!("BM.ADD t:{day}")).args(bits));
        }
        for row in client.ok("BM.FIELDSTATS u3 t:[1..12]").items() {
            assert_eq!(row.items()[1].field("sum").number::<u64>(), 2000);
        }
    });
}
