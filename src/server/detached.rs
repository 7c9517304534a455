//! Reading keys after the command that named them has returned.

use redis_module::raw::RedisModuleCtx;

use super::context::Context;
use super::keyspace::Keyspace;

/// A context that outlives a command, on that command's database. It cannot leave the main thread.
pub struct Detached(*mut RedisModuleCtx);

impl Detached {
    pub fn new(context: &Context) -> Self {
        // SAFETY: the context is live, and the new one is freed only on drop.
        unsafe {
            let raw = api!(RedisModule_GetDetachedThreadSafeContext)(context.raw);
            api!(RedisModule_SelectDb)(raw, api!(RedisModule_GetSelectedDb)(context.raw));
            Self(raw)
        }
    }

    /// Lends the database to `work`.
    ///
    /// # Safety
    /// The caller is a callback of the server's event loop, so no command is running.
    pub unsafe fn read<T>(&mut self, work: impl FnOnce(&Context, &Keyspace) -> T) -> T {
        // SAFETY: the context outlasts this call, and by the caller's promise no other keyspace is
        // in use.
        let (context, keyspace) =
            unsafe { (Context::new(self.0), Keyspace::between_commands(self.0)) };
        work(&context, &keyspace)
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and is not used again.
        unsafe { api!(RedisModule_FreeThreadSafeContext)(self.0) }
    }
}
