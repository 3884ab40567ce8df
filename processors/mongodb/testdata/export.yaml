# Writes a collection to one Avro file.
parameterContexts:
  job:
    parameters: [{name: out}, {name: uri}, {name: collection}]
flowContents:
  parameterContextName: job
  controllerServices:
    - {name: mongo, type: MongoDBControllerService, properties: {Mongo URI: "#{uri}"}}
    - {name: avro, type: AvroRecordSetWriter}
  processors:
    - name: get
      type: GetMongoRecord
      properties: {Client Service: mongo, Record Writer: avro, Mongo Database Name: tests, Mongo Collection Name: "#{collection}"}
    - {name: save, type: PutFile, properties: {Directory: "#{out}"}}
  connections:
    - {source: get, destination: save, selectedRelationships: [success]}
