<!-- Applications of three shapes in one queue. -->
<allocations>
  <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
  <queue name="a"></queue>
</allocations>
