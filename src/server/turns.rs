//! Gives the module turns on the main thread, between the server's rounds of client commands.
//!
//! A pipe that always has a byte to read keeps the event loop from sleeping. Its callback does not
//! take the turn itself, but sets a timer that is due at once, and so fires at the end of the same
//! round. Unlike that callback, a timer never fires inside a busy script or while data is loading,
//! and the server replicates the deletion of any key that the turn finds expired. A timer that set
//! itself again would wait a millisecond each time.

use std::cell::Cell;
use std::ffi::c_void;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;

use libc::c_int;
use redis_module::raw::{self, RedisModuleCtx};

use super::api::{OK, contained};
use super::context::Context;
use super::keyspace::Keyspace;

const READABLE: c_int = raw::REDISMODULE_EVENTLOOP_READABLE as c_int;

pub trait OnTurn {
    fn take(turn: &mut Turn);
}

/// Turns keep coming until this is dropped.
pub struct Turns {
    pipe: (PipeReader, PipeWriter),
    /// Timers need a context that outlives any command.
    context: *mut RedisModuleCtx,
}

thread_local! {
    static IS_TIMER_SET: Cell<bool> = const { Cell::new(false) };
    /// The server sends a round's replies only after its timers. So no turn is taken in the round
    /// after a turn, and the clients that waited through one are answered before the next.
    static SKIPS_ROUND: Cell<bool> = const { Cell::new(false) };
}

impl Context {
    /// The Lua debugger's fork has no event loop of its own, and another module may call a command
    /// from a thread that has none.
    pub fn can_start_turns(&self) -> bool {
        // SAFETY: neither call takes an argument or can fail.
        !self.is_forked() && unsafe { libc::gettid() == libc::getpid() }
    }
}

impl Turns {
    pub fn start<T: OnTurn>(context: &Context) -> io::Result<Self> {
        let mut pipe = io::pipe()?;
        pipe.1.write_all(b"!")?;
        // SAFETY: the context is live. The new one, and the pipe, outlast the registration.
        unsafe {
            let context = api!(RedisModule_GetDetachedThreadSafeContext)(context.raw);
            let turns = Self { pipe, context };
            let (fd, callback) = (turns.pipe.0.as_raw_fd(), on_readable::<T>);
            match api!(RedisModule_EventLoopAdd)(fd, READABLE, Some(callback), context.cast()) {
                OK => Ok(turns),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }
}

impl Drop for Turns {
    fn drop(&mut self) {
        // SAFETY: both are ours, and the server does not call back for a descriptor once it is
        // removed. A timer that is already set does not use the context that set it.
        unsafe {
            api!(RedisModule_EventLoopDel)(self.pipe.0.as_raw_fd(), READABLE);
            api!(RedisModule_FreeThreadSafeContext)(self.context);
        }
    }
}

unsafe extern "C" fn on_readable<T: OnTurn>(_: c_int, context: *mut c_void, _: c_int) {
    if !SKIPS_ROUND.replace(false) && !IS_TIMER_SET.replace(true) {
        // SAFETY: the context is that of the `Turns` which registered this callback.
        unsafe {
            api!(RedisModule_CreateTimer)(
                context.cast(),
                0,
                Some(on_timer::<T>),
                std::ptr::null_mut(),
            )
        };
    }
}

unsafe extern "C" fn on_timer<T: OnTurn>(raw: *mut RedisModuleCtx, _: *mut c_void) {
    IS_TIMER_SET.set(false);
    SKIPS_ROUND.set(true);
    // SAFETY: the timer's context outlasts the turn.
    let _ = contained(|| T::take(&mut Turn(unsafe { Context::new(raw) })));
}

/// A time at which no command is running.
pub struct Turn(Context);

impl Turn {
    pub fn context(&self) -> &Context {
        &self.0
    }

    /// Has one more turn come after a pause, for when turns have been stopped to let the server sleep.
    pub fn rest<T: OnTurn>(&self) {
        const MILLISECONDS: i64 = 2;
        IS_TIMER_SET.set(true);
        // SAFETY: the context is live.
        unsafe {
            api!(RedisModule_CreateTimer)(
                self.0.raw,
                MILLISECONDS,
                Some(on_timer::<T>),
                std::ptr::null_mut(),
            )
        };
    }

    /// Lends a database to `work`. A panic becomes its message.
    pub fn within<T>(
        &mut self,
        db: c_int,
        work: impl FnOnce(&Context, &mut Keyspace) -> T,
    ) -> Result<T, String> {
        // SAFETY: the timer's context outlasts the turn, and no other keyspace is in use.
        let mut keyspace = unsafe {
            api!(RedisModule_SelectDb)(self.0.raw, db);
            Keyspace::between_commands(self.0.raw)
        };
        contained(|| work(&self.0, &mut keyspace))
    }
}
