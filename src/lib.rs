//! The bitmill module: everything that touches Redis.
//!
//! Each part uses only those before it here: `server` (the Redis API made safe); `workers`,
//! `settings` and `memory`; `request` (from a command's arguments to its reply); `snapshot` (keys
//! as they were at one instant); `jobs` (long work in slices); `commands` (a spec and a handler for
//! each); `module` (loading and unloading).

mod commands;
mod jobs;
mod memory;
mod module;
mod request;
#[allow(unsafe_code)]
mod server;
mod settings;
mod snapshot;
mod workers;

server::entry::export_module!(module::Bitmill);
