//! A range that has been read, and the names of its keys.

use std::borrow::Cow;

use smallvec::SmallVec;
use twox_hash::XxHash3_128;

use super::format::DateFormat;
use super::layout::DateLayout;
use super::step::Step;
use super::steps::Steps;
use super::time::datetime;
use crate::{Quoted, Result, refuse};

/// The most bytes in an argument that holds a range, and in each key that it stands for.
pub const MAX_NAME_LEN: usize = 1024;

#[derive(Clone, Debug)]
pub struct KeyRange<'a> {
    pub(super) prefix: Cow<'a, [u8]>,
    pub(super) suffix: Cow<'a, [u8]>,
    pub(super) spelling: Spelling<'a>,
    pub steps: Steps,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Spelling<'a> {
    /// Zeros pad a number to `width` digits.
    Number {
        width: usize,
    },
    Layout(DateLayout),
    Format(DateFormat<'a>),
}

impl KeyRange<'_> {
    /// Gives each key's name in turn. The caller has checked that [`Steps::count`] is reasonable.
    pub fn for_each_name(&self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let stem = self.prefix.len();
        let mut name = Vec::with_capacity(stem + 32 + self.suffix.len());
        name.extend_from_slice(&self.prefix);
        let mut finish = |name: &mut Vec<u8>| {
            name.extend_from_slice(&self.suffix);
            if name.len() > MAX_NAME_LEN {
                refuse!(Range, "a key of a range may be at most {MAX_NAME_LEN} bytes long");
            }
            visit(name);
            name.truncate(stem);
            Ok(())
        };
        match self.spelling {
            Spelling::Number { width } => self.steps.iter().try_for_each(|step| {
                write_number(step.position, width, &mut name);
                finish(&mut name)
            }),
            Spelling::Layout(layout) => self.steps.iter().try_for_each(|step| {
                layout.write(datetime(step.start()), &mut name);
                finish(&mut name)
            }),
            Spelling::Format(format) => {
                let mut hashes = SmallVec::<[_; 32]>::with_capacity(self.steps.count() as usize);
                for step in self.steps.iter() {
                    for time in self.steps.times_of(step) {
                        format.write(step, time, &mut name)?;
                        hashes.push((XxHash3_128::oneshot(&name[stem..]), step.position));
                        finish(&mut name)?;
                    }
                }
                self.refuse_repeats(format, &mut hashes)
            }
        }
    }

    /// `names` holds the hash of each name, and the position of its step.
    fn refuse_repeats(&self, format: DateFormat, names: &mut [(u128, u64)]) -> Result<()> {
        names.sort_unstable();
        let repeats = names.windows(2).filter(|pair| pair[0].0 == pair[1].0);
        let Some(position) = repeats.map(|pair| pair[1].1).min() else { return Ok(()) };
        refuse!(
            Range,
            "the format {} gives {} the same name as an earlier step; add the missing field or \
             separator, or use coarser bounds or a longer step=",
            Quoted(format.text),
            Step { position, ..self.steps.first }
        )
    }
}

/// `write!` would take half the time of expanding a small range.
fn write_number(mut number: u64, width: usize, name: &mut Vec<u8>) {
    let digits = number.checked_ilog10().map_or(1, |log| log as usize + 1);
    name.resize(name.len() + width.max(digits), b'0');
    for digit in name.iter_mut().rev().take(digits) {
        *digit += (number % 10) as u8;
        number /= 10;
    }
}
