<!-- The older kind of automatic queue. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,users</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.root.users.capacity</name><value>60</value></property>
  <property><name>yarn.scheduler.capacity.root.users.auto-create-child-queue.enabled</name><value>true</value></property>
  <property><name>yarn.scheduler.capacity.root.users.leaf-queue-template.capacity</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.root.users.leaf-queue-template.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings</name><value>g:staff:users.%user</value></property>
</configuration>
