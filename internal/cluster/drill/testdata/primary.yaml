flowContents:
  processors:
    - {name: ask, type: InvokeHTTP, executionNode: PRIMARY, properties: {HTTP URL: "#{site}?node=${NODE}", Socket Read Timeout: 1 hour}}
