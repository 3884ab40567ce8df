# Loads each message as a row.
parameterContexts:
  job:
    parameters:
      - {name: queue}
      - {name: password, sensitive: true}
      - {name: to}
      - {name: to.user}
      - {name: to.password, sensitive: true}
flowContents:
  parameterContextName: job
  controllerServices:
    - name: target
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{to}", Database User: "#{to.user}", Password: "#{to.password}"}
    - {name: json, type: JsonTreeReader}
  processors:
    - name: consume
      type: ConsumeAMQP
      properties: {Brokers: "127.0.0.1:25673", Username: mill, Password: "#{password}", Queue: "#{queue}", Prefetch Count: "50"}
    - name: load
      type: PutDatabaseRecord
      properties: {Record Reader: json, Database Connection Pooling Service: target, Statement Type: INSERT, Table Name: events}
  connections:
    - {source: consume, destination: load, selectedRelationships: [success]}
