<!-- Amounts come first, percentages are of the rest, and weights split what is left. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.resource-calculator</name><value>org.apache.hadoop.yarn.util.resource.DominantResourceCalculator</value></property>
  <property><name>yarn.scheduler.capacity.legacy-queue-mode.enabled</name><value>false</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b,c,d</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>[memory=20480,vcores=20]</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>[memory=50%,vcores=50%]</value></property>
  <property><name>yarn.scheduler.capacity.root.c.capacity</name><value>[memory=3w,vcores=3w]</value></property>
  <property><name>yarn.scheduler.capacity.root.d.capacity</name><value>1w</value></property>
</configuration>
