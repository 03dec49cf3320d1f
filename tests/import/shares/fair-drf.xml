<!-- One queue is bound by memory and the other by CPU. -->
<allocations>
  <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
  <queue name="a"></queue>
  <queue name="b"><weight>2</weight></queue>
</allocations>
