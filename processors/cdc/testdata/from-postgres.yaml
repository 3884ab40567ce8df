# Applies one PostgreSQL table's changes to another, through FlowFiles.
parameterContexts:
  capture:
    parameters:
      - {name: from}
      - {name: to}
      - {name: user}
      - {name: password, sensitive: true}
flowContents:
  name: Changes to PostgreSQL
  parameterContextName: capture
  controllerServices:
    - {name: writer, type: AvroRecordSetWriter}
    - {name: reader, type: AvroReader}
    - name: shop
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{from}", Database User: "#{user}", Password: "#{password}"}
    - name: warehouse
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{to}", Database User: "#{user}", Password: "#{password}"}
  processors:
    - name: capture
      type: CaptureChangePostgreSQL
      properties:
        Database Connection Pooling Service: shop
        Publication: everything
        Replication Slot: capture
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
