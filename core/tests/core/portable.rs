//! Other systems' formats, against CRoaring and against values spelled out from their layouts.

use bitmill_core::bitmap::{Fresh, Merge};
use bitmill_core::engine::{Answer, Engine, Planner, Workers};
use bitmill_core::format::portable::Format::{self, *};
use bitmill_core::format::portable::{Import, Text, is_portable};
use bitmill_core::format::sparse::Sparse;
use bitmill_core::limits::MAX_VALUE_LEN;
use bitmill_core::query::inputs::Key;
use bitmill_core::{Bitmap, Damage, Encoding, Error, Fault, Limits, Result, tasks};
use croaring::{Bitmap64, Portable};
use fastrand::Rng;

use crate::for_seeds;

pub fn import(format: Format, data: &[u8], encoding: Encoding) -> Result<Vec<u8>> {
    import_text(format, Text::None, data, encoding)
}

fn import_text(format: Format, text: Text, data: &[u8], encoding: Encoding) -> Result<Vec<u8>> {
    let import = Import::open(format, text, data, &Limits::NONE)?;
    let fresh = Fresh::plan(import, encoding, &Limits::NONE)?;
    let mut value = vec![0; fresh.size()];
    let count = fresh.write(&mut value);
    assert_eq!(Bitmap::open(&value)?.count(bitmill_core::Span::ALL)?, count);
    Ok(value)
}

pub fn members(value: &[u8]) -> Bitmap64 {
    Bitmap64::try_deserialize::<Portable>(&export(value, Roaring64)).unwrap()
}

/// Exports a bitmap by the task that the server runs.
pub fn export_within(
    bitmap: Bitmap,
    format: Format,
    text: Text,
    limits: &Limits,
) -> Result<Vec<u8>> {
    let keys = [Key { name: b"key", value: Some(bitmap) }];
    let engine = Engine { workers: &Workers::default(), limits: *limits };
    match tasks::export(&Planner::new(&keys, *limits), format, text)?.run(&keys, &engine)? {
        Answer::Text(data) => Ok(data),
        other => panic!("an export gave {other:?}"),
    }
}

fn export(value: &[u8], format: Format) -> Vec<u8> {
    export_within(Bitmap::open(value).unwrap(), format, Text::None, &Limits::NONE).unwrap()
}

pub fn sparse_of(set: &Bitmap64) -> Vec<u8> {
    import(Roaring64, &set.serialize::<Portable>(), Encoding::Sparse).unwrap()
}

/// Fills some of `chunks`, each with a size near a threshold of ours or of Roaring's.
pub fn random_set(rng: &mut Rng, chunks: &[u64]) -> Bitmap64 {
    let mut set = Bitmap64::new();
    for base in chunks.iter().map(|chunk| chunk << 16) {
        let count =
            [1, 1, 4, 9, 32, 160, 500, 2048, 4096, 7000][rng.usize(..10)] + rng.u64(..3) - 1;
        let (start, stride) = (base + rng.u64(..2000), rng.u64(2..9));
        match rng.u8(..6) {
            0 => {}
            1 => set.add_range(base + rng.u64(..2)..=base + 65_535 - rng.u64(..2)),
            2 => (0..count / 2).for_each(|n| set.add_range(start + n * 9..start + n * 9 + stride)),
            3 => (0..count).for_each(|_| set.add(base + rng.u64(..65_536))),
            _ => (0..count).for_each(|n| set.add(start + n * stride)),
        }
    }
    if rng.bool() {
        set.run_optimize();
    }
    set
}

fn bytes(hex: &str) -> Vec<u8> {
    let digits = hex.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

#[track_caller]
fn refusal(format: Format, text: Text, data: &[u8]) -> String {
    match import_text(format, text, data, Encoding::Sparse) {
        Err(Error::Invalid(Fault::Data, why)) => why.into(),
        other => panic!("{format} gave {other:?}"),
    }
}

/// Portable 32-bit Roaring of {7}, of {5, 65,545} and of nothing.
const SEVEN: &str = "3a300000 01000000 0000 0000 10000000 0700";
const TWO: &str = "3a300000 02000000 0000 0000 0100 0000 18000000 1a000000 0500 0900";
const NONE: &str = "3a300000 00000000";
/// The same, of 100 to 139.
const FORTY: &str = "3b300000 01 0000 2700 0100 6400 2700";
const HIGH: u64 = 1 << 32;

#[test]
fn each_wrapper_is_written_as_its_layout_says() {
    let forty: Vec<_> = (100..140).collect();
    let cases: [(Format, &[u64], String); 14] = [
        (Roaring32, &[], NONE.into()),
        (Roaring64, &[], "0000000000000000".into()),
        (ClickHouse32, &[], "00 00".into()),
        (ClickHouse32, &[5, 65_545], "00 02 05000000 09000100".into()),
        (ClickHouse32, &forty, format!("01 0f {FORTY}")),
        (ClickHouse64, &[HIGH + 7], "00 01 0700000001000000".into()),
        (ClickHouse64, &forty, format!("01 1b 0100000000000000 00000000 {FORTY}")),
        (Doris, &[], "00".into()),
        (Doris, &[258], "01 02010000".into()),
        (StarRocks, &[5, 65_545], format!("02 {TWO}")),
        (StarRocks, &[HIGH + 7], "03 0700000001000000".into()),
        (Doris, &[7, 3 * HIGH + 7], format!("04 02 00000000 {SEVEN} 03000000 {SEVEN}")),
        (Java64, &[], "00 00000000".into()),
        (Java64, &[7, 3 * HIGH + 7], format!("00 00000002 00000000 {SEVEN} 00000003 {SEVEN}")),
    ];
    for (format, ids, hex) in cases {
        let value = sparse_of(&Bitmap64::of(ids));
        assert_eq!(export(&value, format), bytes(&hex), "{format} {ids:?}");
        assert_eq!(import(format, &bytes(&hex), Encoding::Sparse), Ok(value), "{format} {ids:?}");
    }
}

#[test]
fn forms_that_only_other_systems_write_are_read() {
    let (top, middle) = (u64::MAX - u64::from(u32::MAX) + 7, (1 << 63) + 7);
    let signed = |spell: fn(u32) -> u32| {
        [1 << 31, u32::MAX, 0].map(|high| format!("{:08x} {SEVEN} ", spell(high))).concat()
    };
    let cases: [(Format, &[u64], String); 14] = [
        (ClickHouse32, &[4, 200], "00 02 c8 04".into()),
        (ClickHouse32, &[4, 513], "00 02 0102 0400".into()),
        (ClickHouse32, &[], format!("01 08 {NONE}")),
        (ClickHouse32, &[7], format!("01 12 {SEVEN}")),
        (Doris, &[HIGH + 7], format!("04 02 00000000 {NONE} 01000000 {SEVEN}")),
        (Doris, &[9, HIGH], "05 02 0000000001000000 0900000000000000".into()),
        (Doris, &[9], "0a 01000000 0900000000000000".into()),
        (StarRocks, &[9, HIGH], "0a 02000000 0000000001000000 0900000000000000".into()),
        (StarRocks, &[5, 65_545], "0c 01 02000000 05000000 09000100".into()),
        (Doris, &[7], format!("0c 02 {SEVEN}")),
        (Doris, &[5, HIGH + 7], format!("0d 02 00000000 01 01000000 05000000 01000000 02 {SEVEN}")),
        (Java64, &[HIGH + 7], format!("00 00000002 00000000 {NONE} 00000001 {SEVEN}")),
        (Java64, &[7, middle, top], format!("01 00000003 {}", signed(|high| high))),
        (Roaring64, &[7, middle, top], format!("0300000000000000 {}", signed(u32::swap_bytes))),
    ];
    for (format, ids, hex) in cases {
        let (data, value) = (bytes(&hex), sparse_of(&Bitmap64::of(ids)));
        assert_eq!(import(format, &data, Encoding::Sparse), Ok(value), "{hex}");
        assert!(
            refusal(format, Text::None, &[&data[..], b"xyz"].concat())
                .contains(&format.to_string())
        );
        // A short list of wide ids can also be read as one of narrow ids.
        for len in (0..data.len()).filter(|_| !hex.starts_with("00 02")) {
            assert!(refusal(format, Text::None, &data[..len]).contains("cut short"), "{hex}");
        }
    }
}

#[test]
fn flaws_are_named() {
    for (format, hex, flaw) in [
        (Roaring32, format!("{SEVEN} 00"), "1 bytes follow"),
        (Roaring32, "3c300000".into(), "cookie"),
        (Roaring32, "3a300000 ffffffff".into(), "cut short"),
        (Roaring32, TWO.replace("0100 0000", "0000 0000"), "containers are out of order"),
        (Roaring32, "3a300000 01000000 0000 0100 10000000 0700 0700".into(), "array is out of"),
        (Roaring32, "3b300000 01 0000 0100 0100 ffff 0100".into(), "runs overlap"),
        (Roaring32, "3b300000 01 0000 0100 0200 0100 0000 0200 0000".into(), "runs overlap"),
        (Roaring32, "3b300000 01 0000 0000 0000".into(), "runs overlap"),
        (
            Roaring32,
            format!("3b300000 01 0000 ffff 0080 {}", "0000ffff".repeat(1 << 15)),
            "overlap",
        ),
        (Roaring32, format!("3b300000 00 0000 0010 {}", "ff".repeat(8192)), "does not match"),
        (Roaring64, format!("0200000000000000 01000000 {SEVEN} 01000000 {SEVEN}"), "buckets are"),
        (
            Roaring64,
            format!("0300000000000000 ffffffff {SEVEN} 00000000 {SEVEN} ffffffff {SEVEN}"),
            "buckets are",
        ),
        (Java64, format!("00 00000002 ffffffff {SEVEN} 00000000 {SEVEN}"), "buckets are"),
        (Java64, "02 00000000".into(), "first byte"),
        (ClickHouse32, format!("00 21 {}", "01".repeat(33)), "more than 32"),
        (ClickHouse32, "00 01 010203".into(), "does not fit its count"),
        (ClickHouse32, format!("01 {} 01", "ff".repeat(9)), "impossibly large"),
        (Doris, "0a ffffffff".into(), "more than 65,536"),
        (Doris, "0c 01 02000000 05000000 05000000".into(), "list of ids is out of order"),
        (Doris, "0c 03".into(), "unknown kind"),
        (Doris, "06".into(), "first byte"),
    ] {
        let why = refusal(format, Text::None, &bytes(&hex));
        assert!(why.contains(flaw), "{format} {hex:.80}: {why}");
    }
}

#[test]
fn a_refusal_names_the_formats_that_fit() {
    for (format, text, data, fitting) in [
        (Roaring64, Text::None, bytes(SEVEN), "ROARING32"),
        (Roaring32, Text::None, bytes("01 00000000"), "DORIS or STARROCKS or JAVA64"),
        (StarRocks, Text::None, bytes("05 01 0900000000000000"), "DORIS"),
        (ClickHouse32, Text::None, bytes("00 01 0700000001000000"), "CLICKHOUSE64"),
        (Roaring32, Text::None, format!("\\x{SEVEN}").into(), "ROARING32 HEX"),
        (Doris, Text::Hex, "AQIBAAA=".into(), "DORIS BASE64 or STARROCKS BASE64"),
        (Roaring32, Text::Base64, bytes(SEVEN), "ROARING32"),
    ] {
        let why = refusal(format, text, &data);
        assert!(why.ends_with(&format!("; it would fit {fitting}")), "{why}");
    }
    assert!(!refusal(Doris, Text::None, b"nonsense").contains("would fit"));
}

#[test]
fn text_is_read_as_tools_write_it() {
    let value = sparse_of(&Bitmap64::of(&[0xfe_02ab]));
    for (text, spellings) in [
        (Text::Hex, ["01ab02fe00", "01AB02FE00", "\\x01ab02fe00", "0x01Ab02 fe00\n"]),
        (Text::Base64, ["AasC/gA=", "AasC/gA", "AasC\r\n/gA=\n", " AasC/gA="]),
    ] {
        let exported = export_within(Bitmap::open(&value).unwrap(), Doris, text, &Limits::NONE);
        assert_eq!(exported, Ok(spellings[0].into()));
        for spelling in spellings {
            let imported = import_text(Doris, text, spelling.as_bytes(), Encoding::Sparse);
            assert_eq!(imported.as_ref(), Ok(&value), "{spelling}");
        }
    }
    assert!(refusal(Doris, Text::Hex, b"010").contains("cut short"));
    assert!(refusal(Doris, Text::Hex, b"0\x00").ends_with("holds '\\x00'"));
    assert!(refusal(Doris, Text::Base64, b"Aas*").ends_with("holds '*'"));
}

#[test]
fn random_sets_leave_and_come_back_in_every_format() {
    for_seeds(60, |rng| {
        let is_narrow = rng.bool();
        let chunks: &[u64] = if is_narrow {
            &[0, 1, 2, 3, 5, 6, 7, 8, 9, 12]
        } else {
            &[0, 65_535, 65_536, 1 << 47, (1 << 48) - 1]
        };
        let taken = rng.usize(1..=chunks.len());
        let mut set = random_set(rng, &chunks[..taken]);
        let value = sparse_of(&set);
        Sparse::open(&value).unwrap().verify().unwrap();
        assert!(members(&value) == set);
        set.run_optimize();
        assert!(export(&value, Roaring64).len() <= set.serialize::<Portable>().len() + 1);
        for (_, format) in Format::NAMED {
            if set.maximum() >= Some(HIGH) && matches!(format, Roaring32 | ClickHouse32) {
                let refusal =
                    export_within(Bitmap::open(&value).unwrap(), format, Text::None, &Limits::NONE);
                assert!(refusal.unwrap_err().to_string().contains("does not fit in 32 bits"));
                continue;
            }
            let data = export(&value, format);
            assert!(import(format, &data, Encoding::Sparse).unwrap() == value, "{format}");
            if is_narrow {
                let plain = import(format, &data, Encoding::Plain).unwrap();
                assert!(export(&plain, format) == data, "{format}");
            }
        }
    });
}

/// CRoaring skips the offsets when it reads, so only its bytes can check ours.
#[test]
fn offsets_are_croarings() {
    for (chunks, has_runs) in [(3, false), (3, true), (4, true), (70, false), (70, true)] {
        let mut set: croaring::Bitmap = (0..chunks << 16).step_by(13).collect();
        set.remove_range(70_000..130_000);
        set.add_range(0..if has_runs { 65_000 } else { 0 });
        set.run_optimize();
        let data = set.serialize::<Portable>();
        assert!(export(&import(Roaring32, &data, Encoding::Sparse).unwrap(), Roaring32) == data);
    }
}

#[test]
fn a_damaged_array_is_not_exported() {
    let mut value = sparse_of(&Bitmap64::of(&[1, 3, 5, 7, 9]));
    *value.last_chunk_mut().unwrap() = [2, 0];
    let exported =
        export_within(Bitmap::open(&value).unwrap(), Roaring32, Text::None, &Limits::NONE);
    assert_eq!(exported, Err(Error::from(Damage("an array is out of order")).in_key(b"key")));
}

#[test]
fn merging_into_a_plain_string() {
    for_seeds(20, |rng| {
        let (mut plain, mut set) = (Vec::new(), Bitmap64::new());
        for chunks in 1..5 {
            let more = random_set(rng, &[0, 1, 3, 4][..chunks]);
            let data = more.serialize::<Portable>();
            let import = Import::open(Roaring64, Text::None, &data, &Limits::NONE).unwrap();
            let merge = Merge::plan(import, Bitmap::Plain(&plain), &Limits::NONE).unwrap();
            set.or_inplace(&more);
            assert_eq!(merge.count + merge.apply(&mut plain).unwrap(), set.cardinality());
            assert!(members(&plain) == set);
            assert_eq!(plain.len() as u64, set.maximum().map_or(0, |id| id / 8 + 1));
        }
    });
}

/// The estimates grow in proportion, so a thousandth of the sizes and limits stands for the whole.
#[test]
fn the_fullest_keys_leave_and_come_back_within_the_default_limits() {
    let limits = Limits {
        work: 16 << 20,
        value_len: MAX_VALUE_LEN >> 10,
        new_bytes: 1 << 20,
        ..Limits::NONE
    };
    let scattered = sparse_of(&(0..16_200).map(|n| n << 32).collect());
    let arrays = sparse_of(&(0..125 << 16).step_by(64).collect());
    for value in [vec![0x55; limits.value_len], scattered, arrays] {
        let bitmap = Bitmap::open(&value).unwrap();
        let data = export_within(bitmap, Roaring64, Text::None, &limits).unwrap();
        let import = Import::open(Roaring64, Text::None, &data, &limits).unwrap();
        assert_eq!(Fresh::plan(import, bitmap.encoding(), &limits).unwrap().size(), value.len());
    }
}

#[test]
fn only_whole_portable_bitmaps_are_recognised() {
    let wide = format!("0100000000000000 00000000 {SEVEN}");
    assert!([SEVEN, FORTY, NONE, &wide].iter().all(|hex| is_portable(&bytes(hex))));
    let longer = format!("{SEVEN} 00");
    let others = ["", "00", "0000000000000000", "3a30", &longer, &"00".repeat(100)];
    assert!(!others.iter().any(|hex| is_portable(&bytes(hex))));
}
