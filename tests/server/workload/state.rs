//! One connection, and the model of the keys that only it writes.

use std::collections::{BTreeMap, BTreeSet};

use bitmill_harness::{Client, Line, Reply, split};
use bitmill_model::{Answer, Bitmap, Keyspace, Schema, Shape, Unit};
use fastrand::Rng;

use crate::every_command::registered_names;
use crate::model::{assert_agrees, upload};

pub type Step = fn(&mut Workload);

/// Keys of their own for measures.
pub struct Ledger {
    pub schema: Schema,
    pub keys: Keyspace,
}

/// Plain keys are then some 400 KB long: enough to be read in slices, and for a range to be reused.
const SHAPE: Shape = Shape { bulk: 30, reach: 3_000_000 };

pub struct Workload {
    pub client: Client,
    pub rng: Rng,
    /// What the name of each of its keys starts with.
    pub prefix: String,
    pub schema: Schema,
    pub keys: Keyspace,
    pub(super) filters: BTreeMap<String, BTreeSet<u32>>,
    pub(super) numbers: BTreeMap<String, BTreeMap<u64, i64>>,
    pub(super) ledger: Option<Ledger>,
    /// The name that was given each id, unless it has been forgotten.
    pub(super) dictionary: Vec<Option<u32>>,
    /// While this is set, it gains the state of the keys after each command.
    pub history: Option<Vec<Keyspace>>,
    /// Where keys with a TTL may be evicted, the model could not follow them.
    pub keeps_ttls: bool,
    /// How often each of the module's commands has been sent.
    pub sent: BTreeMap<String, u64>,
}

/// What is the same in `BM.BF.ADD`, `BM.BFADD` and `BF.ADD`.
fn stem(name: &str) -> String {
    name.trim_start_matches("BM.").replace('.', "")
}

impl Workload {
    pub fn new(mut client: Client, prefix: &str, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let schema = Schema::new(&mut rng, prefix, Unit::Day, 12, SHAPE);
        let mut keys = schema.keyspace(&mut rng);
        for name in schema.groups[0].names() {
            let mut long = Bitmap { ids: SHAPE.set(&mut rng, false), ..Bitmap::default() };
            long.set(SHAPE.reach + 1000, true);
            keys.put(&name, Some(long));
        }
        upload(&mut client, &keys);
        // At this rate a filter is as exact as the set that models it.
        client.ok("CONFIG SET bitmill.bf-error-rate 1e-12");
        client.check(format!("BM.DICT.CREATE {prefix}dict"), 1);
        Self {
            sent: registered_names(&mut client).into_iter().map(|name| (name, 0)).collect(),
            client,
            rng,
            prefix: prefix.into(),
            schema,
            keys,
            filters: BTreeMap::new(),
            numbers: BTreeMap::new(),
            ledger: None,
            dictionary: Vec::new(),
            history: None,
            keeps_ttls: true,
        }
    }

    /// Counts the command, and gives it whichever of its names has been used least.
    pub fn spell(&mut self, line: impl Into<Line>) -> Line {
        let mut line = line.into();
        let given = String::from_utf8_lossy(&line.0[0]).into_owned();
        if given.starts_with("BM.") {
            let names = self.sent.iter_mut().filter(|(name, _)| stem(name) == stem(&given));
            let (name, count) = names.min_by_key(|(_, count)| **count).expect(&given);
            *count += 1;
            line.0[0] = name.clone().into();
        }
        line
    }

    /// The caller checks the reply. The model must already show the command's effect.
    #[track_caller]
    pub fn run(&mut self, line: impl Into<Line>) -> Reply {
        let line = self.spell(line);
        self.record();
        self.client.ok(line)
    }

    #[track_caller]
    pub fn expect(&mut self, line: impl Into<Line>, answer: impl Into<Answer>) {
        let line = line.into();
        assert_agrees(&line, &self.run(line.clone()), &answer.into());
    }

    /// Checks some fields of a map.
    #[track_caller]
    pub fn expect_fields<const N: usize>(&mut self, line: String, fields: [(&str, Answer); N]) {
        let reply = self.run(&line);
        for (name, answer) in fields {
            assert_agrees(&split(&line), reply.field(name), &answer);
        }
    }

    /// Now and then puts an `EX` option in place of the `{EX}` in a write to `key`.
    #[track_caller]
    pub fn expect_expiring(&mut self, key: &str, line: String, answer: impl Into<Answer>) {
        let expires = self.rng.u8(..3) == 0;
        let line = line.replace("{EX}", if expires { "EX 9000" } else { "" });
        if self.keeps_ttls || !expires {
            return self.expect(line, answer);
        }
        let line = self.spell(line);
        self.record();
        let batch = [split("MULTI"), line.clone(), split("PERSIST").arg(key), split("EXEC")];
        assert_agrees(&line, &self.client.pipeline(&batch)[3].items()[0], &answer.into());
    }

    pub fn record(&mut self) {
        if let Some(history) = self.history.as_mut().filter(|all| all.last() != Some(&self.keys)) {
            history.push(self.keys.clone());
        }
    }

    /// A key that the model does not follow, deleted so that it can be used afresh.
    pub fn scratch(&mut self, name: &str) -> String {
        let name = format!("{}scratch:{name}", self.prefix);
        self.client.ok(format!("DEL {name}"));
        name
    }

    /// Mostly a single key or today's, as in real use, which leaves past days to be reused.
    pub fn key(&mut self) -> String {
        let (index, len) = (self.rng.usize(..3), self.schema.groups[0].len);
        match self.rng.u8(..12) {
            0 => self.schema.groups[index].name(self.rng.usize(..len)),
            1 => format!("{}odd[1..2]", self.prefix),
            2..7 => self.schema.groups[index].name(len - 1),
            _ => self.schema.singles[index].clone(),
        }
    }

    /// A key as [`Self::key`] picks it, and the argument by which the module knows it.
    pub fn key_and_argument(&mut self) -> (String, String) {
        let key = self.key();
        let argument = key.replace('[', "\\[");
        (key, argument)
    }

    pub fn id(&mut self) -> u64 {
        self.schema.shape.id(&mut self.rng, false)
    }

    /// Names or items, of which some have come up before.
    pub fn items(&mut self) -> (Vec<u32>, String) {
        let items: Vec<_> = (0..self.rng.u8(1..60)).map(|_| self.rng.u32(..500)).collect();
        let text = items.iter().map(|item| format!("{item} ")).collect();
        (items, text)
    }

    /// The bitmap that one of the module's writes finds or creates.
    pub fn bitmap_mut(&mut self, key: &str) -> &mut Bitmap {
        self.keys.0.entry(key.into()).or_insert(Bitmap { is_sparse: true, ..Bitmap::default() })
    }
}
