<!-- The element names of Hadoop 1. -->
<allocations>
  <pool name="a"><weight>3</weight><schedulingMode>FAIR</schedulingMode></pool>
  <pool name="b"/>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="reject"/>
  </queuePlacementPolicy>
</allocations>
