//! Valkey's atomic slot migration. It refuses to start unless every module opts in, and it sends
//! the target writes that must be obeyed but are not flagged as replicated.

use std::sync::LazyLock;

use libc::c_int;
use redis_module::raw::RedisModuleCtx;

use super::Context;

const HANDLE_ATOMIC_SLOT_MIGRATION: c_int = 1 << 5;

/// Only Valkey has it.
static MUST_OBEY_CLIENT: LazyLock<Option<unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int>> =
    LazyLock::new(|| {
        let mut function = None;
        let name = c"RedisModule_MustObeyClient".as_ptr();
        // SAFETY: the server writes a function of this type there, or nothing.
        unsafe { api!(RedisModule_GetApi)(name, (&raw mut function).cast()) };
        function
    });

pub(super) fn module_options() -> c_int {
    MUST_OBEY_CLIENT.map_or(0, |_| HANDLE_ATOMIC_SLOT_MIGRATION)
}

impl Context {
    pub(super) fn must_obey_client(&self) -> bool {
        // SAFETY: the context is live.
        MUST_OBEY_CLIENT.is_some_and(|must_obey| unsafe { must_obey(self.raw) } != 0)
    }
}
