//! Turns a set into the payload that the layout asks for.

use zerocopy::IntoBytes;
use zerocopy::little_endian::U16;

use super::shape::{Kind, Shape};
use crate::format::container::{Container, Run, members_from};
use crate::kernels::Op;
use crate::span::{CHUNK_BYTES, Span};

#[inline]
pub fn shape_of(container: Container) -> Shape {
    Shape::of_members(container.count() as u32, container.run_count() as u32)
}

/// Appends the payload of `container`, or its members if they belong inline.
pub fn encode(container: Container, out: &mut Vec<u8>) -> Shape {
    let shape = shape_of(container);
    write_members(container, shape, out);
    shape
}

/// Appends the members of `container`, as the kind that `shape` has.
pub fn write_members(container: Container, shape: Shape, out: &mut Vec<u8>) {
    match (shape.kind(), container) {
        (Kind::Inline | Kind::Array, _) => container.write_positions(shape.count as usize, out),
        (Kind::Runs, Container::Runs(runs)) => out.extend_from_slice(runs.as_bytes()),
        (Kind::Bitset, Container::Bitset(bytes)) => {
            out.extend_from_slice(bytes);
            out.resize(out.len() + CHUNK_BYTES - bytes.len(), 0);
        }
        (Kind::Runs, _) => {
            container.runs().for_each(|run| out.extend_from_slice(Run::new(run).as_bytes()));
        }
        (Kind::Bitset, _) => {
            let start = out.len();
            out.resize(start + CHUNK_BYTES, 0);
            container.paint(Op::Or, &mut out[start..], 0);
        }
    }
}

/// Space in which to work out a container's next contents.
#[derive(Default)]
pub struct Draft {
    members: Vec<U16>,
    runs: Vec<Run>,
    bitset: Vec<u8>,
}

impl Draft {
    /// `container` with `changes` set, or cleared.
    pub fn changed<'a>(
        &'a mut self,
        container: Container<'a>,
        changes: Container<'a>,
        on: bool,
    ) -> Container<'a> {
        /// Searching for so many members takes about as long as listing the bits of a chunk.
        const SPLICED_MAX: usize = 160;
        /// Walking this many bytes of arrays or runs takes about as long too.
        const WALKED_MAX: usize = 1024;
        match (container, changes) {
            (Container::Array([]), _) if on => changes,
            (Container::Array(many), Container::Array(few))
            | (Container::Array(few), Container::Array(many))
                if on && few.len() <= many.len().min(SPLICED_MAX) =>
            {
                self.spliced(many, few)
            }
            (Container::Bitset(_), _) | (_, Container::Bitset(_)) => {
                self.painted(container, changes, on)
            }
            (Container::Array(_), _) | (_, Container::Array(_))
                if container.byte_len() + changes.byte_len() > WALKED_MAX =>
            {
                self.painted(container, changes, on)
            }
            _ => self.walked(container, changes, on),
        }
    }

    /// The union of two arrays: `many` is copied in stretches, with each of `few` put in its place.
    fn spliced(&mut self, mut many: &[U16], few: &[U16]) -> Container<'_> {
        self.members.clear();
        for &member in few {
            let rest = members_from(many, member.get().into());
            self.members.extend_from_slice(&many[..many.len() - rest.len()]);
            self.members.push(member);
            many = rest.strip_prefix(&[member]).unwrap_or(rest);
        }
        self.members.extend_from_slice(many);
        Container::Array(&self.members)
    }

    /// Makes the change in a bitset.
    fn painted(&mut self, container: Container, changes: Container, on: bool) -> Container<'_> {
        self.bitset.clear();
        self.bitset.resize(CHUNK_BYTES, 0);
        container.paint(Op::Or, &mut self.bitset, 0);
        changes.paint(Op::setting(on), &mut self.bitset, 0);
        Container::Bitset(&self.bitset)
    }

    /// Makes the change by going through the runs of both in order.
    fn walked(&mut self, container: Container, changes: Container, on: bool) -> Container<'_> {
        self.runs.clear();
        let mut keep = |span| Run::append(&mut self.runs, Run::new(span));
        let mut changes = changes.runs().peekable();
        if on {
            for run in container.runs() {
                while let Some(change) = changes.next_if(|change| change.first < run.first) {
                    keep(change);
                }
                keep(run);
            }
            changes.for_each(keep);
        } else {
            for mut run in container.runs() {
                while let Some(&hole) = changes.peek().filter(|hole| hole.first <= run.last) {
                    if hole.first > run.first {
                        keep(Span { first: run.first, last: hole.first - 1 });
                    }
                    run.first = run.first.max(hole.last + 1);
                    if hole.last > run.last {
                        break;
                    }
                    changes.next();
                }
                Span::new(run.first, run.last).map(&mut keep);
            }
        }
        Container::Runs(&self.runs)
    }
}
