<!-- No policy is written, and one queue is heavy on CPU. -->
<allocations>
  <queue name="a"></queue>
  <queue name="b"></queue>
</allocations>
