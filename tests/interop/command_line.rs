//! `yarn application`, `applicationattempt`, `container`, `node`, `queue`, `cluster` and `rmadmin`.

use crate::rig::Hadoop;
use crate::site::Site;

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn says_what_it_says_of_yarn() {
    let hadoop = Hadoop::at(Site::new(), "[manager]\npreemption = false", None);
    let ran = hadoop.sh("bash $JOBS/command_line.sh >said; diff -U4 $JOBS/command_line.txt said");
    assert!(ran.code == Some(0), "{}\n{}", ran.out, hadoop.read("errors"));
    hadoop.assert_idle();
}
