//! Every way of changing a key, in the middle of a read and of a write, in each mode, on a primary
//! and on a replica.

use bitmill_harness::{Flavor, Line, Reply, Server};
use bitmill_model::{Keyspace, Set};
use fastrand::Rng;

use super::stage::{OPTIONS, OUT, Stage, THREADED};
use crate::changes::{WAYS, apply};
use crate::model::agrees;
use crate::on_all_servers_at_once;

/// What becomes of a job whose keys are written.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Snapshot,
    Live,
    Hold,
}

#[derive(Clone, Copy, Debug)]
struct Trial {
    way: &'static str,
    mode: Mode,
    /// Whether the days were written just before, so that a job starts by copying them.
    is_hot: bool,
}

/// The days before a change and after it, when they may no longer all be bitmaps.
struct Change {
    before: Keyspace,
    after: Option<Keyspace>,
}

/// The trials for one server: all of them, or else a share of the ways that differs by `seed`.
/// Three servers between them try every way.
fn trials(flavor: Flavor, seed: u64, is_long: bool) -> Vec<Trial> {
    let (mut rng, mut ways) = (Rng::with_seed(seed), WAYS.to_vec());
    rng.shuffle(&mut ways);
    let variants = [Mode::Snapshot, Mode::Live, Mode::Hold]
        .map(|mode| [false, true].map(|is_hot| (mode, is_hot)))
        .concat();
    let trial = |way, &(mode, is_hot): &(Mode, bool)| Trial { way, mode, is_hot };
    if is_long {
        return variants
            .iter()
            .flat_map(|it| WAYS.iter().map(move |&way| trial(way, it)))
            .collect();
    }
    // Only the default mode must notice every change, so it gets the most trials.
    let weighted = [0, 1, 0, 2, 0, 1, 3, 0, 4].map(|index| variants[index]);
    let share = ways.into_iter().skip(flavor as usize).step_by(3);
    share.zip(weighted.iter().cycle()).map(|(way, variant)| trial(way, variant)).collect()
}

impl Trial {
    /// Gives `interrupt` each stage of the way, and the days as they are before it.
    fn run(self, stage: &mut Stage, mut interrupt: impl FnMut(&mut Stage, &[Line], Keyspace)) {
        println!("{:?}: {self:?}", stage.server.flavor);
        stage.client.ok(format!("CONFIG SET bitmill.long-reads {:?}", self.mode));
        stage.restore();
        for commands in stage.write(|days, client| days.stages(client, self.way)) {
            let Some(before) = stage.days.read_back(&mut stage.client) else {
                stage.write(|_, client| apply(client, &commands));
                continue;
            };
            stage.restore_ballast();
            self.prepare(stage);
            interrupt(stage, &commands, before);
        }
        // A primary that reloads its keys does not tell its replicas.
        if self.way.contains("RELOAD") {
            stage.write(|_, client| client.ok("FLUSHALL"));
        }
    }

    /// Has the module watch the days, and makes them hot if need be.
    fn prepare(self, stage: &mut Stage) {
        stage.forget_writes();
        // The second request that wants a union saves it: either one of these, or the job.
        for id in 0..stage.days.rng.u8(1..=2) {
            stage.client.ok(format!("BM.COUNT any(a)&~ids({id},{id}) {}", stage.days.range()));
        }
        stage.write(|days, client| {
            for day in days.range().names().into_iter().filter(|_| self.is_hot) {
                client.pipeline(&[
                    format!("RENAME {day} away").into(),
                    format!("RENAME away {day}").into(),
                ]);
            }
        });
    }

    /// Runs `request` with `commands` in its middle, or right behind it if it holds the server.
    fn race(
        self,
        stage: &mut Stage,
        request: &Line,
        commands: &[Line],
        before: Keyspace,
    ) -> (Reply, Change) {
        let mut client = stage.server.client();
        let was_running = stage.race(&mut client, request, commands, true);
        assert_eq!(was_running, self.mode != Mode::Hold, "{self:?}");
        let reply = client.receive();
        (reply, Change { before, after: stage.days.read_back(&mut stage.client) })
    }
}

fn interrupt_reads(stage: &mut Stage, trials: Vec<Trial>) {
    for trial in trials {
        trial.run(stage, |stage, commands, before| {
            // Only a count uses the threads and is cached, but a live read must be judged by id.
            let is_count = trial.mode != Mode::Live;
            let command = if is_count { "COUNT" } else { "MEMBERS" };
            let read = Line::from(format!("BM.{command} {}", stage.slow_union()));
            let union = |days: &Keyspace, stage: &Stage| days.union(&stage.days.range().names());
            let (reply, Change { before, after }) = trial.race(stage, &read, commands, before);
            let is_of = |reply: &Reply, days: Option<&Keyspace>| match days {
                Some(days) if is_count => reply == &Reply::Integer(union(days, stage).len() as i64),
                Some(days) => agrees(reply, &stage.answer_on(days)),
                None => reply.is_error_about("WRONGTYPE"),
            };
            let is_between = || {
                let union = |days: &Keyspace| union(days, stage);
                let (old, new) = (union(&before), after.as_ref().map(union).unwrap_or_default());
                let ids: Set = reply.items()[1].numbers().into_iter().collect();
                ids.is_superset(&(&old & &new)) && ids.is_subset(&(&old | &new))
            };
            let is_right = is_of(&reply, Some(&before))
                || (trial.mode != Mode::Hold && is_of(&reply, after.as_ref()))
                || (trial.mode == Mode::Live && !reply.is_error() && is_between());
            assert!(is_right, "{trial:?} gave {reply}");
            let again = stage.server.client().run(read);
            assert!(is_of(&again, after.as_ref()), "{trial:?} left {again} in the cache");
        });
    }
    assert!(stage.stat("threaded_scans") > 0 && stage.stat("cache_hits") > 0);
    assert!(stage.stat("restarted_reads") > 0, "no read noticed a change");
}

fn interrupt_writes(stage: &mut Stage, replica: &Server, trials: Vec<Trial>) {
    for (trial, options) in trials
        .into_iter()
        .zip(["", "SNAPSHOT", "SPARSE", "SNAPSHOT SPARSE", "PLAIN"].iter().cycle())
    {
        trial.run(stage, |stage, commands, before| {
            stage.client.ok(format!("DEL {OUT}"));
            let store = stage.slow_store(options);
            let (reply, Change { before, after }) = trial.race(stage, &store, commands, before);
            let (read, on_before) = (format!("BM.MEMBERS OR {OUT}"), stage.answer_on(&before));
            let stored = stage.client.ok(&read);
            if trial.mode == Mode::Hold {
                // The change came after, and may have taken the result with the whole database.
                assert_eq!(
                    reply.number::<usize>(),
                    before.union(&stage.days.range().names()).len()
                );
            } else if options.contains("SNAPSHOT") && agrees(&stored, &on_before) {
                stage.assert_stored(&reply, &before);
            } else if let Some(after) = after {
                stage.assert_stored(&reply, &after);
            } else {
                assert!(reply.is_error_about("WRONGTYPE"), "{trial:?} gave {reply}");
                stage.assert_nothing_stored();
            }
            if !trial.way.contains("RELOAD") {
                replica.catch_up_with(stage.server);
                replica.client().check(read, stored);
            }
        });
    }
    assert!(stage.stat("restarted_writes") > 0, "no write noticed a change");
}

fn reads_on_a_primary(is_long: bool) {
    on_all_servers_at_once(|flavor| {
        interrupt_reads(&mut Stage::on(&flavor.start(THREADED)), trials(flavor, 1, is_long));
    });
}

fn reads_on_a_replica(is_long: bool) {
    on_all_servers_at_once(|flavor| {
        let primary = flavor.start(THREADED);
        let replica = primary.replica(THREADED);
        interrupt_reads(&mut Stage::on_replica(&replica, &primary), trials(flavor, 2, is_long));
    });
}

fn writes(is_long: bool) {
    on_all_servers_at_once(|flavor| {
        let primary = flavor.start(THREADED);
        let replica = primary.replica(OPTIONS);
        interrupt_writes(&mut Stage::on(&primary), &replica, trials(flavor, 3, is_long));
    });
}

#[test]
fn in_the_middle_of_a_read() {
    reads_on_a_primary(false);
}

#[test]
fn in_the_middle_of_a_read_on_a_replica() {
    reads_on_a_replica(false);
}

#[test]
fn in_the_middle_of_a_write() {
    writes(false);
}

#[test]
fn long_every_way_in_every_mode() {
    reads_on_a_primary(true);
    reads_on_a_replica(true);
    writes(true);
}
