<!-- One minimum is above the share by weight, and one below it. -->
<allocations>
  <queue name="a"><minResources>61440 mb, 1 vcores</minResources></queue>
  <queue name="b"><minResources>5120 mb, 5 vcores</minResources></queue>
  <queue name="c"><weight>3</weight></queue>
</allocations>
