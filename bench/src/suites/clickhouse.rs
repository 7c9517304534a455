//! The headline questions, beside ClickHouse's bitmaps.
//!
//! Its days are `groupBitmap` states in memory. They are cut into shards by id, which lets it use
//! every thread and keeps its intermediate bitmaps small.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use bitmill_harness::{project_root, tools_folder};
use croaring::{Bitmap, Portable};

use crate::answers::Day;
use crate::job::Job;
use crate::measure::agreeing;
use crate::scale::{in_words, users};
use crate::table::{Table, Target};
use crate::{days, servers};

const PEER: &str = "ClickHouse";
const SHARD_BYTES: usize = 128 << 10;

const ACTIVES: &str = "SELECT sum(n) FROM \
    (SELECT groupBitmapOr(users) AS n FROM days WHERE day <= 30 GROUP BY shard)";
const ROLLING: &str = "SELECT sum(n) FROM \
    (SELECT last, groupBitmapOr(users) AS n FROM days ARRAY JOIN range(day, day + 7) AS last \
    WHERE last BETWEEN 7 AND 36 GROUP BY shard, last) GROUP BY last ORDER BY last";
/// Day 0 stands for the size of a cohort.
const RETENTION: &str = "SELECT sum(n) FROM \
    (SELECT c.day AS cohort, d.day AS day, bitmapAndCardinality(c.users, d.users) AS n \
    FROM cohorts c JOIN days d ON c.shard = d.shard WHERE d.day BETWEEN c.day AND 30 \
    UNION ALL SELECT day, 0, bitmapCardinality(users) FROM cohorts) \
    GROUP BY cohort, day ORDER BY cohort, day";

pub fn run(table: &mut Table) {
    table.section(&format!(
        "Beside ClickHouse's bitmaps: plain days of {} users",
        in_words(users())
    ));
    let server = servers::start("");
    let (client, mut peer) = (&mut server.client(), ClickHouse::start());
    peer.ask(&format!("SET max_threads = {}", client.stat("bitmill_threads")));
    for (prefix, name, all) in [
        ("d", "days", Vec::from_iter(days::month(users(), 36))),
        ("c", "cohorts", Vec::from_iter(days::cohorts(users(), 30))),
    ] {
        days::load(client, prefix, &all);
        peer.load(name, &all);
    }
    for (case, line, query) in [
        ("Monthly actives", "BM.COUNT OR d[1..30]", ACTIVES),
        ("A retention table of 30 cohorts", "BM.RETENTION KEYS c[1..30] d[1..30]", RETENTION),
        ("30 rolling weekly counts", "BM.SERIES any(last(7,day)) d[1..36]", ROLLING),
    ] {
        let ours = Job::one(line);
        let measure =
            || agreeing(&ours, |side| if side == 0 { ours.run(client) } else { peer.ask(query) });
        table.row(case, PEER, Target::None, measure).headline(case, PEER);
    }
}

struct ClickHouse {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl ClickHouse {
    fn start() -> Self {
        let mut process = Command::new(tools_folder().join("python/bin/python"))
            .arg(project_root().join("python/bench/clickhouse.py"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("scripts/bench installs Python and chdb");
        Self { answers: BufReader::new(process.stdout.take().expect("it is piped")), process }
    }

    /// The microseconds that a query takes, and its numbers.
    fn ask(&mut self, query: &str) -> (f64, Vec<i64>) {
        let (queries, mut line) =
            (self.process.stdin.as_mut().expect("it is piped"), String::new());
        writeln!(queries, "{query}").expect("ClickHouse is running");
        self.answers.read_line(&mut line).expect("ClickHouse is running");
        let mut numbers =
            line.split_whitespace().map(|word| word.parse::<i64>().expect("a number"));
        (numbers.next().expect("ClickHouse took the query") as f64, numbers.collect())
    }

    fn load(&mut self, table: &str, days: &[Day]) {
        const COLUMNS: &str =
            "day UInt16, shard UInt16, users AggregateFunction(groupBitmap, UInt32)";
        self.ask(&format!("CREATE TABLE {table} ({COLUMNS}) ENGINE = Memory"));
        let file = tempfile::NamedTempFile::new().expect("a temporary file");
        for (number, day) in (1..).zip(days) {
            let rows =
                (0..).zip(day.chunks(SHARD_BYTES)).map(|(shard, bytes)| row(number, shard, bytes));
            std::fs::write(&file, rows.collect::<Vec<_>>().concat()).expect("room for one day");
            self.ask(&format!(
                "INSERT INTO {table} FROM INFILE '{}' FORMAT RowBinary",
                file.path().display()
            ));
        }
    }
}

impl Drop for ClickHouse {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}

/// One row in ClickHouse's `RowBinary`. A state is the byte 1, a length in LEB128, and Roaring.
fn row(day: u16, shard: u16, bytes: &[u8]) -> Vec<u8> {
    let mut ids = Vec::new();
    for (first, word) in (0..).step_by(64).zip(bytes.chunks(8)) {
        let mut word = word.iter().rfold(0, |all, byte| all << 8 | u64::from(byte.reverse_bits()));
        while word != 0 {
            ids.push(first + word.trailing_zeros());
            word &= word - 1;
        }
    }
    let roaring = Bitmap::of(&ids).serialize::<Portable>();
    let length =
        [0, 7, 14].map(|shift| (roaring.len() >> shift & 0x7f) as u8 | u8::from(shift < 14) << 7);
    [&day.to_le_bytes()[..], &shard.to_le_bytes(), &[1], &length, &roaring].concat()
}
