<!-- Applications share a queue, whoever owns them. -->
<allocations>
  <queue name="a"></queue>
</allocations>
