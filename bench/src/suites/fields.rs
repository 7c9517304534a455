//! Comparisons of packed fields, beside a `BITCOUNT` of the same string.

use bitmill_harness::{Flavor, split};
use fastrand::Rng;

use crate::days::{self, USERS};
use crate::measure::{Job, medians};
use crate::table::{Table, Target};

pub fn run(table: &mut Table) {
    table.section("100 million packed fields");
    let server = Flavor::Redis8.start("");
    let client = &mut server.client();
    for (width, target) in [(4, Target::Within(2.0)), (8, Target::Within(2.0)), (3, Target::None)] {
        let bytes = days::dense(&mut Rng::with_seed(7), USERS * width, 1);
        client.ok(split("SET k").arg(&bytes));
        let bit = |at: usize| i64::from(bytes[at / 8] >> (7 - at % 8) & 1);
        let fields =
            || (0..USERS).map(|id| (0..width).fold(0, |sum, n| sum * 2 + bit(id * width + n)));
        let matching = fields().filter(|&field| field >= 3).count() as i64;
        let sum = fields().sum();

        for (case, line, expected, target) in [
            (format!("`u{width}(a) >= 3`"), format!("BM.COUNT u{width}(a)>=3 k"), matching, target),
            (
                format!("`BM.FIELDSTATS u{width}`"),
                format!("BM.FIELDSTATS u{width} k"),
                sum,
                Target::None,
            ),
        ] {
            let both = medians(|| {
                let (micros, answer) = Job::one(&line).run(client);
                assert!(answer.contains(&expected), "{line}");
                [micros, Job::one("BITCOUNT k").run(client).0]
            });
            table.row(&case, "`BITCOUNT` in Redis 8.8", both, target);
        }
    }
}
