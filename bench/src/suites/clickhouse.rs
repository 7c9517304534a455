//! The headline questions, beside ClickHouse's bitmaps.
//!
//! Its days are `groupBitmap` states in memory. They are cut into shards by id, which lets it use
//! every thread and keeps its intermediate bitmaps small. Each query is the fastest of several forms:
//! a join takes two to eight times as long as a window function, or as a column for each day.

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
const ROLLING: &str = "SELECT sum(n) FROM (SELECT day, groupBitmapOr(users) \
    OVER (PARTITION BY shard ORDER BY day ROWS 6 PRECEDING) AS n FROM days) \
    WHERE day >= 7 GROUP BY day ORDER BY day";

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
    let retention = &prepare_retention(&mut peer);
    for (case, line, query) in [
        ("Monthly actives", "BM.COUNT OR d[1..30]", ACTIVES),
        ("A retention table of 30 cohorts", "BM.RETENTION KEYS c[1..30] d[1..30]", retention),
        ("30 rolling weekly counts", "BM.SERIES any(last(7,day)) d[1..36]", ROLLING),
    ] {
        let ours = Job::one(line);
        let measure =
            || agreeing(&ours, |side| if side == 0 { ours.run(client) } else { peer.ask(query) });
        table.row(case, PEER, Target::None, measure).headline(case, PEER);
    }
}

/// Makes a table with a column for each day and each cohort, and gives the query over it.
fn prepare_retention(peer: &mut ClickHouse) -> String {
    let (mut columns, mut cells) = (Vec::new(), Vec::new());
    for day in 1..=30 {
        let state = "groupBitmapOrStateIf(users, (kind, day) =";
        columns.extend(["c", "d"].map(|kind| format!("{state} ('{kind}', {day})) AS {kind}{day}")));
        cells.push(format!("sum(bitmapCardinality(c{day}))"));
        cells
            .extend((day..=30).map(|later| format!("sum(bitmapAndCardinality(c{day}, d{later}))")));
    }
    // Small blocks let the threads share the rows.
    peer.ask(&format!(
        "CREATE TABLE wide ENGINE = Memory AS SELECT {} \
         FROM (SELECT 'c' AS kind, * FROM cohorts UNION ALL SELECT 'd', * FROM days) GROUP BY shard \
         SETTINGS max_block_size = 4, min_insert_block_size_rows = 1",
        columns.join(", ")
    ));
    format!("SELECT {} FROM wide", cells.join(", "))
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
