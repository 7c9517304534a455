//! Recording and targeting, by id and by name.

use bitmill_model::{Answer, Motion, Targeting};

use super::dictionary::{assigned, id_of};
use super::state::{Step, Workload};

pub const WRITES: &[Step] = &[mark];
pub const READS: &[Step] = &[check_names, which, members_by_name];

fn mark(work: &mut Workload) {
    let (who, id) = if work.rng.bool() {
        let name = work.rng.u32(..500);
        (format!("{name} DICT {}dict", work.prefix), assigned(work, &[name])[0] as u64)
    } else {
        let id = work.id();
        (id.to_string(), id)
    };
    let keys: Vec<_> = (0..work.rng.u8(1..5)).map(|_| work.key_and_argument()).collect();
    let are_new: Vec<_> = keys.iter().map(|(key, _)| !work.bitmap_mut(key).set(id, true)).collect();
    let arguments: String = keys.iter().map(|(_, argument)| format!(" {argument}")).collect();
    let expiry = if keys.len() == 1 { "{EX}" } else { "" };
    let line = format!("BM.MARK {who} {expiry} KEYS{arguments}");
    work.expect_expiring(&keys[0].0, line, Answer::list(are_new));
}

fn check_names(work: &mut Workload) {
    let (query, (names, text)) = (work.schema.query(&mut work.rng, Motion::Still), work.items());
    let ids = query.ids(&work.keys).unwrap();
    let is_in = |&name: &u32| id_of(work, name).is_some_and(|id| ids.contains(&(id as u64)));
    let answer = Answer::list(names.iter().map(is_in));
    work.expect(
        format!("BM.MCHECK DICT {}dict {} {text} {query}", work.prefix, names.len()),
        answer,
    );
}

fn which(work: &mut Workload) {
    let asked = Targeting::Which(work.rng.u64(..9), vec![work.schema.keys(&mut work.rng)]);
    work.expect(asked.to_string(), asked.answer(&work.keys));
}

fn members_by_name(work: &mut Workload) {
    let query = work.schema.query(&mut work.rng, Motion::Still);
    let ids: Vec<_> = query.ids(&work.keys).unwrap().into_iter().take(21).collect();
    let name_of = |&id: &u64| Some((*work.dictionary.get(id as usize)?)?.to_string());
    let names = Answer::list(ids.iter().take(20).map(name_of));
    let answer = Answer::pair((ids.len() > 20).then(|| ids[19]), names);
    work.expect(format!("BM.MEMBERS DICT {}dict LIMIT 20 {query}", work.prefix), answer);
}
