//! Obvious answers about plain days of one length, for cases that no stock command can check.

pub type Day = Vec<u8>;

/// The words at one place in all the days: 64 users' histories.
fn columns(days: &[Day], mut visit: impl FnMut(&[u64])) {
    let mut column = vec![0; days.len()];
    for at in (0..days[0].len()).step_by(8) {
        for (word, day) in column.iter_mut().zip(days) {
            let bytes = &day[at..];
            let padded = || std::array::from_fn(|index| *bytes.get(index).unwrap_or(&0));
            *word = u64::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(padded));
        }
        visit(&column);
    }
}

pub fn count(day: &[u8]) -> i64 {
    let (words, rest) = day.as_chunks();
    let ones = words.iter().map(|&word| u64::from_le_bytes(word).count_ones());
    ones.chain(rest.iter().map(|byte| byte.count_ones())).map(i64::from).sum()
}

pub fn union(days: &[Day]) -> Day {
    let mut union = days[0].clone();
    for day in &days[1..] {
        union.iter_mut().zip(day).for_each(|(all, byte)| *all |= byte);
    }
    union
}

/// How many users are active on exactly 1, 2, ... of the days.
pub fn histogram(days: &[Day]) -> Vec<i64> {
    let spread: [u64; 256] =
        std::array::from_fn(|byte| (0..8).map(|bit| (byte as u64 >> bit & 1) << (8 * bit)).sum());
    let mut totals = vec![0; days.len() + 1];
    for at in 0..days[0].len() {
        let counts: u64 = days.iter().map(|day| spread[usize::from(day[at])]).sum();
        counts.to_le_bytes().iter().for_each(|&count| totals[usize::from(count)] += 1);
    }
    totals.split_off(1)
}

/// How many users reach each step of an ordered funnel. `days` holds each step's range in turn.
pub fn funnel(days: &[Day], steps: usize, window: usize) -> Vec<i64> {
    let (periods, mut totals) = (days.len() / steps, vec![0; steps]);
    let (mut ever, mut so_far) = (vec![0u64; steps], vec![0; steps]);
    columns(days, |column| {
        ever.fill(0);
        for start in 0..periods {
            so_far.fill(0);
            so_far[0] = column[start];
            for period in start..periods.min(start + window + 1) {
                for step in 1..steps {
                    so_far[step] |= so_far[step - 1] & column[step * periods + period];
                }
            }
            ever.iter_mut().zip(&so_far).for_each(|(ever, reached)| *ever |= reached);
        }
        totals.iter_mut().zip(&ever).for_each(|(sum, ever)| *sum += i64::from(ever.count_ones()));
    });
    totals
}

/// The packed fields of a string, each `width` bits wide, up to 32.
pub fn fields(bytes: &[u8], width: usize) -> impl Iterator<Item = i64> {
    let mut bytes = bytes.iter();
    let (mut pending, mut bits) = (0i64, 0);
    std::iter::from_fn(move || {
        while bits < width {
            (pending, bits) = (pending << 8 | i64::from(*bytes.next()?), bits + 8);
        }
        bits -= width;
        Some(pending >> bits & ((1 << width) - 1))
    })
}
