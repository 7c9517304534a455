//! All the steps of a range, and how many keys each has.

use jiff::civil::Weekday;

use super::step::{Calendar, DAY, Step};
use super::time::{Seconds, Zone};
use super::unit::Unit;

/// Steps of one length, both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    pub first: Step,
    pub last: Step,
    /// Whether a missing key is an error.
    pub strict: bool,
    /// Whether it is an error that all the keys are missing.
    pub some: bool,
    /// Whether a bound depends on the clock.
    pub is_relative: bool,
    /// Steps in between that the zone's clocks skip.
    skipped: u32,
    /// Steps that have two keys.
    doubled: u32,
    weeks: Option<NumberedWeeks>,
}

/// Weeks as `%U` and `%W` number them. The number changes at New Year, in the middle of a week,
/// so that week has a key for each of its two parts.
#[derive(Clone, Copy, Debug)]
struct NumberedWeeks {
    start: Weekday,
    /// The year, or a shorter unit that the keys' names show too.
    split_by: Unit,
    /// Whether the range starts in the second part of a split week.
    starts_late: bool,
    /// Whether the range ends in the first part of a split week.
    ends_early: bool,
}

impl NumberedWeeks {
    /// When the numbered week in which `step` starts begins, and when any second part of it does.
    fn parts(self, step: Step) -> (Seconds, Option<Seconds>) {
        let calendar = Calendar { week_start: self.start, ..step.calendar };
        let week = calendar.step_at(step.start(), Unit::Week);
        let split = calendar.step_at(week.end() - 1, self.split_by).start();
        (week.start(), (split > week.start()).then_some(split))
    }
}

/// How many steps from `first` to `last` the zone's clocks skip altogether.
pub(super) fn skipped_between(first: Step, last: Step) -> u64 {
    let (Calendar { zone, in_utc, .. }, stride) = (first.calendar, first.stride());
    if zone == Zone::UTC || in_utc || first.unit > Unit::Day || stride > DAY {
        return 0;
    }
    // No zone is a whole day away from UTC.
    let (start, end) = (first.start(), last.end());
    let within = |from: u64, to: u64| (to / stride).saturating_sub(from.div_ceil(stride));
    let jumps = zone.jumps(start - DAY..end + DAY);
    jumps.map(|jump| within(jump.from.max(start), jump.to.min(end))).sum()
}

impl Steps {
    /// `None` if the zone's clocks skip every step.
    #[inline]
    pub(super) fn new(first: Step, last: Step) -> Option<Self> {
        let skipped = skipped_between(first, last) as u32;
        let (strict, some, is_relative) = (false, false, false);
        let mut steps =
            Self { first, last, strict, some, is_relative, skipped, doubled: 0, weeks: None };
        if skipped > 0 {
            let mut existing = steps.iter();
            steps.first = existing.next()?;
            steps.last = existing.next_back().unwrap_or(steps.first);
            steps.skipped = skipped_between(steps.first, steps.last) as u32;
        }
        Some(steps)
    }

    /// Turns days or weeks into weeks whose keys are numbered by `%U` or `%W`.
    pub(super) fn into_numbered_weeks(self, start: Weekday, split_by: Unit) -> Self {
        let mut weeks = NumberedWeeks { start, split_by, starts_late: false, ends_early: false };
        let Self { mut first, mut last, .. } = self;
        let ((begins, first_split), (last_begins, last_split)) =
            (weeks.parts(first), weeks.parts(last));
        if first.unit == Unit::Day {
            weeks.starts_late = first_split.is_some_and(|split| first.start() >= split);
            weeks.ends_early = last_split.is_some_and(|split| last.start() < split);
            let calendar = Calendar { week_start: start, ..first.calendar };
            [first, last] = [begins, last_begins].map(|time| calendar.step_at(time, Unit::Week));
        }
        let (week, opening) = (Unit::Week.ticks(), first.calendar.step_at(begins, split_by));
        let turns = (1..).map(|count| opening.plus(count));
        let splits = turns
            .take_while(|turn| turn.position <= opening.reaching(last_begins + week - 1).position)
            .filter(|turn| (turn.start() - begins) % week != 0)
            .count() as u32;
        let doubled = splits - u32::from(weeks.starts_late) - u32::from(weeks.ends_early);
        Self { first, last, skipped: 0, doubled, weeks: Some(weeks), ..self }
    }

    /// The number of keys.
    pub fn count(self) -> u128 {
        self.step_count() + u128::from(self.doubled)
    }

    pub fn step_count(self) -> u128 {
        u128::from(self.last_index() - u64::from(self.skipped)) + 1
    }

    fn last_index(self) -> u64 {
        (self.last.position - self.first.position) / self.first.stride()
    }

    /// Whether some step has two keys, which count as their union.
    pub fn has_split_step(self) -> bool {
        self.doubled > 0
    }

    /// Whether the range holds only one of the two keys of `step`.
    pub fn halves(self, step: Step) -> bool {
        self.weeks.is_some_and(|weeks| {
            (weeks.starts_late && step == self.first) || (weeks.ends_early && step == self.last)
        })
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Step> + use<> {
        let all = (0..=self.last_index()).map(move |index| self.first.plus(index));
        all.filter(move |step| self.skipped == 0 || !step.instants().is_empty())
    }

    /// How many keys `step` has: one, or two for a split week.
    pub fn keys_of(self, step: Step) -> usize {
        if self.has_split_step() { self.times_of(step).count() } else { 1 }
    }

    /// The time that names each key of a step of time.
    pub(super) fn times_of(self, step: Step) -> impl Iterator<Item = Seconds> {
        let times = match self.weeks.map(|weeks| (weeks, weeks.parts(step))) {
            Some((weeks, (start, Some(split)))) => [
                (!weeks.starts_late || step != self.first).then_some(start),
                (!weeks.ends_early || step != self.last).then_some(split),
            ],
            _ => [Some(step.start()), None],
        };
        times.into_iter().flatten()
    }
}
