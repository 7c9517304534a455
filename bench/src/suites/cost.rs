//! How long a unit of estimated work takes. `bitmill.max-work` bounds a pause only as well as
//! these times agree.

use bitmill_harness::{Client, split};
use fastrand::Rng;

use crate::job::timed;
use crate::measure::estimate;
use crate::scale::{scaled, users};
use crate::table::{Figure, Table, Target, three_digits};
use crate::{days, servers};

/// `d` is 90 plain days, `c` 30 cohorts, `s` 365 sparse days at 1%, and `t` 30 at 3%. `y` is 365
/// plain days of a tenth of the users, `w` holds scattered ids, and `field1` a byte for each user.
const REQUESTS: [&str; 31] = [
    "BM.COUNT OR d[1..30]",
    "BM.COUNT atleast(20,days) d[1..30]",
    "BM.COUNT streak(3,days) d[1..30]",
    "BM.STORE out OR d[1..30]",
    "BM.HISTOGRAM KEYS d[1..30]",
    "BM.SERIES day d[1..30]",
    "BM.SERIES any(last(7,day)) d[1..36]",
    "BM.SERIES atleast(3,last(7,day)) d[1..36]",
    "BM.SERIES day&~any(before(day)) y[1..365]",
    "BM.RETENTION KEYS c[1..30] d[1..30]",
    "BM.RETENTION WITHIN PERIODS 30 KEYS d[1..90] d[1..90]",
    "BM.RETENTION KEYS y[1..365] y[1..365]",
    "BM.FUNNEL ORDERED WINDOW 7 KEYS d[1..30] c[1..30] paid[1..30]",
    "BM.SPLIT 1 c[1..20] COUNT OR d[1..30]",
    "BM.SPLIT 1 field1 FIELD u4 COUNT OR d[1..30]",
    "BM.SPLIT 1 d[31..35] RETENTION KEYS c[1..30] d[1..30]",
    "BM.COUNT u8(a)>=3 field1",
    "BM.FIELDSTATS u8 field1",
    "BM.FIELDSTATS u3 field1",
    "BM.PERCENTILES u8 field1 50,90,99",
    "BM.PERCENTILES u32 field1 50,90,99",
    "BM.COUNT OR t[1..30]",
    "BM.COUNT OR s[1..365]",
    "BM.HISTOGRAM KEYS s[1..30]",
    "BM.SERIES any(last(7,day)) s[1..365]",
    "BM.RETENTION PERIODS 30 KEYS s[1..365] s[1..365]",
    "BM.FUNNEL ORDERED WINDOW 7 KEYS s[1..120] cart[1..120] gift[1..120]",
    "BM.COUNT OR w[1..4]",
    "BM.MEMBERS LIMIT 1000 AND d[1..12]",
    "BM.EXPORT w1 ROARING64",
    "BM.EXPORT d1 ROARING32",
];

pub fn run(table: &mut Table) {
    println!("\n### Time for each unit of estimated work, on one thread\n");
    println!("| Request | Work | Time | For each unit |\n|---|--:|--:|--:|");
    let server = servers::start("--bitmill.threads 1 --bitmill.long-reads hold");
    let client = &mut server.client();
    client.ok(format!("CONFIG SET bitmill.max-work {}", 1u64 << 50));
    load(client);
    let mut rates = Vec::new();
    for request in REQUESTS {
        let measure = || measure(client, request);
        let Some((units, micros)) = table.attempt(&format!("`{request}`"), measure) else {
            continue;
        };
        let picos = micros * 1e6 / units as f64;
        println!(
            "| `{request}` | {units} | {} | {} ps |",
            Figure::Micros(micros),
            three_digits(picos)
        );
        rates.push((picos, request));
    }
    rates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (lowest, highest) = (rates[0], rates[rates.len() - 1]);
    table.section("The spread, for a billion units");
    table.row(&format!("`{}`", highest.1), &format!("`{}`", lowest.1), Target::Within(4.0), || {
        [highest, lowest].map(|(picos, _)| Figure::Micros(picos * 1000.0))
    });
}

/// The work of these requests depends on what they find, so the limit applies to a meter.
fn is_metered(request: &str) -> bool {
    ["RETENTION", "MEMBERS", "FIELD ", "PERCENTILES"].iter().any(|word| request.contains(word))
}

fn load(client: &mut Client) {
    let mut rng = Rng::with_seed(15);
    days::load(client, "d", days::month(users(), 30));
    days::repeat(client, "d", 30, 90);
    days::load(client, "c", days::cohorts(users(), 30));
    days::load(client, "y", days::month(users() / 10, 365));
    days::load(client, "field", [days::dense(&mut rng, users() * 8, 1)]);
    for (prefix, percent, total) in [("s", 1.0, 365), ("t", 3.0, 30)] {
        let month: Vec<_> = (0..30).map(|_| days::sparse(&mut rng, users(), percent)).collect();
        days::import(client, prefix, &month);
        days::repeat(client, prefix, 30, total);
    }
    days::copy(client, "d", 7..=36, "paid");
    days::copy(client, "s", 11..=130, "cart");
    days::copy(client, "s", 21..=140, "gift");
    for key in 1..=4 {
        let ids = (0..scaled(1_000_000)).map(|_| rng.u64(..));
        client.ok(split(&format!("BM.ADD w{key}")).args(ids));
    }
}

/// The work that `bitmill.max-work` is compared with, and the microseconds that it takes.
fn measure(client: &mut Client, request: &str) -> (u64, f64) {
    let (lines, before) = ([split(request)], client.stat("bitmill_work_metered"));
    let mut best = timed(client, &lines).0;
    let metered = client.stat("bitmill_work_metered") - before;
    // A short request is run again, since the first run may have had to map its memory.
    for _ in 0..if best < 200_000.0 { 2 } else { 0 } {
        best = best.min(timed(client, &lines).0);
    }
    (if is_metered(request) { metered } else { estimate(client, split(request)) }, best)
}
