<!-- Absolute amounts that leave some of the cluster over. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.resource-calculator</name><value>org.apache.hadoop.yarn.util.resource.DominantResourceCalculator</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b,c</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>[memory=20480,vcores=20]</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>[memory=10240,vcores=10]</value></property>
  <property><name>yarn.scheduler.capacity.root.c.capacity</name><value>[memory=30720,vcores=30]</value></property>
  <property><name>yarn.scheduler.capacity.root.c.maximum-capacity</name><value>[memory=40960,vcores=40]</value></property>
</configuration>
