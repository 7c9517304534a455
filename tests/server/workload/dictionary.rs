//! The dictionary's commands.

use bitmill_model::Answer;

use super::state::{Step, Workload};

pub const STEPS: &[Step] = &[assign, mark, forget, look_up];

pub fn id_of(work: &Workload, name: u32) -> Option<usize> {
    work.dictionary.iter().position(|&known| known == Some(name))
}

pub fn assigned(work: &mut Workload, names: &[u32]) -> Vec<usize> {
    let assign = |&name: &u32| {
        id_of(work, name).unwrap_or_else(|| {
            work.dictionary.push(Some(name));
            work.dictionary.len() - 1
        })
    };
    names.iter().map(assign).collect()
}

fn assign(work: &mut Workload) {
    let (names, text) = work.items();
    let ids = assigned(work, &names);
    work.expect(format!("BM.DICT.CREATE {}dict", work.prefix), 0);
    work.expect(format!("BM.DICT.ASSIGN {}dict {text}", work.prefix), Answer::list(ids));
}

fn mark(work: &mut Workload) {
    let ((names, text), (key, argument)) = (work.items(), work.key_and_argument());
    let (ids, bitmap) = (assigned(work, &names), work.bitmap_mut(&key));
    let added = ids.into_iter().filter(|&id| !bitmap.set(id as u64, true)).count();
    let line = format!("BM.DICT.MARK {}dict {argument} {{EX}} NAMES {text}", work.prefix);
    work.expect_expiring(&key, line, added);
}

fn forget(work: &mut Workload) {
    let (names, text) = work.items();
    let entries = work.dictionary.iter_mut();
    let forgotten = entries.filter_map(|known| known.take_if(|name| names.contains(name))).count();
    work.expect(format!("BM.DICT.FORGET {}dict {text}", work.prefix), forgotten);
}

fn look_up(work: &mut Workload) {
    let (numbers, text) = work.items();
    let ids = Answer::list(numbers.iter().map(|&name| id_of(work, name)));
    work.expect(format!("BM.DICT.IDS {}dict {text}", work.prefix), ids);
    let name_of = |&id: &u32| Some((*work.dictionary.get(id as usize)?)?.to_string());
    let names = Answer::list(numbers.iter().map(name_of));
    work.expect(format!("BM.DICT.NAMES {}dict {text}", work.prefix), names);
}
