<!-- Shares count memory alone. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.resource-calculator</name><value>org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>75</value></property>
</configuration>
