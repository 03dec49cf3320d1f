<!-- No user limit is written, and the cluster is otherwise idle. -->
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>70</value></property>
</configuration>
