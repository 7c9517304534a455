//! Carries the model's keys to a server, and holds the server's replies against its answers.

use bitmill_harness::{Client, Line, Reply, split};
pub use bitmill_model::Set;
use bitmill_model::{Answer, Bitmap, Keyspace, Read};
use croaring::{Bitmap64, Portable};

pub fn portable(ids: &Set) -> Vec<u8> {
    ids.iter().copied().collect::<Bitmap64>().serialize::<Portable>()
}

/// Creates a key that does not exist yet, unless there are no ids.
pub fn store(client: &mut Client, name: &str, ids: &Set, is_sparse: bool) {
    if let Some(bitmap) = Bitmap::of(ids.clone(), is_sparse) {
        create(client, name, &bitmap);
    }
}

pub fn upload(client: &mut Client, keys: &Keyspace) {
    keys.0.iter().for_each(|(name, bitmap)| create(client, name, bitmap));
}

fn create(client: &mut Client, name: &str, bitmap: &Bitmap) {
    if let Some(numbers) = &bitmap.numbers {
        let import = split(&format!("BM.IMPORT {name} NUMBERS"));
        client.check(import.arg(numbers.to_bytes()), bitmap.ids.len());
    } else if bitmap.is_sparse {
        let import = split(&format!("BM.IMPORT {name} ROARING64"));
        client.check(import.arg(portable(&bitmap.ids)), bitmap.ids.len());
    } else {
        client.ok(split("SET").arg(name).arg(bitmap.to_plain()));
    }
}

/// The ids of a key, read by CRoaring.
pub fn load(client: &mut Client, name: &str) -> Vec<u64> {
    client.check(format!("BM.VERIFY {name}"), "OK");
    exported(&client.ok(format!("BM.EXPORT {name} ROARING64")))
}

/// The ids in a reply to `BM.EXPORT key ROARING64`.
pub fn exported(reply: &Reply) -> Vec<u64> {
    match reply {
        Reply::Nil => Vec::new(),
        bytes => Bitmap64::try_deserialize::<Portable>(bytes.bytes()).unwrap().iter().collect(),
    }
}

/// Whether a RESP2 reply is the answer.
pub fn agrees(reply: &Reply, answer: &Answer) -> bool {
    match (reply, answer) {
        (Reply::Nil, Answer::Nil) => true,
        (Reply::Integer(given), Answer::Number(number)) => i128::from(*given) == *number,
        (Reply::Bytes(_), Answer::Number(number)) => {
            i64::try_from(*number).is_err() && reply.text() == number.to_string()
        }
        (Reply::Bytes(_), Answer::Real(number)) => reply.text().parse() == Ok(*number),
        (Reply::Bytes(_) | Reply::Status(_), Answer::Text(text)) => reply.text() == *text,
        (Reply::Array(given), Answer::List(items)) => {
            given.len() == items.len() && given.iter().zip(items).all(|(a, b)| agrees(a, b))
        }
        (_, Answer::Unbounded) => reply.is_error_about("no bounds"),
        (_, Answer::WrongType) => reply.is_error_about("WRONGTYPE"),
        _ => false,
    }
}

#[track_caller]
pub fn assert_agrees(line: &Line, reply: &Reply, answer: &Answer) {
    assert!(
        agrees(reply, answer),
        "{line}\n  gave {:.3000}\n   not {:.3000}",
        reply.to_string(),
        answer.to_string()
    );
}

#[track_caller]
pub fn expect(client: &mut Client, line: impl Into<Line>, answer: impl Into<Answer>) -> Reply {
    let line = line.into();
    let reply = client.run(line.clone());
    assert_agrees(&line, &reply, &answer.into());
    reply
}

#[track_caller]
pub fn check(client: &mut Client, keys: &Keyspace, read: &Read) -> Reply {
    expect(client, read.to_string(), read.answer(keys))
}
