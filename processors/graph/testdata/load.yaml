# Runs a query for each record of the files of JSON in a directory.
parameterContexts:
  job:
    parameters: [{name: in}, {name: url}, {name: password, sensitive: true}, {name: query}]
flowContents:
  parameterContextName: job
  controllerServices:
    - name: neo4j
      type: Neo4JCypherClientService
      properties: {Neo4j Connection URL: "#{url}", Username: neo4j, Password: "#{password}"}
    - {name: read json, type: JsonTreeReader}
    - {name: write json, type: JsonRecordSetWriter}
  processors:
    - {name: files, type: GetFile, properties: {Input Directory: "#{in}"}}
    - name: load
      type: ExecuteGraphQueryRecord
      properties: {Client Service: neo4j, Record Reader: read json, Failed Record Writer: write json, Graph Record Script: "#{query}", row: /}
  connections:
    - {source: files, destination: load, selectedRelationships: [success]}
