//! The commands of Bloom filters, at an error rate so low that a set models them.

use bitmill_harness::split;
use bitmill_model::Answer;

use super::state::{Step, Workload};

pub const STEPS: &[Step] = &[reserve, add, look_up, dedupe, fill_up, merge, dump_and_load];

fn names(work: &Workload) -> [String; 3] {
    [1, 2, 3].map(|number| format!("{}filter{number}", work.prefix))
}

fn any_filter(work: &mut Workload) -> String {
    let names = names(work);
    work.rng.choice(names).unwrap()
}

/// Whether each item is new.
fn inserted(work: &mut Workload, key: &str, items: &[u32]) -> Vec<bool> {
    let filter = work.filters.entry(key.into()).or_default();
    items.iter().map(|&item| filter.insert(item)).collect()
}

fn holds(work: &Workload, keys: &[String], item: u32) -> bool {
    keys.iter().filter_map(|key| work.filters.get(key)).any(|filter| filter.contains(&item))
}

fn reserve(work: &mut Workload) {
    let key = any_filter(work);
    let existed = work.filters.insert(key.clone(), [].into()).is_some();
    work.expect(format!("DEL {key}"), existed);
    work.expect_expiring(&key, format!("BM.BF.RESERVE {key} 1e-12 30 {{EX}}"), "OK");
}

fn add(work: &mut Workload) {
    let (key, item) = (any_filter(work), work.rng.u32(..500));
    let is_new = inserted(work, &key, &[item])[0];
    work.expect(format!("BM.BF.ADD {key} {item}"), is_new);
    for (command, options) in [("MADD", ""), ("INSERT", "CAPACITY 9 {EX} ITEMS")] {
        let (key, (items, text)) = (any_filter(work), work.items());
        let flags = Answer::list(inserted(work, &key, &items));
        work.expect_expiring(&key, format!("BM.BF.{command} {key} {options} {text}"), flags);
    }
}

fn look_up(work: &mut Workload) {
    let (key, (items, text)) = (any_filter(work), work.items());
    let flags = |keys: &[String]| Answer::list(items.iter().map(|&item| holds(work, keys, item)));
    let only = std::slice::from_ref(&key);
    let (in_one, in_any) = (flags(only), flags(&names(work)));
    work.expect(format!("BM.BF.EXISTS {key} {}", items[0]), holds(work, only, items[0]));
    work.expect(format!("BM.BF.MEXISTS {key} {text}"), in_one);
    work.expect(format!("BM.BF.SEEN {}filter[1..3] {text}", work.prefix), in_any);
    let count = work.filters.get(&key).map_or(0, |filter| filter.len());
    work.expect(format!("BM.BF.CARD {key}"), count);
}

fn dedupe(work: &mut Workload) {
    let (keys, (mut items, mut text)) = (names(work), work.items());
    // An item that is never in the first two filters makes sure that the last one exists.
    items.push(500);
    text += "500";
    let is_new = |item| !holds(work, &keys, item) && inserted(work, &keys[2], &[item])[0];
    let flags = Answer::list(items.into_iter().map(is_new));
    let line = format!("BM.BF.DEDUPE {}filter[1..3] {{EX}} ITEMS {text}", work.prefix);
    work.expect_expiring(&keys[2], line, flags);
}

/// A batch that stops midway must stop at the same item on a replica.
fn fill_up(work: &mut Workload) {
    let key = work.scratch("full");
    let reply = work.run(format!("BM.BF.INSERT {key} CAPACITY 2 NONSCALING ITEMS a b c d"));
    assert_eq!(reply.to_string(), "[1, 1, (error) ERR non scaling filter is full]");
    work.expect(format!("BM.BF.INFO {key} ITEMS"), Answer::list([2]));
}

fn merge(work: &mut Workload) {
    let [left, right, both] = ["left", "right", "both"].map(|name| work.scratch(name));
    let item = work.rng.u32(..);
    work.expect(format!("BM.BF.ADD {left} l{item}"), true);
    work.expect(format!("BM.BF.ADD {right} r{item}"), true);
    work.expect(format!("BM.BF.MERGE {both} {left} {right}"), "OK");
    work.expect(format!("BM.BF.MEXISTS {both} l{item} r{item} {item}"), Answer::list([1, 1, 0]));
}

fn dump_and_load(work: &mut Workload) {
    let (key, copy, mut cursor) = (any_filter(work), work.scratch("copy"), 0u64);
    let is_new = inserted(work, &key, &[7])[0];
    work.expect(format!("BM.BF.ADD {key} 7"), is_new);
    loop {
        let chunk = work.run(format!("BM.BF.SCANDUMP {key} {cursor}"));
        cursor = chunk.items()[0].number();
        if cursor == 0 {
            break;
        }
        let line = split(&format!("BM.BF.LOADCHUNK {copy} {cursor}"));
        work.expect(line.arg(chunk.items()[1].bytes()), "OK");
    }
    let (items, text) = work.items();
    let flags = Answer::list(items.iter().map(|item| work.filters[&key].contains(item)));
    work.expect(format!("BM.BF.MEXISTS {copy} {text}"), flags);
}
