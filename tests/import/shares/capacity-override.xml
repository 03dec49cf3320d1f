<!-- Mappings override a named queue, and a stopped queue takes nothing. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b,old</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>60</value></property>
  <property><name>yarn.scheduler.capacity.root.old.capacity</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.old.state</name><value>STOPPED</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings</name><value>u:ann:b</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings-override.enable</name><value>true</value></property>
</configuration>
