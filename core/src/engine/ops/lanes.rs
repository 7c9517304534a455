//! A row of numbers in scratch memory, in the narrowest lanes that are sure to hold them.

use std::ops::Range;
use std::rc::Rc;

use zerocopy::FromBytes;

use super::algebra::Algebra;
use super::bits::Row;
use crate::format::numbers::Numbers;
use crate::kernels::{Lane, NumberTotals};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaneWidth {
    I32 = 4,
    I64 = 8,
    I128 = 16,
}

impl LaneWidth {
    /// For the numbers from `-magnitude - 1` to `magnitude`.
    pub fn holding(magnitude: u128) -> Self {
        match magnitude {
            ..0x8000_0000 => Self::I32,
            0x8000_0000..0x8000_0000_0000_0000 => Self::I64,
            _ => Self::I128,
        }
    }
}

/// Evaluates `$body` with `$lane` standing for the type of a [`LaneWidth`].
macro_rules! by_width {
    ($width:expr, $lane:ident => $body:expr) => {
        match $width {
            LaneWidth::I32 => {
                type $lane = i32;
                $body
            }
            LaneWidth::I64 => {
                type $lane = i64;
                $body
            }
            LaneWidth::I128 => {
                type $lane = i128;
                $body
            }
        }
    };
}
pub(super) use by_width;

/// Clones share their memory until one of them is written to.
#[derive(Clone)]
pub struct Lanes<'a> {
    pub(super) width: LaneWidth,
    pub(super) len: usize,
    row: Rc<Row<'a>>,
}

impl<'a> Lanes<'a> {
    /// The lanes hold whatever their memory held before.
    pub(super) fn new(algebra: Algebra<'a>, width: LaneWidth, len: usize) -> Self {
        Self { width, len, row: Rc::new(algebra.scratch.row(len * width as usize)) }
    }

    pub(super) fn filled(algebra: Algebra<'a>, len: usize, number: i32) -> Self {
        let mut lanes = Self::new(algebra, LaneWidth::I32, len);
        lanes.as_mut().fill(number);
        lanes
    }

    /// Copies the stored numbers at `indexes`. `None` if there are not so many.
    pub(super) fn of_stored(
        algebra: Algebra<'a>,
        numbers: Numbers,
        indexes: Range<usize>,
    ) -> Option<Self> {
        let width = if numbers.width() == 8 { LaneWidth::I64 } else { LaneWidth::I32 };
        let (mut lanes, kernels) = (Self::new(algebra, width, indexes.len()), algebra.kernels);
        match numbers {
            Numbers::Ones => lanes.as_mut::<i32>().fill(1),
            Numbers::I8(all) => kernels.widen(lanes.as_mut::<i32>(), all.get(indexes)?, i128::from),
            Numbers::I16(all) => {
                kernels.widen(lanes.as_mut::<i32>(), all.get(indexes)?, |each| each.get().into())
            }
            Numbers::I32(all) => {
                kernels.widen(lanes.as_mut::<i32>(), all.get(indexes)?, |each| each.get().into())
            }
            Numbers::I64(all) => {
                kernels.widen(lanes.as_mut::<i64>(), all.get(indexes)?, |each| each.get().into())
            }
        }
        Some(lanes)
    }

    pub(super) fn as_slice<T: Lane>(&self) -> &[T] {
        debug_assert_eq!(size_of::<T>(), self.width as usize);
        <[T]>::ref_from_bytes(&self.row).expect("a row starts on a line")
    }

    /// No clone may share the memory.
    pub(super) fn as_mut<T: Lane>(&mut self) -> &mut [T] {
        let row = Rc::get_mut(&mut self.row).expect("the lanes are not shared");
        <[T]>::mut_from_bytes(row).expect("a row starts on a line")
    }

    pub(super) fn is_shared(&self) -> bool {
        Rc::strong_count(&self.row) > 1
    }

    /// A copy in lanes that are no narrower.
    pub(super) fn copied(&self, algebra: Algebra<'a>, width: LaneWidth) -> Self {
        let mut copy = Self::new(algebra, width, self.len);
        by_width!(self.width, Old => by_width!(width, New => {
            algebra.kernels.widen(copy.as_mut::<New>(), self.as_slice::<Old>(), Into::into)
        }));
        copy
    }

    pub(super) fn totals(&self, algebra: Algebra) -> NumberTotals {
        by_width!(self.width, T => algebra.kernels.totals(self.as_slice::<T>()))
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(i128)) {
        #[inline(always)]
        fn visit_all<T: Lane>(lanes: &[T], visit: &mut impl FnMut(i128)) {
            lanes.iter().for_each(|&lane| visit(lane.into()));
        }
        by_width!(self.width, T => visit_all(self.as_slice::<T>(), &mut visit));
    }
}
