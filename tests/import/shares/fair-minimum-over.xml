<!-- The minimums add up to more than the cluster. -->
<allocations>
  <queue name="a"><minResources>153600mb,0vcores</minResources></queue>
  <queue name="b"><minResources>51200mb,0vcores</minResources></queue>
  <queue name="c"></queue>
</allocations>
