//! `BM.NUMSTATS` and `BM.NUMSERIES`: the members of a measure, once or at each step.

use super::ranked::RankedStats;
use super::report::{Shown, Stats};
use super::subject::Subject;
use crate::bitmap::fields::FieldType;
use crate::engine::plan::{Lowering, Plan};
use crate::engine::{Planner, Read};
use crate::query::formula::{Expr, Query};
use crate::query::periods::Merging;
use crate::reports::distribution::Percentile;
use crate::reports::series::{Column, Compiled};
use crate::reports::table::{Scope, Table};
use crate::{Decimal, Decimals, Quoted, Result, refuse};

const MAX_EDGES: usize = 1001;

#[derive(Clone, Debug, Default)]
pub struct NumberStats {
    pub percentiles: Vec<Percentile>,
    /// Where each bucket but the first starts.
    pub edges: Vec<Decimal>,
}

impl NumberStats {
    /// Reads `0,9.99,100`.
    pub fn parse_edges(text: &[u8]) -> Result<Vec<Decimal>> {
        let (mut edges, finest) = (Vec::<Decimal>::new(), Decimals::new(Decimals::MOST.into())?);
        for item in text.split(|&byte| byte == b',') {
            let Some(edge) = Decimal::parse(item) else {
                refuse!(
                    Argument,
                    "an edge of BUCKETS is a decimal number, not {}; put commas between several, \
                     as in 0,9.99,100",
                    Quoted(item)
                );
            };
            if let Some(last) = edges.last().filter(|last| last.ceil(finest) >= edge.ceil(finest)) {
                if *last != edge && last.ceil(finest) == edge.ceil(finest) {
                    refuse!(
                        Argument,
                        "the edges of BUCKETS must ascend, but {last} and {edge} are the same edge \
                         to numbers of at most {finest} decimal places; leave one of them out"
                    );
                }
                refuse!(Argument, "the edges of BUCKETS must ascend, but {edge} follows {last}");
            }
            if edges.len() == MAX_EDGES {
                refuse!(Argument, "BUCKETS takes at most {MAX_EDGES} edges");
            }
            edges.push(edge);
        }
        Ok(edges)
    }

    pub fn plan(&self, planner: &Planner, scope: Scope, measure: &Query) -> Result<Read> {
        let mut table = table_of(measure, Shown::Map(self.percentiles.len()))?;
        let (decimals, lower) = (table.report.decimals, output_of(measure));
        table.report.edges = self.edges.iter().map(|edge| edge.ceil(decimals)).collect();
        if self.percentiles.is_empty() {
            return table.plan(planner, scope, lower);
        }
        let searching = RankedStats::load(self.percentiles.len());
        let (program, table) = table.prepare(planner, scope, searching, lower)?;
        Ok(planner.remembered(program, RankedStats::new(table, self.percentiles.clone())))
    }
}

/// The table of one row for a measure that does not move.
pub(super) fn table_of<'q>(measure: &'q Query<'q>, shown: Shown) -> Result<Table<'q, Stats>> {
    let root = &measure.formula.root;
    let decimals = measure.decimals_of(root)?;
    let subject = Subject::Measure { column: Column::Fixed(0), kind: packed_type(root) };
    let report =
        Stats { subject, steps: 1, rows: vec![(0, None)], decimals, edges: Vec::new(), shown };
    Ok(Table { report, query: Some(measure) })
}

/// Makes that table's one output.
pub(super) fn output_of(measure: &Query) -> impl Fn(&mut Lowering) -> Result<Vec<Plan>> {
    |lowering| Ok(vec![lowering.expr(measure, &measure.formula.root)?])
}

/// The members and the sum of a measure at each step of its moving groups.
pub fn number_series(
    planner: &Planner,
    scope: Scope,
    measure: &Query,
    merging: Merging,
) -> Result<Read> {
    let root = &measure.formula.root;
    let decimals = measure.decimals_of(root)?;
    let (compiled, column) = Compiled::of_measure(measure, merging, decimals)?;
    let report = Stats {
        subject: Subject::Measure { column, kind: packed_type(root) },
        steps: compiled.steps,
        rows: compiled.rows()?.into_iter().map(|(step, label)| (step, Some(label))).collect(),
        decimals,
        edges: Vec::new(),
        shown: Shown::Sum,
    };
    Table { report, query: Some(measure) }.plan(planner, scope, |lowering| compiled.lower(lowering))
}

fn packed_type(measure: &Expr) -> Option<FieldType> {
    measure.without_type().1
}
