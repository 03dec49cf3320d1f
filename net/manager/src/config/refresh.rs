//! Which settings a running manager can take anew.

use super::{Config, KerberosConfig};

impl Config {
    /// Takes from `new` what a refresh can change, and gives the keys of the rest that differ.
    pub(crate) fn refresh(&mut self, new: &Config) -> Vec<&'static str> {
        // Every field is named, so that a new one cannot be forgotten.
        let Config {
            root,
            queues,
            rules,
            groups,
            admins,
            security,
            kerberos,
            hadoop,
            user_max_running,
            max_running_by_user,
            max_user_state,
            shards,
            listen,
            network,
            standby,
            placement,
            reservations,
            preemption,
            preemption_notice,
            shared_labels,
            topology,
            locality_delay,
            heartbeat,
            node_expiry,
            master_expiry,
            container_expiry,
            polling_expiry,
            key_lifetime,
            max_attempts,
            max_apps,
            max_finished_apps,
            depot,
            depot_place,
            // A change to these is refused.
            resources: _,
            // These have a refresh of their own.
            node_lists: _,
            // The file does not set these.
            dir: _,
            idle_exit: _,
            ends_with_nodes: _,
            reload: _,
            guests: _,
        } = new.clone();
        (self.root, self.queues, self.rules) = (root, queues, rules);
        (self.groups, self.admins, self.security) = (groups, admins, security);
        (self.user_max_running, self.max_running_by_user) = (user_max_running, max_running_by_user);
        self.max_user_state = max_user_state;
        let differences = [
            ("shards", shards != self.shards),
            ("the keytab or principal", KerberosConfig::refresh(&mut self.kerberos, kerberos)),
            ("[manager.hadoop]", hadoop != self.hadoop),
            ("listen", listen != self.listen),
            ("the settings of the network", network != self.network),
            ("[manager.zookeeper]", standby != self.standby),
            ("depot", depot_place != self.depot_place),
            ("placement", placement != self.placement),
            ("reservations", reservations != self.reservations),
            ("preemption", preemption != self.preemption),
            ("preemption_notice", preemption_notice != self.preemption_notice),
            ("shared_labels", shared_labels != self.shared_labels),
            ("the topology", topology != self.topology),
            ("locality_delay", locality_delay != self.locality_delay),
            ("heartbeat", heartbeat != self.heartbeat),
            ("node_expiry", node_expiry != self.node_expiry),
            ("master_expiry", master_expiry != self.master_expiry),
            ("container_expiry", container_expiry != self.container_expiry),
            ("polling_expiry", polling_expiry != self.polling_expiry),
            ("key_lifetime", key_lifetime != self.key_lifetime),
            ("max_attempts", max_attempts != self.max_attempts),
            ("max_apps", max_apps != self.max_apps),
            ("max_finished_apps", max_finished_apps != self.max_finished_apps),
            ("the settings of uploads and logs", depot != self.depot),
        ];
        differences.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}
