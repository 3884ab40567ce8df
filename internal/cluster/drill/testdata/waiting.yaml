flowContents:
  processors:
    - name: make
      type: GenerateFlowFile
      executionNode: PRIMARY
      schedulingStrategy: CRON_DRIVEN
      schedulingPeriod: "0 0 0 29 2 *"
      properties: {Batch Size: "#{count}"}
    - {name: ask, type: InvokeHTTP, concurrentlySchedulableTaskCount: 4, properties: {HTTP URL: "#{site}?node=${NODE}&item=${uuid}"}}
  connections:
    - {source: make, destination: ask, selectedRelationships: [success], loadBalanceStrategy: ROUND_ROBIN}
