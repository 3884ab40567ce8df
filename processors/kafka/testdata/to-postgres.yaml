# Loads each JSON message as a row.
parameterContexts:
  job:
    parameters:
      - {name: brokers}
      - {name: topic}
      - {name: group}
      - {name: poll, value: "10000"}
      - {name: session, value: "45000"}
      - {name: fetch, value: "4194304"}
      - {name: to}
      - {name: to.user}
      - {name: to.password, sensitive: true}
flowContents:
  parameterContextName: job
  controllerServices:
    - name: kafka
      type: Kafka3ConnectionService
      properties:
        Bootstrap Servers: "#{brokers}"
        Security Protocol: PLAINTEXT
        Max Poll Records: "#{poll}"
        session.timeout.ms: "#{session}"
        fetch.max.bytes: "#{fetch}"
    - name: target
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{to}", Database User: "#{to.user}", Password: "#{to.password}"}
    - {name: json, type: JsonTreeReader}
    - {name: write avro, type: AvroRecordSetWriter}
    - {name: read avro, type: AvroReader}
  processors:
    - name: consume
      type: ConsumeKafka
      executionNode: PRIMARY
      properties:
        Kafka Connection Service: kafka
        Topics: "#{topic}"
        Group ID: "#{group}"
        Auto Offset Reset: earliest
        Processing Strategy: RECORD
        Record Reader: json
        Record Writer: write avro
    - name: load
      type: PutDatabaseRecord
      properties: {Record Reader: read avro, Database Connection Pooling Service: target, Statement Type: INSERT, Table Name: events}
  connections:
    - {source: consume, destination: load, selectedRelationships: [success]}
