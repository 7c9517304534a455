//! Random bitmaps and formulas, with a model that answers for one id at a time.

use std::collections::{BTreeSet, HashSet};

use bitmill_harness::{Client, split};
use croaring::{Bitmap64, Portable};
use fastrand::Rng;

pub type Set = HashSet<u64>;

/// Where ids cluster: around the edges of chunks, tiles and the two encodings' limits.
const LOW_SPOTS: [u64; 5] = [0, 65_536, 131_000, 524_288, 30_000_000];
const HIGH_SPOTS: [u64; 3] = [1 << 32, 1 << 63, u64::MAX];

pub fn random_id(rng: &mut Rng, may_be_high: bool) -> u64 {
    let spot = if may_be_high && rng.u8(..4) == 0 {
        rng.choice(HIGH_SPOTS)
    } else {
        rng.choice(LOW_SPOTS)
    };
    let reach = rng.choice([3, 40, 700]).unwrap();
    spot.unwrap().saturating_add_signed(rng.i64(-reach..=reach))
}

/// Stores a random bitmap, of a random encoding or none, and returns its ids. `bulk` is about the
/// most ids in one stretch of it.
pub fn random_key(client: &mut Client, rng: &mut Rng, name: &str, bulk: u64) -> Set {
    let (mut ids, is_sparse) = (Set::new(), rng.bool());
    for _ in 0..rng.u8(..6) {
        let (first, count) = (random_id(rng, is_sparse), rng.u64(1..=bulk));
        match rng.u8(..if is_sparse { 5 } else { 4 }) {
            0 => ids.extend((0..rng.u8(..40)).map(|_| random_id(rng, is_sparse))),
            1 => ids.extend(first..=first.saturating_add(count)),
            2 => ids.extend((first..=first.saturating_add(count * 2)).filter(|_| rng.bool())),
            3 => ids.extend(
                (first..=first.saturating_add(count * 4)).step_by(7).filter(|_| rng.u8(..4) == 0),
            ),
            // The same scattered ids in every key, so that they overlap.
            _ => ids.extend(
                (0..count.min(900)).filter(|_| rng.bool()).map(|n| Rng::with_seed(n).u64(..)),
            ),
        }
    }
    store(client, name, &ids, is_sparse);
    ids
}

pub fn store(client: &mut Client, name: &str, ids: &Set, is_sparse: bool) {
    if is_sparse {
        let portable = ids.iter().copied().collect::<Bitmap64>().serialize::<Portable>();
        client.check(split(&format!("BM.IMPORT {name} ROARING64")).arg(portable), ids.len());
    } else if let Some(last) = ids.iter().max() {
        let mut bytes = vec![0u8; *last as usize / 8 + 1];
        ids.iter().for_each(|id| bytes[*id as usize / 8] |= 0x80 >> (id % 8));
        client.ok(split(&format!("SET {name}")).arg(bytes));
    }
}

/// The ids of a key, read by CRoaring.
pub fn load(client: &mut Client, name: &str) -> Vec<u64> {
    client.check(format!("BM.VERIFY {name}"), "OK");
    match client.ok(format!("BM.EXPORT {name} ROARING64")) {
        bitmill_harness::Reply::Nil => Vec::new(),
        bytes => Bitmap64::try_deserialize::<Portable>(bytes.bytes()).unwrap().iter().collect(),
    }
}

pub fn union<'s>(sets: impl IntoIterator<Item = &'s Set>) -> Set {
    sets.into_iter().flatten().copied().collect()
}

/// The keys `a`, `b`, `c`, and the group `g`.
pub struct World {
    pub singles: Vec<Set>,
    pub group: Vec<Set>,
    /// The group as a series steps through it.
    pub periods: Vec<Set>,
}

pub enum Expr {
    Single(usize),
    Ids(u64, u64),
    /// `uWIDTH(single) > value`, or `<=`.
    Field(usize, u64, u64, bool),
    Not(Box<Expr>),
    Binary(char, Box<Expr>, Box<Expr>),
    Call(&'static str, Vec<u64>, Vec<Expr>),
    /// The group: whole in a call, and else at the current step.
    Group,
    Prev,
    Last(usize),
    Before,
}

impl Expr {
    pub fn random(rng: &mut Rng, depth: u8, moves: bool) -> Self {
        let deeper = |rng: &mut Rng| Self::random(rng, depth - 1, moves);
        match rng.u8(..if depth == 0 { 6 } else { 16 }) {
            0..3 if moves => {
                if rng.u8(..3) == 0 {
                    Self::Prev
                } else {
                    Self::Group
                }
            }
            0..4 => Self::Single(rng.usize(..3)),
            4 => Self::Field(
                rng.usize(..3),
                rng.choice([1, 2, 3, 8]).unwrap(),
                rng.u64(..3),
                rng.bool(),
            ),
            5 => {
                let first = random_id(rng, true);
                Self::Ids(first, first.saturating_add(rng.choice([0, 9, 600, 70_000]).unwrap()))
            }
            6..8 => Self::Not(deeper(rng).into()),
            8..12 => Self::Binary(
                rng.choice(['&', '&', '|', '^']).unwrap(),
                deeper(rng).into(),
                deeper(rng).into(),
            ),
            _ => {
                let (low, calls) = (
                    rng.u64(..4),
                    ["any", "all", "odd", "atleast", "exactly", "between", "streak"],
                );
                let function = rng.choice(calls).unwrap();
                let group = |rng: &mut Rng| match rng.u8(..if moves { 4 } else { 1 }) {
                    0 => Self::Group,
                    1 => Self::Before,
                    _ => Self::Last(rng.usize(1..6)),
                };
                let numbers = match function {
                    "streak" => return Self::Call(function, vec![low + 1], vec![group(rng)]),
                    "atleast" | "exactly" => vec![low],
                    "between" => vec![low, low + rng.u64(..4)],
                    _ => vec![],
                };
                Self::Call(
                    function,
                    numbers,
                    (0..rng.u8(1..4))
                        .map(|_| if rng.bool() { group(rng) } else { deeper(rng) })
                        .collect(),
                )
            }
        }
    }

    pub fn text(&self) -> String {
        let single = |index: &usize| ["x", "y", "z"][*index];
        match self {
            Self::Single(index) => single(index).into(),
            Self::Ids(first, last) => format!("ids({first},{last})"),
            Self::Field(index, width, value, above) => {
                format!("u{width}({}) {} {value}", single(index), if *above { ">" } else { "<=" })
            }
            Self::Not(inner) => format!("~({})", inner.text()),
            Self::Binary(op, left, right) => format!("({} {op} {})", left.text(), right.text()),
            Self::Call(function, numbers, operands) => {
                let arguments =
                    numbers.iter().map(u64::to_string).chain(operands.iter().map(Self::text));
                format!("{function}({})", arguments.collect::<Vec<_>>().join(", "))
            }
            Self::Group => "G".into(),
            Self::Prev => "prev(G)".into(),
            Self::Last(width) => format!("last({width}, G)"),
            Self::Before => "before(G)".into(),
        }
    }

    /// The quoted formula and its keys: `a`, `b`, `c` and `range`, in order of first appearance.
    pub fn arguments(&self, range: &str) -> String {
        let (text, mut keys) = (self.text(), Vec::new());
        for word in text.split(|letter: char| !letter.is_alphabetic()) {
            let key = [("x", "a"), ("y", "b"), ("z", "c"), ("G", range)]
                .into_iter()
                .find(|pair| pair.0 == word);
            keys.extend(key.map(|pair| pair.1).filter(|key| !keys.contains(key)));
        }
        format!("\"{text}\" {}", keys.join(" "))
    }

    /// `None` stands for an id that is in no key and no `ids()`.
    pub fn holds(&self, world: &World, id: Option<u64>, step: usize) -> bool {
        let has = |set: &Set| id.is_some_and(|id| set.contains(&id));
        match self {
            Self::Single(index) => has(&world.singles[*index]),
            Self::Ids(first, last) => id.is_some_and(|id| (*first..=*last).contains(&id)),
            Self::Field(index, width, value, above) => {
                let bit = |at| {
                    Some(world.singles[*index].contains(&id?.checked_mul(*width)?.checked_add(at)?))
                };
                ((0..*width).fold(0, |field, at| field * 2 + u64::from(bit(at) == Some(true)))
                    > *value)
                    == *above
            }
            Self::Not(inner) => !inner.holds(world, id, step),
            Self::Binary(op, left, right) => {
                match (op, left.holds(world, id, step), right.holds(world, id, step)) {
                    ('&', left, right) => left && right,
                    ('|', left, right) => left || right,
                    (_, left, right) => left != right,
                }
            }
            Self::Call(function, numbers, operands) => {
                let mut values = Vec::new();
                for operand in operands {
                    match operand {
                        Self::Group => values.extend(world.group.iter().map(has)),
                        Self::Last(width) => {
                            values.extend(world.periods[step + 1 - width..=step].iter().map(has))
                        }
                        Self::Before => values.extend(world.periods[..step].iter().map(has)),
                        _ => values.push(operand.holds(world, id, step)),
                    }
                }
                let count = values.iter().filter(|&&value| value).count() as u64;
                match *function {
                    "any" => count > 0,
                    "all" => count == values.len() as u64,
                    "odd" => count % 2 == 1,
                    "atleast" => count >= numbers[0],
                    "exactly" => count == numbers[0],
                    "between" => numbers[0] <= count && count <= numbers[1],
                    _ => values.windows(numbers[0] as usize).any(|window| !window.contains(&false)),
                }
            }
            Self::Group => has(&world.periods[step]),
            Self::Prev => has(&world.periods[step - 1]),
            Self::Last(_) | Self::Before => unreachable!("only inside a call"),
        }
    }

    pub fn parts(&self) -> Vec<&Self> {
        let inner = match self {
            Self::Not(inner) => inner.parts(),
            Self::Binary(_, left, right) => [left.parts(), right.parts()].concat(),
            Self::Call(.., operands) => operands.iter().flat_map(Self::parts).collect(),
            _ => Vec::new(),
        };
        [vec![self], inner].concat()
    }

    /// Every id for which some part of the formula differs from its background.
    pub fn candidates(&self, world: &World) -> BTreeSet<u64> {
        let of_part = |part: &Self| match part {
            Self::Single(index) => world.singles[*index].clone(),
            Self::Field(index, width, ..) => {
                world.singles[*index].iter().map(|bit| bit / width).collect()
            }
            Self::Ids(first, last) => (*first..=*last).collect(),
            Self::Group | Self::Prev | Self::Last(_) | Self::Before => union(&world.group),
            _ => Set::new(),
        };
        self.parts().into_iter().flat_map(of_part).collect()
    }
}
