//! What a report gives within one segment.

use crate::answer::Answer;

pub struct Outcome {
    pub answer: Answer,
    /// What `TOP` ranks a segment by, but for a measure. It is 0 just when the report has no id in the segment.
    pub size: u128,
}

impl Outcome {
    pub const UNBOUNDED: Self = Self { answer: Answer::Unbounded, size: 0 };

    /// `[[label, answer]...]`, which is refused if any row is.
    pub fn of_rows(rows: impl Iterator<Item = (String, Self)>) -> Self {
        let rows: Vec<_> = rows.collect();
        if rows.iter().any(|(_, row)| row.answer == Answer::Unbounded) {
            return Self::UNBOUNDED;
        }
        let size = rows.iter().map(|(_, row)| row.size).sum();
        let rows = rows.into_iter().map(|(label, row)| Answer::pair(label, row.answer));
        Self { answer: Answer::list(rows), size }
    }

    pub fn of_count(count: usize) -> Self {
        Self { answer: count.into(), size: count as u128 }
    }
}
