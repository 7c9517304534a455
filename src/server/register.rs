//! Tells the server about a command: its flags, keys, ACL categories and documentation.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use libc::{c_char, c_int};
use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCommandKeySpec};

use super::api::{OK, c_string};
use super::context::{Access, Context};
use super::entry::{Module, entry_point};

/// What `COMMAND INFO` and `COMMAND DOCS` say of a command.
pub struct Description {
    pub name: String,
    pub flags: String,
    pub categories: String,
    pub summary: &'static str,
    pub cost: &'static str,
    pub since: &'static str,
    /// The number of arguments with the name, or its negative for "at least".
    pub arity: i32,
    pub keys: Vec<(KeySpec, Access)>,
    /// Whether the server is to ask the command where its keys are, instead of using `keys`.
    pub is_asked_for_keys: bool,
    pub arguments: Vec<Argument>,
}

/// Where the server can find keys by itself.
#[derive(Clone, Copy)]
pub enum KeySpec {
    At(usize),
    /// All the arguments from this position on.
    From(usize),
    /// All the arguments after the keyword, which is sought from the position `earliest` on.
    After {
        keyword: &'static CStr,
        earliest: usize,
    },
}

pub struct Argument {
    pub form: Form,
    pub is_optional: bool,
    pub repeats: bool,
}

pub enum Form {
    Word(&'static str),
    Value(&'static str),
    Key(&'static str),
    OneOf(Vec<Argument>),
    Block(Vec<Argument>),
}

impl Argument {
    fn name(&self) -> String {
        match &self.form {
            Form::Word(name) | Form::Value(name) | Form::Key(name) => name.to_lowercase(),
            Form::OneOf(choices) => choices.iter().map(Self::name).collect::<Vec<_>>().join("-"),
            Form::Block(parts) => parts[0].name(),
        }
    }
}

const INFO_VERSION: raw::RedisModuleCommandInfoVersion = raw::RedisModuleCommandInfoVersion {
    version: 1,
    sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
    sizeof_keyspec: size_of::<RedisModuleCommandKeySpec>(),
    sizeof_arg: size_of::<RedisModuleCommandArg>(),
};

impl Context {
    /// Registers a command. Calls to it reach [`Module::serve`] with `number`, which is below 256.
    pub fn register<M: Module>(&self, number: usize, command: &Description) -> Result<(), String> {
        let (name, categories) = (c_string(&command.name), c_string(&command.categories));
        let asks = if command.is_asked_for_keys { " getkeys-api" } else { "" };
        let flags = c_string(&format!("{}{asks}", command.flags));

        let mut held = Held { key_specs: command.keys.len() as c_int, ..Held::default() };
        let key_spec = |&(place, access)| key_spec(place, access, command.is_asked_for_keys);
        let mut specs: Vec<_> = command.keys.iter().map(key_spec).collect();
        // SAFETY: all zeros is the end marker of these C arrays, and means "unset" in the record.
        let (end, unset) = unsafe { (std::mem::zeroed(), std::mem::zeroed()) };
        specs.push(end);
        let info = raw::RedisModuleCommandInfo {
            version: &INFO_VERSION,
            summary: held.text(command.summary),
            complexity: held.text(command.cost),
            since: held.text(command.since),
            arity: command.arity,
            key_specs: specs.as_mut_ptr(),
            args: held.arguments(&command.arguments),
            ..unset
        };
        let function = entry_point::<M>(number);
        // SAFETY: the context is live, and all that `info` points to outlives the calls, which
        // copy it.
        unsafe {
            let create = api!(RedisModule_CreateCommand);
            if create(self.raw, name.as_ptr(), function, flags.as_ptr(), 0, 0, 0) != OK {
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

fn key_spec(place: KeySpec, access: Access, is_asked: bool) -> RedisModuleCommandKeySpec {
    // SAFETY: all zeros is a valid spec with nothing set.
    let mut spec: RedisModuleCommandKeySpec = unsafe { std::mem::zeroed() };
    // Without this flag, the server checks ACLs by the specs and never asks the command.
    let variable = if is_asked { raw::REDISMODULE_CMD_KEY_VARIABLE_FLAGS } else { 0 };
    spec.flags = u64::from(access.flags() | variable);
    match place {
        KeySpec::At(position) | KeySpec::From(position) => {
            spec.begin_search_type =
                raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
            spec.bs.index.pos = position as c_int;
        }
        KeySpec::After { keyword, earliest } => {
            spec.begin_search_type =
                raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_KEYWORD;
            spec.bs.keyword.keyword = keyword.as_ptr();
            spec.bs.keyword.startfrom = earliest as c_int;
        }
    }
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    spec.fk.range.lastkey = if matches!(place, KeySpec::At(_)) { 0 } else { -1 };
    spec.fk.range.keystep = 1;
    spec
}

/// Owns the strings and arrays that a description points to.
#[derive(Default)]
struct Held {
    strings: Vec<CString>,
    arrays: Vec<Vec<RedisModuleCommandArg>>,
    key_specs: c_int,
    keys_seen: c_int,
}

impl Held {
    fn text(&mut self, text: &str) -> *const c_char {
        self.strings.push(c_string(text));
        self.strings.last().map_or(std::ptr::null(), |text| CStr::as_ptr(text))
    }

    fn arguments(&mut self, arguments: &[Argument]) -> *mut RedisModuleCommandArg {
        let mut arguments: Vec<_> = arguments.iter().map(|each| self.argument(each)).collect();
        // SAFETY: all zeros is the end marker.
        arguments.push(unsafe { std::mem::zeroed() });
        self.arrays.push(arguments);
        self.arrays.last_mut().map_or(null_mut(), Vec::as_mut_ptr)
    }

    fn argument(&mut self, described: &Argument) -> RedisModuleCommandArg {
        // SAFETY: all zeros is a valid argument with nothing set.
        let mut argument: RedisModuleCommandArg = unsafe { std::mem::zeroed() };
        argument.name = self.text(&described.name());
        argument.key_spec_index = -1;
        let flag = |set: bool, flag: u32| if set { flag as c_int } else { 0 };
        argument.flags = flag(described.is_optional, raw::REDISMODULE_CMD_ARG_OPTIONAL)
            | flag(described.repeats, raw::REDISMODULE_CMD_ARG_MULTIPLE);
        argument.type_ = match &described.form {
            Form::Value(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            Form::Key(_) => {
                // The last spec stands for all the keys that have none of their own.
                argument.key_spec_index = self.keys_seen.min(self.key_specs - 1);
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
            Form::Block(parts) => {
                argument.subargs = self.arguments(parts);
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK
            }
        };
        argument
    }
}
