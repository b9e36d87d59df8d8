//! Clients that insert without end, through whichever pooler leads to the primary.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use cluster_tests::{sleep, wait_for};
use postgres::{Client, NoTls, SimpleQueryMessage};

use crate::node::{Node, PASSWORD};

/// What the clients were told.
#[derive(Default)]
struct Seen {
    ids: Vec<(i64, Instant)>,
    errors: Vec<String>,
}

/// The clients, which stop when this is dropped.
pub struct Load(Arc<Mutex<Seen>>);

/// Whether any database gives this error in a failover: a lost connection, a shutdown, a standby.
fn comes_with_any_failover(error: &postgres::Error) -> bool {
    error.as_db_error().is_none_or(|error| match error.code().code() {
        "25006" => error.message().starts_with("cannot execute INSERT"),
        code => code.starts_with("08") || code.starts_with("57P"),
    })
}

fn insert(address: &str, seen: &Weak<Mutex<Seen>>) -> Result<(), postgres::Error> {
    let mut client = Client::connect(address, NoTls)?;
    loop {
        let answer = client.simple_query("INSERT INTO orders DEFAULT VALUES RETURNING id")?;
        let Some(seen) = seen.upgrade() else { return Ok(()) };
        for message in answer {
            if let SimpleQueryMessage::Row(row) = message {
                seen.lock()
                    .unwrap()
                    .ids
                    .push((row.get(0).unwrap().parse().unwrap(), Instant::now()));
            }
        }
        sleep(5);
    }
}

impl Load {
    pub fn start([first, second]: [&Node; 2]) -> Self {
        let address = format!(
            "host=127.0.0.1,127.0.0.1 port={},{} user=postgres {PASSWORD} \
             target_session_attrs=read-write",
            first.pooler_port, second.pooler_port
        );
        let load = Self(Arc::default());
        for _ in 0..4 {
            let (address, seen) = (address.clone(), Arc::downgrade(&load.0));
            thread::spawn(move || {
                while let (Err(error), Some(seen)) = (insert(&address, &seen), seen.upgrade()) {
                    if !comes_with_any_failover(&error) {
                        seen.lock().unwrap().errors.push(format!("{error:?}"));
                    }
                    sleep(20);
                }
            });
        }
        load
    }

    /// Every ID that a client has received.
    pub fn ids(&self) -> Vec<i64> {
        self.0.lock().unwrap().ids.iter().map(|it| it.0).collect()
    }

    /// The errors that a failover alone does not explain.
    pub fn errors(&self) -> Vec<String> {
        self.0.lock().unwrap().errors.clone()
    }

    /// Waits for a hundred more inserts.
    pub fn wait_for_more(&self) {
        let before = self.ids().len();
        wait_for("inserts", || self.ids().len() >= before + 100);
    }

    /// Runs `event`, waits for inserts to go on, and prints the longest time with none.
    pub fn through(&self, name: &str, event: impl FnOnce()) {
        let start = self.ids().len() - 1;
        event();
        self.wait_for_more();
        let seen = self.0.lock().unwrap();
        let gaps = seen.ids[start..].windows(2).map(|pair| pair[1].1 - pair[0].1);
        println!("{name}: no insert for {:.1?}", gaps.max().unwrap_or(Duration::ZERO));
    }
}
