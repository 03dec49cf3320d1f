<!-- A child's percentage is of the cluster, and its parent's maximum still binds. -->
<allocations>
  <queue name="p"><maxResources>50%</maxResources>
    <queue name="x"><maxResources>15%</maxResources></queue>
    <queue name="y"><maxResources>70%</maxResources></queue>
  </queue>
  <queue name="z"></queue>
</allocations>
