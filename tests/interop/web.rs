//! Clients of the REST API, and Spark's UI through the proxy.

use crate::rig::Hadoop;

const URL: &str = "export TOKEN=$(./creel token new --bearer); URL=$(./creel web | cut -d/ -f1-3)";

#[test]
#[ignore = "needs yarn-api-client; run .ci/interop"]
fn yarn_api_client_lists_submits_and_kills() {
    let hadoop = Hadoop::new();
    let printed = hadoop.sh(&format!("{URL}; $PYSPARK_PYTHON $JOBS/rest_client.py $URL")).ok();
    assert_eq!(printed, format!("killed {}\n", hadoop.last().id));
}

/// In client mode the page is the submitter's, and not the master's.
#[test]
#[ignore = "needs Spark; run .ci/interop"]
fn sparks_ui_is_served_by_the_proxy() {
    for deploy in ["cluster", "client"] {
        let hadoop = Hadoop::new();
        let mut job = hadoop.start(&format!(
            "{} --deploy-mode {deploy} --num-executors 1 $JOBS/browse_ui.py $PWD",
            crate::spark::SUBMIT
        ));
        let id =
            job.until("the job", |_| hadoop.read("ready").strip_suffix('\n').map(String::from));
        let get = |path: &str| {
            let curl = "curl -sSfL --noproxy '*' -H \"Authorization: Bearer $TOKEN\"";
            hadoop.sh(&format!("{URL}; {curl} $URL/proxy/{id}{path}")).ok()
        };
        let page = get("");
        assert!(
            page.contains("Spark Jobs") && page.contains(&format!("\"/proxy/{id}/static/")),
            "{page}"
        );
        assert!(get(&format!("/api/v1/applications/{id}/jobs")).contains("SUCCEEDED"));
        std::fs::write(hadoop.path("done"), "").unwrap();
        job.finish().ok();
    }
}
