//! Calling the server's own commands.

use std::ffi::CStr;
use std::io;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use libc::c_int;
use redis_module::raw::{self, RedisModuleCallReply, RedisModuleCtx};
use smallvec::SmallVec;

use super::context::Context;
use super::keyspace::Keyspace;
use super::text::{OwnedText, Text};

/// Why the server would not run a command.
pub enum Refusal {
    Acl,
    NotServedHere,
    ClusterDown,
    /// Holds the whole error.
    Other(String),
}

struct CallReply(NonNull<RedisModuleCallReply>);

impl CallReply {
    fn text(&self) -> Option<OwnedText> {
        // SAFETY: the reply is live, and the string is a copy for us to free.
        unsafe { OwnedText::adopt(api!(RedisModule_CreateStringFromCallReply)(self.0.as_ptr())) }
    }

    /// The text of one element of an array.
    fn element(&self, index: usize) -> Option<OwnedText> {
        // SAFETY: the reply is live.
        let element = unsafe { api!(RedisModule_CallReplyArrayElement)(self.0.as_ptr(), index) };
        // An element is freed with its array.
        ManuallyDrop::new(Self(NonNull::new(element)?)).text()
    }
}

impl Drop for CallReply {
    fn drop(&mut self) {
        // SAFETY: the reply is ours, and is not used again.
        unsafe { api!(RedisModule_FreeCallReply)(self.0.as_ptr()) }
    }
}

/// Runs a command. `format` is "vE" and any more flags. A dry run that succeeds has no reply.
///
/// # Safety
/// `context` is live, and the command changes no key whose bytes are lent.
unsafe fn call<'t>(
    context: *mut RedisModuleCtx,
    command: &CStr,
    format: &CStr,
    arguments: impl IntoIterator<Item = &'t Text>,
) -> Result<Option<CallReply>, Refusal> {
    let arguments: SmallVec<[_; 16]> = arguments.into_iter().map(Text::raw).collect();
    let (command, format) = (command.as_ptr(), format.as_ptr());
    // SAFETY: "v" takes an array of live strings and its length.
    let reply = unsafe {
        api!(RedisModule_Call)(context, command, format, arguments.as_ptr(), arguments.len())
    };
    // SAFETY: the call has just given it.
    unsafe { outcome(reply) }
}

/// # Safety
/// `reply` is what `RedisModule_Call` has just returned, with nothing done since.
unsafe fn outcome(reply: *mut RedisModuleCallReply) -> Result<Option<CallReply>, Refusal> {
    let cause = io::Error::last_os_error();
    let Some(reply) = NonNull::new(reply).map(CallReply) else { return Ok(None) };
    // SAFETY: the reply is live.
    let kind = unsafe { api!(RedisModule_CallReplyType)(reply.0.as_ptr()) };
    match cause.raw_os_error() {
        _ if kind != raw::REDISMODULE_REPLY_ERROR as c_int => Ok(Some(reply)),
        Some(libc::EACCES) => Err(Refusal::Acl),
        Some(libc::EPERM) => Err(Refusal::NotServedHere),
        Some(libc::ENETDOWN | libc::EROFS) => Err(Refusal::ClusterDown),
        _ => {
            let text = reply.text().map(|text| String::from_utf8_lossy(text.bytes()).into());
            Err(Refusal::Other(text.unwrap_or_else(|| format!("ERR {cause}"))))
        }
    }
}

impl Keyspace {
    /// Runs a command as the current user, through the server's ACL and cluster checks.
    pub fn call_as_user<'t>(
        &mut self,
        command: &CStr,
        arguments: impl IntoIterator<Item = &'t Text>,
    ) -> Result<(), Refusal> {
        // SAFETY: the context is live, and no key is lent.
        let reply = unsafe { call(self.raw, command, c"vCE", arguments) }?;
        reply.map(drop).ok_or_else(|| Refusal::Other("it gave no reply".into()))
    }

    /// Makes the checks of [`Keyspace::call_as_user`], but runs nothing. It needs Redis 7.2.
    pub fn dry_run_as_user<'t>(
        &mut self,
        command: &CStr,
        arguments: impl IntoIterator<Item = &'t Text>,
    ) -> Result<(), Refusal> {
        // SAFETY: the context is live, and no key is lent.
        unsafe { call(self.raw, command, c"vCED", arguments) }.map(drop)
    }

    /// Runs `SET` as a client would: it is replicated, and refused on a replica, with too few
    /// replicas, or after a disk error. The server copies the value once, and keeps that copy.
    pub fn set(&mut self, name: &Text, value: &[u8], options: &[String]) -> Result<(), Refusal> {
        let options: Vec<_> = options.iter().map(OwnedText::new).collect();
        let options: Vec<_> = options.iter().map(|option| option.raw()).collect();
        // SAFETY: the context is live, and no key is lent. "s" takes a live string, "b" bytes and
        // their length, and "v" an array of live strings and its length.
        let outcome = unsafe {
            let (set, format, call) = (c"SET".as_ptr(), c"sbv!SE".as_ptr(), api!(RedisModule_Call));
            let (bytes, rest) = (value.as_ptr(), options.as_ptr());
            outcome(call(
                self.raw,
                set,
                format,
                name.raw(),
                bytes,
                value.len(),
                rest,
                options.len(),
            ))
        };
        outcome.map(drop)
    }

    /// The same for `DEL`.
    pub fn delete(&mut self, name: &Text) -> Result<(), Refusal> {
        // SAFETY: the context is live, and no key is lent.
        unsafe { call(self.raw, c"DEL", c"v!SE", [name]) }.map(drop)
    }

    /// Runs `EXISTS`, for what the server does on the way: it checks that this node serves the
    /// keys, and from Redis 7.2 on it tracks them for the client's cache.
    pub fn visit<'t>(&mut self, names: impl IntoIterator<Item = &'t Text>) -> Result<(), Refusal> {
        // SAFETY: the context is live, and no key is lent.
        unsafe { call(self.raw, c"EXISTS", c"vE", names) }.map(drop)
    }
}

impl Context {
    /// The value of one of the server's own settings, unless `CONFIG` was renamed away.
    pub fn server_setting<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        let value = self.ask(c"CONFIG", &["GET", name])?.element(1)?;
        str::from_utf8(value.bytes()).ok()?.parse().ok()
    }

    /// The text of `CLUSTER NODES`.
    pub fn cluster_nodes(&self) -> Option<String> {
        self.ask_for_text(c"CLUSTER", &["NODES"])
    }

    /// The text of `CLUSTER INFO`.
    pub fn cluster_info(&self) -> Option<String> {
        self.ask_for_text(c"CLUSTER", &["INFO"])
    }

    /// The names of up to `most` keys in a slot. They may have expired.
    pub fn keys_in_slot(&self, slot: u16, most: usize) -> Vec<OwnedText> {
        let reply = self.ask(c"CLUSTER", &["GETKEYSINSLOT", &slot.to_string(), &most.to_string()]);
        (0..most).map_while(|index| reply.as_ref()?.element(index)).collect()
    }

    /// Runs a command that touches no key, and gives its reply as text.
    pub(super) fn ask_for_text(&self, command: &CStr, arguments: &[&str]) -> Option<String> {
        let text = self.ask(command, arguments)?.text()?;
        Some(String::from_utf8_lossy(text.bytes()).into())
    }

    /// As [`Context::ask_for_text`], for a command that gives an array.
    pub(super) fn ask_for_all(&self, command: &CStr, arguments: &[&str]) -> Vec<String> {
        let reply = self.ask(command, arguments);
        let elements = (0..).map_while(|index| reply.as_ref()?.element(index));
        elements.map(|text| String::from_utf8_lossy(text.bytes()).into()).collect()
    }

    /// Runs a command that touches no key.
    fn ask(&self, command: &CStr, arguments: &[&str]) -> Option<CallReply> {
        let arguments: Vec<_> = arguments.iter().map(OwnedText::new).collect();
        // SAFETY: the context is live, and the command touches no key.
        unsafe { call(self.raw, command, c"vE", arguments.iter().map(|text| &**text)) }.ok()?
    }
}

/// The value after `name`, which ends in `=`, in a line of `CLIENT LIST`.
pub(super) fn client_field<'a>(client: &'a str, name: &str) -> &'a str {
    client.split(' ').find_map(|field| field.strip_prefix(name)).unwrap_or_default()
}
