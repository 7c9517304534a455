//! Places where a module has to take care to behave as the server's own commands do.

use std::fs::{read_dir, read_to_string};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bitmill_harness::{Flavor, Line, eventually, module_path, split};

use crate::on_each_server;

#[test]
fn a_load_that_fails_leaves_nothing_behind() {
    for flavor in Flavor::installed() {
        let server = flavor.start_bare("");
        let mut client = server.client();
        for rest in ["ARGS threads", "CONFIG bitmill.threads 0", "CONFIG bitmill.bf-error-rate 7"] {
            let load = split("MODULE LOADEX").arg(module_path()).args(rest.split(' '));
            client.refuses(load, "Error loading the extension");
            client.ok("CONFIG SET maxmemory 1gb");
            client.check("CONFIG GET bitmill.*", "[]");
            assert_eq!(client.info("bitmill_version"), "");
        }
        client.ok(split("MODULE LOAD").arg(module_path()));
        client.check("BM.ADD k 1", 1);
    }
}

#[test]
fn a_replaced_key_is_not_new_and_keeps_its_standing() {
    on_each_server("--maxmemory-policy allkeys-lfu --lfu-log-factor 0", |server, client| {
        client.setup("BM.ADD a 1 99999; SET out x; CONFIG SET notify-keyspace-events En");
        (0..100).for_each(|_| _ = client.ok("GET out"));
        let mut listener = server.resp3_client();
        listener.pipeline(&[split("PSUBSCRIBE *")]);
        for write in ["BM.STORE out OR a", "BM.CONVERT out PLAIN", "BM.STORE out ids(3,3)"] {
            client.ok(write);
            assert!(client.ok("OBJECT FREQ out").number::<u32>() > 100, "{write}");
        }
        client.ok("BM.STORE fresh OR a");
        let events = listener.pushes().join(" ");
        assert!(events.contains("fresh") && !events.contains("out"), "{events}");
    });
}

#[test]
fn a_script_keeps_a_client_cache_right_or_is_refused() {
    on_each_server("", |server, client| {
        let script = split("EVAL_RO \"return redis.call('BM.COUNT', 'OR', KEYS[1])\" 1 d[1..2]");
        client.ok("BM.ADD d2 1");
        let mut cacher = server.resp3_client();
        cacher.ok("CLIENT TRACKING ON");
        if server.flavor == Flavor::System && client.info("redis_version").starts_with("7.0") {
            cacher.refuses(script.clone(), "CLIENT TRACKING");
            let replies = cacher.pipeline(&[split("MULTI"), script.clone(), split("EXEC")]);
            assert!(replies[2].to_string().contains("CLIENT TRACKING"), "{}", replies[2]);
        } else {
            cacher.check(script.clone(), 1);
            client.ok("BM.ADD d2 1 2");
            client.ok("BM.REM d2 2");
            assert!(cacher.pushes().contains(&r#"[["d2"]]"#.into()));
        }
        client.check(script, 1);
    });
}

#[test]
fn the_forking_lua_debugger_answers_a_large_scan() {
    on_each_server("--bitmill.threads 3", |server, client| {
        client.setup("SETBIT a 200000000 1; SETBIT b 200000001 1; COPY a copy1; COPY b copy2");
        // The script is then the second to want this union, and would have it saved.
        client.check("BM.COUNT any(keys...)&~ids(0,0) copy[1..2] a b", 2);
        // The debugger's replies are more than a client library can follow.
        let mut socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut exchange = |line: Line, ending: &str| {
            socket.write_all(&line.pack()).unwrap();
            let (mut text, mut byte) = (String::new(), [0]);
            while !text.ends_with(ending) {
                socket.read_exact(&mut byte).unwrap_or_else(|why| panic!("{why} after {text}"));
                text.push(byte[0].into());
            }
        };
        exchange(split("SCRIPT DEBUG YES"), "+OK\r\n");
        let script = "return redis.call('BM.COUNT', 'OR', 'copy[1..2]', 'a', 'b')";
        exchange(split("EVAL").arg(script).arg("0"), "'b')\r\n");
        exchange(split("continue"), ":2\r\n");
    });
}

#[test]
fn workers_keep_to_the_cpus_of_the_server() {
    let cpus_of = |status: &str| {
        let line = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        line.unwrap().trim().to_string()
    };
    let allowed = cpus_of(&read_to_string("/proc/self/status").unwrap());
    let first = allowed.split([',', '-']).next().unwrap();
    on_each_server(&format!("--server_cpulist {first} --bitmill.threads 3"), |server, _| {
        let workers = || {
            let tasks = read_dir(format!("/proc/{}/task", server.pid())).unwrap();
            let statuses = tasks.map(|task| read_to_string(task.unwrap().path().join("status")));
            let ours = statuses.flatten().filter(|status| status.starts_with("Name:\tbitmill"));
            ours.map(|status| cpus_of(&status)).collect::<Vec<_>>()
        };
        eventually("the workers have started", || workers().len() == 2);
        assert_eq!(workers(), [first, first]);
    });
}

#[test]
fn a_guarded_command_is_counted_once_where_the_server_has_dry_runs() {
    on_each_server("", |_, client| {
        client.setup("BM.COUNT OR d[1..30]; BM.REM d[1..2] 1");
        let calls = if client.info("redis_version").starts_with("7.0") { 2 } else { 1 };
        for name in ["cmdstat_bm.count", "cmdstat_bm.rem"] {
            assert!(client.info(name).starts_with(&format!("calls={calls},")));
        }
    });
}

#[test]
fn a_replaced_value_takes_no_more_memory_than_a_new_one() {
    on_each_server("", |_, client| {
        for last in [900, 90_000, 8_000_000, 12_000_000, 70_000] {
            client.setup(&format!("DEL new; BM.STORE new PLAIN ids(0,{last}); SET old x"));
            client.ok("BM.STORE old OR new");
            let [new, old] =
                ["new", "old"].map(|key| client.ok(format!("MEMORY USAGE {key}")).number::<u64>());
            assert!(old <= new + new / 8, "up to id {last}: {old} bytes against {new}");
        }
    });
}
