//! Packed fields of every type, against the model and against what stock `BITFIELD GET` reads.

use bitmill_harness::{Client, split};
use bitmill_model::{Bitmap, Expr, FieldType, Keys, Keyspace, Name, Read, Report, Schema, Values};
use fastrand::Rng;

use crate::model::{check, upload};
use crate::{for_seeds, on_each_server};

#[test]
fn every_type_on_both_encodings() {
    let next_type = std::cell::Cell::new(0u64);
    for_seeds(127, |client, rng| {
        let index = next_type.replace(next_type.get() + 1);
        let kind = FieldType { is_signed: index.is_multiple_of(2), width: index / 2 + 1 };
        // Dense, thin and full stretches, so that the sparse twin has every kind of container.
        let mut bytes = Vec::new();
        for thinness in [1, 300, 0, 20] {
            let byte = |rng: &mut Rng| {
                if thinness == 0 { 0xff } else { rng.u8(..) * u8::from(rng.u32(..thinness) == 0) }
            };
            bytes.extend((0..rng.u64(..1500 * kind.width.min(8))).map(|_| byte(rng)));
        }
        let asked = bytes.len() as u64 * 8 / kind.width + 40;
        let mut keys = Keyspace::default();
        keys.put("a", Bitmap::of((0..asked).filter(|_| rng.u8(..3) == 0).collect(), rng.bool()));
        keys.put("b", Bitmap::of((0..3).map(|_| rng.u64(..asked)).collect(), true));
        keys.put("plain", Some(Bitmap::from_plain(&bytes)));
        upload(client, &keys);
        client.setup("COPY plain sparse; BM.CONVERT sparse SPARSE");

        let gets = (0..asked).flat_map(|n| ["GET".into(), kind.to_string(), format!("#{n}")]);
        let values: Vec<i128> = client.ok(split("BITFIELD plain").args(gets)).numbers();
        let modelled = (0..asked).map(|id| kind.value(keys.ids("plain"), id));
        assert!(modelled.eq(values.iter().copied()), "the model misreads {kind}");
        for key in ["plain", "sparse"] {
            check_comparisons(client, rng, kind, key, &values);
        }
        let single = |index| Some(Expr::Name(Name::Single(index)));
        for ids in [None, single(0), single(1), Some(Expr::Ids(3, asked - 1))] {
            let query = ids.map(|expr| Schema::random(rng).query_of(expr));
            check_summaries(client, &keys, Values { kind, keys: Keys::One("plain".into()), query });
        }
    });
}

fn check_comparisons(
    client: &mut Client,
    rng: &mut Rng,
    kind: FieldType,
    key: &str,
    values: &[i128],
) {
    type Test = fn(&i128, &i128) -> bool;
    let tests: [(_, Test); 6] = [
        ("=", i128::eq),
        ("!=", i128::ne),
        ("<", i128::lt),
        ("<=", i128::le),
        (">", i128::gt),
        (">=", i128::ge),
    ];
    for (symbol, test) in tests {
        for value in [0, *rng.choice(values).unwrap(), rng.i128(-2..3), u64::MAX.into()] {
            let query =
                format!("\"{kind}(f) {symbol} {value} & ids(0, {})\" {key}", values.len() - 1);
            let matching: Vec<_> =
                (0..values.len()).filter(|&id| test(&values[id], &value)).collect();
            client.check(format!("BM.COUNT {query}"), matching.len());
            let page: Vec<usize> = client.ok(format!("BM.MEMBERS {query}")).items()[1].numbers();
            assert_eq!(page, matching[..matching.len().min(1000)], "{query}");
        }
    }
}

/// Asks about the key `plain`, and expects the same of its twin `sparse`.
fn check_summaries(client: &mut Client, keys: &Keyspace, values: Values) {
    let mut reads = vec![Read::Report(Report::FieldStats(values.clone()))];
    if values.kind.width > 16 {
        client.refuses(format!("BM.FIELDCOUNTS {values}"), "up to 16 bits");
    } else {
        reads.push(Read::FieldCounts(values));
    }
    for read in reads {
        let reply = check(client, keys, &read);
        client.check(read.to_string().replace("plain", "sparse"), reply);
    }
}

#[test]
fn far_apart_fields_take_no_time() {
    on_each_server("", |_, client| {
        client.ok("BM.BITFIELD level SET i8 #5 -3 SET i8 #2000000000000000000 7");
        client.check("BM.MEMBERS \"i8(f) != 0\" level", "[nil, [5, 2000000000000000000]]");
        client.check("BM.FIELDCOUNTS i8 level", "[[-3, 1], [0, 1999999999999999999], [7, 1]]");
        client.check(
            "BM.FIELDCOUNTS i8 level ids(6,18446744073709551615)",
            r#"[[0, "18446744073709551609"], [7, 1]]"#,
        );
        client.check(
            "BM.FIELDSTATS u4 missing",
            r#"["count", 0, "sum", 0, "min", nil, "max", nil, "mean", nil]"#,
        );
    });
}
