<!-- A FIFO queue beside a fair one. -->
<allocations>
  <queue name="a"><schedulingPolicy>fifo</schedulingPolicy></queue>
  <queue name="b"></queue>
</allocations>
