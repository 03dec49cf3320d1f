<!-- Weights, with percentages beneath one of them. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b,c</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>1w</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>3w</value></property>
  <property><name>yarn.scheduler.capacity.root.c.capacity</name><value>6w</value></property>
  <property><name>yarn.scheduler.capacity.root.c.queues</name><value>x,y</value></property>
  <property><name>yarn.scheduler.capacity.root.c.x.capacity</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.root.c.y.capacity</name><value>75</value></property>
</configuration>
