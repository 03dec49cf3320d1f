<!-- A maximum for each queue that has none of its own. -->
<allocations>
  <queueMaxResourcesDefault>20480 mb, 100 vcores</queueMaxResourcesDefault>
  <queue name="a"></queue>
  <queue name="b"><maxResources>51200 mb, 100 vcores</maxResources></queue>
</allocations>
