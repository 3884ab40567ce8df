# Copies a MySQL or PostgreSQL database's tables once, and then keeps the copies in step by following its log.
# `millrace run` catches up and ends; `millrace serve` goes on following. See docs/change-capture.md for what the source needs.
#
#   export MILLRACE_PARAM_FROM_PASSWORD=... MILLRACE_PARAM_TO_PASSWORD=...
#   millrace serve examples/follow-tables.yaml
parameterContexts:
  follow:
    parameters:
      - {name: from, value: "jdbc:mysql://localhost/shop"}
      - {name: from.user, value: mill}
      - {name: from.password, sensitive: true}
      - {name: to, value: "jdbc:postgresql://localhost/warehouse"}
      - {name: to.user, value: mill}
      - {name: to.password, sensitive: true}
flowContents:
  name: Follow tables
  parameterContextName: follow
  controllerServices:
    - name: shop
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{from}", Database User: "#{from.user}", Password: "#{from.password}"}
    - name: warehouse
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{to}", Database User: "#{to.user}", Password: "#{to.password}"}
    - name: log
      type: ChangeLogReader
  processors:
    - name: follow
      type: SyncTables
      schedulingPeriod: 100 ms
      properties: {Source: shop, Target: warehouse, Tables: "*", Mode: Follow, Change Log: log}
