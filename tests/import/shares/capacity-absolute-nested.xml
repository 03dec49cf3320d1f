<!-- Absolute amounts that add up to more than the cluster. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>[memory=150Gi,vcores=150]</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>[memory=51200,vcores=50]</value></property>
  <property><name>yarn.scheduler.capacity.root.a.queues</name><value>x,y</value></property>
  <property><name>yarn.scheduler.capacity.root.a.x.capacity</name><value>[memory=102400,vcores=100]</value></property>
  <property><name>yarn.scheduler.capacity.root.a.y.capacity</name><value>[memory=51200,vcores=50]</value></property>
</configuration>
