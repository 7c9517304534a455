//! Clock readings as plain numbers, and the time zones that relate local ones to UTC.

use std::ops::{Range, RangeInclusive};
use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

/// What a clock reads, in seconds since the year 1 began, which was on a Monday. A reading of the
/// UTC clock is called an *instant*.
pub(super) type Seconds = u64;

const UNIX_EPOCH: i64 = 62_135_596_800;

/// Bare digits are dates only in these years, so that few numbers can be mistaken for one.
pub(super) const COMPACT_YEARS: RangeInclusive<u64> = 1970..=2199;

pub(super) fn timestamp(time: Seconds) -> Timestamp {
    Timestamp::from_second(time as i64 - UNIX_EPOCH).expect("ranges end within the year 9999")
}

pub(super) fn datetime(time: Seconds) -> DateTime {
    Offset::UTC.to_datetime(timestamp(time))
}

pub(super) fn seconds(time: DateTime) -> Seconds {
    instant(Offset::UTC.to_timestamp(time).expect("ranges end within the year 9999"))
}

fn instant(timestamp: Timestamp) -> Seconds {
    (timestamp.as_second() + UNIX_EPOCH) as u64
}

fn shifted(time: Seconds, offset: Offset) -> Seconds {
    time.wrapping_add_signed(offset.seconds().into())
}

/// What the server knows and the core does not: the time, and the zone of a range that names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub unix_seconds: i64,
    pub zone: Zone,
}

impl Clock {
    pub(super) fn now(self) -> Seconds {
        (self.unix_seconds + UNIX_EPOCH) as u64
    }
}

/// A zone of the IANA database. The database is compiled in, so that servers agree whatever zone
/// files their hosts have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Zone(u16);

struct KnownZone {
    name: String,
    rules: OnceLock<TimeZone>,
}

/// UTC, then every zone in the order of its lower-case name. A [`Zone`] is a position here.
static ZONES: LazyLock<Vec<KnownZone>> = LazyLock::new(|| {
    let database = TimeZoneDatabase::bundled();
    let mut names: Vec<_> = database.available().map(|name| name.to_string()).collect();
    names.sort_by_cached_key(|name| name.to_ascii_lowercase());
    names.insert(0, "UTC".into());
    names.into_iter().map(|name| KnownZone { name, rules: OnceLock::new() }).collect()
});

impl Zone {
    pub const UTC: Self = Self(0);

    /// Finds a zone by its name, in any letter case, or says what to write instead.
    pub fn named(name: &[u8]) -> Result<Self, String> {
        fn lower(name: &[u8]) -> impl Iterator<Item = u8> {
            name.iter().map(u8::to_ascii_lowercase)
        }
        if name.eq_ignore_ascii_case(b"UTC") || name.eq_ignore_ascii_case(b"Etc/UTC") {
            return Ok(Self::UTC);
        }
        match ZONES[1..].binary_search_by(|zone| lower(zone.name.as_bytes()).cmp(lower(name))) {
            Ok(index) => Ok(Self(index as u16 + 1)),
            Err(_) => Err(format!(
                "unknown time zone {}; use an IANA name such as America/New_York, or UTC",
                crate::Quoted(name)
            )),
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::UTC { "UTC" } else { &ZONES[usize::from(self.0)].name }
    }

    /// `None` for UTC, which needs no look-up.
    fn rules(self) -> Option<&'static TimeZone> {
        let load = || TimeZoneDatabase::bundled().get(self.name()).expect("the database lists it");
        (self != Self::UTC).then(|| ZONES[usize::from(self.0)].rules.get_or_init(load))
    }

    /// What local clocks read at `instant`.
    pub(super) fn local(self, instant: Seconds) -> Seconds {
        self.rules().map_or(instant, |rules| shifted(instant, rules.to_offset(timestamp(instant))))
    }

    /// When local clocks first read `local`, or jump past it.
    pub(super) fn first_instant(self, local: Seconds) -> Seconds {
        let Some(rules) = self.rules() else { return local };
        match rules.to_ambiguous_timestamp(datetime(local)).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { before: offset, .. } => shifted(local, -offset),
            AmbiguousOffset::Gap { after, .. } => {
                let jump = rules.following(timestamp(shifted(local, -after))).next();
                instant(jump.expect("a change of offset makes the gap").timestamp())
            }
        }
    }

    /// For each change of offset within `instants`, what local clocks read before and after it.
    pub(super) fn jumps(self, instants: Range<Seconds>) -> impl Iterator<Item = Jump> {
        let changes = self.rules().map(|rules| rules.following(timestamp(instants.start)));
        let times = changes.into_iter().flatten().map(|change| instant(change.timestamp()));
        times.take_while(move |&at| at < instants.end).map(move |at| Jump {
            at,
            from: self.local(at - 1) + 1,
            to: self.local(at),
        })
    }
}

/// At the instant `at`, local clocks are set from one reading to another.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub at: Seconds,
    pub from: Seconds,
    pub to: Seconds,
}
