//! Finds what would make the server crash if a module's commands went away.
//!
//! Unloading frees the commands, but the server keeps pointers to each client's last and queued
//! ones. It then reads every ACL rule again, and Redis aborts on a rule whose command is gone.

use super::call::client_field;
use super::context::Context;

impl Context {
    /// Refuses if a client or an ACL rule may still refer to a command for which `is_ours` holds.
    /// What cannot be asked, because `CLIENT` or `ACL` was renamed away, passes.
    pub fn check_unreferenced(&self, is_ours: impl Fn(&str) -> bool) -> Result<(), String> {
        for user in self.ask_for_all(c"ACL", &["LIST"]) {
            let mut words = user.split(' ').map(|word| word.trim_matches(['(', ')']));
            let name = words.nth(1).unwrap_or_default();
            let mut commands = words.filter_map(|rule| rule.strip_prefix(['+', '-']));
            if let Some(command) =
                commands.find(|rule| rule.split('|').next().is_some_and(&is_ours))
            {
                return Err(format!("an ACL rule of the user {name} names {command}"));
            }
        }
        for client in self.ask_for_text(c"CLIENT", &["LIST"]).unwrap_or_default().lines() {
            if let Some(hazard) = hazard_of(client, &is_ours) {
                return Err(format!("the client at {} {hazard}", client_field(client, "addr=")));
            }
        }
        Ok(())
    }
}

/// Reads a line of `CLIENT LIST`.
fn hazard_of(client: &str, is_ours: impl Fn(&str) -> bool) -> Option<String> {
    let [flags, command, queued] = ["flags=", "cmd=", "multi="].map(|n| client_field(client, n));
    // A client that is being closed runs nothing more.
    if flags.contains('A') {
        None
    } else if is_ours(command) {
        Some(format!("last sent {command}"))
    } else if flags.contains('b') {
        Some("is blocked, and may have more commands waiting".into())
    } else {
        // The one client in the middle of EXEC is the one that is unloading.
        let has_queue = !["", "-1", "0"].contains(&queued) && command != "exec";
        has_queue.then(|| "has commands queued in MULTI".into())
    }
}
