<!-- The fair policy counts memory alone. -->
<allocations>
  <defaultQueueSchedulingPolicy>fair</defaultQueueSchedulingPolicy>
  <queue name="a"></queue>
  <queue name="b"></queue>
</allocations>
