//! Who may do what: lists of people, and the tokens that the manager issues and remembers.

use crate::login::Login;
use serde::{Deserialize, Serialize};

/// Some people. `*` in either list is everyone, and the default is nobody.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Acl {
    /// By their names.
    pub users: Vec<String>,
    /// By any of their groups.
    pub groups: Vec<String>,
}

impl Acl {
    /// These users, and no group.
    pub fn of<'a>(users: impl IntoIterator<Item = &'a str>) -> Self {
        Self { users: users.into_iter().map(String::from).collect(), groups: Vec::new() }
    }

    /// Whether it has this user, who is in these groups.
    pub fn includes(&self, user: &str, groups: &[String]) -> bool {
        self.users.iter().any(|listed| listed == "*" || listed == user)
            || lists_a_group(&self.groups, groups)
    }
}

/// Whether a list has one of these groups, or `*`, which also stands for someone who has none.
pub fn lists_a_group(list: &[String], groups: &[String]) -> bool {
    list.iter().any(|listed| listed == "*" || groups.contains(listed))
}

/// What a token is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    /// A person's. Using it renews it.
    #[default]
    Login,
    /// A job's or a service's, as in YARN: only its renewer renews it, and it gets no other token.
    Delegation,
    /// For a browser's address bar, so it soon expires. Its one call is an [`IssueToken`], which makes
    /// it a login with a new secret.
    Link,
    /// Lets agents [`Enroll`], and nothing else.
    Join,
    /// One node's own, from [`Enroll`]. It lasts until it, or its join token, is cancelled.
    Node,
}

/// Makes a token, which never outlives one that the caller has shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IssueToken {
    /// Any kind but a node's.
    pub kind: TokenKind,
    /// Whom it names; the caller if absent.
    pub user: Option<String>,
    /// Who may renew a delegation token; its owner if absent.
    pub renewer: Option<String>,
    /// Its maximum life; the manager's setting if absent. Only an admin may ask for more than that.
    pub life_ms: Option<u64>,
    /// What it is for, for people.
    pub note: String,
    /// Whether it may only read reports and logs.
    pub view_only: bool,
}

/// A new token. Nothing shows its secret again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issued {
    /// What its holder needs.
    pub login: Login,
    /// What lists will show.
    pub token: TokenReport,
}

/// Puts off a token's expiry, up to its maximum life.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RenewToken {
    /// Which.
    pub id: u64,
}

/// Ends a token, those that came from it, and all their connections. Answers with their ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CancelToken {
    /// Which.
    pub id: u64,
}

/// Reports on the tokens that the caller may cancel, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListTokens {
    /// Only those with a higher id: the way to the next page. An empty page is the last.
    pub after: u64,
}

/// Asks whom the manager takes the caller for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhoAmI {}

/// Asks which groups the manager takes a user to be in, the primary one first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetGroups {
    /// The caller's name, or for an admin, anyone's.
    pub user: String,
}

/// A caller, as the manager sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct You {
    /// Whose rights it has.
    pub user: String,
    /// Who is acting for that user.
    pub real_user: Option<String>,
    /// The token that it has shown.
    pub token: Option<TokenReport>,
    /// The way to the cluster with no token, unless the cluster is local.
    pub login: Option<Login>,
    /// The managers' certificate in DER, if the cluster has made it, and so it names no host.
    pub certificate: Option<serde_bytes::ByteBuf>,
}

/// Trades the connection's join token for a node's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enroll {
    /// The only name under which the new token can join.
    pub node: String,
}

/// A token, without its secret. Times are in milliseconds since 1970.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TokenReport {
    /// Counts from 1, and is never used again.
    pub id: u64,
    /// What it is for.
    pub kind: TokenKind,
    /// The user or node that it names. A join token names none.
    pub owner: String,
    /// Who may renew it.
    pub renewer: Option<String>,
    /// The proxy user who got it for its owner.
    pub real_user: Option<String>,
    /// Who asked for it, or for its join token.
    pub issuer: String,
    /// The token that it is cancelled with.
    pub parent: Option<u64>,
    /// As in [`IssueToken`].
    pub note: String,
    /// As in [`IssueToken`].
    pub view_only: bool,
    /// When it was made.
    pub issued_ms: u64,
    /// When it ends unless renewed. A node's never does.
    pub expires_ms: Option<u64>,
    /// When it ends however often it is renewed.
    pub max_ms: Option<u64>,
}
