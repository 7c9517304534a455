//! Queries that are asked again, and what it costs to be ready for that.

use bitmill_harness::{Client, Flavor, eventually};

use super::dense::{read, read_on_threads};
use crate::days;
use crate::job::{Clock, Job};
use crate::measure::{medians, race, take_turns};
use crate::scale::{in_words, users};
use crate::servers::STOCK;
use crate::table::{Figure, Table, Target};
use crate::waits::Toggle;

const ACTIVES: &str = "BM.COUNT OR d[1..30]";
const RETENTION: &str = "BM.RETENTION KEYS c[1..30] d[1..30]";

pub fn run(table: &mut Table) {
    table.section(&format!("Reuse: 30 plain days of {} users", in_words(users())));
    let server = Flavor::Redis8.start("");
    let client = &mut server.client();
    let keys = days::load(client, "d", days::month(users(), 31));
    days::load(client, "c", days::cohorts(users(), 30));
    // This user is active on no other day, so a stale answer would show.
    let user = users() / 2;
    keys.iter().for_each(|key| drop(client.ok(format!("SETBIT {key} {user} 0"))));
    client.ok(format!("SETBIT c1 {user} 1"));
    let toggle = Toggle(format!("SETBIT d30 {user}"));

    let case = "Monthly actives again, after today's key changed";
    table
        .row(case, STOCK, Target::Gain(30.0), || {
            again(client, &toggle, &Job::one(ACTIVES), &Job::stock_union(&keys[..30]))
        })
        .headline(case, STOCK);
    table.row("The same", "A bare read of two keys", Target::Within(1.2), || {
        let answers = toggle.answers(client, &Job::stock_union(&keys[..30]));
        let (pair, threads) =
            (days::month(users(), 2).collect::<Vec<_>>(), client.stat("bitmill_threads"));
        let [bare] = medians(|| [read_on_threads(read::<2>, &pair, threads as usize)]);
        [refresh(client, &toggle, &Job::one(ACTIVES), &answers), bare]
    });
    table.row("The request that has a union saved", "The first one", Target::Within(1.3), || {
        let (job, answers) =
            (Job::one(ACTIVES).by(Clock::Wall), toggle.answers(client, &without_reuse(ACTIVES)));
        let [first, second] = medians(|| {
            without_reuse("PING").run(client);
            [0, 1].map(|bit| {
                toggle.set(client, bit == 1);
                let (micros, answer) = job.run(client);
                job.assert_same(&answer, &answers[bit]);
                wait_for_saving(client);
                micros
            })
        });
        [second, first]
    });
    let case = "The retention table again, after today's key changed";
    table.row(case, "Its first run", Target::Gain(8.0), || {
        let first = without_reuse(RETENTION);
        let answers = toggle.answers(client, &first);
        let first_time = race(client, &first, &first)[0];
        [refresh(client, &toggle, &Job::one(RETENTION), &answers), first_time]
    });
    table.row("The same", "A union of the 31 keys that it reads", Target::None, || {
        let answers = toggle.answers(client, &without_reuse(RETENTION));
        let union = without_reuse("BM.COUNT OR c[1..30] d30");
        [refresh(client, &toggle, &Job::one(RETENTION), &answers), race(client, &union, &union)[0]]
    });
    table.row("Monthly actives, with the window a day later", STOCK, Target::None, || {
        let stock = Job::stock_union(&keys[1..]);
        toggle.set(client, false);
        let ours = Job::one("BM.COUNT OR d[2..31]").giving(stock.answer(client));
        take_turns(|side| {
            if side == 0 {
                without_reuse("PING").run(client);
                toggle.answers(client, &Job::one(ACTIVES));
                toggle.set(client, false);
                wait_for_saving(client);
            }
            [&ours, &stock][side].run(client).0
        })
    });
    for (name, line) in [("monthly actives", ACTIVES), ("retention table", RETENTION)] {
        // Each run without reuse empties the cache for the next run with it.
        table.row(
            &format!("The first {name}, with reuse on"),
            "Reuse off",
            Target::Within(1.1),
            || {
                without_reuse("PING").run(client);
                race(client, &Job::one(line), &without_reuse(line))
            },
        );
    }
    stock_writes(table, client);
}

fn without_reuse(line: &str) -> Job {
    Job::one(line).with("bitmill.cache-bytes", "0")
}

fn wait_for_saving(client: &mut Client) {
    eventually("the unions are saved", || client.stat("bitmill_running_saves") == 0);
}

fn again(client: &mut Client, toggle: &Toggle, ours: &Job, stock: &Job) -> [Figure; 2] {
    let answers = toggle.answers(client, stock);
    [refresh(client, toggle, ours, &answers), race(client, stock, stock)[0]]
}

/// The median time of a job that has run before, each time after today's key was written.
fn refresh(client: &mut Client, toggle: &Toggle, job: &Job, answers: &[Vec<i64>; 2]) -> Figure {
    assert!(answers[0] != answers[1], "the write must change the answer");
    toggle.answers(client, job);
    wait_for_saving(client);
    let [_, after_setting] = take_turns(|bit| {
        toggle.set(client, bit == 1);
        let (micros, answer) = job.run(client);
        job.assert_same(&answer, &answers[bit]);
        micros
    });
    after_setting
}

/// The module hears of every write to a string once a long read has made it subscribe.
fn stock_writes(table: &mut Table, subscribed: &mut Client) {
    let (bare, unused) = (Flavor::Redis8.start_bare(""), Flavor::Redis8.start(""));
    for (command, arguments) in [("SET", "value"), ("SETBIT", "77 1")] {
        let line = |number| format!("{command} {command}:{} {arguments}", number % 1000);
        let job = Job::of((0..20_000).map(line)).by(Clock::MainThread);
        for (when, client, most) in [
            ("before any long read", &mut unused.client(), 1.05),
            ("once the module watches keys", &mut *subscribed, 1.25),
        ] {
            let case = format!("A pipelined `{command}`, {when}");
            table.row(&case, "No module", Target::Within(most), || {
                let clients = [client, &mut bare.client()];
                let both = take_turns(|side| job.run(clients[side]).0);
                let [ours, theirs] = clients.map(|client| client.ok(format!("GET {command}:999")));
                assert_eq!(ours, theirs);
                both.map(|all| all.per(20_000))
            });
        }
    }
}
