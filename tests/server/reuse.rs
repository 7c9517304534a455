//! Results of unchanged keys are kept, and a stale one is never given.

use std::cell::Cell;

use bitmill_harness::{Client, Flavor, Line, Reply, Server, eventually, module_path, split};
use bitmill_model::{
    By, Expr, FieldType, Funnel, Histogram, Keys, Name, Order, Read, Report, Retention, Schema,
    Scope, Segments, Series, Split, Values,
};

use crate::changes::{Days, LEN, WAYS, apply};
use crate::model::{assert_agrees, check};
use crate::on_all_servers_at_once;

fn call(function: &'static str, operand: Expr) -> Expr {
    Expr::Call(function, Vec::new(), vec![operand])
}

fn union(schema: &Schema) -> Report {
    Report::Count(schema.query_of(call("any", Expr::Name(Name::Group(0)))))
}

fn series(schema: &Schema, expr: Expr) -> Report {
    let query = schema.query_of(expr);
    Report::Series(Series { by: By::default(), scope: Scope::Everyone, query })
}

fn retention(schema: &Schema) -> Report {
    Report::Retention(Retention {
        sums: false,
        at_least: None,
        periods: None,
        by: By::default(),
        returning: None,
        first_only: false,
        scope: Scope::Everyone,
        cohorts: schema.groups[0].clone(),
        returns: schema.groups[0].clone(),
    })
}

/// Reads of all the days, one for each kind of result that might be kept.
fn dashboard(schema: &Schema) -> Vec<Read> {
    let (days, scope) = (Keys::Range(schema.groups[0].clone()), Scope::Everyone);
    let order = Some(Order { is_strict: true, window: None });
    let steps = vec![days.clone(); 2];
    let kind = FieldType { is_signed: false, width: 8 };
    let reports = [
        union(schema),
        series(schema, Expr::Name(Name::Group(0))),
        series(schema, call("any", Expr::Last(3, 0))),
        retention(schema),
        Report::Funnel(Funnel { order, without: None, times: true, scope: scope.clone(), steps }),
        Report::Histogram(Histogram { scope, keys: vec![days.clone()] }),
        Report::FieldStats(Values { kind, keys: days.clone(), query: None }),
    ];
    let split =
        Split { segments: Segments::Keys(vec![days.clone()]), top: None, report: union(schema) };
    reports
        .map(Read::Report)
        .into_iter()
        .chain([Read::Split(split), Read::BitCount(days)])
        .collect()
}

/// Asks twice, since some results are kept only from the second time on.
fn check_all(client: &mut Client, days: &Days, reads: &[Read], after: &str) {
    let lines: Vec<Line> = reads.iter().chain(reads).map(|read| read.to_string().into()).collect();
    let replies = client.pipeline(&lines);
    wait_for_saving(client);
    let Some(keys) = days.read_back(client) else {
        let stale = replies.iter().find(|reply| !reply.is_error_about("WRONGTYPE"));
        return assert_eq!(stale, None, "after {after}");
    };
    for (index, read) in reads.iter().enumerate() {
        let (context, answer) = (lines[index].clone().arg("after").arg(after), read.answer(&keys));
        assert_agrees(&context, &replies[index], &answer);
        assert_agrees(&context, &replies[index + reads.len()], &answer);
    }
}

fn wait_for_saving(client: &mut Client) {
    eventually("no union is being saved", || client.stat("bitmill_running_saves") == 0);
}

fn hits(client: &mut Client) -> u64 {
    client.stat("bitmill_cache_hits")
}

/// Tries every way on a primary, and reads from `reader`, which is that or its replica.
fn try_every_change(primary: &Server, reader: &Server, seed: u64) {
    let (mut writer, mut client, mut days) = (primary.client(), reader.client(), Days::new(seed));
    let settle = || {
        if reader.port != primary.port {
            reader.catch_up_with(primary);
        }
    };
    let mut ways = WAYS.to_vec();
    days.rng.shuffle(&mut ways);
    for way in ways {
        let mut reads = dashboard(&days.schema);
        reads.push(Read::Report(Report::Series(days.schema.series(&mut days.rng))));
        reads.push(Read::Report(Report::Retention(days.schema.retention(&mut days.rng))));
        let slice = days.rng.choice([20, 1000, 1_000_000]).unwrap();
        client.ok(format!("CONFIG SET bitmill.slice-us {slice}"));
        // Unions are kept only of keys that have not been written lately.
        if days.rng.u8(..3) > 0 {
            writer.setup("CLIENT UNPAUSE; FLUSHALL");
        }
        days.restore(&mut writer);
        let stages = days.stages(&mut writer, way);
        settle();
        let before = hits(&mut client);
        check_all(&mut client, &days, &reads, "restoring the days");
        assert!(hits(&mut client) > before, "nothing was kept that could go stale");
        // The random reads need not name the day that becomes another type.
        if way.contains("STORE") || way.contains("MERGE") {
            reads.truncate(reads.len() - 2);
        }
        // A number key has no packed fields, so those reads are refused once a day holds one.
        if way.contains("NUM") {
            reads.retain(|read| !matches!(read, Read::Report(Report::FieldStats(_))));
            reads.truncate(reads.len() - 2);
        }
        for stage in stages {
            apply(&mut writer, &stage);
            settle();
            check_all(&mut client, &days, &reads, way);
        }
    }
}

fn no_stale_answers(seeds: std::ops::Range<u64>) {
    on_all_servers_at_once(|flavor| {
        let primary = flavor.start("--bitmill.threads 1");
        for seed in seeds.clone() {
            if seed % 2 == 0 {
                try_every_change(&primary, &primary, seed);
            } else {
                try_every_change(&primary, &primary.replica("--bitmill.threads 1"), seed);
            }
        }
    });
}

#[test]
fn no_change_leaves_a_stale_answer() {
    no_stale_answers(0..1);
}

#[test]
fn no_change_leaves_a_stale_answer_on_a_replica() {
    no_stale_answers(1..2);
}

#[test]
fn long_no_change_leaves_a_stale_answer() {
    no_stale_answers(2..22);
}

/// Runs `test` on each server, with the dashboard's results kept.
fn with_a_warm_cache(options: &str, test: impl Fn(&Server, &mut Client, &mut Days)) {
    for flavor in Flavor::installed() {
        let (server, mut days) = (flavor.start(options), Days::new(0));
        let mut client = server.client();
        days.restore(&mut client);
        check_all(&mut client, &days, &dashboard(&days.schema), "the start");
        test(&server, &mut client, &mut days);
    }
}

/// The bytes of keys that the server reads to give the right answer.
fn bytes_read(client: &mut Client, days: &Days, report: Report) -> u64 {
    let keys = days.read_back(client).unwrap();
    let before = client.stat("bitmill_bytes_scanned");
    check(client, &keys, &Read::Report(report));
    let read = client.stat("bitmill_bytes_scanned") - before;
    wait_for_saving(client);
    read
}

/// Runs `test` with a way to ask for a union that the next request for it will have saved. What is
/// sent behind that request runs before the saving does.
fn about_to_save(test: impl Fn(&mut Client, &Days, &dyn Fn(&mut Client, &str))) {
    for flavor in Flavor::installed() {
        let (server, mut days) = (flavor.start("--bitmill.slice-us 1000000"), Days::new(0));
        let mut client = server.client();
        days.restore(&mut client);
        let asked = Cell::new(0);
        let ask_and_then = |client: &mut Client, next: &str| {
            // Each request differs, or its whole answer would be kept.
            let id = asked.replace(asked.get() + 1);
            let count = format!("BM.COUNT any(days)&~ids({id},{id}) {}", days.range());
            let replies = client.pipeline(&[&count, "INFO bitmill", next].map(split));
            assert!(!replies.iter().any(Reply::is_error), "{replies:?}");
            assert_eq!(replies[1].text().contains("running_saves:1"), id > 0);
        };
        ask_and_then(&mut client, "PING");
        test(&mut client, &days, &ask_and_then);
    }
}

#[test]
fn a_union_is_saved_after_the_reply() {
    about_to_save(|client, days, ask_and_then| {
        ask_and_then(client, "PING");
        wait_for_saving(client);
        assert_eq!(client.stat("bitmill_job_bytes"), 0);
        assert!(bytes_read(client, days, union(&days.schema)) < 2 * LEN);
    });
}

#[test]
fn a_saving_gives_up_when_one_of_its_keys_changes() {
    about_to_save(|client, days, ask_and_then| {
        ask_and_then(client, &format!("DEL {}", days.range().name(1)));
        wait_for_saving(client);
        assert!(client.stat("bitmill_cache_bytes") < LEN / 2);
        assert_eq!(client.stat("bitmill_job_bytes"), 0);
        check_all(client, days, &dashboard(&days.schema), "a saving was given up");
    });
}

#[test]
fn unions_that_pass_the_memory_for_jobs_are_saved_a_few_at_a_time() {
    with_a_warm_cache(&format!("--bitmill.job-bytes {}", 3 * LEN), |_, client, days| {
        days.schema.groups.iter_mut().for_each(|range| range.len = 30);
        client.setup("FLUSHALL; CONFIG SET bitmill.slice-us 20");
        days.restore(client);
        let mut read = 0;
        for id in 0..12 {
            client.ok(format!("SETBIT {} {id} 1", days.range().name(29)));
            client.ok(format!("SETBIT {} {id} 0", days.range().name(29)));
            read = bytes_read(client, days, union(&days.schema));
        }
        assert!(read < 3 * LEN, "{read} bytes");
    });
}

#[test]
fn unloading_ends_a_saving() {
    about_to_save(|client, _, ask_and_then| {
        ask_and_then(client, "MODULE UNLOAD bitmill");
        client.ok(split("MODULE LOAD").arg(module_path()));
        assert_eq!(
            (client.stat("bitmill_running_saves"), client.stat("bitmill_job_bytes")),
            (0, 0)
        );
    });
}

#[test]
fn a_write_to_today_or_a_window_that_moves_on_leaves_most_of_the_work_done() {
    with_a_warm_cache("", |_, client, days| {
        days.schema.groups.iter_mut().for_each(|range| range.len = 31);
        days.restore(client);
        let window = |skipped| {
            let groups = days.schema.groups.each_ref().map(|range| range.part(skipped, 30));
            Schema { groups, ..days.schema.clone() }
        };
        let daily = |schema: &Schema| series(schema, Expr::Name(Name::Group(0)));
        for report in [union, daily] {
            bytes_read(client, days, report(&window(0)));
            for id in [5000, 5001] {
                client.ok(format!("SETBIT {} {id} 1", days.range().name(29)));
                bytes_read(client, days, report(&window(0)));
            }
            client.ok(format!("SETBIT {} 5002 1", days.range().name(29)));
            let again = bytes_read(client, days, report(&window(0)));
            let moved = bytes_read(client, days, report(&window(1)));
            assert!(again < 30 * LEN / 10 && moved < 30 * LEN / 2, "{again} and {moved} bytes");
        }
        bytes_read(client, days, retention(&window(0)));
        client.ok(format!("SETBIT {} 5003 1", days.range().name(29)));
        for skipped in [0, 1] {
            let before = hits(client);
            bytes_read(client, days, retention(&window(skipped)));
            assert!(hits(client) > before);
        }
    });
}

#[test]
fn permissions_are_checked_though_the_answer_is_kept() {
    with_a_warm_cache("", |server, admin, days| {
        let names = days.range().names();
        admin.ok(format!("ACL SETUSER u on nopass +@all ~*..* ~{}", names.join(" ~")));
        let (mut user, reads) = (server.client(), dashboard(&days.schema));
        user.ok("AUTH u any");
        check_all(&mut user, days, &reads, "logging in");
        let but_one = [&names[..2], &names[3..]].concat().join(" ~");
        admin.ok(format!("ACL SETUSER u resetkeys ~*..* ~{but_one}"));
        reads.iter().for_each(|read| user.refuses(read.to_string(), "NOPERM"));
    });
}

#[test]
fn strict_ranges_and_limits_are_checked_though_the_answer_is_kept() {
    with_a_warm_cache("", |_, client, days| {
        let range = days.range().part(0, 10).to_string();
        (0..3).for_each(|_| drop(client.ok(format!("BM.COUNT OR {range}"))));
        client.refuses(format!("BM.COUNT OR {}", range.replace(']', "|strict]")), "is missing");
        client.ok("CONFIG SET bitmill.max-cells 5");
        client.refuses(format!("BM.{}", retention(&days.schema)), "bitmill.max-cells");
    });
}

#[test]
fn databases_share_no_results() {
    with_a_warm_cache("", |_, client, days| {
        for database in [1, 0, 1] {
            client.ok(format!("SELECT {database}"));
            days.restore(client);
            check_all(client, days, &dashboard(&days.schema), "changing the database");
        }
    });
}

#[test]
fn writes_made_while_reuse_was_off_are_not_missed() {
    with_a_warm_cache("", |_, client, days| {
        let reads = dashboard(&days.schema);
        client.ok("CONFIG SET bitmill.cache-bytes 0 bitmill.long-reads hold");
        let before = hits(client);
        check_all(client, days, &reads, "turning reuse off");
        assert_eq!((hits(client), client.stat("bitmill_cache_bytes")), (before, 0));
        days.fill(client, &days.range().name(2));
        client.ok("CONFIG SET bitmill.cache-bytes 256mb");
        check_all(client, days, &reads, "turning reuse on");
    });
}

#[test]
fn the_cache_keeps_to_its_size() {
    with_a_warm_cache("--bitmill.cache-bytes 500000", |_, client, days| {
        for _ in 0..20 {
            let reads = [
                days.schema.read(&mut days.rng),
                Read::Report(union(&days.schema.window(&mut days.rng))),
            ];
            check_all(client, days, &reads, "other reads");
            assert!((1..=500_000).contains(&client.stat("bitmill_cache_bytes")));
        }
    });
}

#[test]
fn the_cache_keeps_to_a_tenth_of_maxmemory() {
    with_a_warm_cache("--maxmemory-policy noeviction", |_, client, days| {
        assert!(client.stat("bitmill_cache_bytes") > 1000);
        client.ok("CONFIG SET maxmemory 10000");
        assert!(client.stat("bitmill_cache_bytes") <= 1000);
        check_all(client, days, &dashboard(&days.schema), "lowering maxmemory");
    });
}

#[test]
fn a_transaction_sees_its_own_writes_and_a_store_reads_the_keys_themselves() {
    with_a_warm_cache("", |_, client, days| {
        let count = format!("BM.{}", union(&days.schema));
        let write = format!("SETBIT {} 1000000 1", days.range().name(1));
        let replies = client.pipeline(&["MULTI", &count, &write, &count, "EXEC"].map(split));
        let counts: Vec<i64> = replies[4].numbers();
        assert_eq!(counts[1..], [0, counts[0] + 1]);

        let before = hits(client);
        assert_eq!(client.ok(count.replace("COUNT", "STORE out")), Reply::Integer(counts[2]));
        assert_eq!(hits(client), before);
    });
}

/// On Valkey, listening for some events makes these commands switch their client's database.
#[test]
fn watching_keys_does_not_disturb_move_and_copy() {
    with_a_warm_cache("", |_, client, _| {
        client.setup("SET moved 1; SET here 1; MOVE moved 1; COPY here copied DB 1");
        client.check("EXISTS here", 1);
        client.check("EXISTS moved copied", 0);
    });
}
