//! One ZooKeeper session behind blocking calls, which outlast a lost connection.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::runtime::Runtime;
use zookeeper_client::{
    self as zk, Acls, Client, CreateMode, MultiWriteError, MultiWriteResult, Stat,
};

use super::Settings;
use crate::Error;

/// A request that breaks this many connections is itself the cause.
const TRIES: usize = 10;
/// How long closing waits for ZooKeeper to take note.
const GOODBYE: Duration = Duration::from_millis(500);

/// One step of a transaction. Paths are below the state's root.
pub enum Step {
    Check(&'static str, i32),
    Create(String, Vec<u8>, CreateMode),
    Set(&'static str, Vec<u8>, Option<i32>),
    Delete(String, Option<i32>),
}

/// What became of a transaction. One that is sent again can be refused because it was done.
pub enum Outcome {
    /// With the new version of the last node that it set.
    Done(Option<i32>),
    Refused {
        step: usize,
        cause: zk::Error,
    },
}

pub struct Session {
    runtime: Arc<Runtime>,
    /// The session lasts while a clone of this exists, so none is kept between calls.
    client: Mutex<Option<Client>>,
    acls: Acls<'static>,
    pub id: u64,
    /// What was asked for, or less if ZooKeeper allows no more.
    pub timeout: Duration,
    pub place: String,
}

impl Session {
    /// Returns `None` if no server answered within the timeout.
    pub fn open(
        runtime: &Arc<Runtime>,
        settings: &Settings,
        credential: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let place = settings.place();
        let unavailable = |cause| Error::Unavailable { place: settings.place(), cause };
        let mut connector = Client::connector().with_session_timeout(settings.session_timeout);
        if let Some(credential) = credential {
            connector = connector.with_auth("digest", credential.as_bytes());
        }
        if let Some(tls) = &settings.tls {
            connector = tls.secure(connector).map_err(unavailable)?;
        }
        let client = match runtime.block_on(connector.connect(&settings.connect_string())) {
            Ok(client) => client,
            Err(zk::Error::Timeout | zk::Error::NoHosts | zk::Error::SessionExpired) => {
                return Ok(None);
            }
            Err(error) => return Err(unavailable(error.to_string())),
        };
        Ok(Some(Self {
            runtime: runtime.clone(),
            acls: if credential.is_some() { Acls::creator_all() } else { Acls::anyone_all() },
            id: client.session_id().0 as u64,
            timeout: client.session_timeout().min(settings.session_timeout),
            client: Mutex::new(Some(client)),
            place,
        }))
    }

    /// Runs `request`, again if the connection is lost, for at most `patience` in all.
    pub fn call_within<T>(
        &self,
        patience: Duration,
        request: impl AsyncFn(&Client) -> Result<T, zk::Error>,
    ) -> Result<T, Error> {
        let client = self.client().clone().ok_or_else(|| self.fenced())?;
        let attempts = async {
            for _ in 1..TRIES {
                match request(&client).await {
                    Err(
                        zk::Error::ConnectionLoss | zk::Error::Throttled | zk::Error::Custom(_),
                    ) => {}
                    result => return result,
                }
            }
            request(&client).await
        };
        let result =
            self.runtime.block_on(async { tokio::time::timeout(patience, attempts).await });
        result.unwrap_or(Err(zk::Error::Timeout)).map_err(|error| self.explain(error))
    }

    /// Runs `request`, again if the connection is lost, for as long as the session lasts.
    pub fn call<T>(
        &self,
        request: impl AsyncFn(&Client) -> Result<T, zk::Error>,
    ) -> Result<T, Error> {
        self.call_within(Duration::MAX, request)
    }

    pub fn get(&self, path: &str) -> Result<Option<(Vec<u8>, Stat)>, Error> {
        self.call(async |client| found(client.get_data(path).await))
    }

    /// Makes the state's root and whatever leads to it.
    pub fn make_root(&self) -> Result<(), Error> {
        self.call(async |client| {
            let top =
                client.clone().chroot("/").map_err(|_| zk::Error::BadArguments(&"invalid path"))?;
            top.mkdir(client.path(), &CreateMode::Persistent.with_acls(self.acls)).await
        })
    }

    /// Does all of `steps` or none.
    pub fn transact(&self, patience: Duration, steps: &[Step]) -> Result<Outcome, Error> {
        self.call_within(patience, async |client| {
            let mut multi = client.new_multi_writer();
            for step in steps {
                match step {
                    Step::Check(path, version) => multi.add_check_version(path, *version),
                    Step::Create(path, data, mode) => {
                        multi.add_create(path, data, &mode.with_acls(self.acls))
                    }
                    Step::Set(path, data, version) => multi.add_set_data(path, data, *version),
                    Step::Delete(path, version) => multi.add_delete(path, *version),
                }?;
            }
            match multi.commit().await {
                Ok(results) => {
                    Ok(Outcome::Done(results.iter().rev().find_map(|result| match result {
                        MultiWriteResult::SetData { stat } => Some(stat.version),
                        _ => None,
                    })))
                }
                Err(MultiWriteError::OperationFailed {
                    index,
                    source:
                        cause @ (zk::Error::NoNode | zk::Error::NodeExists | zk::Error::BadVersion),
                }) => Ok(Outcome::Refused { step: index, cause }),
                Err(error) => Err(error.into()),
            }
        })
    }

    /// Ends the session, and with it its ephemeral nodes. Later calls are fenced.
    pub fn close(&self) {
        let Some(client) = self.client().take() else { return };
        let mut states = client.state_watcher();
        drop(client);
        let closed = async {
            while !states.state().is_terminated() {
                states.changed().await;
            }
        };
        // If ZooKeeper is out of reach, it ends the session by itself.
        let _ = self.runtime.block_on(async { tokio::time::timeout(GOODBYE, closed).await });
    }

    fn client(&self) -> MutexGuard<'_, Option<Client>> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn fenced(&self) -> Error {
        Error::Fenced { place: self.place.clone() }
    }

    pub fn damaged(&self, cause: impl Into<String>) -> Error {
        Error::Damaged { place: self.place.clone(), cause: cause.into() }
    }

    pub fn unavailable(&self, cause: impl Into<String>) -> Error {
        Error::Unavailable { place: self.place.clone(), cause: cause.into() }
    }

    fn explain(&self, error: zk::Error) -> Error {
        match error {
            zk::Error::SessionExpired | zk::Error::SessionMoved | zk::Error::ClientClosed => {
                self.fenced()
            }
            zk::Error::QuotaExceeded => {
                Error::Full { place: self.place.clone(), cause: "its quota is used up".into() }
            }
            zk::Error::NoAuth => {
                self.unavailable("access is denied; give every manager the same credential")
            }
            error => self.unavailable(error.to_string()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}

/// Makes a missing node `None`.
pub fn found<T>(result: Result<T, zk::Error>) -> Result<Option<T>, zk::Error> {
    match result {
        Err(zk::Error::NoNode) => Ok(None),
        result => result.map(Some),
    }
}
