//! The options of a cohort table, and the plans for its keys.

use super::cohorts::{Cohort, Cohorts, Returning};
use super::sums::CohortSums;
use crate::bitmap::fields::Comparison;
use crate::engine::ops::Band;
use crate::engine::plan::{Lowering, NumberTest, Plan, Reading, units_of};
use crate::engine::{Planner, Read};
use crate::query::formula::{Aggregate, shared_decimals};
use crate::query::inputs::{Group, Key};
use crate::query::periods::Merging;
use crate::reports::table::{Scope, Table};
use crate::{Decimal, Decimals, Result, refuse};

#[derive(Clone, Debug, Default)]
pub struct Retention {
    /// The number of the last cell. By default, the last that the first cohort reaches.
    pub periods: Option<u64>,
    pub merging: Merging,
    pub returning: Returning,
    /// Whether an id belongs only to its earliest cohort.
    pub first_only: bool,
    /// Whether a cell is the sum of the cohort's numbers, and not a count of ids.
    pub sums: bool,
    /// The number, or the count of keys, that an id needs in a period to return in it.
    pub at_least: Option<Decimal>,
}

impl Retention {
    pub fn plan(
        &self,
        planner: &Planner,
        scope: Scope,
        cohorts: Group,
        returns: Group,
    ) -> Result<Read> {
        check_ranges(cohorts, returns)?;
        let decimals = self.decimals_of(returns)?;
        let (cohorts, mut returns) =
            (self.merging.periods(cohorts)?, self.merging.periods(returns)?);
        let columns = self.periods.map_or(returns.len() as u128, |last| u128::from(last) + 1);
        planner.limits.check_cells(columns * cohorts.len() as u128)?;
        let columns = columns as usize;
        if self.returning != Returning::Onward {
            returns.truncate(cohorts.len() - 1 + columns);
        }

        let mut cells = 0..0;
        let shown = cohorts.iter().enumerate().filter(|(_, period)| self.merging.shows(period));
        let rows = shown.map(|(period, cohort)| {
            cells = cells.end..cells.end + 1 + returns.len().saturating_sub(period).min(columns);
            Cohort { period, label: cohort.label(), cells: cells.clone() }
        });
        let report = Cohorts {
            rows: rows.collect(),
            cohorts: cohorts.len(),
            shown_returns: returns.iter().map(|period| self.merging.shows(period)).collect(),
            columns,
            returning: self.returning,
            first_only: self.first_only,
        };
        let least = (self.at_least.as_ref())
            .map(|least| units_of(Comparison::AtLeast, least, decimals.unwrap_or_default()));
        let lower = |lowering: &mut Lowering| {
            let mut outputs: Vec<_> =
                cohorts.iter().map(|period| lowering.union(period.keys)).collect();
            for period in &returns {
                outputs.push(self.returned(lowering, period.keys, decimals, least)?);
            }
            Ok(outputs)
        };
        if self.sums {
            let band = least.map(Band::at_least);
            let report = CohortSums::new(report, decimals.unwrap_or_default(), band);
            return Table { report, query: None }.plan(planner, scope, lower);
        }
        Table { report, query: None }.plan(planner, scope, lower)
    }

    /// `None` if the returns are taken as bitmaps.
    fn decimals_of(&self, returns: Group) -> Result<Option<Decimals>> {
        let has_numbers = || returns.keys.iter().any(|key| key.bitmap().decimals().is_some());
        let remedy = match (self.sums, &self.at_least) {
            (true, _) => "SUM adds up number keys, so leave it out to count ids",
            (false, Some(_)) if has_numbers() => "ATLEAST takes number keys or bitmaps, not both",
            _ => return Ok(None),
        };
        shared_decimals(returns.keys, remedy).map(Some)
    }

    /// The output for one period of the returns. `least` is that of `ATLEAST`, in units.
    fn returned(
        &self,
        lowering: &mut Lowering,
        keys: &[Key],
        decimals: Option<Decimals>,
        least: Option<i128>,
    ) -> Result<Plan> {
        match (decimals.map(Reading::Numbers), least) {
            (Some(numbers), _) if self.sums => lowering.step(keys, numbers),
            (Some(numbers), Some(least)) => {
                let (test, is_true_of_zero) = NumberTest::new(Comparison::AtLeast, least);
                let compared = lowering.step(keys, numbers)?.compared(test);
                Ok(match is_true_of_zero {
                    true => Plan::all([lowering.union(keys), compared.negated()]),
                    false => compared,
                })
            }
            (None, Some(least @ 2..)) => {
                let enough = Aggregate::Between(least.try_into().unwrap_or(u64::MAX), u64::MAX);
                Ok(Plan::aggregate(enough, keys.iter().map(|key| lowering.key(key)).collect()))
            }
            _ => Ok(lowering.union(keys)),
        }
    }
}

fn check_ranges(cohorts: Group, returns: Group) -> Result<()> {
    let (Some(cohorts), Some(returns)) = (cohorts.steps, returns.steps) else {
        refuse!(
            Report,
            "the cohorts and the returns must each be a range, such as \
             signup:[2024-06-01..2024-06-30]"
        );
    };
    if cohorts.first != returns.first {
        refuse!(
            Report,
            "the cohorts start at {:#} but the returns at {:#}; start both ranges on the same \
             step, with the same step=, tz= and week=",
            cohorts.first,
            returns.first
        );
    }
    Ok(())
}
