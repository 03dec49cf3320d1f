//! Learning who a caller is. The manager has the last word on all that is shown here.

mod credential;
mod hadoop;
mod negotiate;
mod pool;
mod session;
mod viewer;

pub(crate) use credential::{Credential, read_hadoop_token};
pub(crate) use hadoop::{greet, named_by_kernel};
pub(crate) use negotiate::negotiated;
pub(crate) use pool::Pool;
pub(crate) use session::routes;
pub use session::{link_fragment, link_terms};
pub(crate) use viewer::{Turn, Viewer};
