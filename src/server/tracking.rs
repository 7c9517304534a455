//! Whether the caller keeps a client-side cache.

use redis_module::raw;

use super::api::OK;
use super::call::client_field;
use super::context::Context;
use super::text::OwnedText;

impl Context {
    /// Whether the client has `CLIENT TRACKING` on. The answer is `None` where the server hides
    /// the client, as it does in a script.
    pub fn is_tracking(&self) -> Option<bool> {
        // SAFETY: the context is live, and all zeros is a valid client record.
        unsafe {
            let mut client = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
            let id = api!(RedisModule_GetClientId)(self.raw);
            // Valkey 9.1 crashes if asked about a client with no connection, such as a script's.
            // Such a client has no user to be found by its id.
            OwnedText::adopt(api!(RedisModule_GetClientUserNameById)(self.raw, id))?;
            let is_known = api!(RedisModule_GetClientInfoById)((&raw mut client).cast(), id) == OK;
            is_known
                .then(|| client.flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_TRACKING) != 0)
        }
    }

    /// As [`Context::is_tracking`], but it also finds the client that runs a script. That takes a
    /// walk over all clients, if any of them is tracking.
    pub fn is_caller_tracking(&self) -> bool {
        self.is_tracking().unwrap_or_else(|| {
            self.is_in_script()
                && self.has_tracking_clients()
                && self
                    .ask_for_text(c"CLIENT", &["LIST", "TYPE", "normal"])
                    .is_some_and(|clients| clients.lines().any(is_tracking_and_runs_script))
        })
    }

    fn has_tracking_clients(&self) -> bool {
        // SAFETY: the context is live, and the data is not used after it is freed.
        unsafe {
            let info = api!(RedisModule_GetServerInfo)(self.raw, c"clients".as_ptr());
            let field = c"tracking_clients".as_ptr();
            let count =
                api!(RedisModule_ServerInfoGetFieldSigned)(info, field, std::ptr::null_mut());
            api!(RedisModule_FreeServerInfo)(self.raw, info);
            count > 0
        }
    }
}

/// Reads a line of `CLIENT LIST`. A client holds arguments only until its command has run, so one
/// that holds some and is not blocked is the one being served.
fn is_tracking_and_runs_script(client: &str) -> bool {
    let field = |name| client_field(client, name);
    let (flags, command) = (field("flags="), field("cmd="));
    flags.contains('t')
        && !flags.contains('b')
        && field("argv-mem=") != "0"
        && ["eval", "fcall", "exec"].iter().any(|start| command.starts_with(start))
}
