//! Settings, and loading and removing the module in a running server.

use bitmill_harness::{Flavor, eventually, module_path, project_root, split};

use crate::on_each_server;

fn threads_of(pid: u32) -> usize {
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    tasks
        .filter(|task| {
            std::fs::read_to_string(task.as_ref().unwrap().path().join("comm"))
                .is_ok_and(|name| name == "bitmill\n")
        })
        .count()
}

#[test]
fn settings_take_effect_and_unloading_ends_the_threads() {
    on_each_server("--bitmill.threads 3 --bitmill.kernels words", |server, client| {
        assert_eq!(
            (client.info("bitmill_kernels"), client.stat("bitmill_threads")),
            ("words".into(), 3)
        );
        client.ok("CONFIG SET bitmill.threads 5 bitmill.bf-error-rate 1e-3");
        eventually("four helpers run", || threads_of(server.pid()) == 4);
        client.check("CONFIG GET bitmill.bf-error-rate", r#"["bitmill.bf-error-rate", "0.001"]"#);
        let foreign = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
        client.refuses(format!("CONFIG SET bitmill.kernels {foreign}"), "this CPU cannot");
        client.refuses("CONFIG SET bitmill.bf-error-rate 2", "below 1");
        client.refuses("CONFIG SET bitmill.bf-aliases no", "immutable");
        assert_eq!(client.info("bitmill_kernels"), "words");

        client.ok("MODULE UNLOAD bitmill");
        eventually("the helpers are gone", || threads_of(server.pid()) == 0);
        client.refuses(split("MODULE LOAD").arg(module_path()).arg("threads"), "Error loading");
        client.ok(split("MODULE LOADEX").arg(module_path()).args([
            "CONFIG",
            "bitmill.bf-aliases",
            "no",
        ]));
        client.refuses("BF.ADD k x", "unknown command");
        client.check("BM.BF.ADD k x", 1);
        client.check("CONFIG GET bitmill.kernels", r#"["bitmill.kernels", "auto"]"#);
    });
}

#[test]
fn the_example_configuration_holds_every_setting_at_its_default() {
    let example = std::fs::read_to_string(project_root().join("redis.conf.example")).unwrap();
    let shown: Vec<_> = example
        .lines()
        .filter_map(|line| line.strip_prefix("# bitmill."))
        .map(|line| format!("--bitmill.{line}"))
        .collect();
    let settings = |options: &str| {
        let reply = Flavor::System.start(options).client().ok("CONFIG GET bitmill.*");
        let mut pairs: Vec<_> =
            reply.items().chunks(2).map(|pair| (pair[0].text(), pair[1].text())).collect();
        pairs.sort();
        pairs
    };
    let defaults = settings("--bitmill.threads 4");
    assert_eq!((shown.len(), settings(&shown.join(" "))), (defaults.len(), defaults));
}

#[test]
fn removal_leaves_plain_bitmaps_and_an_aof_that_loads() {
    for flavor in Flavor::installed() {
        let mut server = flavor.start("--appendonly yes");
        let mut client = server.client();
        client.setup("BM.ADD d1 5 70000; BM.CONVERT d[1..30] PLAIN; MODULE UNLOAD bitmill");
        assert!(
            !server.try_restart("--appendonly yes"),
            "an AOF with the module's commands needs the module"
        );

        server.restart(&format!("--appendonly yes --loadmodule \"{}\"", module_path()));
        let mut client = server.client();
        client.setup("MODULE UNLOAD bitmill; BGREWRITEAOF");
        eventually("the rewrite ends", || client.stat("aof_rewrite_in_progress") == 0);
        server.restart("--appendonly yes");
        server.client().check("BITCOUNT d1", 2);
    }
}
