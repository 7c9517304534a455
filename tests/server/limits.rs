//! Past a limit, a request is refused before it changes or allocates anything.

use bitmill_harness::split;

use crate::on_each_server;

#[test]
fn each_setting_refuses_and_names_itself() {
    on_each_server("", |_, client| {
        client.setup("SETBIT p 80000000 1; BM.ADD s 1 80000000; BF.RESERVE f 0.01 10");
        let before = client.snapshot();
        let twins = "BM.SETBIT p 800000000 1; BM.BITFIELD p SET u8 800000000 1";
        let others = "BM.ADD p 800000000; BM.ADD new 0..30000000000; BM.STORE new OR p; BM.STORE \
            new ids(0,30000000000); BM.BITOP NOT new p; BM.CONVERT s PLAIN; BF.RESERVE new 0.01 \
            9000000";
        let large = &*format!("{twins}; {others}");
        let maxmemory = format!("maxmemory {}", client.stat("used_memory") + 3_000_000);
        for (setting, restored, commands, cause) in [
            (
                "bitmill.max-work 1mb",
                "16gb",
                "BM.COUNT OR p; BM.MEMBERS OR p; BM.STORE new OR p; BM.BITOP OR new p; BM.COMPARE \
                 p s; BM.SERIES k... p s; BM.HISTOGRAM KEYS p; BM.FUNNEL KEYS p; BM.FIELDSTATS u8 \
                 p; BM.CONVERT p SPARSE; BM.REM p 0..80000000",
                "bitmill.max-work",
            ),
            (
                "bitmill.max-cells 1",
                "1000000",
                "BM.MEMBERS LIMIT 2 OR s; BM.SERIES k... p s; BM.FIELDCOUNTS u1 s; BM.CALENDAR TO \
                 1 KEYS s",
                "bitmill.max-cells",
            ),
            (
                "bitmill.max-keys 2",
                "10000",
                "BM.COUNT OR a b c; BM.REM d[1..3] 1; BM.BF.SEEN d[1..3] x",
                "bitmill.max-keys",
            ),
            ("bitmill.max-new-bytes 2mb", "1gb", large, "bitmill.max-new-bytes"),
            (&maxmemory, "0", large, "OOM"),
            ("proto-max-bulk-len 2mb", "512mb", twins, "bit offset is not an integer or out of"),
            ("proto-max-bulk-len 2mb", "512mb", others, "size limit"),
        ] {
            client.ok(format!("CONFIG SET {setting}"));
            commands.split(';').for_each(|command| client.refuses(command, cause));
            client.ok(format!("CONFIG SET {} {restored}", setting.split(' ').next().unwrap()));
            assert!(client.snapshot() == before, "{setting}");
        }
    });
}

#[test]
fn growth_stops_at_the_size_limit() {
    on_each_server("--proto-max-bulk-len 1mb", |_, client| {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut count = 0;
        while !client.run(split("BM.ADD k").args((0..50).map(|_| rng.u64(..)))).is_error() {
            count += 50;
            assert!(client.ok("STRLEN k").number::<u64>() <= 1 << 20);
        }
        assert!(count > 30_000);
        client.check("BM.BITCOUNT k", count);

        client.ok("BF.RESERVE f 0.01 30 EXPANSION 32768");
        let replies = client.ok(split("BF.MADD f").args((0..40).chain([0])));
        assert_eq!(replies.items()[39].to_string(), "(error) ERR problem inserting into filter");
        assert_eq!(replies.items()[40].to_string(), "0");
    });
}

#[test]
fn a_formula_cannot_multiply_its_keys_without_bound() {
    on_each_server("", |_, client| {
        let many_times = format!("any({})", ["g"; 30].join(","));
        client.refuses(format!("BM.COUNT {many_times} k[1..10000]"), "250000 operands");
        client.refuses(format!("BM.SERIES {} k[1..10000]", ["g"; 30].join("^")), "250000 operands");
    });
}
