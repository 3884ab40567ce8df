# Follows a table on the primary, and loads each new row after two hops between nodes.
parameterContexts:
  job:
    parameters: [{name: url}, {name: user}, {name: password, sensitive: true}]
flowContents:
  parameterContextName: job
  controllerServices:
    - {name: db, type: DBCPConnectionPool, properties: {Database Connection URL: "#{url}", Database User: "#{user}", Password: "#{password}"}}
    - {name: read, type: AvroReader}
    - {name: write, type: AvroRecordSetWriter}
  processors:
    - name: follow
      type: QueryDatabaseTable
      schedulingPeriod: 20 ms
      properties: {Database Connection Pooling Service: db, Table Name: source, Maximum-value Columns: id}
    - {name: split, type: SplitRecord, properties: {Record Reader: read, Record Writer: write, Records Per Split: 1}}
    - {name: key, type: UpdateAttribute, properties: {key: "${random():mod(100)}"}}
    - {name: load, type: PutDatabaseRecord, properties: {Record Reader: read, Database Connection Pooling Service: db, Statement Type: INSERT, Table Name: target}}
  connections:
    - {source: follow, destination: split, selectedRelationships: [success]}
    - {source: split, destination: key, selectedRelationships: [splits], loadBalanceStrategy: ROUND_ROBIN}
    - {source: key, destination: load, selectedRelationships: [success], loadBalanceStrategy: PARTITION_BY_ATTRIBUTE, partitioningAttribute: key}
