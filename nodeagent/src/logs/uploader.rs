//! The thread that compresses logs and writes their archives.

use super::disk::{self, SEGMENT_BYTES, Shelf};
use creel_storage::archive::{self, Summary, Writer};
use creel_wire::AppId;
use creel_wire::logs::{LogInfo, Part};
use creel_wire::socket::Address;
use creel_wire::token::Key;
use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};

/// How long the token for one archive lasts.
const TOKEN_SECONDS: u32 = 3600;
/// Launches come first.
const NICENESS: i32 = 10;

/// Where archives go.
#[derive(Clone, Debug)]
pub struct Destination {
    pub depot: Address,
    pub key: Key,
    pub log_store: Option<String>,
}

/// One archive to write.
#[derive(Debug)]
pub struct Order {
    pub destination: Destination,
    pub node: String,
    pub app: AppId,
    pub part: Part,
    pub shelf: Shelf,
    pub summary: Summary,
    /// In order, each holding the bytes to take, and with how much of it is then archived.
    pub logs: Vec<(LogInfo, u64)>,
}

#[derive(Debug)]
pub struct Uploader {
    orders: mpsc::Sender<Order>,
    pub outcomes: mpsc::Receiver<(Order, io::Result<()>)>,
}

impl Uploader {
    pub fn start(waker: Arc<mio::Waker>) -> io::Result<Self> {
        let ((orders, inbox), (outbox, outcomes)) = (mpsc::channel::<Order>(), mpsc::channel());
        std::thread::Builder::new().name("uploader".into()).spawn(move || {
            // On Linux this is the calling thread's alone. A refusal costs only speed.
            let _ = rustix::process::nice(NICENESS);
            for order in inbox {
                let outcome = order.carry_out();
                // Nobody listens once the agent has given up waiting.
                let _ = outbox.send((order, outcome));
                let _ = waker.wake();
            }
        })?;
        Ok(Self { orders, outcomes })
    }

    pub fn order(&self, order: Order) {
        self.orders.send(order).expect("the uploader outlives its sender");
    }
}

impl Order {
    /// The next agent must go on with the same series, and must not write over an archive once the
    /// node's copy may be gone. So the folder is marked before and after.
    fn carry_out(&self) -> io::Result<()> {
        let mark = self.shelf.next_mark(self.part);
        let marked = disk::create(&mark);
        self.write()?;
        let next = self.shelf.next_mark(Part { number: self.part.number + 1, ..self.part });
        match marked.and_then(|_| std::fs::rename(mark, next)) {
            // A full disk must not keep the last archive from freeing it.
            Err(_) if self.summary.ending != archive::Ending::Rolling => Ok(()),
            marked => marked,
        }
    }

    fn write(&self) -> io::Result<()> {
        let Destination { depot, key, log_store } = &self.destination;
        let unix = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
        let (log_store, expires) = (log_store.as_deref(), unix + TOKEN_SECONDS);
        let store =
            creel_storage::depot::log_writer(depot.clone(), key, log_store, self.app, expires)?;
        let mut writer =
            Writer::new(store.create(Path::new(&archive::name(&self.node, self.part)))?)?;
        let mut bytes = Vec::new();
        for (wanted, _) in &self.logs {
            let mut found = LogInfo { held: Vec::new(), ..wanted.clone() };
            for range in &wanted.held {
                let mut start = range.start;
                while start < range.end {
                    let end = range.end.min((start / SEGMENT_BYTES + 1) * SEGMENT_BYTES);
                    bytes.clear();
                    if let Err(cause) = self.shelf.read(&wanted.name, start..end, &mut bytes) {
                        if disk::is_shortage(&cause) {
                            return Err(cause);
                        }
                        found.loss.get_or_insert(cause.to_string());
                    }
                    writer.append(&bytes)?;
                    found.hold(start..start + bytes.len() as u64);
                    start = end;
                }
            }
            writer.end_log(found);
        }
        writer.finish(self.summary.clone())?.finish()
    }
}
