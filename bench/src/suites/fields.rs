//! Packed fields, beside a `BITCOUNT` of the same string.

use bitmill_harness::Client;
use fastrand::Rng;

use crate::job::Job;
use crate::measure::beside;
use crate::scale::{in_words, users};
use crate::table::{Table, Target};
use crate::{answers, days, servers};

const BITCOUNT: &str = "`BITCOUNT` in Redis 8.8";
const PERCENTS: [usize; 3] = [50, 90, 99];

pub fn run(table: &mut Table) {
    table.section(&format!("{} packed fields", in_words(users())));
    let server = servers::start("");
    let client = &mut server.client();
    let (none, within) = (Target::None, Target::Within);
    for (width, to_compare, to_summarize, to_rank) in [
        (3, none, within(10.0), none),
        (4, within(2.0), within(2.0), none),
        (8, within(2.0), within(2.0), within(2.0)),
        (32, none, none, within(4.0)),
    ] {
        let bytes = days::dense(&mut Rng::with_seed(7), users() * width, 1);
        // A key that is overwritten counts as being written, and long reads would first copy it.
        client.ok("FLUSHALL");
        days::load(client, "k", [&bytes]);
        let (mut matching, mut sum, mut min, mut max) = (0, 0, i64::MAX, 0);
        for field in answers::fields(&bytes, width) {
            matching += i64::from(field >= 3);
            (sum, min, max) = (sum + field, min.min(field), max.max(field));
        }
        let bitcount = Job::one("BITCOUNT k1").giving([answers::count(&bytes)]);
        let compare = Job::one(format!("BM.COUNT u{width}(a)>=3 k1")).giving([matching]);
        let stats =
            Job::one(format!("BM.FIELDSTATS u{width} k1")).giving([users() as i64, sum, min, max]);

        table.row(&format!("`u{width}(a) >= 3`"), BITCOUNT, to_compare, || {
            beside(client, &compare, &bitcount)
        });
        table.row(&format!("`BM.FIELDSTATS u{width}`"), BITCOUNT, to_summarize, || {
            beside(client, &stats, &bitcount)
        });
        table.row(
            &format!("`BM.PERCENTILES u{width}`, three of them"),
            "`BM.FIELDSTATS`",
            to_rank,
            || {
                let percentiles = checked_percentiles(client, &bytes, width);
                beside(client, &percentiles, &stats)
            },
        );
    }
}

/// A value has rank `r` if fewer than `r` fields are below it, and at least `r` are not above it.
fn checked_percentiles(client: &mut Client, bytes: &[u8], width: usize) -> Job {
    let list = PERCENTS.map(|percent| percent.to_string()).join(",");
    let job = Job::one(format!("BM.PERCENTILES u{width} k1 {list}"));
    let values: [i64; 3] = job.answer(client).try_into().expect("a value for each percentile");
    let mut ranks = [(0, 0); 3];
    for field in answers::fields(bytes, width) {
        for ((below, not_above), value) in ranks.iter_mut().zip(values) {
            *below += usize::from(field < value);
            *not_above += usize::from(field <= value);
        }
    }
    for (percent, (below, not_above)) in PERCENTS.into_iter().zip(ranks) {
        let rank = (users() * percent).div_ceil(100);
        assert!(below < rank && rank <= not_above, "percentile {percent} is wrong in {values:?}");
    }
    job.giving(values)
}
