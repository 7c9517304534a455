//! Breakdowns and filters in one command, beside the calls that they replace.

use fastrand::Rng;

use crate::answers::{self, Day};
use crate::days;
use crate::job::Job;
use crate::measure::{beside, race};
use crate::scale::{in_words, users};
use crate::servers;
use crate::table::{Table, Target};

const COHORTS: &str = "KEYS c[1..30] d[1..30]";

pub fn run(table: &mut Table) {
    table.section(&format!("Breakdowns: 30 plain days of {} users", in_words(users())));
    let server = servers::start("");
    let client = &mut server.client();
    let month: Vec<_> = days::month(users(), 30).collect();
    days::load(client, "d", &month);
    days::load(client, "c", days::cohorts(users(), 30));
    let mut rng = Rng::with_seed(9);
    days::load(client, "country", segments(&mut rng, 20));
    days::load(client, "channel", segments(&mut rng, 5));

    table.row("Monthly actives split over 20 segments", "20 calls", Target::Gain(8.0), || {
        let call = |number| format!("BM.COUNT any(days)&segment d[1..30] country{number}");
        let split = Job::one("BM.SPLIT 1 country[1..20] COUNT OR d[1..30]");
        race(client, &split, &Job::of((1..=20).map(call)))
    });
    table.row(
        "Monthly actives split by a `u4` field",
        "The unsplit count",
        Target::Within(2.0),
        || {
            let (plans, actives) = (days::dense(&mut rng, users() * 4, 1), answers::union(&month));
            let mut counts = vec![0; 16];
            for (plan, is_active) in answers::fields(&plans, 4).zip(answers::fields(&actives, 1)) {
                counts[plan as usize] += is_active;
            }
            days::load(client, "plan", [plans]);
            let split = Job::one("BM.SPLIT 1 plan1 FIELD u4 COUNT OR d[1..30]").giving(counts);
            beside(
                client,
                &split,
                &Job::one("BM.COUNT OR d[1..30]").giving([answers::count(&actives)]),
            )
        },
    );
    table.row("Retention split 5 ways", "5 calls", Target::Gain(2.0), || {
        let call = |number| format!("BM.RETENTION WHERE channel{number} {COHORTS}");
        let split = Job::one(format!("BM.SPLIT 1 channel[1..5] RETENTION {COHORTS}"));
        race(client, &split, &Job::of((1..=5).map(call)))
    });

    days::load(client, "flag", [1, 4].map(|halvings| days::dense(&mut rng, users(), halvings)));
    client.ok("BM.STORE customers paying&~staff flag1 flag2");
    for (report, keys) in [("RETENTION", COHORTS), ("HISTOGRAM", "KEYS d[1..30]")] {
        let case = format!("`BM.{report}` with a `FILTER` of two keys");
        table.row(&case, "`WHERE` a stored key", Target::Within(1.15), || {
            let [filtered, stored] = ["FILTER paying&~staff flag1 flag2", "WHERE customers"]
                .map(|option| Job::one(format!("BM.{report} {option} {keys}")));
            race(client, &filtered, &stored)
        });
    }
}

/// Plain bitmaps that share the users out at random.
fn segments(rng: &mut Rng, count: usize) -> Vec<Day> {
    let mut segments = vec![vec![0; users() / 8]; count];
    for user in 0..users() {
        segments[rng.usize(..count)][user / 8] |= 0x80 >> (user % 8);
    }
    segments
}
