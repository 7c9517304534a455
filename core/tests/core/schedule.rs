//! Whatever their sizes, all jobs end, none is overtaken while it waits, and memory keeps its bound.

use bitmill_core::schedule::{Allotment, Ledger, Queue};
use fastrand::Rng;

use crate::for_seeds;

const BOUND: usize = 1000;

/// It behaves as a real job may: it grows, shares copies, gives way, and starts again when refused.
struct Simulated {
    arrival: usize,
    slices: u32,
    slices_left: u32,
    need: usize,
    /// How many more times it will ask for more.
    growths: u32,
    shared: Vec<Allotment>,
}

impl Simulated {
    fn new(arrival: usize, rng: &mut Rng) -> Self {
        let (most, slices) = (rng.choice([10, 300, BOUND, 2 * BOUND]).unwrap(), rng.u32(1..12));
        let (need, growths) = (rng.usize(..=most), rng.u32(..3));
        Self { arrival, slices, slices_left: slices, need, growths, shared: Vec::new() }
    }

    fn start_again(&mut self) {
        self.slices_left = self.slices;
        self.shared.clear();
    }
}

fn arrivals_of(queue: &Queue<Simulated>, running: bool) -> Vec<usize> {
    queue.iter().filter(|&(_, runs)| runs == running).map(|(job, _)| job.arrival).collect()
}

fn simulate(rng: &mut Rng) -> usize {
    let (ledger, mut queue) = (Ledger::default(), Queue::default());
    ledger.set_bound(BOUND);
    let (total, mut arrivals, mut ended, mut waits) = (rng.usize(1..300), 0.., 0, 0);
    let (mut submitted, pace) = (0, rng.u8(1..20));
    for turn in 0.. {
        assert!(turn < 200 * total, "some job never ends");
        while submitted < total && rng.u8(..=pace) == 0 {
            let (mut ticket, job) =
                (ledger.arrive(), Simulated::new(arrivals.next().unwrap(), rng));
            let had_line = !arrivals_of(&queue, false).is_empty();
            assert!(!(rng.bool() && ticket.reserve(job.need) && had_line), "it jumped the line");
            queue.put(ticket, job);
            submitted += 1;
        }
        if rng.u8(..40) == 0 {
            let (cancelled, before) = (rng.usize(..=submitted), queue.iter().count());
            queue.retain(|job| job.arrival != cancelled);
            ended += before - queue.iter().count();
        }

        let waiting = arrivals_of(&queue, false);
        let Some((mut ticket, mut job)) = queue.take() else {
            assert_eq!((queue.iter().count(), ledger.reserved()), (0, 0));
            if submitted == total {
                break;
            }
            continue;
        };
        assert!(waiting.is_sorted() && waiting.ends_with(&arrivals_of(&queue, false)), "overtaken");
        waits += waiting.len();

        if job.growths > 0 && rng.u8(..4) == 0 {
            (job.growths, job.need) = (job.growths - 1, job.need + rng.usize(..BOUND / 2));
        }
        if rng.u8(..60) == 0 && ticket.give_way() {
            job.arrival = arrivals.next().unwrap();
            job.start_again();
        } else if job.slices_left == job.slices && !ticket.reserve(job.need) {
            job.start_again();
        } else {
            job.shared.push(ticket.split(rng.usize(..=ticket.reserved() / 4)));
            job.shared.extend(ledger.allot(rng.usize(..50)));
            job.slices_left -= 1;
            if job.slices_left > 0 && job.growths > 0 && !ticket.reserve(ticket.reserved() + 20) {
                job.growths -= 1;
                job.start_again();
            }
        }
        let others = arrivals_of(&queue, true).len();
        assert!(ledger.reserved() <= BOUND || others + usize::from(ticket.is_running()) == 1);
        if job.slices_left == 0 {
            ended += 1;
        } else {
            queue.put(ticket, job);
        }
    }
    assert_eq!(ended, total);
    waits
}

#[test]
fn every_job_ends_in_its_turn_and_gives_its_memory_back() {
    let waits = std::cell::Cell::new(0);
    for_seeds(200, |rng| waits.update(|waits| waits + simulate(rng)));
    assert!(waits.get() > 10_000, "hardly any job had to wait");
}
