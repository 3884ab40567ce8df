# Loads the first of each set of equal lines as a row, and counts those rows in a signal.
parameterContexts:
  job:
    parameters:
      - {name: directory}
      - {name: prefix}
      - {name: password, sensitive: true}
      - {name: to}
      - {name: to.user}
      - {name: to.password, sensitive: true}
flowContents:
  parameterContextName: job
  controllerServices:
    - name: redis
      type: RedisConnectionPoolService
      properties: {Connection String: "127.0.0.1:26400", Password: "#{password}"}
    - name: cache
      type: RedisDistributedMapCacheClientService
      properties: {Redis Connection Pool: redis}
    - name: target
      type: DBCPConnectionPool
      properties: {Database Connection URL: "#{to}", Database User: "#{to.user}", Password: "#{to.password}"}
    - {name: json, type: JsonTreeReader}
  processors:
    - {name: get, type: GetFile, properties: {Input Directory: "#{directory}"}}
    - {name: split, type: SplitText, properties: {Line Split Count: "1"}, autoTerminatedRelationships: [original, failure]}
    - {name: hash, type: CryptographicHashContent, autoTerminatedRelationships: [failure]}
    - name: detect
      type: DetectDuplicate
      properties: {Distributed Cache Service: cache, Cache Entry Identifier: "#{prefix}${'content_SHA-256'}"}
      autoTerminatedRelationships: [duplicate, failure]
    - name: count
      type: Notify
      properties: {Distributed Cache Service: cache, Release Signal Identifier: "#{prefix}count"}
      autoTerminatedRelationships: [failure]
    - name: load
      type: PutDatabaseRecord
      properties: {Record Reader: json, Database Connection Pooling Service: target, Statement Type: INSERT, Table Name: events}
  connections:
    - {source: get, destination: split, selectedRelationships: [success]}
    - {source: split, destination: hash, selectedRelationships: [splits]}
    - {source: hash, destination: detect, selectedRelationships: [success]}
    - {source: detect, destination: count, selectedRelationships: [non-duplicate]}
    - {source: count, destination: load, selectedRelationships: [success]}
