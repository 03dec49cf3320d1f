//! Where a tracking URL may lead: to its master's node, or to the machine that submitted it, where
//! Spark's driver is in client mode. Its owner runs code on both, and gains only our address by us.

use crate::{Failure, Site, Viewer};
use axum::http::StatusCode;
use creel_wire::client::{AppReport, GetSummary, NodeContact};
use creel_wire::guest::ListPages;
use creel_wire::{AppId, Code};
use std::net::{IpAddr, SocketAddr};
use url::{Host, Url};

pub(super) fn unreachable(why: String) -> Failure {
    Failure::new(Code::Unavailable, why).with_status(StatusCode::BAD_GATEWAY)
}

/// The page that its master has named. As in YARN, one with no scheme is HTTP.
pub(super) fn tracking_url(app: &AppReport) -> Option<Url> {
    let text = app.tracking_url.as_deref().map(str::trim).filter(|it| !["", "N/A"].contains(it))?;
    let scheme = if text.contains("://") { "" } else { "http://" };
    format!("{scheme}{text}").parse().ok()
}

/// The address to call. A name is looked up once, so what is checked is what is called.
pub(super) async fn address(app: &AppReport, url: &Url) -> Result<SocketAddr, Failure> {
    let (Some(host), Some(port), "http") = (url.host(), url.port_or_known_default(), url.scheme())
    else {
        return Err(unreachable(format!(
            "the proxy speaks only plain HTTP, and the page is {url}"
        )));
    };
    let node = master_node(app);
    let found = match (&host, node) {
        (Host::Ipv4(ip), _) => vec![(*ip).into()],
        (Host::Ipv6(ip), _) => vec![(*ip).into()],
        (Host::Domain(name), Some(node)) if node.name.eq_ignore_ascii_case(name) => {
            vec![node.address.ip()]
        }
        (Host::Domain(name), _) => {
            let found = tokio::net::lookup_host((*name, port)).await;
            found
                .map_err(|why| unreachable(format!("cannot find {name}: {why}")))?
                .map(|it| it.ip())
                .collect()
        }
    };
    let ip = choose(&found, node.map(|node| node.address.ip()), app.submitted_from, is_own);
    let elsewhere = || {
        let why = format!(
            "{host} is neither the node of {}'s master nor the machine that submitted it",
            app.id
        );
        Failure::new(Code::Denied, why)
    };
    ip.map(|ip| (ip, port).into()).ok_or_else(elsewhere)
}

fn master_node(app: &AppReport) -> Option<&NodeContact> {
    let name = app.attempts.last()?.node.as_ref()?;
    app.nodes.iter().find(|node| node.name == *name)
}

/// Masters trust the proxy's address, so one must not lead its viewers to another's page.
pub(super) async fn check_rivals(
    site: &Site,
    viewer: &Viewer,
    app: AppId,
    to: SocketAddr,
) -> Result<(), Failure> {
    let is_same = |ip: IpAddr| ip == to.ip() || is_own(ip) && is_own(to.ip());
    for rival in site.ask(ListPages { port: to.port() }).await? {
        // Only those that could lead to this machine are worth a name server's time.
        let machines = master_node(&rival).map(|node| node.address.ip()).into_iter();
        let is_near = machines.chain(rival.submitted_from).any(|ip| is_same(ip.to_canonical()));
        if let Some(url) = tracking_url(&rival).filter(|_| is_near && rival.id != app)
            && address(&rival, &url)
                .await
                .is_ok_and(|it| it.port() == to.port() && is_same(it.ip()))
            && viewer.call(GetSummary { app: rival.id.to_string() }).await?.is_censored
        {
            let why = format!("{} names the same page as {app}, and you may not view it", rival.id);
            return Err(Failure::new(Code::Denied, why));
        }
    }
    Ok(())
}

fn choose(
    found: &[IpAddr],
    node: Option<IpAddr>,
    submitter: Option<IpAddr>,
    is_own: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    let found = found.iter().map(IpAddr::to_canonical);
    let mut allowed = node.into_iter().chain(submitter).map(|ip| ip.to_canonical());
    let exact = found.clone().find(|&ip| allowed.clone().any(|allowed| allowed == ip));
    // This machine is known by all its addresses.
    let here = || found.clone().find(|&ip| allowed.clone().any(&is_own) && is_own(ip));
    // Another's loopback is not ours.
    exact
        .or_else(here)
        .or_else(|| allowed.next().filter(|_| found.clone().any(|ip| ip.is_loopback())))
}

/// The kernel sends to an address from that same address only if it is its own.
fn is_own(ip: IpAddr) -> bool {
    ip.is_loopback() || creel_wire::machine::address_towards(ip).is_ok_and(|source| source == ip)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_masters_node_and_the_submitters_machine_are_chosen() {
        let ip = |text: &str| text.parse::<IpAddr>().ok();
        let is_own = |found: IpAddr| found.is_loopback() || Some(found) == ip("192.0.2.1");
        for [found, node, submitter, chosen] in [
            ["192.0.2.7", "192.0.2.7", "192.0.2.8", "192.0.2.7"],
            ["192.0.2.9 192.0.2.8", "192.0.2.7", "::ffff:192.0.2.8", "192.0.2.8"],
            ["192.0.2.9", "192.0.2.7", "192.0.2.8", ""],
            ["192.0.2.9", "127.0.0.1", "127.0.0.1", ""],
            ["192.0.2.1", "192.0.2.7", "192.0.2.8", ""],
            ["192.0.2.1", "192.0.2.7", "127.0.0.1", "192.0.2.1"],
            ["::ffff:127.0.0.1", "192.0.2.7", "192.0.2.8", "192.0.2.7"],
            ["127.0.0.1", "", "192.0.2.8", "192.0.2.8"],
            ["0.0.0.0", "192.0.2.7", "192.0.2.8", ""],
            ["127.0.0.1", "", "", ""],
        ] {
            let all = Vec::from_iter(found.split(' ').filter_map(ip));
            assert_eq!(choose(&all, ip(node), ip(submitter), is_own), ip(chosen), "{found}");
        }
    }
}
