//! The bitmill module: everything that touches Redis.
//!
//! A request flows one way: `server` hands its arguments to `request`, which expands and guards
//! its keys; a handler in `commands` lends their bytes to `bitmill-core`, and returns a reply.

mod commands;
mod module;
mod reply;
mod request;
#[allow(unsafe_code)]
mod server;
mod settings;
mod syntax;
mod table;
