<!-- Mappings place those who name no queue. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,etl,ml,cy</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.capacity</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.root.ml.capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.root.cy.capacity</name><value>20</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings</name><value>u:ann:etl,g:science:ml,u:%user:%user</value></property>
</configuration>
