//! Every way of changing a key, and days to try each on. Slices and reuse must notice them all.

use bitmill_harness::{Client, Line, Reply, split};
use bitmill_model::{Bitmap, Keyspace, Range, Schema, Set, Shape, Unit};
use fastrand::Rng;

use crate::model::{exported, portable};
use crate::number_keys::records;

/// Commands with `;` between them, in stages with `=>` between those: keys are read after each
/// stage. `$key` is the day that changes, and `donor` another bitmap of its length. `$low` and
/// `$high` are ids near the two ends, so that a read that sees only one of them is caught. Most
/// changes keep the length, which would give them away.
pub const WAYS: &[&str] = &[
    // Stock writes to strings.
    "SETBIT $key $low 1; SETBIT $key $high 1",
    "MULTI; SETBIT $key $low 1; SETBIT $key $high 1; EXEC",
    r#"EVAL "for _, id in ipairs(ARGV) do redis.call('SETBIT', KEYS[1], id, 1) end" 1 $key $low $high"#,
    "BITFIELD $key SET u3 $low 5 INCRBY u3 $high 3",
    "BITFIELD $key SET u8 #400000 0",
    "SETRANGE $key 9 ab; SETRANGE $key 299990 cd",
    "APPEND $key more",
    "BITOP XOR $key $key donor",
    "BITOP OR $key missing",
    "SET $key $bytes",
    "SET $key $bytes KEEPTTL GET",
    "SETEX $key 9000 $bytes",
    "GETSET $key $bytes",
    "MSET other 1 $key $bytes",
    "DEL $key => SETNX $key $bytes",
    "SET $key 10 => INCR $key => DECRBY $key -3 => INCRBYFLOAT $key 2",
    // Reading a HyperLogLog's count rewrites its header, with no event.
    "DEL $key; PFADD $key a b c => PFCOUNT $key",
    // Whole keys that go, come or move.
    "UNLINK $key",
    "GETDEL $key",
    "DEL $key; BITFIELD $key SET u8 #299999 0",
    "RENAME donor $key",
    "RENAME $key other => RENAMENX donor $key",
    "COPY donor $key REPLACE",
    "COPY donor donor DB 1 REPLACE; SELECT 1; COPY donor $key DB 0 REPLACE; SELECT 0",
    "MOVE $key 1 => COPY donor $key DB 1 REPLACE; SELECT 1; MOVE $key 0; SELECT 0",
    r#"EVAL "redis.call('RESTORE', KEYS[1], 0, redis.call('DUMP', 'donor'), 'REPLACE')" 1 $key"#,
    // Other types that overwrite it.
    "SADD other 1; SUNIONSTORE $key other => DEL $key; BITFIELD $key SET u8 #299999 0",
    "ZADD other 1 a; ZUNIONSTORE $key 1 other",
    "RPUSH other 1; SORT other STORE $key",
    "SINTERSTORE $key missing => BITFIELD $key SET u8 #299999 0",
    // Expiry and eviction. A key whose time has passed is gone, though nothing has deleted it yet.
    "PEXPIREAT $key 1",
    "GETEX $key PXAT 1",
    "PEXPIRE $key 1; DEBUG SLEEP 0.003",
    "DEBUG SET-ACTIVE-EXPIRE 0; PEXPIRE $key 1; DEBUG SLEEP 0.003",
    "PEXPIRE $key 1; CLIENT PAUSE 100 WRITE; DEBUG SLEEP 0.003",
    "EXPIRE $key 9000; CONFIG SET maxmemory-policy volatile-ttl maxmemory 1; PING; CONFIG SET maxmemory 0",
    // Whole databases.
    "FLUSHDB => BITFIELD $key SET u8 #299999 0",
    "FLUSHALL ASYNC",
    "$copy; COPY donor $key DB 1 REPLACE => SWAPDB 0 1",
    "SAVE; SETBIT $key $low 1; SETBIT $key $high 1 => DEBUG RELOAD NOSAVE",
    // The module's own writes, to a plain key and then to a sparse one.
    "BM.SETBIT $key $low 1; BM.SETBIT $key $high 1",
    "BM.ADD $key $low $high => BM.REM $days $low $high",
    "BM.BITFIELD $key SET u3 $low 5 SET u3 $high 3",
    "BM.BITOP XOR $key $key donor",
    "BM.STORE $key XOR $key donor",
    "BM.STORE $key AND $key missing",
    "BM.IMPORT $key MERGE ROARING64 $roaring",
    "BM.IMPORT $key ROARING64 $roaring",
    "BM.DICTCREATE other; BM.DICTMARK other $key NAMES a b c d e f g h",
    "BM.MARK $low KEYS other $key; BM.MARK $high KEYS $key",
    "BM.BFADD other a; BM.BFMERGE $key other",
    "BM.CONVERT $days SPARSE => BM.CONVERT $days PLAIN",
    "BM.CONVERT $key SPARSE; BM.ADD $key $low $high => BM.REM $key $low $high => BM.ADD $key $low",
    "BM.CONVERT $key SPARSE => BM.SETBIT $key $low 1; BM.BITFIELD $key SET u1 $high 1",
    "BM.CONVERT $key SPARSE; SETBIT $key 1000000 1; BM.REPAIR $key",
    // And to a number key.
    "DEL $key; BM.NUMSET $key 0 1 2399999 1 => BM.NUMINCRBY $key $low 5 $high 5 => BM.REM $key $low $high",
    "BM.IMPORT $key NUMBERS $numbers => BM.NUMSET $key $low 5 $high 5 => BM.CONVERT $key SMALLEST",
    "DEL $key; BM.NUMSET $key 0 1 2399999 1 => BM.IMPORT $key ADD NUMBERS $numbers",
    "BM.NUMSTORE $key count(keys...) $key donor",
];

/// The bytes of a day. Together the days are large enough to be reused.
pub const LEN: u64 = 300_000;
/// The number of ids at each end of a day among which its members lie.
const EDGE: u64 = 2000;

/// Nine plain days, which are all the keys of the schema.
pub struct Days {
    pub schema: Schema,
    pub rng: Rng,
}

impl Days {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut schema = Schema::new(&mut rng, "{d}", Unit::Day, 9, Shape { bulk: 9, reach: 0 });
        let days = schema.groups[0].clone();
        schema.singles = [0, 4, 8].map(|day| days.name(day));
        schema.groups.fill(days);
        Self { schema, rng }
    }

    pub fn range(&self) -> &Range {
        &self.schema.groups[0]
    }

    /// Some ids that the days share, and some that are likely to be one day's own.
    fn bitmap(&mut self) -> Bitmap {
        let mut ids = Set::new();
        for spread in [16, EDGE].repeat(6) {
            ids.extend([self.rng.u64(..spread), LEN * 8 - 1 - self.rng.u64(..spread)]);
        }
        Bitmap { ids, len: LEN, ..Bitmap::default() }
    }

    pub fn fill(&mut self, client: &mut Client, name: &str) {
        client.ok(split("SET").arg(name).arg(self.bitmap().to_plain()));
    }

    /// Makes each day a whole plain key again, and leaves alone those that still are.
    pub fn restore(&mut self, client: &mut Client) {
        client.setup("CLIENT UNPAUSE; DEBUG SET-ACTIVE-EXPIRE 1");
        for name in self.range().names() {
            let [len, ttl] = ["STRLEN", "TTL"].map(|ask| client.run(format!("{ask} {name}")));
            if (len, ttl) != (Reply::Integer(LEN as i64), Reply::Integer(-1)) {
                self.fill(client, &name);
            }
        }
    }

    /// The commands of each stage of a way, for a random day.
    pub fn stages(&mut self, client: &mut Client, way: &str) -> Vec<Vec<Line>> {
        client.setup("DEL other; SELECT 1; DEL other donor");
        client.ok(split("DEL").args(self.range().names()));
        client.ok("SELECT 0");
        self.fill(client, "donor");
        let copies = self.range().names().into_iter().map(|day| format!("COPY {day} {day} DB 1"));
        let day = self.rng.usize(..self.range().len);
        let text = way
            .replace("$copy", &copies.collect::<Vec<_>>().join(";"))
            .replace("$key", &self.range().name(day))
            .replace("$days", &self.range().to_string())
            .replace("$low", &self.rng.u64(16..EDGE).to_string())
            .replace("$high", &(LEN * 8 - self.rng.u64(16..EDGE)).to_string());
        let value = self.bitmap();
        let fill_in = |word: Vec<u8>| match &word[..] {
            b"$bytes" => value.to_plain(),
            b"$roaring" => portable(&value.ids),
            b"$numbers" => records(0, value.ids.iter().map(|&id| (id, 3))),
            _ => word,
        };
        let line = |command: &str| Line(split(command).0.into_iter().map(fill_in).collect());
        text.split("=>").map(|stage| stage.split(';').map(line).collect()).collect()
    }

    /// What the server holds now, or `None` if some day is no bitmap. Plain keys are read without
    /// the module. Reading deletes a key that has expired, so ask the module before calling this.
    pub fn read_back(&self, client: &mut Client) -> Option<Keyspace> {
        let mut keys = Keyspace::default();
        for name in self.range().names() {
            let value = match client.run(format!("GET {name}")) {
                Reply::Nil => continue,
                value if value.is_error_about("WRONGTYPE") => return None,
                value => value,
            };
            let info = client.ok(format!("BM.INFO {name}"));
            let bitmap = match &*info.field("encoding").text() {
                "plain" => Bitmap::from_plain(value.bytes()),
                encoding @ ("sparse" | "numbers") => {
                    let ids = exported(&client.ok(format!("BM.EXPORT {name} ROARING64")));
                    let len = info.field("length").number();
                    // No read of these days looks at the numbers themselves.
                    let numbers = (encoding == "numbers").then(Default::default);
                    Bitmap { ids: ids.into_iter().collect(), len, is_sparse: true, numbers }
                }
                _ => return None,
            };
            keys.put(&name, Some(bitmap));
        }
        Some(keys)
    }
}

/// Sends the commands at once. None may fail.
#[track_caller]
pub fn apply(client: &mut Client, stage: &[Line]) {
    for (line, reply) in stage.iter().zip(client.pipeline(stage)) {
        assert!(!reply.is_error(), "{line}gave {reply}");
    }
}
