//! What containers get, against what they get on YARN.

use crate::rig::Hadoop;

/// `jobs/contract.txt` is what the same program prints on Hadoop 3.5.0's YARN.
#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn containers_get_what_they_do_on_yarn() {
    let script = r#"bash $JOBS/contract.sh prepare
        java -cp "$(hadoop classpath)" $JOBS/Contract.java $JOBS/contract.sh"#;
    assert_eq!(Hadoop::new().sh(script).ok(), include_str!("jobs/contract.txt"));
}

#[test]
#[ignore = "needs Hadoop; run .ci/interop"]
fn a_job_brings_its_files_and_encrypts_its_shuffle() {
    let hadoop = Hadoop::with_hdfs();
    let script = "bash $JOBS/contract.sh prepare; echo a b a | hadoop fs -put - /in
        yarn jar $EXAMPLES wordcount -libjars tree.jar -files tree/bin/tool#name -archives tree.TGZ \
            -Dmapreduce.job.encrypted-intermediate-data=true -Dmapreduce.map.output.compress=true \
            -Dmapreduce.map.env='SEEN=$(cat name tree.TGZ/lib/library >&2; ls tree.jar >&2)' /in /out >&2
        hadoop fs -cat /out/part-r-00000";
    assert_eq!(hadoop.sh(script).ok(), "a\t2\nb\t1\n");
    assert_eq!(hadoop.creel("logs last --file prelaunch.err").ok(), "tool\nlibrary\ntree.jar\n");
}
