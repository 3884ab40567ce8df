# Loads each JSON message as a row, once.
parameterContexts:
  job:
    parameters:
      - {name: topic}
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
    - {name: write json, type: JsonRecordSetWriter}
  processors:
    - name: consume
      type: ConsumeMQTT
      properties:
        Broker URI: tcp://127.0.0.1:21883
        MQTT Specification Version: v5.0
        Username: mill
        Password: "#{password}"
        Session State: Resume Session
        Topic Filter: "#{topic}"
        Quality of Service: "2"
        Max Queue Size: "50"
        Record Reader: json
        Record Writer: write json
        Add Attributes as Fields: "false"
    - name: load
      type: PutDatabaseRecord
      properties: {Record Reader: json, Database Connection Pooling Service: target, Statement Type: INSERT, Table Name: events}
  connections:
    - {source: consume, destination: load, selectedRelationships: [Message]}
