//! Trading a Kerberos ticket for a token: at `creel login`, and again whenever that token runs out.

use crate::terminal::say;
use anyhow::{Context, Result, anyhow, ensure};
use creel_client::Client;
use creel_trust::kerberos::{Initiator, Principal};
use creel_wire::call::{Call, decode_reply, encode_call, split};
use creel_wire::hub::{ConnId, Event, HELLO_TIMEOUT, Hub};
use creel_wire::login::kerberos::{Authenticate, Kerberos, Negotiate};
use creel_wire::login::{Login, Role};
use creel_wire::route::Route;
use creel_wire::units::now_ms;
use creel_wire::{Code, Error};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a busy manager, or one of several that are choosing the active one, is waited for.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(100);
/// How long one of several managers has to answer a hello.
const SHARED_TIMEOUT: Duration = Duration::from_secs(2);

/// The same login with a new token, for whoever holds the ticket.
pub fn log_in(dir: &Path, login: &Login) -> Result<Login> {
    exchange(dir, login, None)
}

fn exchange(dir: &Path, login: &Login, user: Option<&str>) -> Result<Login> {
    let no_way = "this names a cluster with no Kerberos, and no user; \
                  `creel admin token --user NAME` makes a login";
    let pattern = &login.kerberos.as_ref().context(no_way)?.principal;
    let (mut route, since) = (Route::new(dir, Role::User, Some(login.clone())), Instant::now());
    // A lone manager's name may have an address that it does not listen on.
    let (mut spare_tries, has_standby) = (1, login.managers.len() > 1);
    loop {
        let timeout = if has_standby { SHARED_TIMEOUT } else { HELLO_TIMEOUT };
        let error = match Line::open(&mut route, timeout) {
            Ok((line, principal)) => match line.authenticate(login, pattern, &principal, user) {
                Ok(login) => return Ok(login),
                Err(error) => error.downcast::<Error>()?,
            },
            Err(error) if has_standby || std::mem::take(&mut spare_tries) > 0 => error,
            Err(error) if error.code != Code::Unavailable => error,
            Err(error) => return Err(error).context(format!("cannot reach the manager {route}")),
        };
        if error.code != Code::Unavailable || since.elapsed() > PATIENCE {
            return Err(error.into());
        }
        std::thread::sleep(PAUSE);
    }
}

/// Connects with a saved login. If a ticket made its token, another replaces it once it is refused,
/// or at half its life if that can be done, so that it does not end during a long command.
pub fn keep_fresh(
    dir: &Path,
    saved: Option<Login>,
    connect: impl Fn(Option<Login>) -> creel_client::Result<Client>,
) -> creel_client::Result<Client> {
    let Some(old @ Login { kerberos: Some(kerberos), .. }) = &saved else { return connect(saved) };
    match connect(saved.clone()) {
        Err(creel_client::Error::Refused(why)) if why.code == Code::Unauthenticated => {
            let failed = |cause| Error::new(why.code, format!("your login has ended: {cause:#}"));
            connect(Some(renew(dir, old).map_err(failed)?))
        }
        Ok(client) if kerberos.stale_ms <= now_ms() => {
            renew(dir, old).map_or(Ok(client), |new| connect(Some(new)))
        }
        connected => connected,
    }
}

/// The user must stay the same, or a `kinit` for some other purpose would change whose jobs these are.
fn renew(dir: &Path, old: &Login) -> Result<Login> {
    let user = old.kerberos.as_ref().and_then(|kerberos| kerberos.user.as_deref());
    let new = exchange(dir, old, user)?;
    if let Err(cause) = new.save(dir, Role::User) {
        say(format_args!("cannot save the new token in {dir:?}: {cause}"));
    }
    Ok(new)
}

/// A connection to a manager that waits for a ticket.
struct Line {
    hub: Hub,
    conn: ConnId,
}

impl Line {
    /// Also gives the manager's principal.
    fn open(route: &mut Route, timeout: Duration) -> Result<(Self, String), Error> {
        let mut hub = Hub::new().map_err(unavailable)?;
        let conn = route.dial(&mut hub);
        let mut line = Self { conn: conn.map_err(unavailable)?, hub };
        line.call(Negotiate, timeout).map(|principal| (line, principal))
    }

    fn authenticate(
        mut self,
        login: &Login,
        pattern: &str,
        principal: &str,
        user: Option<&str>,
    ) -> Result<Login> {
        let principal: Principal = principal.parse()?;
        ensure!(
            principal.fits(pattern),
            "the manager is {principal}, and this login is for {pattern}; \
             `creel admin token --public` prints a new one"
        );
        let binding = self.hub.binding(self.conn).ok_or_else(|| anyhow!("Kerberos needs TLS"))?;
        let (initiator, ticket) = Initiator::start(&principal, Some(&binding))?;
        let call = Authenticate { ticket: ticket.into(), user: user.map(Into::into) };
        let reply = self.call(call, HELLO_TIMEOUT)?;
        initiator.finish(&reply.proof)?;
        let stale_ms = now_ms().saturating_add(reply.life_ms / 2);
        let kerberos = Kerberos { principal: pattern.into(), user: Some(reply.user), stale_ms };
        Ok(Login { token: Some(reply.token), kerberos: Some(kerberos), ..login.clone() })
    }

    fn call<C: Call>(&mut self, call: C, timeout: Duration) -> Result<C::Reply, Error> {
        let deadline = Instant::now() + timeout;
        self.hub.output(self.conn).map(|out| encode_call(out, 1, call)).transpose()?;
        loop {
            match self.hub.next_event() {
                Some(Event::Frame(_, frame)) => return decode_reply::<C>(split(&frame.body)?.1),
                Some(Event::Closed(_, why)) => return Err(why),
                Some(_) => {}
                None => {
                    let left = deadline.checked_duration_since(Instant::now());
                    let left = left.ok_or_else(|| unavailable("the manager did not answer"))?;
                    self.hub.wait(Some(left)).map_err(unavailable)?;
                }
            }
        }
    }
}

fn unavailable(cause: impl ToString) -> Error {
    Error::new(Code::Unavailable, cause.to_string())
}
