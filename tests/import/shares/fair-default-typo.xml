<!-- An application names a queue that does not exist. -->
<allocations>
  <queue name="etl"></queue>
</allocations>
