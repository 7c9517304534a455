//! The cells of a report that need no scan: those in the cache, and those that a header records.

use super::counts::Counts;
use super::report::{CellGroup, Report};
use crate::engine::Cache;
use crate::engine::kept::{Finding, Kept, KeptCells};
use crate::engine::plan::{Origin, Plan, Reading, Source, Stretch};
use crate::engine::reuse::Fingerprint;
use crate::query::inputs::Key;
use crate::{Bitmap, Span};

pub struct Recall {
    /// Whether each cell has still to be counted.
    pub wanted: Vec<bool>,
    /// The values of the others, as segment, cell and value.
    known: Vec<(usize, usize, i128)>,
    /// The groups in which the cache keeps the cells, or `None` if it keeps only the whole answer.
    rows: Option<Vec<CellGroup>>,
    pub findings: Vec<Finding>,
}

impl Recall {
    pub fn nothing(cells: usize) -> Self {
        Self { wanted: vec![true; cells], known: Vec::new(), rows: None, findings: Vec::new() }
    }

    pub fn keeps_rows(&self) -> bool {
        self.rows.is_some()
    }

    /// Takes the recorded count of each sparse key that a cell counts whole. The report must be
    /// neither filtered nor split.
    pub fn take_recorded(&mut self, report: &impl Report, stretches: &[Stretch], keys: &[Key]) {
        let [Stretch { span: Span::ALL, outputs, sources, .. }] = stretches else { return };
        for (cell, wanted) in self.wanted.iter_mut().enumerate().filter(|(_, wanted)| **wanted) {
            if let Some(&Plan::Source(source)) =
                report.output_counted_by(cell).map(|at| &outputs[at])
                && let Source { origin: Origin::Key(key), reading: Reading::Bits } = sources[source]
                && let Bitmap::Sparse(sparse) = keys[key].bitmap()
            {
                *wanted = false;
                self.known.push((0, cell, sparse.count().into()));
            }
        }
    }

    /// Takes each cell whose keys have not changed since it was kept, and makes findings of the
    /// others later. `scope` stands for the report's filter and split.
    pub fn take_kept(&mut self, cache: &Cache, mut rows: Vec<CellGroup>, scope: Fingerprint) {
        // A group is filed under its keys' names, without their versions, so that it is still found
        // after one key has changed. Each cell's own fingerprint then tells whether that cell is
        // current.
        for row in &mut rows {
            row.name = scope.then(Fingerprint { content: 0, ..row.name });
        }
        let mut first = 0;
        for row in &*self.rows.insert(rows) {
            let mut is_hit = false;
            if let Some(Kept::Cells(kept)) = cache.get(row.name) {
                for (at, (cell, &content)) in row.cells.iter().zip(&kept.contents).enumerate() {
                    if cell.content == content {
                        (is_hit, self.wanted[first + at]) = (true, false);
                        let values = kept
                            .segments
                            .iter()
                            .map(|(segment, cells)| (*segment, first + at, cells[at]));
                        self.known.extend(values.filter(|&(.., value)| value != 0));
                    }
                }
            }
            cache.record(is_hit);
            first += row.cells.len();
        }
    }

    /// Puts the known cells in `counts`, in place of whatever the scan left there.
    pub fn complete(&mut self, counts: &mut Counts) {
        counts.keep_only(&self.wanted);
        self.known.iter().for_each(|&(segment, cell, value)| counts.add(segment, cell, value));

        let Some(rows) = self.rows.as_ref().filter(|_| !counts.is_overfull) else {
            return;
        };
        // Listed once, since finding them may take a look at each of a field's 65,536 values.
        let (segments, mut cells) = (Vec::from_iter(counts.iter()), 0..0);
        for row in rows {
            cells = cells.end..cells.end + row.cells.len();
            if self.wanted[cells.clone()].contains(&true) {
                let own = segments.iter().map(|&(segment, all)| (segment, &all[cells.clone()]));
                let used = own.filter(|(_, cells)| cells.iter().any(|&cell| cell != 0));
                let kept = KeptCells {
                    contents: row.cells.iter().map(|cell| cell.content).collect(),
                    segments: used.map(|(segment, cells)| (segment, cells.to_vec())).collect(),
                };
                self.findings.push((row.name, Kept::Cells(kept.into())));
            }
        }
    }
}
