parameterContexts:
  load:
    parameters:
      - {name: url}
      - {name: inbox}
      - {name: password, sensitive: true}
flowContents:
  name: Load files
  parameterContextName: load
  controllerServices:
    - name: db
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{url}", Database User: mill, Password: "#{password}"}
    - {name: json, type: JsonTreeReader}
  processors:
    - {name: get, type: GetFile, properties: {Input Directory: "#{inbox}"}}
    - name: load
      type: PutDatabaseRecord
      properties: {Record Reader: json, Database Connection Pooling Service: db, Statement Type: INSERT, Table Name: t}
  connections:
    - {source: get, destination: load, selectedRelationships: [success]}
