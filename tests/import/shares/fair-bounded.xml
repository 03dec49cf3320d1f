<!-- Queues that want less than their minimum leave the rest. -->
<allocations>
  <queue name="a"><minResources>51200 mb, 50 vcores</minResources></queue>
  <queue name="b"><weight>2</weight></queue>
  <queue name="c"></queue>
  <queue name="spare"><weight>0</weight></queue>
</allocations>
