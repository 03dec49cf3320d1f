<!-- Users share a queue by weight. -->
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.default.minimum-user-limit-percent</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.default.user-settings.ann.weight</name><value>2.5</value></property>
  <property><name>yarn.scheduler.capacity.root.default.user-settings.bob.weight</name><value>1.5</value></property>
</configuration>
