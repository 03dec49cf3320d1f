<!-- JSON rules make a queue for each user from a template. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,users</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>1w</value></property>
  <property><name>yarn.scheduler.capacity.root.users.capacity</name><value>3w</value></property>
  <property><name>yarn.scheduler.capacity.root.users.auto-queue-creation-v2.enabled</name><value>true</value></property>
  <property><name>yarn.scheduler.capacity.root.users.auto-queue-creation-v2.leaf-template.maximum-capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.mapping-rule-format</name><value>json</value></property>
  <property><name>yarn.scheduler.capacity.mapping-rule-json</name><value>{"rules": [
    {"type": "user", "matches": "eve", "policy": "reject"},
    {"type": "group", "matches": "staff", "policy": "user", "parentQueue": "root.users"}]}</value></property>
</configuration>
