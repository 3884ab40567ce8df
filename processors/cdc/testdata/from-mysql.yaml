# Applies one MySQL table's changes to PostgreSQL, through FlowFiles.
parameterContexts:
  capture:
    parameters:
      - {name: hosts}
      - {name: database}
      - {name: gtid}
      - {name: to}
      - {name: user}
      - {name: password, sensitive: true}
flowContents:
  name: Changes to PostgreSQL
  parameterContextName: capture
  controllerServices:
    - {name: writer, type: AvroRecordSetWriter}
    - {name: reader, type: AvroReader}
    - name: warehouse
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{to}", Database User: "#{user}", Password: "#{password}"}
  processors:
    - name: capture
      type: CaptureChangeMySQL
      properties:
        MySQL Nodes: "#{hosts}"
        Username: "#{user}"
        Password: "#{password}"
        Database/Schema Name Pattern: "#{database}"
        Use Binlog GTID: "#{gtid}"
        Retrieve All Records: "false"
        Record Writer: writer
    - name: apply
      type: PutDatabaseRecord
      properties:
        Record Reader: reader
        Database Connection Pooling Service: warehouse
        Statement Type: Use Record Path
        Statement Type Record Path: /operation
        Data Record Path: /row
        Table Name: ${cdc.table}
        Update Keys: ${cdc.key}
        Delete Keys: ${cdc.key}
        Pre-Processing SQL: ${cdc.event.type:equals('truncate'):ifElse(${cdc.table:prepend('DELETE FROM ')}, '')}
  connections:
    - {source: capture, destination: apply, selectedRelationships: [success]}
