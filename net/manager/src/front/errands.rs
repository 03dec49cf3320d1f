//! Work that may block, done in order on a thread that starts when it is first needed.

use crate::mail::{FrontMail, Mailboxes};
use creel_wire::{Code, Error};
use std::sync::{Arc, mpsc};

type Errand = Box<dyn FnOnce() -> FrontMail + Send>;

#[derive(Debug)]
pub(super) struct Errands {
    thread: &'static str,
    mailboxes: Arc<Mailboxes>,
    sender: Option<mpsc::Sender<Errand>>,
}

impl Errands {
    pub fn new(thread: &'static str, mailboxes: Arc<Mailboxes>) -> Self {
        Self { thread, mailboxes, sender: None }
    }

    /// Runs an errand, whose result comes to the front as mail.
    pub fn run(
        &mut self,
        errand: impl FnOnce() -> FrontMail + Send + 'static,
    ) -> Result<(), Error> {
        let sender = match &self.sender {
            Some(sender) => sender,
            None => self.sender.insert(self.start()?),
        };
        sender.send(Box::new(errand)).expect("the thread lasts as long as its sender");
        Ok(())
    }

    fn start(&self) -> Result<mpsc::Sender<Errand>, Error> {
        let ((sender, errands), mailboxes) = (mpsc::channel::<Errand>(), self.mailboxes.clone());
        let work = move || errands.into_iter().for_each(|errand| mailboxes.front.send(errand()));
        match std::thread::Builder::new().name(self.thread.into()).spawn(work) {
            Ok(_) => Ok(sender),
            Err(cause) => {
                Err(Error::new(Code::Unavailable, format!("cannot start a thread: {cause}")))
            }
        }
    }
}
