//! A year of sparse days, under the default limits. CRoaring gives the right answers. For a long
//! report it works out only some rows, since all of them would take it minutes.

use croaring::Bitmap;
use fastrand::Rng;

use crate::job::Job;
use crate::measure::beside;
use crate::scale::{in_words, users};
use crate::table::{Table, Target};
use crate::waits::{Toggle, while_writing};
use crate::{days, servers};

const DAYS: usize = 365;
const ROLLING: &str = "BM.SERIES any(last(7,day)) s[1..365]";
const RETENTION: &str = "BM.RETENTION PERIODS 30 KEYS s[1..365] s[1..365]";
const FUNNEL: &str = "BM.FUNNEL ORDERED WINDOW 7 KEYS s[1..363] cart[1..363] paid[1..363]";

/// Tells whether a report's numbers are right.
type Check<'a> = &'a dyn Fn(&[i64]) -> bool;

pub fn run(table: &mut Table) {
    table.section(&format!("365 sparse days of {} users, with 1% active", in_words(users())));
    let server = servers::start("");
    let client = &mut server.client();
    let mut rng = Rng::with_seed(10);
    let year: Vec<_> = (0..DAYS).map(|_| days::sparse(&mut rng, users(), 1.0)).collect();
    days::import(client, "s", &year);
    days::copy(client, "s", 2..=364, "cart");
    days::copy(client, "s", 3..=365, "paid");

    let mut seen = Bitmap::new();
    let newcomers = year.iter().map(|day| {
        let before = seen.cardinality();
        seen |= day;
        (seen.cardinality() - before) as i64
    });
    let new_users =
        Job::one("BM.SERIES day&~any(before(day)) s[1..365]").giving(Vec::from_iter(newcomers));
    let union = Job::one("BM.COUNT OR s[1..365]").giving([seen.cardinality() as i64]);
    let has_right_weeks = |weeks: &[i64]| {
        let is_right = |first: usize| weeks[first] == count(&any(&year[first..first + 7]));
        weeks.len() == DAYS - 6 && (0..DAYS - 6).step_by(50).all(is_right)
    };
    table.row("Rolling weeks", "The year's union", Target::Within(3.0), || {
        let weeks = Job::one(ROLLING).answer(client);
        assert!(has_right_weeks(&weeks), "{ROLLING} answered wrongly");
        beside(client, &Job::one(ROLLING).giving(weeks), &union)
    });
    table.row("New users by day", "The year's union", Target::Within(3.0), || {
        beside(client, &new_users, &union)
    });

    // A row holds a cohort's size and 31 returns, until the year's end cuts the rows short.
    let has_right_cohorts = |cells: &[i64]| {
        [0, 150, 300].into_iter().all(|row| {
            let returns =
                year[row..=row + 30].iter().map(|day| day.and_cardinality(&year[row]) as i64);
            cells[row * 32..][..32]
                .iter()
                .copied()
                .eq([count(&year[row])].into_iter().chain(returns))
        })
    };
    let right_steps = funnel(&year);
    let has_right_steps = |steps: &[i64]| steps == right_steps;
    let reports: [(_, _, _, Check); 3] = [
        ("Rolling weeks", ROLLING, "s365", &has_right_weeks),
        ("Retention over 30 days", RETENTION, "s365", &has_right_cohorts),
        ("Ordered funnel", FUNNEL, "paid363", &has_right_steps),
    ];
    for (name, report, today, is_right) in reports {
        // The writer's user is new, so no number that is checked depends on it.
        let toggle = Toggle(format!("BM.SETBIT {today} {}", users()));
        let measure = || while_writing(&server, &toggle, report, 1, is_right);
        if let Some(waits) = table.attempt(name, measure) {
            waits.print(table, name, waits.report, 1.0);
        }
    }
}

fn count(day: &Bitmap) -> i64 {
    day.cardinality() as i64
}

fn any(days: &[Bitmap]) -> Bitmap {
    Bitmap::fast_or(&days.iter().collect::<Vec<_>>())
}

/// The answer to [`FUNNEL`], in which period `p` of step `s` is a copy of day `p + s`.
fn funnel(year: &[Bitmap]) -> [i64; 3] {
    // Going through the periods in order, each user needs only the latest start of a run that has
    // reached each step. A start is stored as its period plus 8, so that 0 is too long ago.
    let (mut totals, mut starts) = ([0; 3], vec![[0u16; 3]; 1 << 16]);
    for first in (0..users() as u32).step_by(starts.len()) {
        let these = Bitmap::from_range(first..first + starts.len() as u32);
        let days: Vec<_> = year.iter().map(|day| day.and(&these).to_vec()).collect();
        starts.fill([0; 3]);
        for (now, period) in (8..).zip(days.windows(3)) {
            period[0].iter().for_each(|&id| starts[(id - first) as usize][0] = now);
            for step in 1..3 {
                for &id in &period[step] {
                    let starts = &mut starts[(id - first) as usize];
                    let is_in_time = now - starts[step - 1] <= 7;
                    starts[step] = starts[step].max(starts[step - 1] * u16::from(is_in_time));
                }
            }
        }
        for (step, total) in totals.iter_mut().enumerate() {
            *total += starts.iter().filter(|starts| starts[step] > 0).count() as i64;
        }
    }
    totals
}
