<!-- A queue for each group, and beneath it one for each user. -->
<allocations>
  <queuePlacementPolicy>
    <rule name="nestedUserQueue"><rule name="primaryGroup"/></rule>
  </queuePlacementPolicy>
</allocations>
