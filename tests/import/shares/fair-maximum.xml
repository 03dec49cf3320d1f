<!-- Maxima in each spelling, bound by memory, CPU and percentage. -->
<allocations>
  <queue name="a"><maxResources>10240 mb, 50 vcores</maxResources></queue>
  <queue name="b"><maxResources>vcores=15, memory-mb=81920</maxResources></queue>
  <queue name="c"><maxResources>20.0%</maxResources></queue>
  <queue name="d"></queue>
</allocations>
