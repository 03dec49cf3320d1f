<!-- With no rules, each user who names no queue gets one. -->
<allocations>
  <queue name="etl"><weight>2</weight></queue>
</allocations>
