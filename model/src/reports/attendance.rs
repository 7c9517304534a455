//! `BM.HISTORY` and `BM.CALENDAR`.

use crate::answer::Answer;

/// Takes each day's label, and whether the user came.
pub fn attendance(days: &[(String, bool)], grace: bool, knows_today: bool) -> Answer {
    let text: String = days.iter().map(|day| if day.1 { '1' } else { '0' }).collect();
    let counted = text.strip_suffix('0').filter(|_| grace).unwrap_or(&text);
    let label = |day: Option<usize>| day.map(|day| days[day].0.clone()).into();
    Answer::map([
        ("days", text.as_str().into()),
        ("total", text.matches('1').count().into()),
        ("current", counted.rsplit('0').next().map(str::len).filter(|_| knows_today).into()),
        ("longest", text.split('0').map(str::len).max().into()),
        ("first", label(text.find('1'))),
        ("last", label(text.rfind('1'))),
    ])
}
