//! A registry in one Redis hash.
//!
//! Each worker ID has a field, and Lua scripts make reads and swaps atomic. Redis can lose writes, so
//! the scripts also record when that may have happened. See docs/internals/registry-protocol.md.

use std::collections::BTreeMap;
use std::time::Duration;

use super::store::{ENCODE_LOGIN, causes, invalid_url, unavailable};
use crate::id::error::quoted;
use crate::id::lease::registry::{LeaseError, Record, Registry, RegistryContents};

const KEY: &str = "snowflake_id:leases";

/// The start of both scripts. It sets `restarted_ms` if Redis may have lost writes since the last
/// script ran, even if the hash is not empty.
///
/// A restart changes `run_id`. A promotion changes `master_replid`, which catches a process that
/// was a replica for a while and had its data replaced.
const DETECT_RESTART: &str = "
    local time = redis.call('TIME')
    local now = string.format('%.0f', time[1] * 1000 + math.floor(time[2] / 1000))
    local function info(section, field)
        local text = redis.pcall('INFO', section)
        return type(text) == 'string' and string.match(text, field .. ':(%x+)')
    end
    local run, history = info('server', 'run_id'), info('replication', 'master_replid')
    if not (run and history) then
        return redis.error_reply('ERR a registry must allow INFO in a script, which Redis Cloud '
            .. 'and Redis Software do not: allow it, or use a PostgreSQL registry')
    end
    if redis.call('HGET', KEYS[1], 'run_id') ~= run
        or redis.call('HGET', KEYS[1], 'master_replid') ~= history then
        redis.call('HSET', KEYS[1], 'run_id', run, 'master_replid', history, 'restarted_ms', now)
    end";

const READ: &str = "return {now, redis.call('HGETALL', KEYS[1])}";

/// Takes a worker ID, its old and new records, and `restarted_ms` as it was read. A hash with
/// another `restarted_ms` may have lost records since then.
const SWAP: &str = "
    if redis.call('HGET', KEYS[1], 'restarted_ms') ~= ARGV[4]
        or (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then
        return 0
    end
    redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
    return 1";

/// A connection to the Redis server that has the hash.
pub struct Hash {
    connection: redis::Connection,
    /// `restarted_ms` as last read.
    restarted: String,
}

/// Reads a `redis://` or `rediss://` URL.
pub fn parse(url: &str) -> Result<redis::Client, LeaseError> {
    let rest = url.split_once("://").unwrap_or_default().1;
    // The library would take part of such a password for a host or database, and report it.
    if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '/', '?', '#'])) {
        return Err(invalid_url(ENCODE_LOGIN));
    }
    redis::Client::open(url).map_err(|error| invalid_url(&causes(&error)))
}

/// The server and database that a URL leads to, without the login.
pub fn location(client: &redis::Client) -> String {
    let info = client.get_connection_info();
    format!("redis {} {}", info.addr(), info.redis_settings().db())
}

impl Hash {
    /// Connects. `rediss://` checks the certificate against the system's roots.
    pub fn connect(client: &redis::Client, timeout: Duration) -> Result<Self, LeaseError> {
        let connection = client.get_connection_with_timeout(timeout).map_err(failed)?;
        connection.set_read_timeout(Some(timeout)).map_err(failed)?;
        connection.set_write_timeout(Some(timeout)).map_err(failed)?;
        Ok(Self { connection, restarted: String::new() })
    }
}

fn failed(error: redis::RedisError) -> LeaseError {
    unavailable(&error)
}

fn script(source: &str) -> redis::Cmd {
    let mut command = redis::cmd("EVAL");
    command.arg(format!("{DETECT_RESTART}\n{source}")).arg(1).arg(KEY);
    command
}

fn encode(Record { holder, from, until, expires, version }: &Record) -> String {
    format!("{version} {from} {until} {expires} {holder}")
}

/// Reads only what [`encode`] writes, since a swap compares the text.
fn decode(text: &str) -> Option<Record> {
    let mut words = text.splitn(5, ' ');
    let mut number = || words.next()?.parse().ok();
    let (version, from, until, expires) = (number()?, number()?, number()?, number()?);
    Some(Record { holder: words.next()?.into(), from, until, expires, version })
        .filter(|it| encode(it) == text)
}

impl Registry for Hash {
    fn read(&mut self) -> Result<RegistryContents, LeaseError> {
        let (now, fields): (i64, BTreeMap<String, String>) =
            script(READ).query(&mut self.connection).map_err(failed)?;
        let mut contents = RegistryContents { registry_now: now, ..RegistryContents::default() };
        for (field, value) in &fields {
            let unreadable = || {
                let (field, value) = (quoted(field), quoted(value));
                LeaseError::Refused(format!(
                    "field {field} of {KEY} has the unreadable value {value}"
                ))
            };
            if field == "restarted_ms" {
                self.restarted.clone_from(value);
                contents.restarted = Some(value.parse().map_err(|_| unreadable())?);
            } else if let Ok(worker) = field.parse() {
                contents.records.insert(worker, decode(value).ok_or_else(unreadable)?);
            }
        }
        Ok(contents)
    }

    fn swap(
        &mut self,
        worker: i32,
        old: Option<&Record>,
        new: &Record,
    ) -> Result<bool, LeaseError> {
        let old = old.map(encode).unwrap_or_default();
        script(SWAP)
            .arg(worker)
            .arg(old)
            .arg(encode(new))
            .arg(&self.restarted)
            .query(&mut self.connection)
            .map_err(failed)
    }
}
