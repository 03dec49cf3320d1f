<!-- A user's limit is a multiple of the queue's capacity. -->
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>20</value></property>
  <property><name>yarn.scheduler.capacity.root.a.user-limit-factor</name><value>1.5</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>80</value></property>
  <property><name>yarn.scheduler.capacity.root.b.user-limit-factor</name><value>0.25</value></property>
</configuration>
