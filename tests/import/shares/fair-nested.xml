<!-- Weights apply level by level. -->
<allocations>
  <queue name="eng"><weight>3</weight>
    <queue name="dev"><weight>2</weight></queue>
    <queue name="qa"></queue>
  </queue>
  <queue name="ops">
    <queue name="etl"></queue>
    <queue name="web"><weight>4</weight></queue>
  </queue>
</allocations>
