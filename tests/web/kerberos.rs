//! SPNEGO, with a real KDC and `curl`.

#[path = "../../net/trust/tests/kerberos/kdc.rs"]
mod kdc;

use crate::rig::Web;
use crate::site::{Site, finish};
use kdc::Kdc;

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn a_ticket_names_its_holder_at_the_manager_and_at_an_agent() {
    let (kdc, mut site) = (Kdc::start(), Site::new());
    site.1.extend(kdc.variables().map(|(name, value)| (name, value.into_string().unwrap())));
    let (own, http) =
        (kdc.keytab("creel/localhost@HOME.TEST"), kdc.keytab("HTTP/localhost@HOME.TEST"));
    kdc.run(
        "kadmin.local",
        &["ktadd", "-norandkey", "-k", own.to_str().unwrap(), "HTTP/localhost@HOME.TEST"],
    );
    let config = format!(
        "[manager]\nadvertise = 'localhost'\n[manager.kerberos]\nkeytab = {own:?}\n[agent]\nkeytab = {http:?}"
    );
    let web = Web::at(site, &config);
    let curl = |at: &str, service: &str| {
        let url = format!("{}/auth/session", at.replace("127.0.0.1", "localhost"));
        let flags = [
            "-4",
            "-sik",
            "--noproxy",
            "*",
            "--negotiate",
            "-u",
            ":",
            "--service-name",
            service,
            &url,
        ];
        finish(web.program("curl").args(flags).spawn().unwrap()).ok()
    };
    for at in [&web.manager, &web.agent] {
        let challenge = |caller: crate::rig::Caller| {
            caller.get(&format!("{at}/auth/session")).header("www-authenticate")
        };
        assert_eq!(challenge(web.stranger()), "Negotiate, Bearer");
        assert_eq!(challenge(web.stranger().with(&[("sec-fetch-site", "none")])), "Bearer");
        kdc.kinit("ann@HOME.TEST", "1h");
        let reply = curl(at, "HTTP");
        assert!(
            reply.contains("\"user\":\"ann\"") && reply.contains("authenticate: Negotiate o"),
            "{reply}"
        );
        assert!(curl(at, "creel").contains("401 Unauthorized"));
        kdc.kinit("root@HOME.TEST", "1h");
        assert!(curl(at, "HTTP").contains("403 Forbidden"));
        let forged = web.stranger().with(&[("authorization", "Negotiate YWJj")]);
        forged.get(&format!("{at}/auth/session")).fails(401, "the ticket is refused");
    }
}
