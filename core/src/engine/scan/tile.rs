//! One step of a scan: some ids, and what each source holds for them.

use std::cell::{Cell, RefCell};

use super::meter::Meter;
use super::reader::Reader;
use super::union;
use crate::engine::ops::{Algebra, Bits, Dense, Values};
use crate::engine::plan::{Operands, Plan};
use crate::kernels::LINE;
use crate::{Damage, Span, cost};

/// Which id each position of a tile stands for.
#[derive(Clone, Copy)]
pub enum Ids<'t> {
    /// Consecutive ids from `first`, of which those in `wanted` are part of the scan.
    Window { first: u64, wanted: Span },
    /// Scattered ids, gathered side by side so that they too are handled a vector at a time.
    Gathered(&'t [u64]),
}

#[derive(Clone, Copy)]
pub struct Tile<'t, 'a> {
    pub algebra: Algebra<'a>,
    pub ids: Ids<'t>,
    /// The tile's ids, and all that the scan has skipped since the tile before.
    pub covers: Span,
    /// Whether the skipped ids can change the result. If so, they are in none of the sources.
    pub skipped_ids_matter: bool,
    /// Whether this is the [stand-in](Tile::stand_in) for the skipped ids.
    pub(super) is_stand_in: bool,
    /// Whether the first output is made by the shortcut of [`union`].
    pub(super) is_union: bool,
    pub(super) outputs: &'t [Plan],
    pub(super) readers: &'t RefCell<Vec<Reader<'a>>>,
    pub(super) meter: &'t Meter,
    /// A damaged source reads as empty, and the scan fails after the tile.
    pub(super) fault: &'t Cell<Option<(usize, Damage)>>,
}

impl<'a> Tile<'_, 'a> {
    /// Evaluates one of the program's outputs. A sink may ask for each only once.
    #[inline]
    pub fn output(&self, index: usize) -> Bits<'a> {
        let is_union = self.is_union && index == 0 && !self.is_stand_in;
        let (Ids::Window { first, .. }, true) = (self.ids, is_union) else {
            return self.outputs[index].evaluate(self);
        };
        let bits = union::of_all(&mut self.readers.borrow_mut(), first, self.algebra);
        bits.inspect_err(|&fault| self.fault.set(Some(fault))).unwrap_or(Bits::Empty)
    }

    /// The outputs as the operands of a further computation.
    pub fn outputs(&self) -> impl Operands<'a> {
        Outputs(self)
    }

    /// The members and numbers of an output that is a measure. A sink may call either this or
    /// [`Tile::output`] for an output, and only once.
    pub fn measure(&self, output: usize) -> Values<'a> {
        self.outputs[output].values(self)
    }

    /// The same as [`Tile::measure`], but an id that is no member may be given as one with 0.
    pub fn measure_or_zeros(&self, output: usize) -> Values<'a> {
        self.outputs[output].values_or_zeros(self)
    }

    /// The id that a wanted position stands for.
    #[inline]
    pub fn id_at(&self, position: u64) -> u64 {
        match self.ids {
            Ids::Window { first, .. } => first + position,
            Ids::Gathered(ids) => ids[position as usize],
        }
    }

    /// The packed fields of each position, for an output that was lowered as fields.
    pub fn fields(&self, output: usize) -> Dense<'a> {
        let none = Dense::Borrowed(&[]);
        let (&Plan::Source(source), false) = (&self.outputs[output], self.is_stand_in) else {
            return none;
        };
        let reader = &mut self.readers.borrow_mut()[source];
        let fields = match self.ids {
            Ids::Window { first, .. } => reader.window_fields(first / 8, self.algebra),
            Ids::Gathered(ids) => reader.gathered_fields(ids, self.algebra),
        };
        fields.inspect_err(|&damage| self.fault.set(Some((source, damage)))).unwrap_or(none)
    }

    /// A tile whose one position is in no source, and so behaves as each skipped id does.
    pub fn stand_in(&self) -> Option<Self> {
        let algebra = Algebra { len: LINE, ..self.algebra };
        let is_needed = self.skipped_ids_matter && self.skipped_up_to(u64::MAX) > 0;
        is_needed.then_some(Self { algebra, is_stand_in: true, ..*self })
    }

    /// The positions that stand for ids of the scan.
    pub fn wanted(&self) -> Bits<'a> {
        self.wanted_up_to(u64::MAX)
    }

    /// The [wanted](Tile::wanted) positions that stand for ids up to `last`.
    pub fn wanted_up_to(&self, last: u64) -> Bits<'a> {
        let positions = match self.is_stand_in {
            true => (self.skipped_up_to(last) > 0).then_some(Span::single(0)),
            false => self.positions_up_to(last),
        };
        positions.map_or(Bits::Empty, |positions| self.algebra.of_span(positions))
    }

    /// How many ids, up to `last`, each wanted position stands for.
    pub fn weight_up_to(&self, last: u64) -> u128 {
        if self.is_stand_in { self.skipped_up_to(last) } else { 1 }
    }

    fn positions_up_to(&self, last: u64) -> Option<Span> {
        match self.ids {
            Ids::Window { first, wanted } => {
                let ids = wanted.intersect(Span { first: 0, last })?;
                Some(Span { first: ids.first - first, last: ids.last - first })
            }
            Ids::Gathered(ids) => {
                let count = ids.partition_point(|&id| id <= last) as u64;
                Some(Span { first: 0, last: count.checked_sub(1)? })
            }
        }
    }

    fn skipped_up_to(&self, last: u64) -> u128 {
        let count = |span: Option<Span>| span.map_or(0, Span::count);
        let covered = count(self.covers.intersect(Span { first: 0, last }));
        covered.saturating_sub(count(self.positions_up_to(last)))
    }

    /// Charges the meter for passes that the sink's load lists under `optional_passes`.
    #[inline]
    pub fn charge_passes(&self, passes: f64) {
        self.meter.charge_optional(cost::passes(passes, self.algebra.len));
    }

    /// Charges for ids that the sink has handled one by one.
    pub fn charge_visits(&self, ids: u64) {
        self.meter.charge_optional(cost::visits(ids));
    }

    /// Charges for members of a measure that were tested against a mask.
    pub fn charge_picks(&self, numbers: u64) {
        self.meter.charge_optional(numbers as f64 * cost::PICKED_NUMBER);
    }
}

struct Outputs<'o, 't, 'a>(&'o Tile<'t, 'a>);

impl<'a> Operands<'a> for Outputs<'_, '_, 'a> {
    fn algebra(&self) -> Algebra<'a> {
        self.0.algebra
    }

    fn get(&self, output: usize) -> Bits<'a> {
        self.0.output(output)
    }

    fn values(&self, output: usize) -> Values<'a> {
        self.0.measure(output)
    }
}

impl<'a> Operands<'a> for Tile<'_, 'a> {
    fn algebra(&self) -> Algebra<'a> {
        self.algebra
    }

    #[inline]
    fn get(&self, source: usize) -> Bits<'a> {
        if self.is_stand_in {
            return Bits::Empty;
        }
        let reader = &mut self.readers.borrow_mut()[source];
        let bits = match self.ids {
            Ids::Window { first, .. } => reader.window(first / 8, self.algebra),
            Ids::Gathered(ids) => reader.among(ids).map(Bits::array),
        };
        bits.unwrap_or_else(|damage| {
            self.fault.set(Some((source, damage)));
            Bits::Empty
        })
    }

    fn values(&self, source: usize) -> Values<'a> {
        if self.is_stand_in {
            return Values::NONE;
        }
        let reader = &mut self.readers.borrow_mut()[source];
        let values = match self.ids {
            Ids::Window { first, .. } => reader.window_values(first / 8, self.algebra),
            Ids::Gathered(ids) => reader.gathered_values(ids, self.algebra),
        };
        values.inspect_err(|&damage| self.fault.set(Some((source, damage)))).unwrap_or(Values::NONE)
    }
}
