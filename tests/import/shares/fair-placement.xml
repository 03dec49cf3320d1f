<!-- Rules by name, group and user. -->
<allocations>
  <queue name="science"><weight>2</weight></queue>
  <queue name="users" type="parent"><weight>3</weight><maxChildResources>25600 mb, 100 vcores</maxChildResources></queue>
  <queue name="etl"></queue>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="primaryGroup" create="false"/>
    <rule name="nestedUserQueue"><rule name="default" queue="users"/></rule>
  </queuePlacementPolicy>
</allocations>
