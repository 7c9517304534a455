//! Plans a report within its scope, and leaves out the cells that are already known.

use super::recall::Recall;
use super::report::Report;
use super::scope::{Scope, Segments};
use super::sink::TableSink;
use super::tally::Counting;
use crate::Result;
use crate::engine::plan::{Load, Lowering, Plan, Program, Stretch};
use crate::engine::reuse::Fingerprint;
use crate::engine::{Planner, Read};
use crate::query::formula::Query;

/// Taking a fingerprint of each cell of a larger table would itself hold the server up.
const MOST_CELLS_KEPT_SINGLY: usize = 1 << 17;

/// A report, and the formula behind its outputs if there is one.
pub struct Table<'q, R> {
    pub report: R,
    pub query: Option<&'q Query<'q>>,
}

impl<R: Report> Table<'_, R> {
    /// `lower` makes the report's outputs for one stretch.
    pub fn plan(
        self,
        planner: &Planner,
        scope: Scope,
        lower: impl Fn(&mut Lowering) -> Result<Vec<Plan>>,
    ) -> Result<Read> {
        let (mut stretches, mut sink) = self.lower(planner, scope, lower)?;
        recall(&mut sink, &stretches, planner);
        let wanted = &sink.recall.wanted;
        if !wanted.contains(&true) {
            stretches.clear();
        } else if wanted.contains(&false) {
            for stretch in &mut stretches {
                sink.report.narrow(wanted, &mut stretch.outputs[..sink.scope]);
            }
        }
        let program = program(stretches, &sink, Load::default());
        // A whole answer can be filed by its program only if that program computes all of it.
        let is_kept_whole = !sink.recall.keeps_rows() && !wanted.contains(&false);
        Ok(if is_kept_whole {
            planner.remembered(program, sink)
        } else {
            planner.read(program, sink)
        })
    }

    /// For a sink that builds on the table's, and does `more` with each tile. No cell is recalled.
    pub fn prepare(
        self,
        planner: &Planner,
        scope: Scope,
        more: Load,
        lower: impl Fn(&mut Lowering) -> Result<Vec<Plan>>,
    ) -> Result<(Program, TableSink<R>)> {
        let (stretches, sink) = self.lower(planner, scope, lower)?;
        Ok((program(stretches, &sink, more), sink))
    }

    fn lower(
        self,
        planner: &Planner,
        scope: Scope,
        lower: impl Fn(&mut Lowering) -> Result<Vec<Plan>>,
    ) -> Result<(Vec<Stretch>, TableSink<R>)> {
        let Self { report, query } = self;
        planner.limits.check_cells(report.reply_cells() as u128)?;
        let queries: Vec<_> = query.into_iter().chain(scope.filter).collect();
        let stretches = planner.lowering().stretches(&queries, |lowering| {
            let mut outputs = lower(lowering)?;
            scope.lower(lowering, &mut outputs).map(|()| outputs)
        })?;

        let segments = scope.segments();
        let (outputs, split_outputs) = (stretches[0].outputs.len(), segments.outputs());
        let sink = TableSink {
            scope: outputs - 1 - split_outputs,
            recall: Recall::nothing(report.cells()),
            top: scope.split.and_then(|split| split.top),
            max_cells: planner.limits.cells,
            report,
            segments,
        };
        if let Segments::Keys(labels) = &sink.segments {
            sink.check_size(labels.len())?;
        }
        Ok((stretches, sink))
    }
}

fn program<R: Report>(stretches: Vec<Stretch>, sink: &TableSink<R>, more: Load) -> Program {
    let mut bounds = vec![sink.report.bound(), Plan::Source(sink.scope)];
    if let Segments::Keys(labels) = &sink.segments {
        bounds.push(Plan::any((sink.scope + 1..).take(labels.len()).map(Plan::Source)));
    }
    let counting = Counting(&sink.segments);
    let load = sink.report.load(&sink.recall.wanted, counting) + counting.division() + more;
    Program::new(stretches, Plan::all(bounds), load)
}

fn recall<R: Report>(sink: &mut TableSink<R>, stretches: &[Stretch], planner: &Planner) {
    if let Some(reuse) = planner.reuse.filter(|_| sink.report.cells() <= MOST_CELLS_KEPT_SINGLY) {
        let prints = reuse.of_outputs(stretches, planner.keys);
        let (own, scope) = prints.split_at(sink.scope);
        if let Some(rows) = sink.report.rows(own) {
            let kind = Fingerprint::of((std::any::type_name::<R>(), &sink.segments));
            sink.recall.take_kept(reuse.cache, rows, kind.then_all(scope.iter().copied()));
        }
    }
    if !planner.is_live && stretches[0].outputs[sink.scope..] == [Plan::Constant(true)] {
        sink.recall.take_recorded(&sink.report, stretches, planner.keys);
    }
}
