//! The script in `examples`, run by Debian's redis_exporter.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use bitmill_harness::{Flavor, Server, eventually, project_root, tools_folder};

use crate::on_each_server;

struct Exporter(Child);

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn scrape(server: &Server) -> String {
    let address = format!("127.0.0.1:{}", Flavor::System.start_bare("").port);
    let mut command =
        Command::new(tools_folder().join("exporter/usr/bin/prometheus-redis-exporter"));
    command
        .args(["--redis.addr", &format!("127.0.0.1:{}", server.port)])
        .args(["--web.listen-address", &address, "--script"])
        .arg(project_root().join("examples/redis_exporter.lua"));
    let _exporter = Exporter(command.stderr(Stdio::null()).spawn().unwrap());
    eventually("the exporter listens", || TcpStream::connect(&address).is_ok());
    let (mut stream, mut page) = (TcpStream::connect(&address).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    page
}

fn value(page: &str, name: &str) -> Option<f64> {
    let start = format!("redis_script_values{{key=\"{name}\"}} ");
    page.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
}

#[test]
fn needs_exporter_every_number_of_info_is_a_metric_even_on_a_full_server() {
    on_each_server("", |server, client| {
        client.setup("SETBIT a 999 1; BM.COUNT OR a; CONFIG SET maxmemory 1");
        let (page, info) = (scrape(server), client.ok("INFO bitmill").text());
        for (name, text) in info.lines().filter_map(|line| line.split_once(':')) {
            let is_number = text.parse::<f64>().is_ok() || ["yes", "no"].contains(&text);
            assert_eq!(value(&page, name).is_some(), is_number, "{name} in {page}");
        }
        let names = ["bitmill_bytes_scanned", "bitmill_io_threads_safe", "bitmill_loaded"];
        assert_eq!(names.map(|name| value(&page, name)), [125.0, 1.0, 1.0].map(Some));
    });
    assert_eq!(value(&scrape(&Flavor::System.start_bare("")), "bitmill_loaded"), Some(0.0));
}
