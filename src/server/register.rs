//! Tells the server about a command: its flags, keys, ACL categories and documentation.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use libc::{c_char, c_int};
use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCommandKeySpec};

use super::context::key_flags;
use super::entry::entry_point;
use super::{Context, OK, c_string};
use crate::syntax::{Form, KeySlot, Syntax, Term};
use crate::table::{COMMANDS, Effect};

const INFO_VERSION: raw::RedisModuleCommandInfoVersion = raw::RedisModuleCommandInfoVersion {
    version: 1,
    sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
    sizeof_keyspec: size_of::<RedisModuleCommandKeySpec>(),
    sizeof_arg: size_of::<RedisModuleCommandArg>(),
};

impl Context {
    /// Registers command number `index`, under its own name or its alias.
    pub fn register(&self, index: usize, is_alias: bool, syntax: &Syntax) -> Result<(), String> {
        let command = &COMMANDS[index];
        let name = c_string(&command.registered_name(is_alias));
        let (effect, access_category) = match command.effect {
            Effect::Reads => ("readonly", "read"),
            Effect::Grows => ("write deny-oom", "write"),
            Effect::Shrinks => ("write", "write"),
        };
        let (fast, speed_category) =
            if command.is_fast() { (" fast", "fast") } else { ("", "slow") };
        let flags = c_string(&format!(
            "{effect}{fast}{}",
            if syntax.keys_move { " getkeys-api" } else { "" }
        ));
        let categories =
            c_string(&format!("{access_category} {speed_category} {}", command.category()));

        let mut held = Held::default();
        let mut specs: Vec<_> =
            syntax.keys.iter().map(|slot| key_spec(slot, syntax.keys_move)).collect();
        // SAFETY: all zeros is the end marker of these C arrays, and means "unset" in the record.
        let (end, unset) = unsafe { (std::mem::zeroed(), std::mem::zeroed()) };
        specs.push(end);
        let info = raw::RedisModuleCommandInfo {
            version: &INFO_VERSION,
            summary: held.text(command.summary),
            complexity: held.text(command.cost),
            since: held.text(command.since),
            arity: syntax.arity,
            key_specs: specs.as_mut_ptr(),
            args: held.arguments(&syntax.terms),
            ..unset
        };
        // SAFETY: the context is live, and all that `info` points to outlives the calls, which
        // copy.
        unsafe {
            if api!(RedisModule_CreateCommand)(
                self.raw,
                name.as_ptr(),
                entry_point(index, is_alias),
                flags.as_ptr(),
                0,
                0,
                0,
            ) != OK
            {
                return Err(format!("the command name {name:?} is taken"));
            }
            let registered = api!(RedisModule_GetCommand)(self.raw, name.as_ptr());
            // Redis 7.0 gives module commands no ACL categories.
            let categorised = raw::RedisModule_SetCommandACLCategories
                .is_none_or(|set| set(registered, categories.as_ptr()) == OK);
            if !categorised || api!(RedisModule_SetCommandInfo)(registered, &info) != OK {
                return Err(format!("the server refused the description of {name:?}"));
            }
        }
        Ok(())
    }
}

/// Unless a spec has `VARIABLE_FLAGS`, the server checks ACLs by it and never asks for the keys.
fn key_spec(slot: &KeySlot, keys_move: bool) -> RedisModuleCommandKeySpec {
    // SAFETY: all zeros is a valid spec with nothing set.
    let mut spec: RedisModuleCommandKeySpec = unsafe { std::mem::zeroed() };
    spec.flags = u64::from(
        key_flags(slot.access)
            | if keys_move { raw::REDISMODULE_CMD_KEY_VARIABLE_FLAGS } else { 0 },
    );
    if let Some(position) = slot.position {
        spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
        spec.bs.index.pos = position as c_int;
        spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
        spec.fk.range.lastkey = if slot.repeats { -1 } else { 0 };
        spec.fk.range.keystep = 1;
    } else {
        spec.begin_search_type =
            raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_UNKNOWN;
        spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_UNKNOWN;
    }
    spec
}

/// Owns the strings and arrays that a description points to.
#[derive(Default)]
struct Held {
    strings: Vec<CString>,
    arrays: Vec<Vec<RedisModuleCommandArg>>,
    keys_seen: c_int,
}

impl Held {
    fn text(&mut self, text: &str) -> *const c_char {
        self.strings.push(c_string(text));
        self.strings.last().map_or(std::ptr::null(), |text| CStr::as_ptr(text))
    }

    fn arguments(&mut self, terms: &[Term]) -> *mut RedisModuleCommandArg {
        let mut arguments: Vec<_> = terms.iter().map(|term| self.argument(term)).collect();
        // SAFETY: all zeros is the end marker.
        arguments.push(unsafe { std::mem::zeroed() });
        self.arrays.push(arguments);
        self.arrays.last_mut().map_or(null_mut(), Vec::as_mut_ptr)
    }

    fn argument(&mut self, term: &Term) -> RedisModuleCommandArg {
        // SAFETY: all zeros is a valid argument with nothing set.
        let mut argument: RedisModuleCommandArg = unsafe { std::mem::zeroed() };
        argument.name = self.text(&term.name().to_lowercase());
        argument.key_spec_index = -1;
        let flag = |set: bool, flag: u32| if set { flag as c_int } else { 0 };
        argument.flags = flag(term.optional, raw::REDISMODULE_CMD_ARG_OPTIONAL)
            | flag(term.repeats, raw::REDISMODULE_CMD_ARG_MULTIPLE);
        argument.type_ = match &term.form {
            Form::Value(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            Form::Key(_) => {
                argument.key_spec_index = self.keys_seen;
                self.keys_seen += 1;
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY
            }
            Form::Word(word) => {
                argument.token = self.text(word);
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN
            }
            Form::OneOf(choices) => {
                argument.subargs = self.arguments(choices);
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF
            }
            Form::Block(terms) => {
                argument.subargs = self.arguments(terms);
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK
            }
        };
        argument
    }
}
