//! The one account of the memory that jobs hold.

use std::cell::Cell;
use std::rc::Rc;

/// The most jobs that run at once. More would only make each one slower.
const PLACES: usize = 64;

/// A handle: its clones share one account.
#[derive(Clone, Default)]
pub struct Ledger(Rc<Balances>);

#[derive(Default)]
struct Balances {
    bound: Cell<usize>,
    reserved: Cell<usize>,
    running: Cell<usize>,
    waiting: Cell<usize>,
    arrivals: Cell<u64>,
}

/// A job's claim to run. Dropping it gives back all that the job had.
pub struct Ticket {
    ledger: Ledger,
    pub(super) arrival: u64,
    standing: Standing,
}

#[derive(Clone, Copy)]
enum Standing {
    Arriving,
    Waiting { need: usize },
    Running { reserved: usize },
}

/// Memory that outlasts any one job, because several use it. Dropping it gives that back.
pub struct Allotment {
    ledger: Ledger,
    bytes: usize,
}

impl Ledger {
    pub fn bound(&self) -> usize {
        self.0.bound.get()
    }

    /// Jobs that are running keep their memory, even if it is now past the bound.
    pub fn set_bound(&self, bytes: usize) {
        self.0.bound.set(bytes);
    }

    pub fn reserved(&self) -> usize {
        self.0.reserved.get()
    }

    pub fn arrive(&self) -> Ticket {
        let arrival = self.0.arrivals.replace(self.0.arrivals.get() + 1);
        Ticket { ledger: self.clone(), arrival, standing: Standing::Arriving }
    }

    /// Memory that a running job would like and can do without, if it is free now.
    pub fn allot(&self, bytes: usize) -> Option<Allotment> {
        self.has_room_for(bytes).then(|| self.allot_regardless(bytes))
    }

    fn allot_regardless(&self, bytes: usize) -> Allotment {
        self.0.reserved.update(|reserved| reserved + bytes);
        Allotment { ledger: self.clone(), bytes }
    }

    fn has_room_for(&self, bytes: usize) -> bool {
        self.reserved().saturating_add(bytes) <= self.bound()
    }

    /// A job that needs more than the bound may still run, but only alone. Refusing it would save
    /// nothing, since it takes the same memory when it runs without slices.
    fn has_place_for(&self, bytes: usize) -> bool {
        let running = self.0.running.get();
        running == 0 || (running < PLACES && self.has_room_for(bytes))
    }
}

impl Ticket {
    pub fn is_running(&self) -> bool {
        matches!(self.standing, Standing::Running { .. })
    }

    pub fn reserved(&self) -> usize {
        if let Standing::Running { reserved } = self.standing { reserved } else { 0 }
    }

    /// Makes the job's reservation `bytes` in all, and tells whether it could. If not, the job has
    /// none, must free its memory, and waits for that many.
    #[must_use]
    pub fn reserve(&mut self, bytes: usize) -> bool {
        let (was_running, shrinks) = (self.is_running(), bytes <= self.reserved());
        self.stand(Standing::Arriving);
        let is_next = was_running || self.ledger.0.waiting.get() == 0;
        let is_granted = (was_running && shrinks) || (is_next && self.ledger.has_place_for(bytes));
        self.stand(match is_granted {
            true => Standing::Running { reserved: bytes },
            false => Standing::Waiting { need: bytes },
        });
        is_granted
    }

    /// Hands `bytes` of the reservation over to something that other jobs may share.
    pub fn split(&mut self, bytes: usize) -> Allotment {
        let reserved = self.reserved().checked_sub(bytes).expect("the bytes are reserved");
        self.stand(Standing::Running { reserved });
        self.ledger.allot_regardless(bytes)
    }

    /// For a job that cannot go on for now. If others wait, it goes to the back of their line, and
    /// must free its memory. Tells whether it did.
    #[must_use]
    pub fn give_way(&mut self) -> bool {
        let is_in_the_way = self.ledger.0.waiting.get() > 0;
        if is_in_the_way {
            *self = self.ledger.arrive();
            self.stand(Standing::Waiting { need: 0 });
        }
        is_in_the_way
    }

    /// Tells whether the job runs. One that has asked for nothing yet starts with no memory.
    pub(super) fn line_up(&mut self) -> bool {
        if matches!(self.standing, Standing::Arriving) {
            self.reserve(0)
        } else {
            self.is_running()
        }
    }

    /// Lets the first waiting job in, if its memory is free.
    pub(super) fn admit(&mut self) -> bool {
        if let Standing::Waiting { need } = self.standing
            && self.ledger.has_place_for(need)
        {
            self.stand(Standing::Running { reserved: need });
        }
        self.is_running()
    }

    /// The only way to change the standing, so that the totals always follow it.
    fn stand(&mut self, standing: Standing) {
        let entries = |standing| match standing {
            Standing::Arriving => [0, 0, 0],
            Standing::Waiting { .. } => [1, 0, 0],
            Standing::Running { reserved } => [0, 1, reserved],
        };
        let (old, new) = (entries(self.standing), entries(standing));
        let Balances { waiting, running, reserved, .. } = &*self.ledger.0;
        for (at, total) in [waiting, running, reserved].into_iter().enumerate() {
            total.update(|total| total - old[at] + new[at]);
        }
        self.standing = standing;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.stand(Standing::Arriving);
    }
}

impl Drop for Allotment {
    fn drop(&mut self) {
        self.ledger.0.reserved.update(|reserved| reserved - self.bytes);
    }
}
