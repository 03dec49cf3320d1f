<!-- Three weights, one of them idle. -->
<allocations>
  <queue name="a"><weight>1</weight></queue>
  <queue name="b"><weight>2.5</weight></queue>
  <queue name="c"><weight>1.5</weight></queue>
  <queue name="idle"><weight>9</weight></queue>
</allocations>
