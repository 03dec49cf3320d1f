<!-- Percentages are of the parent, and spare room stays beneath it first. -->
<configuration>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>eng,ops</value></property>
  <property><name>yarn.scheduler.capacity.root.eng.capacity</name><value>70</value></property>
  <property><name>yarn.scheduler.capacity.root.ops.capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.root.eng.queues</name><value>dev,qa,ml</value></property>
  <property><name>yarn.scheduler.capacity.root.eng.dev.capacity</name><value>50</value></property>
  <property><name>yarn.scheduler.capacity.root.eng.qa.capacity</name><value>12.5</value></property>
  <property><name>yarn.scheduler.capacity.root.eng.ml.capacity</name><value>37.5</value></property>
  <property><name>yarn.scheduler.capacity.root.ops.queues</name><value>etl,web</value></property>
  <property><name>yarn.scheduler.capacity.root.ops.etl.capacity</name><value>80</value></property>
  <property><name>yarn.scheduler.capacity.root.ops.web.capacity</name><value>20</value></property>
</configuration>
