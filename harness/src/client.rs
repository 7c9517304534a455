//! A connection that takes commands as `redis-cli` does.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use redis::{Connection, ConnectionLike, PushInfo, RedisResult};

use crate::Reply;

/// A command as its words.
#[derive(Clone, Debug, Default)]
pub struct Line(pub Vec<Vec<u8>>);

impl Line {
    /// Adds one argument of any bytes.
    #[must_use]
    pub fn arg(mut self, word: impl AsRef<[u8]>) -> Self {
        self.0.push(word.as_ref().into());
        self
    }

    #[must_use]
    pub fn args<T: ToString>(self, words: impl IntoIterator<Item = T>) -> Self {
        words.into_iter().fold(self, |line, word| line.arg(word.to_string()))
    }

    pub fn pack(&self) -> Vec<u8> {
        redis::pack_command(&self.0)
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        split(text.as_ref())
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0
            .iter()
            .take(40)
            .try_for_each(|word| write!(f, "{} ", word[..word.len().min(300)].escape_ascii()))
    }
}

/// Splits at spaces. Inside double quotes, spaces are kept and `\xNN` is a byte.
pub fn split(text: &str) -> Line {
    let mut line = Line::default();
    for (index, part) in text.split('"').enumerate() {
        if index % 2 == 0 {
            line = line.args(part.split_whitespace());
            continue;
        }
        let mut pieces = part.split("\\x");
        let mut word: Vec<u8> = pieces.next().unwrap_or_default().into();
        for piece in pieces {
            word.push(u8::from_str_radix(&piece[..2], 16).expect("two hex digits"));
            word.extend(piece[2..].bytes());
        }
        line = line.arg(word);
    }
    line
}

pub struct Client {
    port: u16,
    protocol: u8,
    connection: Connection,
    pushes: Receiver<PushInfo>,
}

impl Client {
    pub(crate) fn connect(port: u16, protocol: u8) -> RedisResult<Self> {
        let address = format!("redis://127.0.0.1:{port}/?protocol={protocol}");
        let mut connection = redis::Client::open(address)?.get_connection()?;
        connection.set_read_timeout(Some(Duration::from_secs(120)))?;
        let (sender, pushes) = mpsc::channel();
        connection.set_push_sender(sender);
        Ok(Self { port, protocol, connection, pushes })
    }

    pub fn reconnect(&mut self) {
        *self = Self::connect(self.port, self.protocol).expect("the server is up");
    }

    pub(crate) fn try_run(&mut self, line: &Line) -> RedisResult<Reply> {
        self.connection.req_packed_command(&line.pack()).map(Reply::from)
    }

    /// The reply, which may be an error.
    #[track_caller]
    pub fn run(&mut self, line: impl Into<Line>) -> Reply {
        let line = line.into();
        match self.try_run(&line) {
            Ok(reply) => reply,
            Err(why) => panic!("no reply to {line}: {why}"),
        }
    }

    /// The reply, which must not be an error.
    #[track_caller]
    pub fn ok(&mut self, line: impl Into<Line>) -> Reply {
        let line = line.into();
        let reply = self.run(line.clone());
        assert!(!reply.is_error(), "{line}gave {reply}");
        reply
    }

    /// Runs commands with `;` between them.
    #[track_caller]
    pub fn setup(&mut self, lines: &str) {
        for line in lines.split(';') {
            self.ok(line);
        }
    }

    /// Asserts the reply's text form.
    #[track_caller]
    pub fn check(&mut self, line: impl Into<Line>, expected: impl ToString) {
        let line = line.into();
        assert_eq!(self.run(line.clone()).to_string(), expected.to_string(), "{line}");
    }

    /// Asserts an error that holds `cause`.
    #[track_caller]
    pub fn refuses(&mut self, line: impl Into<Line>, cause: &str) {
        let line = line.into();
        let reply = self.run(line.clone());
        assert!(!cause.is_empty(), "{line}gave {reply}: say which error is expected");
        assert!(reply.is_error_about(cause), "{line}gave {reply}, not an error about {cause:?}");
    }

    /// Sends all the commands before reading any reply.
    pub fn pipeline(&mut self, lines: &[Line]) -> Vec<Reply> {
        self.send_all(lines);
        lines.iter().map(|_| self.receive()).collect()
    }

    /// Sends the command, and leaves its reply for [`Self::receive`].
    pub fn send(&mut self, line: impl Into<Line>) {
        self.send_all(&[line.into()]);
    }

    pub fn send_all(&mut self, lines: &[Line]) {
        let packed: Vec<_> = lines.iter().flat_map(Line::pack).collect();
        self.connection.send_packed_command(&packed).expect("the server is up");
    }

    /// The next reply or message.
    pub fn receive(&mut self) -> Reply {
        self.connection.recv_response().expect("the server is up").into()
    }

    /// The next reply, or `None` if the server has closed the connection instead.
    pub fn receive_unless_closed(&mut self) -> Option<Reply> {
        match self.connection.recv_response() {
            Err(why) if why.is_connection_dropped() => None,
            reply => Some(reply.expect("a reply in time").into()),
        }
    }

    /// The RESP3 messages that have arrived so far.
    pub fn pushes(&mut self) -> Vec<String> {
        self.ok("PING");
        self.pushes
            .try_iter()
            .map(|push| Reply::from(redis::Value::Array(push.data)).to_string())
            .collect()
    }

    /// One field of `INFO`; empty if there is none.
    pub fn info(&mut self, name: &str) -> String {
        self.ok("INFO everything").info_field(name)
    }

    #[track_caller]
    pub fn stat(&mut self, name: &str) -> u64 {
        self.info(name).parse().unwrap_or_else(|_| panic!("INFO has no number {name}"))
    }

    /// Every key with its value and expiry time, in a form that is equal for equal data.
    pub fn snapshot(&mut self) -> Vec<(Vec<u8>, Reply, Reply)> {
        let mut names: Vec<_> =
            self.ok("KEYS *").items().iter().map(|name| name.bytes().to_vec()).collect();
        names.sort();
        let describe = |name: Vec<u8>| {
            let on_key = |command: &str| split(command).arg(&name);
            let value = match self.run(on_key("GET")) {
                Reply::Error(_) => self.ok(on_key("DEBUG DIGEST-VALUE")),
                value => value,
            };
            let expiry = self.ok(on_key("PEXPIRETIME"));
            (name, value, expiry)
        };
        names.into_iter().map(describe).collect()
    }
}
