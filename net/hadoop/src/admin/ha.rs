//! Which manager is active. ZooKeeper decides that, so the most that an admin can do is have one give way.

use super::messages::{HaState, ServiceStatus};
use crate::Exception;
use crate::exception::DENIED;
use crate::gateway::{Answer, Call};
use creel_wire::guest::Host;
use creel_wire::standby::Failover;
use prost::Message;

const FAILED: &str = "org.apache.hadoop.ha.ServiceFailedException";
const ELECTED: &str = "ZooKeeper chooses the active manager; have that give way with \
    `yarn rmadmin -transitionToStandby`, or run `creel admin failover NAME`";
const UNNAMED: &str = "without a Kerberos ticket, run this on the active manager's machine";

pub(super) async fn serve(call: &Call) -> Answer {
    let is_active = call.gateway.host() == Host::Manager;
    match (call.method.as_str(), is_active) {
        ("getServiceStatus", _) => {
            let state = if is_active { HaState::Active } else { HaState::Standby };
            Ok(ServiceStatus { state: state.into(), is_ready: true }.encode_to_vec())
        }
        ("monitorHealth", _) | ("transitionToActive", true) | ("transitionToStandby", false) => {
            Ok(Vec::new())
        }
        ("transitionToStandby", true) => {
            call.link().map_err(|_| Exception::new(DENIED, UNNAMED))?;
            call.native(Failover::default()).await?;
            Ok(Vec::new())
        }
        ("transitionToActive", false) => Err(Exception::new(FAILED, ELECTED)),
        _ => call.not_supported(),
    }
}
