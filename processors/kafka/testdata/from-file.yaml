# Publishes a file of JSON lines, as they are or as records.
parameterContexts:
  job:
    parameters:
      - {name: brokers}
      - {name: topic}
      - {name: directory}
flowContents:
  parameterContextName: job
  controllerServices:
    - {name: kafka, type: Kafka3ConnectionService, properties: {Bootstrap Servers: "#{brokers}", Security Protocol: PLAINTEXT}}
    - {name: read json, type: JsonTreeReader}
    - {name: write json, type: JsonRecordSetWriter}
  processors:
    - {name: get lines, type: GetFile, properties: {Input Directory: "#{directory}", File Filter: lines, Keep Source File: "true"}}
    - {name: get records, type: GetFile, properties: {Input Directory: "#{directory}", File Filter: records, Keep Source File: "true"}}
    - name: lines
      type: PublishKafka
      properties: {Kafka Connection Service: kafka, Topic Name: "#{topic}", Message Demarcator: "\n"}
    - name: records
      type: PublishKafka
      properties: {Kafka Connection Service: kafka, Topic Name: "#{topic}", Record Reader: read json, Record Writer: write json}
  connections:
    - {source: get lines, destination: lines, selectedRelationships: [success]}
    - {source: get records, destination: records, selectedRelationships: [success]}
