//! A forged dump of bitmill's or RedisBloom's, in any pieces and order, is refused or survives
//! every use. A refused chunk changes nothing.
#![no_main]

use bitmill_core::bloom::Filter;
use bitmill_core::bloom::dump::{FIRST_CURSOR, FirstChunk, load, scan};
use bitmill_fuzz::{
    LIMITS, Patches, check_message, patch, redisbloom_dump, reseal, sound_filter, use_filter,
};

/// A piece's length, and how far its cursor is off.
type Pieces = Vec<(u16, Option<i64>)>;

libfuzzer_sys::fuzz_target!(|input: (Option<u8>, [Patches; 3], Pieces)| {
    let (items, [to_first, to_body, to_value], pieces) = input;
    let own = items.map(sound_filter);
    let mut chunks = match &own {
        Some(value) => [0, FIRST_CURSOR].map(|at| scan(Filter::open(value).unwrap(), at)).into(),
        None => redisbloom_dump(),
    };
    let (_, mut first) = chunks.remove(0);
    let mut body: Vec<_> = chunks.iter().flat_map(|(_, chunk)| chunk.clone()).collect();
    patch(&mut first, &to_first);
    if own.is_some() {
        reseal(&mut first[18..]);
    }
    patch(&mut body, &to_body);

    let Ok(first) = FirstChunk::parse(&first, None, &LIMITS).inspect_err(check_message) else {
        return;
    };
    let mut value = vec![0; first.size()];
    first.write(&mut value);
    patch(&mut value, &to_value);
    reseal(&mut value[..55]);

    // After the fuzzer's pieces come the dump's own, so that most loads reach their end.
    let mut sent = 0;
    let mut send = |len: Option<u16>, end: usize, skew: i64| {
        let end = len.map_or(end, |len| sent + usize::from(len)).clamp(sent, body.len());
        let before = value.clone();
        match load(&mut value, (end as i64 + 1).wrapping_add(skew), &body[sent..end]) {
            Ok(()) => sent = end,
            Err(_) => assert!(value == before || !to_value.is_empty()),
        }
    };
    pieces.iter().for_each(|&(len, skew)| send(Some(len), 0, skew.unwrap_or(0)));
    chunks.iter().for_each(|&(cursor, _)| send(None, cursor as usize - 1, 0));
    if let (Some(own), []) = (own, &to_value[..]) {
        assert!(Filter::open(&value).is_err() || value == own);
    }
    use_filter(value);
});
