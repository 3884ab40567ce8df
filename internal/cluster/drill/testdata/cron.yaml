flowContents:
  processors:
    - name: ask
      type: InvokeHTTP
      executionNode: PRIMARY
      schedulingStrategy: CRON_DRIVEN
      schedulingPeriod: "*/10 * * * * *"
      properties: {HTTP URL: "#{site}?node=${NODE}"}
