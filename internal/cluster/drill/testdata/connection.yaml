flowContents:
  processors:
    - name: tick
      type: GenerateFlowFile
      executionNode: PRIMARY
      schedulingStrategy: CRON_DRIVEN
      schedulingPeriod: "0 0 0 29 2 *"
      properties: {Batch Size: "#{batch}", File Size: "#{size}", Data Format: Binary, Unique FlowFiles: true}
    - {name: copy, type: DuplicateFlowFile, properties: {Number of Copies: "#{copies}"}}
    - {name: end, type: UpdateAttribute}
  connections:
    - {source: tick, destination: copy, selectedRelationships: [success]}
    - {source: copy, destination: end, selectedRelationships: [success], loadBalanceStrategy: DO_NOT_LOAD_BALANCE}
