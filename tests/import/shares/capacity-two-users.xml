<!-- Two users share a queue, however many applications each has. -->
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.default.minimum-user-limit-percent</name><value>50</value></property>
</configuration>
