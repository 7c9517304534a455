//! Single bitmaps.

use bitmill_harness::{Flavor, split};
use croaring::{Bitmap, Portable};

use crate::model::load;
use crate::{on_each_encoding, on_each_server};

#[test]
fn known_traps() {
    on_each_encoding(|client, add| {
        client.check("BM.SETBIT new 5 0", 0);
        client.check("BM.GETBIT new 5", 0);
        assert_eq!(client.ok("BM.INFO new").field("length").number::<u64>(), 1);
        add(client, "zero 0; middle 8..19; one 66236; ones 2 3 7 10 11 15 18 19 23 26 27 31");
        client.check("BM.BITCOUNT zero -1 -1", 1);
        client.check("BM.BITCOUNT ones -6 -7", 0);
        client.refuses("BM.BITCOUNT missing 0", "syntax error");
        client.check("BM.BITPOS middle 1 7 15 BIT", 8);
        client.check("BM.BITPOS zero 0 1", -1);
        client.check("BM.BITPOS missing 0", 0);
        client.check("BM.BITFIELD missing", "[]");
        client.check("BM.BITCOUNT one 60000 69999 BIT", 1);
        client.check("BM.ADD long 22..16842837", 16_842_816);
        client.check("BM.ADD long 0..30 25 5", 22);
        client.check("BM.REM long 10..16842830 99999999999", 16_842_821);
        client.check("BM.GETBITS long 9 10 16842837 18446744073709551615", "[1, 0, 1, 0]");
        client.check("BM.RANK long 16842831", 11);
        client.check("BM.SELECT long 10", 16_842_831);
        client.check("BM.SELECT long 17", "nil");
        client.check("BM.REM zero 0", 1);
        client.check("BM.BITPOS zero 0 -1", 0);
        client.check("EXISTS zero missing", 1);
    });
}

#[test]
fn ids_past_32_bits() {
    on_each_server("", |_, client| {
        client.setup(
            "BM.ADD two 1 4294967297; BM.ADD zero 0; BM.ADD span 0..4294901760; BM.ADD \
            top 4294967295",
        );
        client.check("BM.BITCOUNT two", 2);
        client.check("BM.COUNT OR zero span", 4_294_901_761u64);
        client.check("BM.BITOP NOT out top", 536_870_912);
        client.check("BM.BITCOUNT out", 4_294_967_295u64);
        client.check("BM.BITPOS out 0", 4_294_967_295u64);
        client.check(
            "BM.BITFIELD end SET u8 18446744073709551608 255 GET u16 18446744073709551608",
            "[0, 65280]",
        );
        client.refuses("BM.BITFIELD end SET u8 18446744073709551609 1", "out of range");
        client.check("BM.BITPOS end 1", "\"18446744073709551608\"");
        client.check("BM.BITPOS end 0 -1", "\"18446744073709551616\"");
        client.check("BM.BITCOUNT end 18446744073709551614 -1 BIT", 2);
        client.refuses("BM.EXPORT two ROARING32", "does not fit");
        client.refuses("BM.CONVERT two PLAIN", "size limit");

        client.ok("SETBIT plain 1 1");
        client.refuses(
            "BM.SETBIT plain 4294967296 1",
            "bit offset is not an integer or out of range",
        );
        client.refuses("BM.ADD plain 5 4294967296", "out of range for a plain string");
        client.check("GET plain", "\"@\"");

        let ids: Vec<u64> = (0..33).map(|n| 1_600_000_000_000_000_000 + n * n * 999_983).collect();
        client.ok(split("BM.ADD snow").args(&ids));
        let portable = client.ok("BM.EXPORT snow ROARING64");
        client.check(split("BM.IMPORT copy ROARING64").arg(portable.bytes()), 33);
        assert_eq!(load(client, "copy"), ids);
    });
}

#[test]
fn a_run_is_small_however_it_was_set() {
    on_each_server("", |_, client| {
        client.pipeline(
            &(0..20_000)
                .map(|id| format!("BM.SETBIT slow {} 1", id + 60_000).into())
                .collect::<Vec<_>>(),
        );
        client.ok("BM.ADD quick 60000..79999");
        let [slow, quick] =
            ["slow", "quick"].map(|key| client.ok(format!("STRLEN {key}")).number::<u64>());
        assert!(slow < 2 * quick && quick < 200, "{slow} and {quick} bytes");
    });
}

#[test]
fn a_bad_argument_among_good_ones_changes_nothing() {
    on_each_encoding(|client, add| {
        add(client, "d1 1 2; d2 1 2");
        client.ok("HSET d3 f v");
        let before = client.snapshot();
        for bad in ["x", "-1", "5..1", "1..", "1.5", "18446744073709551616", "\"\""] {
            for command in ["BM.ADD d1 7", "BM.ADD new 7", "BM.REM d[1..2] 1"] {
                client.refuses(format!("{command} {bad} 9"), "is not an id");
            }
        }
        client.refuses("BM.REM d[1..3] 1", "WRONGTYPE");
        client.refuses("BM.REM d[0..2|strict] 1", "'d0' is missing");
        client.refuses("BM.CONVERT d[1..3] SMALLEST", "WRONGTYPE");
        client.refuses("BM.BITFIELD d1 SET u8 0 1 SET u8 8 x", "not an integer");
        client.refuses("BM.IMPORT d1 ROARING32 nonsense", "not portable");
        assert_eq!(client.snapshot(), before);
        client.check("BM.REM d[0..2] 1 7", 2);
    });
}

#[test]
fn expiry_conversion_and_import() {
    on_each_server("", |_, client| {
        client.setup(
            "BM.ADD d1 EX 500 1000000; BM.ADD d1 EX 9 2; SET d2 dense; SETBIT d3 1000000 \
            1; SET d4 \"\"",
        );
        client.check(
            "BM.CONVERT d[0..4] SMALLEST",
            r#"["keys", 4, "bytes-before", 125150, "bytes-after", 213]"#,
        );
        assert_eq!(client.ok("BM.INFO d3").field("encoding").text(), "sparse");
        client.setup("BM.CONVERT d[1..4] SPARSE; BM.CONVERT d[1..4] PLAIN");
        client.check("MGET d2 d4", r#"["dense", ""]"#);
        client.check("BITCOUNT d1", 2);

        let import =
            |head: &str, ids: &[u32]| split(head).arg(Bitmap::of(ids).serialize::<Portable>());
        client.check(import("BM.IMPORT d1 merge roaring32", &[2, 3]), 3);
        client.check("STRLEN d1", 125_001);
        assert!((490..=500).contains(&client.ok("TTL d1").number()));
        client.check(import("BM.IMPORT d1 ROARING32", &[1]), 1);
        client.check("GET d1", "\"@\"");
        client.check("TTL d1", -1);
        client.check(import("BM.IMPORT d1 ROARING32", &[]), 0);
        client.check("BM.EXPORT d1 ROARING32", "nil");
        client.check("BM.INFO d1", "nil");
    });
}

#[test]
fn needs_data_the_roaring_specification_files_import_and_export() {
    let folder = std::path::PathBuf::from(
        std::env::var_os("BITMILL_DATA").expect("the folder of the .bin files"),
    );
    let small: Vec<u64> = (0..100_000)
        .step_by(1000)
        .chain((300_000..600_000).step_by(3))
        .chain(700_000..800_000)
        .collect();
    let wide =
        (0..1 << 16).step_by(2).chain(1 << 32..(1 << 32) + 1_000_000).chain([1 << 48]).collect();
    let bucket = (0..=0x9000)
        .chain(0xA000..=0x10000)
        .chain([0x20000, 0x20005])
        .chain((0x80000..0x90000).step_by(2));
    let twice = bucket.clone().chain(bucket.map(|id| id + (1 << 32))).collect();
    let server = Flavor::System.start("");
    let mut client = server.client();
    for (file, format, ids) in [
        ("bitmapwithruns.bin", "ROARING32", &small),
        ("bitmapwithoutruns.bin", "ROARING32", &small),
        ("bitmap64.bin", "ROARING64", &wide),
        ("portable_bitmap64.bin", "ROARING64", &twice),
    ] {
        client.check(
            split(&format!("BM.IMPORT k {format}")).arg(std::fs::read(folder.join(file)).unwrap()),
            ids.len(),
        );
        assert!(load(&mut client, "k") == *ids, "{file}");
        if format == "ROARING32" {
            let exported =
                Bitmap::try_deserialize::<Portable>(client.ok("BM.EXPORT k ROARING32").bytes())
                    .unwrap();
            assert!(exported.iter().map(u64::from).eq(ids.iter().copied()), "{file}");
        }
    }
}
