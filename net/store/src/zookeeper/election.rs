//! Waiting to become the active manager.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use zookeeper_client::Client;
use zookeeper_client::CreateMode::{Ephemeral, Persistent};

use super::fence::{Fence, NOBODY};
use super::log::Head;
use super::session::{Outcome, Session, Step, found};
use super::term::{self, Hold};
use super::{
    ACTIVE, Access, CANDIDATES, Candidate, FENCE, HEAD, LOG, Roster, Settings, Term, ZooKeeperStore,
};
use super::{roster, settings};
use crate::Error;
use crate::changes::take_number;

/// One manager's part in the election. Share it between threads, but not with an async one.
pub struct Election {
    runtime: Arc<Runtime>,
    settings: Settings,
    credential: Option<String>,
    /// It guards no other memory, so `Relaxed` will do.
    withdrawn: AtomicBool,
}

impl Election {
    /// Reads the credential and starts the thread that talks to ZooKeeper. It connects to nothing yet.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let unavailable = |cause| Error::Unavailable { place: settings.place(), cause };
        if !settings::TIMEOUTS.contains(&settings.session_timeout) {
            return Err(unavailable("the session timeout must be from 500ms to 1h".into()));
        }
        let credential = match &settings.access {
            Access::Credential(path) => Some(settings::read_credential(path).map_err(|error| {
                unavailable(format!("cannot use the credential in {}: {error}", path.display()))
            })?),
            Access::Anyone => None,
        };
        if let Some(tls) = &settings.tls {
            tls.secure(Client::connector()).map_err(unavailable)?;
        }
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("zookeeper")
            .enable_time()
            .build();
        let runtime = Arc::new(runtime.map_err(|error| unavailable(error.to_string()))?);
        Ok(Self { runtime, settings, credential, withdrawn: AtomicBool::new(false) })
    }

    /// Stands by until `me` is the active manager, through any outage of ZooKeeper. Returns `None`
    /// after [`withdraw`](Self::withdraw).
    ///
    /// `on_end` is called once, on another thread, when the term has ended for any reason. To stand
    /// by again after that, forget all that was loaded and call this again.
    pub fn campaign(
        &self,
        me: &Candidate,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<Option<(Term, ZooKeeperStore)>, Error> {
        self.campaign_with(me, |_| {}, on_end)
    }

    /// Likewise, and shows `watch` the roster at each pulse of the active manager, and an empty one
    /// when ZooKeeper is lost.
    pub fn campaign_with(
        &self,
        me: &Candidate,
        mut watch: impl FnMut(Roster),
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<Option<(Term, ZooKeeperStore)>, Error> {
        while !self.withdrawn.load(Relaxed) {
            watch(Roster::default());
            let Some(session) = self.connect()? else {
                tracing::warn!("{}; still trying", self.silence());
                continue;
            };
            match self.stand_by(session, me, &mut watch) {
                Ok(Some(hold)) => {
                    let store = ZooKeeperStore::new(hold.clone(), self.settings.limit);
                    return Ok(Some((Term::begin(hold, on_end)?, store)));
                }
                Ok(None) | Err(Error::Fenced { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Makes this and every later campaign return `None`, within the timeout. A term goes on.
    pub fn withdraw(&self) {
        self.withdrawn.store(true, Relaxed);
    }

    /// Who is active and who stands by.
    pub fn roster(&self) -> Result<Roster, Error> {
        match roster::read(&self.connect()?.ok_or_else(|| self.silence())?) {
            Err(Error::Fenced { .. }) => Err(self.silence()),
            roster => roster,
        }
    }

    /// ZooKeeper's client does not say why a connection has failed.
    fn silence(&self) -> Error {
        let cause = match self.settings.tls {
            Some(_) => "no server answers on a secure port, or either side refuses a certificate",
            None => "no server answers",
        };
        Error::Unavailable { place: self.settings.place(), cause: cause.into() }
    }

    fn connect(&self) -> Result<Option<Session>, Error> {
        Session::open(&self.runtime, &self.settings, self.credential.as_deref())
    }

    /// Campaigns for as long as `session` lasts.
    fn stand_by(
        &self,
        session: Session,
        me: &Candidate,
        watch: &mut dyn FnMut(Roster),
    ) -> Result<Option<Arc<Hold>>, Error> {
        self.prepare(&session)?;
        session.transact(
            Duration::MAX,
            &[Step::Create(roster::path(session.id), me.encode(), Ephemeral)],
        )?;
        session
            .get(&roster::path(session.id))?
            .ok_or_else(|| session.damaged("the node `candidates` is missing"))?;
        while !self.withdrawn.load(Relaxed) {
            // The fence, not a reply that may be lost, says who has won.
            let (fence, version) = Fence::read(&session)?;
            if fence.holder == session.id {
                return Ok(Hold::confirm(session, fence.epoch, version));
            }
            watch(roster::read(&session)?);
            if !self.withdrawn.load(Relaxed) {
                self.await_chance(&session, fence, version)?;
            }
        }
        Ok(None)
    }

    /// Makes the nodes that an empty store has, and checks that a private one is private.
    fn prepare(&self, session: &Session) -> Result<(), Error> {
        if session.get(FENCE)?.is_none() {
            // To make a node takes a right to its parent, even if an admin has made it already.
            if session.get("/")?.is_none() {
                session.make_root()?;
            }
            self.check_private(session, "/")?;
            let nodes = [
                (FENCE, Fence::default().encode()),
                (HEAD, Head::default().encode()),
                (LOG, vec![]),
                (CANDIDATES, vec![]),
            ];
            // This is refused if another manager was quicker.
            session.transact(
                Duration::MAX,
                &nodes.map(|(path, data)| Step::Create(path.into(), data, Persistent)),
            )?;
        }
        Fence::read(session)?;
        ["/", FENCE, LOG].into_iter().try_for_each(|path| self.check_private(session, path))
    }

    fn check_private(&self, session: &Session, path: &str) -> Result<(), Error> {
        let acls =
            session.call(async |client| found(client.get_acl(path).await))?.map(|(acls, _)| acls);
        if self.credential.is_some()
            && acls.unwrap_or_default().iter().any(|acl| acl.scheme() == "world")
        {
            return Err(session.unavailable(
                "anyone has access to it; choose a new path, or in zkCli.sh run `addauth digest USER:PASSWORD` \
                 and `setAcl -R PATH auth::cdrwa`",
            ));
        }
        Ok(())
    }

    /// Returns when `active` changes. If it does not while another has a claim, tries to take over.
    fn await_chance(&self, session: &Session, fence: Fence, version: i32) -> Result<(), Error> {
        let (stat, watcher) =
            session.call(async |client| client.check_and_watch_stat(ACTIVE).await)?;
        let patience = match session.get(ACTIVE)? {
            Some((bytes, _)) => {
                take_number(&mut &bytes[..]).map_or(session.timeout, Duration::from_millis)
            }
            None if [NOBODY, session.id].contains(&fence.successor) => Duration::ZERO,
            None => session.timeout,
        };
        let changed = self
            .runtime
            .block_on(async { tokio::time::timeout(patience, watcher.changed()).await });
        if changed.is_ok() || self.withdrawn.load(Relaxed) {
            return Ok(());
        }
        // The versions make this fail if the active manager has shown life after all.
        let mine = Fence { epoch: fence.epoch + 1, holder: session.id, successor: NOBODY };
        let mut steps = vec![Step::Set(FENCE, mine.encode(), Some(version))];
        steps.extend(stat.map(|stat| Step::Delete(ACTIVE.into(), Some(stat.version))));
        steps.push(Step::Create(ACTIVE.into(), term::pulse(session), Ephemeral));
        if let (Outcome::Done(_), Some(stat)) = (session.transact(Duration::MAX, &steps)?, stat) {
            session.transact(
                Duration::MAX,
                &[Step::Delete(roster::path(stat.ephemeral_owner as u64), None)],
            )?;
        }
        Ok(())
    }
}
