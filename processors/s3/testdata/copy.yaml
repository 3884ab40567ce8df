# Copies each new object of one bucket to another.
parameterContexts:
  job:
    parameters:
      - {name: endpoint}
      - {name: from}
      - {name: to}
      - {name: key, sensitive: true}
      - {name: secret, sensitive: true}
flowContents:
  parameterContextName: job
  controllerServices:
    - name: aws
      type: AWSCredentialsProviderControllerService
      properties: {Access Key ID: "#{key}", Secret Access Key: "#{secret}"}
  processors:
    - name: list
      type: ListS3
      properties: {Bucket: "#{from}", AWS Credentials Provider Service: aws, Endpoint Override URL: "#{endpoint}"}
    - name: fetch
      type: FetchS3Object
      properties: {AWS Credentials Provider Service: aws, Endpoint Override URL: "#{endpoint}"}
    - name: put
      type: PutS3Object
      properties:
        Bucket: "#{to}"
        AWS Credentials Provider Service: aws
        Endpoint Override URL: "#{endpoint}"
        Multipart Threshold: 64 MB
        Multipart Part Size: 32 MB
  connections:
    - {source: list, destination: fetch, selectedRelationships: [success]}
    - {source: fetch, destination: put, selectedRelationships: [success]}
