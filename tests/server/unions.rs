//! Unions of many sparse keys with small containers, which the scan takes a shortcut for.

use bitmill_harness::split;
use fastrand::Rng;

use crate::for_seeds;
use crate::model::{Set, load, store};

/// Runs and scattered ids in `chunks`, apart from a few that stay empty.
fn small_containers(rng: &mut Rng, chunks: u64) -> Set {
    let (longest, each) = rng.choice([(1, 3), (1, 150), (9, 20), (200, 2)]).unwrap();
    let mut ids = Set::new();
    for chunk in (0..chunks).filter(|chunk| chunk % 13 < 11) {
        for _ in 0..rng.usize(..=each) {
            let first = rng.u64(chunk << 16..(chunk + 1) << 16);
            ids.extend(first..first + rng.u64(1..=longest));
        }
    }
    ids
}

#[test]
fn a_union_of_many_small_containers_is_counted_listed_and_stored() {
    for_seeds(6, |client, rng| {
        let (chunks, mut all) = (rng.u64(1..30), Set::new());
        for key in 1..=40 {
            let ids = small_containers(rng, chunks);
            store(client, &format!("k{key}"), &ids, true);
            all.extend(ids);
        }
        let all: Vec<_> = all.into_iter().collect();
        client.check("BM.COUNT OR k[1..40] k7", all.len());
        client.check("BM.STORE out OR k[1..40]", all.len());
        assert!(load(client, "out") == all);
        let at = rng.usize(3..all.len() - 3);
        let mut page = |order| {
            let line = format!("BM.MEMBERS AFTER {} LIMIT 2 {order} OR k[1..40]", all[at]);
            client.ok(line).items()[1].numbers::<u64>()
        };
        assert_eq!(page(""), [all[at + 1], all[at + 2]]);
        assert_eq!(page("REV"), [all[at - 1], all[at - 2]]);

        // The key's last two bytes are the end of its one run.
        client.setup("BM.ADD k41 100..200; BM.CONVERT k41 SPARSE");
        let end = client.ok("STRLEN k41").number::<usize>() - 2;
        client.ok(split(&format!("SETRANGE k41 {end}")).arg([0, 0]));
        client.refuses("BM.COUNT OR k[1..41]", "key 'k41' is damaged");
    });
}
