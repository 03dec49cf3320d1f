<!-- A maximum is a percentage of the parent's maximum. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>p,z</value></property>
  <property><name>yarn.scheduler.capacity.root.p.capacity</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.root.p.maximum-capacity</name><value>60</value></property>
  <property><name>yarn.scheduler.capacity.root.z.capacity</name><value>60</value></property>
  <property><name>yarn.scheduler.capacity.root.z.maximum-capacity</name><value>-1</value></property>
  <property><name>yarn.scheduler.capacity.root.p.queues</name><value>x,y</value></property>
  <property><name>yarn.scheduler.capacity.root.p.x.capacity</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.root.p.x.maximum-capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.root.p.y.capacity</name><value>75</value></property>
</configuration>
