//! Long reads: what they cost a client that writes, and what slicing costs them.

use std::sync::Arc;
use std::thread;

use crate::days;
use crate::job::{Clock, Job};
use crate::measure::race;
use crate::scale::{in_words, users};
use crate::servers;
use crate::table::{Table, Target};
use crate::waits::{Toggle, while_writing};

pub fn run(table: &mut Table) {
    table.section(&format!(
        "Long reads: 30 plain days of {} users, while a client writes today's key without pause",
        in_words(users())
    ));
    let server = servers::start("");
    let client = &mut server.client();
    days::load(client, "d", days::month(users(), 30));
    days::load(client, "c", days::cohorts(users(), 30));
    days::load(client, "paid", days::cohorts(users(), 60).skip(30));
    // This user is in each report, so that every write changes its answer.
    let user = users() / 2;
    for day in 1..=30 {
        let bit = u8::from(day == 30);
        client.setup(&format!("SETBIT d{day} {user} 0; SETBIT c{day} {user} {bit}"));
    }
    let toggle = Toggle(format!("SETBIT d30 {user}"));

    for (name, report) in [
        ("Retention", "BM.RETENTION KEYS c[1..30] d[1..30]"),
        ("Ordered funnel", "BM.FUNNEL ORDERED WINDOW 7 KEYS c[1..30] d[1..30] paid[1..30]"),
        ("Rolling weeks", "BM.SERIES any(last(7,day)) d[1..30]"),
    ] {
        let sliced = Job::one(report).by(Clock::Wall);
        let held = sliced.clone().with("bitmill.long-reads", "hold");
        let case = format!("{name}, sliced, with no writer");
        table.row(&case, "The same, held", Target::Within(1.15), || race(client, &sliced, &held));
        let case = format!("{name}, sliced, while another process takes a core");
        table.row(&case, "The same, held", Target::Within(1.2), || {
            with_a_busy_core(|| race(client, &sliced, &held))
        });

        let measure = || {
            let answers = toggle.answers(client, &held);
            let is_right = |answer: &[i64]| answers.iter().any(|right| right == answer);
            let alone = while_writing(&server, &toggle, report, 1, is_right);
            let ten = while_writing(&server, &toggle, report, 10, is_right);
            (alone, ten, race(client, &held, &held)[0])
        };
        let Some((alone, ten, when_held)) = table.attempt(name, measure) else { continue };
        let case = format!("{name}, sliced, beside the writer");
        table.row(&case, "The same, held", Target::Within(1.15), || [alone.report, when_held]);
        alone.print(table, name, alone.report, 1.0);
        ten.print(table, &format!("{name}, ten at once"), alone.report, 2.0);
    }
}

fn with_a_busy_core<T>(work: impl FnOnce() -> T) -> T {
    let is_working = Arc::new(());
    let watched = Arc::downgrade(&is_working);
    thread::spawn(move || while watched.strong_count() > 0 {});
    work()
}
