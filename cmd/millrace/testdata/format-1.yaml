# format-1.backup is the data directory of a format 1 release, after a run of this flow failed at the disabled step.
flowContents:
  processors:
    - {name: small, type: GenerateFlowFile, properties: {Batch Size: 3, Custom Text: "é\u0001"}}
    - {name: large, type: GenerateFlowFile, properties: {Custom Text: "${literal('ab'):repeat(50000)}"}}
    - {name: count, type: UpdateAttribute, properties: {Store State: Store state locally, Stateful Variables Initial Value: 0, n: "${getStateValue('n'):plus(1)}"}}
    - {name: write, type: PutFile, scheduledState: DISABLED, properties: {Directory: out}}
  connections:
    - {source: small, destination: count, selectedRelationships: [success]}
    - {source: large, destination: count, selectedRelationships: [success]}
    - {source: count, destination: write, selectedRelationships: [success]}
