//! A link to the tests' ZooKeeper that can be made to fail.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

/// A request that holds these bytes meets the fault that is set.
pub const MARK: &[u8] = b"<marked>";

#[derive(Default)]
pub struct Faults {
    /// Nothing passes, and nothing says so.
    pub silent: AtomicBool,
    /// How many more marked requests are lost with their connection.
    pub lose_requests: AtomicUsize,
    /// How many more marked requests are delivered after the client's connection is broken.
    pub lose_replies: AtomicUsize,
}

pub fn link(server: SocketAddr) -> (SocketAddr, Arc<Faults>) {
    let (listener, faults) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Faults::default()));
    let result = (listener.local_addr().unwrap(), faults.clone());
    thread::spawn(move || {
        for client in listener.incoming() {
            let (client, server) =
                (Arc::new(client.unwrap()), Arc::new(TcpStream::connect(server).unwrap()));
            for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                let faults = faults.clone();
                thread::spawn(move || {
                    let _ = forward(&from, &to, &faults);
                    to.shutdown(Shutdown::Write)
                });
            }
        }
    });
    result
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, faults: &Faults) -> io::Result<()> {
    to.set_nodelay(true)?;
    loop {
        let mut length = [0; 4];
        from.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        from.read_exact(&mut frame)?;
        let marked = frame.windows(MARK.len()).any(|window| window == MARK);
        let strikes = |left: &AtomicUsize| {
            marked && left.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_ok()
        };
        if strikes(&faults.lose_requests) {
            return from.shutdown(Shutdown::Both);
        }
        if strikes(&faults.lose_replies) {
            from.shutdown(Shutdown::Both)?;
        }
        if !faults.silent.load(SeqCst) {
            to.write_all(&[&length[..], &frame].concat())?;
        }
    }
}
