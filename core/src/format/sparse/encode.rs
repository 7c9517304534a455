//! Turns a set into the payload that the layout asks for.

use zerocopy::IntoBytes;

use super::layout::{Kind, Shape};
use crate::format::container::{Container, Run};
use crate::kernels::{Kernels, Op};
use crate::span::{CHUNK_BYTES, Span};

pub fn shape_of(container: Container) -> Shape {
    let runs = match container {
        Container::Array(members) => {
            let joined =
                members.windows(2).filter(|pair| pair[0].get().wrapping_add(1) == pair[1].get());
            members.len() - joined.count()
        }
        Container::Runs(runs) => runs.len(),
        Container::Bitset(bytes) => Kernels::active().count_runs(bytes) as usize,
    };
    Shape { count: container.count() as u32, runs: runs as u32 }
}

/// Appends the payload of `container`, or its members if they belong inline.
pub fn encode(container: Container, out: &mut Vec<u8>) -> Shape {
    let shape = shape_of(container);
    match (shape.kind(), container) {
        (Kind::Inline | Kind::Array, Container::Array(_)) | (Kind::Runs, Container::Runs(_)) => {
            out.extend_from_slice(container.as_bytes());
        }
        (Kind::Inline | Kind::Array, Container::Bitset(bytes)) => {
            Kernels::active().list(bytes, shape.count as usize, out);
        }
        (Kind::Bitset, Container::Bitset(bytes)) => {
            out.extend_from_slice(bytes);
            out.resize(out.len() + CHUNK_BYTES - bytes.len(), 0);
        }
        (Kind::Inline | Kind::Array, _) => {
            container.for_each(|member| out.extend_from_slice(&(member as u16).to_le_bytes()));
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
    shape
}

/// Space in which to work out a container's next contents.
#[derive(Default)]
pub struct Draft {
    runs: Vec<Run>,
    bitset: Vec<u8>,
}

impl Draft {
    /// `container` with the ascending `changes` set, or cleared.
    pub fn changed(&mut self, container: Container, changes: &[Run], on: bool) -> Container<'_> {
        if let Container::Bitset(bytes) = container {
            bytes.clone_into(&mut self.bitset);
            Container::Runs(changes).paint(
                if on { Op::Or } else { Op::AndNot },
                &mut self.bitset,
                0,
            );
            return Container::Bitset(&self.bitset);
        }
        self.runs.clear();
        let mut keep = |span| Run::append(&mut self.runs, Run::new(span));
        let mut changes = changes.iter().map(|run| run.span()).peekable();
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
