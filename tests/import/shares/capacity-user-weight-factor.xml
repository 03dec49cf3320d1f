<!-- A user's weight also scales the limit. -->
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>a,b</value></property>
  <property><name>yarn.scheduler.capacity.root.a.capacity</name><value>20</value></property>
  <property><name>yarn.scheduler.capacity.root.b.capacity</name><value>80</value></property>
  <property><name>yarn.scheduler.capacity.root.a.user-limit-factor</name><value>1</value></property>
  <property><name>yarn.scheduler.capacity.root.a.minimum-user-limit-percent</name><value>50</value></property>
  <property><name>yarn.scheduler.capacity.root.a.user-settings.ann.weight</name><value>2</value></property>
</configuration>
