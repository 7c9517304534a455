//! Which server the module runs in.

use std::ffi::CStr;
use std::sync::LazyLock;

use libc::c_int;
use redis_module::raw::RedisModuleCtx;

type ContextFunction = unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int;

fn find_function(name: &CStr) -> Option<ContextFunction> {
    let mut function = None;
    // SAFETY: the server writes the address of a function there, or nothing.
    unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    function
}

pub fn is_valkey() -> bool {
    find_function(c"ValkeyModule_GetContextFlags").is_some()
}

/// Whether the server has the features of this version of Redis. Valkey counts as 7.2.
pub fn is_at_least(major: c_int, minor: c_int) -> bool {
    // SAFETY: it takes no arguments.
    let version = unsafe { api!(RedisModule_GetServerVersion)() };
    version >= major << 16 | minor << 8
}

/// During an atomic slot migration, Valkey sends the target writes that must be obeyed but are not
/// flagged as replicated. This function, which only Valkey has, tells them apart.
pub(super) static MUST_OBEY_CLIENT: LazyLock<Option<ContextFunction>> =
    LazyLock::new(|| find_function(c"RedisModule_MustObeyClient"));

/// Valkey refuses to start an atomic slot migration unless every module opts in.
pub(super) fn module_options() -> c_int {
    const HANDLE_ATOMIC_SLOT_MIGRATION: c_int = 1 << 5;
    MUST_OBEY_CLIENT.map_or(0, |_| HANDLE_ATOMIC_SLOT_MIGRATION)
}
