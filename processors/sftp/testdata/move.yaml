# Moves the files of one remote directory to another.
parameterContexts:
  job:
    parameters:
      - {name: from}
      - {name: to}
      - {name: known}
      - {name: password, sensitive: true}
flowContents:
  parameterContextName: job
  processors:
    - name: get
      type: GetSFTP
      properties: {Hostname: 127.0.0.1, Port: "28022", Username: mill, Password: "#{password}", Host Key File: "#{known}", Remote Path: "#{from}"}
    # A file that was taken or written twice would arrive under a second name.
    - name: put
      type: PutSFTP
      properties:
        Hostname: 127.0.0.1
        Port: "28022"
        Username: mill
        Password: "#{password}"
        Host Key File: "#{known}"
        Remote Path: "#{to}"
        Conflict Resolution: RENAME
  connections:
    - {source: get, destination: put, selectedRelationships: [success]}
