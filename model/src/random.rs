//! Random keys, and random requests about them.

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::date;

use crate::calendar::{By, Keys, Range, Unit};
use crate::fields::FieldType;
use crate::formula::{Expr, Name, Query};
use crate::keyspace::{Bitmap, Keyspace};
use crate::numbers::Numbers;
use crate::read::{Page, Read};
use crate::reports::{
    Funnel, Histogram, Report, Retention, Returning, Segments, Series, Split, Values,
};
use crate::runs::Order;
use crate::scope::Scope;
use crate::sets::Shape;

/// Three single keys, and three ranges over the same steps.
#[derive(Clone, Debug)]
pub struct Schema {
    pub singles: [String; 3],
    pub groups: [Range; 3],
    pub shape: Shape,
    /// If it is set, only the first single key and the first range are bitmaps. The others are
    /// number keys with these decimals, and reads use measures too.
    pub decimals: Option<u32>,
}

/// How the groups of a formula may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Still,
    ByKey,
    /// As with `BY`, under which a group's packed fields cannot be read.
    ByPeriod,
}

const COMPARISONS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];

pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// A percentile, in thousandths.
pub(crate) fn random_share(rng: &mut Rng) -> u32 {
    if rng.bool() { pick(rng, &[0, 1, 500, 999, 1000]) } else { rng.u32(..1000) }
}

fn random_order(rng: &mut Rng) -> Order {
    Order { is_strict: rng.bool(), window: rng.bool().then(|| rng.usize(..9)) }
}

/// One of the `groups` as the operand of a function: whole, or its steps up to the current one.
pub(crate) fn random_group(rng: &mut Rng, groups: std::ops::Range<usize>, motion: Motion) -> Expr {
    match rng.u8(..if motion == Motion::Still { 1 } else { 4 }) {
        0 => Expr::Name(Name::Group(rng.usize(groups))),
        1 => Expr::Before(rng.usize(groups)),
        _ => Expr::Last(rng.usize(1..6), rng.usize(groups)),
    }
}

pub(crate) fn random_type(rng: &mut Rng, widths: &[u64]) -> FieldType {
    let width = pick(rng, widths);
    FieldType { is_signed: width == 64 || rng.u8(..3) == 0, width }
}

impl Schema {
    /// Each key's name starts with `prefix`. The ranges have `len` steps of `unit`, and start just
    /// before a leap day, the end of a month, of a quarter, or of a year with 53 weeks.
    pub fn new(rng: &mut Rng, prefix: &str, unit: Unit, len: usize, shape: Shape) -> Self {
        let starts = [date(2024, 2, 22), date(2023, 2, 25), date(2024, 3, 25), date(2020, 12, 26)];
        let first =
            (pick(rng, &starts) + rng.i64(0..7).days()).at(pick(rng, &[0, 17, 23]), 0, 0, 0);
        let range = |name| Range { prefix: format!("{prefix}{name}:"), unit, first, len };
        Self {
            singles: ["a", "b", "c"].map(|name| format!("{prefix}{name}")),
            groups: ["seen", "cart", "paid"].map(range),
            shape,
            decimals: None,
        }
    }

    #[must_use]
    pub fn with_numbers(self, rng: &mut Rng) -> Self {
        Self { decimals: Some(pick(rng, &[0, 0, 2, 9])), ..self }
    }

    /// Any unit, and a size that the model can answer reports about in a few milliseconds.
    pub fn random(rng: &mut Rng) -> Self {
        let shape = Shape {
            bulk: pick(rng, &[10, 60, 300, 1200]),
            reach: pick(rng, &[0, 131_000, 3_000_000, 3_000_000, u64::MAX]),
        };
        let unit = pick(rng, &[Unit::Hour, Unit::Day, Unit::Day, Unit::Day, Unit::Month]);
        let len = rng.usize(1..=if shape.bulk > 100 || shape.reach >> 32 > 0 { 12 } else { 34 });
        Self::new(rng, "", unit, len, shape)
    }

    pub fn names(&self) -> Vec<String> {
        self.groups.iter().flat_map(Range::names).chain(self.singles.clone()).collect()
    }

    pub fn keyspace(&self, rng: &mut Rng) -> Keyspace {
        let with_value = |name: String| Some((name.clone(), self.value(rng, &name)?));
        Keyspace(self.names().into_iter().filter_map(with_value).collect())
    }

    /// A value of the kind that belongs under `name`, or none.
    pub fn value(&self, rng: &mut Rng, name: &str) -> Option<Bitmap> {
        let is_first = name == self.singles[0] || name.starts_with(&self.groups[0].prefix);
        let Some(decimals) = self.decimals.filter(|_| !is_first) else {
            return self.shape.bitmap(rng);
        };
        let ids = self.shape.set(rng, true);
        Bitmap::of_numbers(Numbers::random(rng, &ids, decimals))
    }

    /// Those of `all` that are sure to be bitmaps, and so may be read as packed fields.
    fn bitmaps<'s, T>(&self, all: &'s [T; 3]) -> &'s [T] {
        &all[..if self.decimals.is_some() { 1 } else { 3 }]
    }

    /// The same keys, but for a few at either end of the ranges.
    #[must_use]
    pub fn window(&self, rng: &mut Rng) -> Self {
        let len = self.groups[0].len;
        let (skipped, cut) = (rng.usize(..=len / 4), rng.usize(..=len / 4));
        let groups = self.groups.each_ref().map(|range| range.part(skipped, len - skipped - cut));
        Self { groups, ..self.clone() }
    }

    /// A single key or a range.
    pub fn keys(&self, rng: &mut Rng) -> Keys {
        match rng.u8(..3) {
            0 => Keys::One(pick(rng, &self.singles)),
            _ => Keys::Range(pick(rng, &self.groups)),
        }
    }

    fn several_keys(&self, rng: &mut Rng) -> Vec<Keys> {
        (0..rng.u8(1..4)).map(|_| self.keys(rng)).collect()
    }

    pub(crate) fn expr(&self, rng: &mut Rng, depth: u8, motion: Motion) -> Expr {
        let deeper = |rng: &mut Rng| self.expr(rng, depth - 1, motion);
        let (index, moves) = (rng.usize(..3), motion != Motion::Still);
        if self.decimals.is_some() && rng.u8(..3) == 0 {
            let (is_whole, comparison) = (rng.u8(..3) == 0, pick(rng, &COMPARISONS));
            let measure = self.measure(rng, depth, motion, is_whole);
            return Expr::Compare(measure.into(), comparison, self.constant(rng, is_whole));
        }
        match rng.u8(..if depth == 0 { 7 } else { 18 }) {
            0 if moves => Expr::Prev(pick(rng, &[1, 1, 2, 5]), index),
            1..3 if moves => Expr::Name(Name::Group(index)),
            3 => Expr::InOrder(
                random_order(rng),
                (0..rng.u8(2..5)).map(|_| rng.usize(..3)).collect(),
            ),
            0..5 => Expr::Name(Name::Single(index)),
            5 => {
                let of_group = motion == Motion::ByKey && rng.bool();
                let index = index % self.bitmaps(&self.singles).len();
                let name = if of_group { Name::Group(index) } else { Name::Single(index) };
                let comparison = pick(rng, &COMPARISONS);
                Expr::Field(random_type(rng, &[1, 2, 3, 8]), name, comparison, rng.i128(-1..3))
            }
            6 => {
                let (first, more) = (self.shape.id(rng, true), pick(rng, &[0, 9, 600, 70_000]));
                Expr::Ids(first, first.saturating_add(more.min(self.shape.bulk * 8)))
            }
            7..9 => Expr::Not(deeper(rng).into()),
            9..13 => Expr::Binary(
                pick(rng, &['&', '&', '|', '^']),
                deeper(rng).into(),
                deeper(rng).into(),
            ),
            _ => self.call(rng, depth, motion),
        }
    }

    fn call(&self, rng: &mut Rng, depth: u8, motion: Motion) -> Expr {
        let group = |rng: &mut Rng| random_group(rng, 0..3, motion);
        let function = pick(rng, &["any", "all", "odd", "atleast", "exactly", "between", "streak"]);
        let low = rng.usize(..4);
        let numbers = match function {
            "streak" => return Expr::Call(function, vec![low + 1], vec![group(rng)]),
            "atleast" | "exactly" => vec![low],
            "between" => vec![low, low + rng.usize(..4)],
            _ => Vec::new(),
        };
        let operands = (0..rng.u8(1..4))
            .map(|_| if rng.bool() { group(rng) } else { self.expr(rng, depth - 1, motion) });
        Expr::Call(function, numbers, operands.collect())
    }

    pub fn query_of(&self, expr: Expr) -> Query {
        Query { expr, singles: self.singles.clone(), groups: self.groups.clone() }
    }

    /// It may have no bounds. Unless it is still, some group is sure to move.
    pub fn any_query(&self, rng: &mut Rng, motion: Motion) -> Query {
        if motion == Motion::Still {
            return self.query_of(self.expr(rng, 3, motion));
        }
        let (left, right) = (self.expr(rng, 2, motion), Expr::Name(Name::Group(rng.usize(..3))));
        self.query_of(Expr::Binary(pick(rng, &['&', '^']), left.into(), right.into()))
    }

    /// A formula that has bounds.
    pub fn query(&self, rng: &mut Rng, motion: Motion) -> Query {
        loop {
            let (query, no_keys) = (self.any_query(rng, motion), Keyspace::default());
            let bound = query.bind(&no_keys, By::default());
            if (query.expr.warm_up()..bound.periods.len()).all(|at| bound.ids_at(at).is_some()) {
                return query;
            }
        }
    }

    pub(crate) fn by(&self, rng: &mut Rng) -> By {
        let coarser: Vec<_> =
            Unit::ALL.into_iter().filter(|&by| by >= self.groups[0].unit).collect();
        // Twice the chance of a unit of which the range holds several.
        let unit = if rng.bool() { pick(rng, &coarser) } else { coarser[1] };
        if rng.bool() { By { unit: Some(unit), whole: rng.bool() } } else { By::default() }
    }

    pub(crate) fn scope(&self, rng: &mut Rng, takes_where: bool) -> Scope {
        match rng.u8(..4) {
            0 if takes_where => Scope::Where(pick(rng, &self.singles)),
            1 => Scope::Filter(self.query_of(self.expr(rng, 2, Motion::Still)).into()),
            _ => Scope::Everyone,
        }
    }

    pub fn series(&self, rng: &mut Rng) -> Series {
        let by = self.by(rng);
        let motion = if by.unit.is_some() { Motion::ByPeriod } else { Motion::ByKey };
        Series { by, scope: self.scope(rng, false), query: self.query(rng, motion) }
    }

    pub fn retention(&self, rng: &mut Rng) -> Retention {
        let mut range = || {
            let whole = pick(rng, &self.groups);
            whole.part(0, if rng.bool() { whole.len } else { rng.usize(1..=whole.len) })
        };
        let modes = [Returning::Exact, Returning::Within, Returning::Onward];
        let (cohorts, returns) = (range(), range());
        let has_numbers = self.decimals.is_some() && returns.prefix != self.groups[0].prefix;
        Retention {
            cohorts,
            returns,
            sums: has_numbers && rng.bool(),
            at_least: (self.decimals.is_some() && rng.bool())
                .then(|| self.constant(rng, !has_numbers)),
            periods: rng.bool().then(|| rng.usize(..20)),
            by: self.by(rng),
            returning: modes.get(rng.usize(..4)).copied(),
            first_only: rng.bool(),
            scope: self.scope(rng, true),
        }
    }

    pub fn funnel(&self, rng: &mut Rng) -> Funnel {
        let scope = self.scope(rng, true);
        if rng.u8(..4) == 0 {
            let steps = self.several_keys(rng);
            return Funnel { order: None, without: None, times: false, scope, steps };
        }
        let mut steps: Vec<_> = (0..rng.u8(1..5)).map(|_| pick(rng, &self.groups)).collect();
        if steps.len() > 1 && rng.bool() {
            steps[0].len = rng.usize(1..=steps[0].len);
        }
        let without = Range { prefix: self.groups[2].prefix.clone(), ..self.groups[0].clone() };
        Funnel {
            order: Some(random_order(rng)),
            without: (rng.u8(..3) == 0).then_some(without),
            times: rng.bool(),
            scope,
            steps: steps.into_iter().map(Keys::Range).collect(),
        }
    }

    pub fn histogram(&self, rng: &mut Rng) -> Histogram {
        Histogram { scope: self.scope(rng, true), keys: self.several_keys(rng) }
    }

    /// The fields of one key, of one of these widths.
    pub fn values(&self, rng: &mut Rng, widths: &[u64]) -> Values {
        Values {
            kind: random_type(rng, widths),
            keys: Keys::One(pick(rng, self.bitmaps(&self.singles))),
            query: rng.bool().then(|| self.query(rng, Motion::Still)),
        }
    }

    /// The fields of one key, or of each key of a range.
    pub fn field_stats(&self, rng: &mut Rng) -> Values {
        let mut values = self.values(rng, &[1, 2, 3, 4, 8, 13, 16, 32, 64]);
        if rng.bool() {
            values.keys = Keys::Range(pick(rng, self.bitmaps(&self.groups)));
            if rng.bool() {
                values.query = Some(self.query(rng, Motion::ByKey));
            }
        }
        values
    }

    pub fn percentiles(&self, rng: &mut Rng) -> Read {
        let values = self.values(rng, &[1, 3, 4, 8, 12, 16, 17, 24, 32, 47, 63, 64]);
        Read::Percentiles(values, (0..4).map(|_| random_share(rng)).collect())
    }

    pub fn report(&self, rng: &mut Rng) -> Report {
        match rng.u8(..if self.decimals.is_some() { 12 } else { 6 }) {
            6..8 => Report::Measured(self.number_stats(rng)),
            8..10 => Report::Measured(self.number_series(rng)),
            10..12 => Report::Measured(self.number_top(rng)),
            0 => Report::Count(self.query(rng, Motion::Still)),
            1 => Report::Series(self.series(rng)),
            2 => Report::Retention(self.retention(rng)),
            3 => Report::Funnel(self.funnel(rng)),
            4 => Report::Histogram(self.histogram(rng)),
            _ => Report::FieldStats(self.field_stats(rng)),
        }
    }

    pub fn split(&self, rng: &mut Rng) -> Split {
        let few = Keys::Range(pick(rng, &self.groups).part(0, rng.usize(1..5)));
        // The model runs the whole report once for each value.
        let is_small = self.shape.bulk <= 10 && self.groups[0].len <= 12;
        let widths = if is_small { &[2, 3, 4, 8, 11, 16][..] } else { &[1, 2] };
        let segments = match rng.u8(..5) {
            0 => Segments::Keys(vec![few]),
            1 => Segments::Keys(self.singles.clone().map(Keys::One)[rng.usize(..3)..].into()),
            2 => Segments::Keys(vec![Keys::One(pick(rng, &self.singles)), few]),
            _ => Segments::Field(pick(rng, self.bitmaps(&self.singles)), random_type(rng, widths)),
        };
        Split { segments, top: rng.bool().then(|| rng.usize(1..5)), report: self.report(rng) }
    }

    pub fn page(&self, rng: &mut Rng) -> Page {
        let after = rng.bool().then(|| self.shape.id(rng, true));
        Page { after, limit: pick(rng, &[1, 7, 1000, 100_000]), descending: rng.bool() }
    }

    /// Any read, and most often a report.
    pub fn read(&self, rng: &mut Rng) -> Read {
        match rng.u8(..20) {
            0..2 => Read::Members(self.page(rng), self.query(rng, Motion::Still)),
            2 => Read::Check(self.shape.id(rng, true), self.query(rng, Motion::Still)),
            3 => Read::Compare(self.keys(rng), self.keys(rng)),
            4 => Read::BitCount(self.keys(rng)),
            5 => Read::FieldCounts(self.values(rng, &[1, 2, 3, 4, 8, 11, 16])),
            6 => self.percentiles(rng),
            7..9 => Read::Split(self.split(rng)),
            _ => Read::Report(self.report(rng)),
        }
    }
}
