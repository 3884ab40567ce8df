# Loads files of JSON lines as records, or splits them and loads each line by itself.
parameterContexts:
  job:
    parameters: [{name: in}, {name: uri}, {name: collection}, {name: batch, value: "100"}]
flowContents:
  parameterContextName: job
  controllerServices:
    - {name: mongo, type: MongoDBControllerService, properties: {Mongo URI: "#{uri}"}}
    - {name: json, type: JsonTreeReader}
  processors:
    - {name: record files, type: GetFile, properties: {Input Directory: "#{in}", File Filter: "records.*"}}
    - name: put records
      type: PutMongoRecord
      properties: {Client Service: mongo, Record Reader: json, Mongo Database Name: tests, Mongo Collection Name: "#{collection}", Batch Size: "#{batch}"}
    - {name: line files, type: GetFile, properties: {Input Directory: "#{in}", File Filter: "lines.*"}}
    - {name: split, type: SplitText, properties: {Line Split Count: "1"}}
    - name: put
      type: PutMongo
      properties: {Client Service: mongo, Mongo Database Name: tests, Mongo Collection Name: "#{collection}"}
  connections:
    - {source: record files, destination: put records, selectedRelationships: [success]}
    - {source: line files, destination: split, selectedRelationships: [success]}
    - {source: split, destination: put, selectedRelationships: [splits]}
