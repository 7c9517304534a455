//! Packed fields of every type, against what stock `BITFIELD GET` reads.

use std::collections::BTreeMap;

use bitmill_harness::{Client, split};
use fastrand::Rng;

use crate::model::{Set, store};
use crate::{for_seeds, on_each_server};

#[test]
fn every_type_on_both_encodings() {
    let next_type = std::cell::Cell::new(0);
    for_seeds(127, |client, rng| {
        let index = next_type.replace(next_type.get() + 1);
        let (kind, width) = (format!("{}{}", ["i", "u"][index % 2], index / 2 + 1), index / 2 + 1);
        // Dense, thin and full stretches, so that the sparse twin has every kind of container.
        let mut bytes = Vec::new();
        for thinness in [1, 300, 0, 20] {
            let byte = |rng: &mut Rng| {
                if thinness == 0 { 0xff } else { rng.u8(..) * u8::from(rng.u32(..thinness) == 0) }
            };
            bytes.extend((0..rng.usize(..1500 * width.min(8))).map(|_| byte(rng)));
        }
        client.ok(split("SET plain").arg(&bytes));
        client.setup("COPY plain sparse; BM.CONVERT sparse SPARSE");
        let (whole, asked) = (bytes.len() * 8 / width, bytes.len() * 8 / width + 40);
        let gets = (0..asked).flat_map(|n| ["GET".into(), kind.clone(), format!("#{n}")]);
        let values: Vec<i128> = client.ok(split("BITFIELD plain").args(gets)).numbers();

        let chosen: Set = (0..asked as u64).filter(|_| rng.u8(..3) == 0).collect();
        store(client, "chosen", &chosen, rng.bool());
        let few: Set = (0..3).map(|_| rng.u64(..asked as u64)).collect();
        store(client, "few", &few, true);
        let values_of = |ids: &Set| ids.iter().map(|&id| values[id as usize]).collect::<Vec<_>>();
        for key in ["plain", "sparse"] {
            check_comparisons(client, rng, &kind, key, &values);
            let summary = format!("{kind} {key}");
            check_summaries(client, &summary, &values[..whole], width);
            check_summaries(client, &format!("{summary} OR chosen"), &values_of(&chosen), width);
            check_summaries(client, &format!("{summary} OR few"), &values_of(&few), width);
            check_summaries(
                client,
                &format!("{summary} ids(3,{})", asked - 1),
                &values[3..],
                width,
            );
        }
    });
}

fn check_comparisons(client: &mut Client, rng: &mut Rng, kind: &str, key: &str, values: &[i128]) {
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

fn check_summaries(client: &mut Client, arguments: &str, values: &[i128], width: usize) {
    let stats = client.ok(format!("BM.FIELDSTATS {arguments}"));
    let (count, sum) = (values.len() as i128, values.iter().sum::<i128>());
    let expected = [count, sum, *values.iter().min().unwrap(), *values.iter().max().unwrap()];
    assert_eq!(
        ["count", "sum", "min", "max"].map(|name| stats.field(name).number::<i128>()),
        expected,
        "{arguments}"
    );
    assert_eq!(stats.field("mean").number::<f64>(), sum as f64 / count as f64);
    if width > 16 {
        return client.refuses(format!("BM.FIELDCOUNTS {arguments}"), "up to 16 bits");
    }
    let mut counts = BTreeMap::new();
    values.iter().for_each(|value| *counts.entry(value).or_insert(0) += 1);
    let rows: Vec<_> = counts.into_iter().map(|(value, count)| [*value, count]).collect();
    client.check(format!("BM.FIELDCOUNTS {arguments}"), format!("{rows:?}"));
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
