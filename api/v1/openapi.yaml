openapi: 3.0.3
info:
  title: Millrace
  version: "1"
  description: |
    What Millrace adds to NiFi's API. Every call but `login` takes `Authorization: Bearer` with an API key, or a token
    from `POST /nifi-api/access/token`. `x-role` is the least role that a call needs. Secrets always read `********`.
servers: [{url: /api/v1}]
security: [{bearer: []}]

paths:
  /openapi.yaml:
    get:
      operationId: getDocument
      summary: This document
      x-role: viewer
      responses:
        "200": {description: The document, content: {application/yaml: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}

  /runs:
    post:
      operationId: startRun
      summary: Fire each source in and below a group once
      description: The run waits its turn behind an unfinished one of the same group. The group's other processors must be running.
      x-role: operator
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                group: {type: string, description: A name or an id. By default it is the whole flow.}
                key: {type: string, description: The same key for the same group returns the same run.}
                parameters:
                  description: Values that hold within the group for this run. They need the admin role, unless the parameter is marked perRun and allows the value.
                  allOf: [{$ref: "#/components/schemas/Texts"}]
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listRuns
      summary: List runs, newest first
      x-role: viewer
      parameters:
        - {name: group, in: query, description: Only those of this group and the groups in it., schema: {type: string}}
        - {name: key, in: query, schema: {type: string}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/RunState"}}
        - {name: before, in: query, description: The id of the last run on the page before., schema: {type: string}}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: A page
          content: {application/json: {schema: {type: object, required: [runs], properties: {runs: {type: array, items: {$ref: "#/components/schemas/Run"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /runs/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getRun
      summary: Describe a run
      x-role: viewer
      parameters:
        - {name: wait, in: query, description: "Hold the reply until the run ends, for at most this long, such as 30s.", schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelRun
      summary: Cancel a run, and move its queued FlowFiles among the kept ones
      x-role: operator
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Error"}
  /runs/{id}/retry:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: retryRun
      summary: Start a run that gives the kept FlowFiles to the steps where they failed
      x-role: operator
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Error"}
  /runs/{id}/flowfiles:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: listKept
      summary: List a run's kept FlowFiles
      x-role: viewer
      parameters: [{$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {$ref: "#/components/responses/FlowFiles"}
        default: {$ref: "#/components/responses/Error"}
  /runs/{id}/flowfiles/{uuid}/content:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/uuid"}]
    get:
      operationId: getKeptContent
      summary: Read a kept FlowFile's content, or a Range of it
      x-role: operator
      parameters: [{$ref: "#/components/parameters/position"}, {$ref: "#/components/parameters/nodeId"}]
      responses:
        "200": {$ref: "#/components/responses/Content"}
        "206": {$ref: "#/components/responses/Content"}
        default: {$ref: "#/components/responses/Error"}

  /connections/{id}/flowfiles:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: listQueue
      summary: List a page of a queue
      x-role: viewer
      parameters: [{$ref: "#/components/parameters/offset"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {$ref: "#/components/responses/FlowFiles"}
        default: {$ref: "#/components/responses/Error"}
  /connections/{id}/flowfiles/{uuid}/content:
    parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/uuid"}]
    get:
      operationId: getQueuedContent
      summary: Read a queued FlowFile's content, or a Range of it
      x-role: operator
      parameters: [{$ref: "#/components/parameters/position"}, {$ref: "#/components/parameters/nodeId"}]
      responses:
        "200": {$ref: "#/components/responses/Content"}
        "206": {$ref: "#/components/responses/Content"}
        default: {$ref: "#/components/responses/Error"}

  /events:
    get:
      operationId: streamEvents
      summary: Follow runs, edits, bulletins and a group's status, as server-sent events
      description: |
        The events and their data:
        - `flow` (FlowEvent): once at the start, then after each edit, start or stop.
        - `run` (Run): a run has changed state.
        - `bulletin` (Bulletin): those of the last five minutes, then each new one.
        - `status` (Status), with `group`: whole at the start, then each second the entries that have changed. `runs` is always whole.

        An idle server sends nothing. The stream ends when the server stops or the token is no longer valid.
      x-role: viewer
      parameters: [{name: group, in: query, description: "An id, a name or root.", schema: {type: string}}]
      responses:
        "200": {description: The stream, content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /history/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getHistory
      summary: A processor's or connection's work in each minute of the last day in which it did any
      x-role: viewer
      responses:
        "200":
          description: Oldest first
          content: {application/json: {schema: {type: object, required: [samples], properties: {samples: {type: array, items: {$ref: "#/components/schemas/Sample"}}}}}}
        default: {$ref: "#/components/responses/Error"}

  /groups/{id}:
    parameters: [{$ref: "#/components/parameters/group"}]
    get:
      operationId: getGroup
      summary: A group with all that is in and below it, as a flow definition
      x-role: viewer
      responses:
        "200": {description: The group, content: {application/json: {schema: {$ref: "#/components/schemas/GroupView"}}}}
        default: {$ref: "#/components/responses/Error"}
  /groups/{id}/status:
    parameters: [{$ref: "#/components/parameters/group"}]
    get:
      operationId: getStatus
      summary: The status of a group and what is directly in it
      x-role: viewer
      responses:
        "200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}
  /groups/{id}/paste:
    parameters: [{$ref: "#/components/parameters/group"}]
    post:
      operationId: paste
      summary: Add a flow file of any form to a group, stopped and with new ids
      description: |
        Parameter contexts are added unless one of that name exists. A masked secret is copied from the component that has
        the pasted one's old id, and is otherwise left unset. Components with no position are laid out.
      x-role: admin
      parameters:
        - {name: name, in: query, description: The file's name., schema: {type: string}}
        - {name: unwrap, in: query, description: Add the file's components themselves and not a group that holds them., schema: {type: boolean}}
        - {name: enableServices, in: query, description: NiFi exports every service as disabled., schema: {type: boolean}}
        - {name: x, in: query, description: Where the top left corner goes., schema: {type: integer}}
        - {name: y, in: query, schema: {type: integer}}
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        "200": {$ref: "#/components/responses/Edited"}
        default: {$ref: "#/components/responses/Error"}
  /edits:
    post:
      operationId: edit
      summary: Put and remove whole components, all or nothing
      description: |
        Running processors restart if the edit affects them, and queues stay. The reply comes once the edit is durable.
        409 with `conflicts` means that someone has changed those components; 409 with `orphans` that the edit needs `discard`.
      x-role: admin
      requestBody: {$ref: "#/components/requestBodies/Edit"}
      responses:
        "200": {$ref: "#/components/responses/Edited"}
        default: {$ref: "#/components/responses/Error"}
  /edits/preview:
    post:
      operationId: previewEdit
      summary: What an edit would change and find, without making it
      x-role: admin
      requestBody: {$ref: "#/components/requestBodies/Edit"}
      responses:
        "200":
          description: The changes, and the facts of each component that is put or whose findings would change
          content:
            application/json:
              schema:
                type: object
                required: [changes, facts]
                properties:
                  changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
                  facts: {$ref: "#/components/schemas/FactsByID"}
        default: {$ref: "#/components/responses/Error"}
  /states:
    post:
      operationId: setStates
      summary: Start or stop processors and ports, and whole groups
      description: Starting passes over what is disabled or invalid in a group, and refuses such a component that is named itself.
      x-role: operator
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids, state]
              properties:
                ids: {type: array, items: {type: string}}
                state: {type: string, enum: [RUNNING, STOPPED, RUN_ONCE], description: RUN_ONCE takes only processors.}
      responses:
        "200":
          description: The runs that RUN_ONCE has started, by id
          content: {application/json: {schema: {type: object, required: [runs], properties: {runs: {type: array, items: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}

  /cluster:
    get:
      operationId: getCluster
      summary: The nodes, and what each holds
      x-role: viewer
      responses:
        "200": {$ref: "#/components/responses/Cluster"}
        default: {$ref: "#/components/responses/Error"}
  /cluster/nodes/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    put:
      operationId: setStanding
      summary: Withdraw, offload or reactivate a node
      description: A withdrawn node goes on with what it holds, and cannot be primary. One that is offloading hands its FlowFiles to the others, and is then offloaded.
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [standing], properties: {standing: {type: string, enum: [active, withdrawn, offloading]}}}}}
      responses:
        "200": {$ref: "#/components/responses/Cluster"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeNode
      summary: Remove an offloaded node for good
      x-role: admin
      parameters: [{name: force, in: query, description: "Remove a node that is away, give up its FlowFiles and fail their runs.", schema: {type: boolean}}]
      responses:
        "200": {$ref: "#/components/responses/Cluster"}
        default: {$ref: "#/components/responses/Error"}

  /revisions:
    get:
      operationId: listRevisions
      summary: List the stored versions of the flow, newest first
      x-role: viewer
      responses:
        "200":
          description: The last 500
          content: {application/json: {schema: {type: object, required: [revisions], properties: {revisions: {type: array, items: {$ref: "#/components/schemas/Revision"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /revisions/{number}:
    parameters: [{$ref: "#/components/parameters/number"}]
    get:
      operationId: getRevision
      summary: A version as a tidy flow file, without its secrets
      x-role: viewer
      parameters: [{name: format, in: query, schema: {type: string, enum: [json, yaml], default: json}}]
      responses:
        "200": {description: The file, content: {application/json: {schema: {type: object, additionalProperties: true}}, application/yaml: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /revisions/{number}/diff:
    parameters: [{$ref: "#/components/parameters/number"}]
    get:
      operationId: diffRevision
      summary: What turns another version into this one
      x-role: viewer
      parameters: [{name: from, in: query, description: By default the one before., schema: {type: integer}}]
      responses:
        "200":
          description: The changes
          content: {application/json: {schema: {type: object, required: [changes], properties: {changes: {type: array, items: {$ref: "#/components/schemas/Change"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /revisions/{number}/restore:
    parameters: [{$ref: "#/components/parameters/number"}]
    post:
      operationId: restoreRevision
      summary: Make a version the flow again, as a new revision
      description: What is running or enabled stays so, and processors that come back are stopped.
      x-role: admin
      parameters: [{name: discard, in: query, description: As in an edit., schema: {type: boolean}}]
      responses:
        "200": {$ref: "#/components/responses/Edited"}
        default: {$ref: "#/components/responses/Error"}

  /components:
    get:
      operationId: listComponents
      summary: The declarations of all processors and controller services
      x-role: viewer
      responses:
        "200":
          description: By name
          content: {application/json: {schema: {type: object, required: [components], properties: {components: {type: array, items: {$ref: "#/components/schemas/Declaration"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /examples:
    get:
      operationId: listExamples
      summary: The example flows, as files to paste
      x-role: viewer
      responses:
        "200":
          description: By file name
          content:
            application/json:
              schema:
                type: object
                required: [examples]
                properties:
                  examples:
                    type: array
                    items:
                      type: object
                      required: [file, name, summary, text]
                      properties: {file: {type: string}, name: {type: string}, summary: {type: string}, text: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /tables:
    post:
      operationId: readTable
      summary: The first 200 rows and columns of up to 4 MB of content, as text
      x-role: operator
      parameters:
        - {name: format, in: query, required: true, schema: {type: string, enum: [avro, csv, json]}}
        - {name: partial, in: query, description: The body is only the start of the content., schema: {type: boolean}}
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        "200":
          description: A row may be shorter than the columns. A cell is cut at 2,000 bytes.
          content:
            application/json:
              schema:
                type: object
                required: [columns, rows]
                properties:
                  columns: {$ref: "#/components/schemas/Names"}
                  rows: {type: array, items: {type: array, items: {type: string, nullable: true}}}
                  more: {type: boolean, description: The content has further rows.}
        default: {$ref: "#/components/responses/Error"}
  /try:
    post:
      operationId: tryProcessor
      summary: Run one of the flow's processors on samples
      description: |
        It has its services and parameters, but state of its own, and it touches no queue. It is given a minute.
        One that reaches outside (see Facts) is refused with 409 unless `allowEffects` is set.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [processor]
              properties:
                processor: {type: string, description: Its id.}
                properties: {$ref: "#/components/schemas/EditedProperties"}
                inputs: {type: array, items: {$ref: "#/components/schemas/SampleFile"}}
                runs: {type: integer, description: How often a source is fired.}
                allowEffects: {type: boolean}
      responses:
        "200":
          description: One of the three
          content:
            application/json:
              schema:
                type: object
                properties:
                  outputs: {type: object, description: By relationship., additionalProperties: {type: array, items: {$ref: "#/components/schemas/SampleFile"}}}
                  invalid: {type: array, items: {type: string}}
                  error: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /services/{id}/verify:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: verifyService
      summary: Test a controller service against the outside world
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, properties: {properties: {$ref: "#/components/schemas/EditedProperties"}}}}}
      responses:
        "200":
          description: What was found, or why it failed. The message is empty for a service that has no such test.
          content: {application/json: {schema: {type: object, required: [ok, message], properties: {ok: {type: boolean}, message: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}
  /expressions/evaluate:
    post:
      operationId: evaluate
      summary: Evaluate a property's text against attributes
      description: It needs the admin role since an expression can read the server's environment.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [expression]
              properties:
                expression: {type: string}
                attributes: {$ref: "#/components/schemas/Texts"}
                component: {type: string, description: "The id of the processor, service or group whose parameters and NiFi version apply."}
      responses:
        "200":
          description: The value, or what is wrong
          content: {application/json: {schema: {type: object, properties: {value: {type: string}, error: {type: string}, warnings: {type: array, items: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /schedules/describe:
    post:
      operationId: describeSchedule
      summary: A schedule in words, with its next firings
      x-role: viewer
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [schedulingPeriod]
              properties:
                schedulingStrategy: {type: string, enum: [TIMER_DRIVEN, CRON_DRIVEN]}
                schedulingPeriod: {type: string}
                schedulingTimeZone: {type: string}
                component: {type: string, description: The id of the processor whose parameters and NiFi version apply.}
      responses:
        "200":
          description: The words, or what is wrong
          content:
            application/json:
              schema:
                type: object
                properties:
                  description: {type: string}
                  timeZone: {type: string}
                  next: {type: array, description: Up to five firings of a cron schedule., items: {$ref: "#/components/schemas/Time"}}
                  error: {type: string}
        default: {$ref: "#/components/responses/Error"}

  /login:
    post:
      operationId: login
      summary: Exchange the code of a one-time login link for a token
      x-role: none
      security: []
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [code], properties: {code: {type: string}}}}}}
      responses:
        "200": {description: The token, content: {application/json: {schema: {type: object, required: [token], properties: {token: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /tickets:
    post:
      operationId: createTicket
      summary: Let a browser download one path for a minute, with ?ticket= in place of the header
      x-role: viewer
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [path], properties: {path: {type: string, description: It starts with /api/v1 or /nifi-api and has no query.}}}}}
      responses:
        "200": {description: The ticket, content: {application/json: {schema: {type: object, required: [ticket], properties: {ticket: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /me:
    get:
      operationId: getMe
      summary: Who is calling
      x-role: viewer
      responses:
        "200": {$ref: "#/components/responses/User"}
        default: {$ref: "#/components/responses/Error"}
  /me/password:
    put:
      operationId: changePassword
      summary: Change your own password, which ends your tokens
      x-role: viewer
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [current, password], properties: {current: {type: string}, password: {type: string, minLength: 12}}}}}
      responses:
        "204": {description: Changed}
        default: {$ref: "#/components/responses/Error"}
  /users:
    get:
      operationId: listUsers
      summary: List the users
      x-role: admin
      responses:
        "200":
          description: By name
          content: {application/json: {schema: {type: object, required: [users], properties: {users: {type: array, items: {$ref: "#/components/schemas/User"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /users/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    put:
      operationId: putUser
      summary: Add a user, or change a role or password
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, properties: {role: {$ref: "#/components/schemas/Role"}, password: {type: string, minLength: 12}}}}}
      responses:
        "200": {$ref: "#/components/responses/User"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteUser
      summary: Delete a user
      x-role: admin
      responses:
        "204": {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /keys:
    get:
      operationId: listKeys
      summary: List the API keys
      x-role: admin
      responses:
        "200":
          description: By name
          content: {application/json: {schema: {type: object, required: [keys], properties: {keys: {type: array, items: {$ref: "#/components/schemas/Key"}}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createKey
      summary: Make an API key
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [name, role], properties: {name: {type: string}, role: {$ref: "#/components/schemas/Role"}, expires: {$ref: "#/components/schemas/Time"}}}
      responses:
        "201": {description: The key with its secret, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Error"}
  /keys/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    delete:
      operationId: deleteKey
      summary: Delete an API key
      x-role: admin
      responses:
        "204": {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /audit:
    get:
      operationId: listAudit
      summary: The audit trail, newest first
      x-role: admin
      parameters:
        - {name: before, in: query, description: The number of the last entry on the page before., schema: {type: integer}}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: A page
          content: {application/json: {schema: {type: object, required: [entries], properties: {entries: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /backup:
    get:
      operationId: backup
      summary: A consistent copy of the data directory, without the key to its secrets
      x-role: admin
      responses:
        "200":
          description: What `millrace restore` reads
          headers:
            Key-File-Digest: {description: Tells the server's secret.key from others. Absent if the server was given its key., schema: {type: string}}
          content: {application/gzip: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}

  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    group: {name: id, in: path, required: true, description: "An id, a name or root.", schema: {type: string}}
    uuid: {name: uuid, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    number: {name: number, in: path, required: true, schema: {type: integer}}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    nodeId: {name: nodeId, in: query, description: The FlowFile's node in a listing; it is searched first., schema: {type: string}}
    position: {name: position, in: query, description: The FlowFile's position in a listing; it spares a search of a deep queue., schema: {type: integer}}

  requestBodies:
    Edit: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Edit"}}}}

  responses:
    Error: {description: A refusal, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Run: {description: The run, content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
    Cluster: {description: The cluster, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
    User: {description: The user, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
    Edited: {description: The edit is durable, content: {application/json: {schema: {$ref: "#/components/schemas/Edited"}}}}
    Content: {description: The bytes, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
    FlowFiles:
      description: A page, and how many there are in all
      content:
        application/json:
          schema: {type: object, required: [total, flowFiles], properties: {total: {type: integer}, flowFiles: {type: array, items: {$ref: "#/components/schemas/FlowFile"}}}}

  schemas:
    Time: {type: string, format: date-time}
    Texts: {type: object, additionalProperties: {type: string}}
    Names: {type: array, items: {type: string}}
    Counters: {type: object, additionalProperties: {type: integer}}
    Role: {type: string, enum: [viewer, operator, admin]}
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string}
        conflicts: {type: array, description: The ids of components that are not at the expected version., items: {type: string}}
        orphans: {type: array, description: "What the edit would lose, in words.", items: {type: string}}

    RunState: {type: string, enum: [queued, running, blocked, succeeded, failed, cancelled]}
    Run:
      type: object
      required: [id, state, groupId, group, trigger, created, inMotion, failed, kept, rowsRead, rowsWritten]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/RunState"}
        reason: {type: string, description: Why it is blocked or has failed.}
        key: {type: string}
        groupId: {type: string}
        group: {type: string}
        trigger: {type: string, enum: [command, api, cron, timer, listener, once, replay]}
        parameters: {$ref: "#/components/schemas/Texts"}
        missed: {type: boolean, description: It records a scheduled firing that did not happen.}
        retryOf: {type: string}
        node: {type: string, description: "In a cluster, the id of the node where it began."}
        nodes:
          type: array
          description: The nodes that have a part in it.
          items:
            type: object
            required: [id, name, inMotion, failed, kept]
            properties:
              id: {type: string}
              name: {type: string}
              inMotion: {type: integer}
              failed: {type: integer}
              kept: {type: integer}
              away: {type: boolean, description: The run waits for the node to return.}
        created: {$ref: "#/components/schemas/Time"}
        started: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        sources: {$ref: "#/components/schemas/Names"}
        pending: {$ref: "#/components/schemas/Names"}
        inMotion: {type: integer}
        failed: {type: integer}
        kept: {type: integer}
        retryable: {type: boolean, description: A retry would give some kept FlowFiles again.}
        rowsRead: {type: integer}
        rowsWritten: {type: integer}
        failures:
          type: array
          items:
            type: object
            required: [componentId, component, reason, flowFile, count]
            properties:
              componentId: {type: string}
              component: {type: string}
              relationship: {type: string}
              reason: {type: string}
              flowFile: {type: string, description: The UUID of the first.}
              count: {type: integer}
        steps:
          type: array
          items:
            type: object
            required: [id, name, in, out, failed, first, last]
            properties:
              id: {type: string}
              name: {type: string}
              in: {type: integer}
              out: {type: integer}
              failed: {type: integer}
              first: {$ref: "#/components/schemas/Time"}
              last: {$ref: "#/components/schemas/Time"}
              counters: {$ref: "#/components/schemas/Counters"}
    FlowFile:
      type: object
      required: [uuid, position, size, attributes, queued, lineageStart]
      properties:
        uuid: {type: string}
        position: {type: integer, description: "From 1, on its node."}
        nodeId: {type: string}
        node: {type: string, description: "In a cluster, the name of its node."}
        size: {type: integer}
        attributes: {$ref: "#/components/schemas/Texts"}
        queued: {$ref: "#/components/schemas/Time"}
        lineageStart: {$ref: "#/components/schemas/Time"}
        penaltyEnds: {$ref: "#/components/schemas/Time"}
        runs: {$ref: "#/components/schemas/Names"}
        retryable: {type: boolean}
        failures:
          type: array
          items: {type: object, required: [componentId, reason], properties: {componentId: {type: string}, relationship: {type: string}, reason: {type: string}}}

    FlowEvent: {type: object, required: [revision], properties: {revision: {type: integer}, author: {type: string}}}
    Bulletin:
      type: object
      required: [id, time, level, message]
      properties:
        id: {type: integer}
        time: {$ref: "#/components/schemas/Time"}
        level: {type: string, enum: [DEBUG, INFO, WARN, ERROR]}
        message: {type: string}
        componentId: {type: string}
        component: {type: string}
        groupId: {type: string}
        flowFile: {type: string}
        node: {type: string, description: "In a cluster, the name of its node."}
    Totals:
      type: object
      description: A key that is absent is zero.
      properties:
        in: {type: integer}
        out: {type: integer}
        bytesIn: {type: integer}
        bytesOut: {type: integer}
        failed: {type: integer}
        tasks: {type: integer}
        busyMillis: {type: integer}
    Sample:
      type: object
      required: [start, totals, queued, queuedBytes]
      properties: {start: {$ref: "#/components/schemas/Time"}, totals: {$ref: "#/components/schemas/Totals"}, queued: {type: integer}, queuedBytes: {type: integer}}
    Status:
      type: object
      required: [time, components, runs]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        components:
          type: object
          description: "By id: the group, its members, the ports of its child groups, and the services above it."
          additionalProperties: {$ref: "#/components/schemas/ComponentStatus"}
        runs: {type: array, description: The unfinished runs of groups in and above it; at most 20., items: {$ref: "#/components/schemas/Run"}}
        leftOut: {description: The nodes of a cluster that are away or did not answer., allOf: [{$ref: "#/components/schemas/Names"}]}
    Cluster:
      type: object
      required: [clustered, nodes]
      properties:
        clustered: {type: boolean}
        trouble: {type: string, description: Why this node cannot reach the others.}
        nodes:
          type: array
          description: Oldest first. A lone server has none.
          items:
            type: object
            required: [id, name, address, standing, joined, self, present, primary]
            properties:
              id: {type: string}
              name: {type: string}
              address: {type: string, description: Host and port.}
              standing: {type: string, enum: [active, withdrawn, offloading, offloaded]}
              joined: {$ref: "#/components/schemas/Time"}
              self: {type: boolean, description: It gave this reply.}
              present: {type: boolean}
              primary: {type: boolean}
              load:
                type: object
                description: Absent if it did not answer.
                required: [started, queued, queuedBytes, tasks]
                properties: {started: {$ref: "#/components/schemas/Time"}, queued: {type: integer}, queuedBytes: {type: integer}, tasks: {type: integer}}
    ComponentStatus:
      type: object
      description: A key that is absent is zero. A group sums the queues, tasks and states of all below it, and its traffic is that of its ports.
      properties:
        state: {type: string, enum: [RUNNING, STOPPED, DISABLED, INVALID, ENABLED], description: Of a processor or port; ENABLED is a service's.}
        tasks: {type: integer, description: Transactions under way.}
        onPrimary: {type: boolean, description: It runs only on the cluster's primary node.}
        streamed: {type: integer, description: Bytes that they have read and written so far.}
        trouble: {type: string, description: Why its last attempt failed.}
        nextFiring: {$ref: "#/components/schemas/Time"}
        recent: {description: Over five minutes., allOf: [{$ref: "#/components/schemas/Totals"}]}
        rate: {description: "Over the last second, in the event stream.", allOf: [{$ref: "#/components/schemas/Totals"}]}
        queued: {type: integer}
        queuedBytes: {type: integer}
        held: {type: integer, description: Of the queued FlowFiles; they wait in a merge or the like.}
        balancing: {type: integer, description: Of the queued FlowFiles; they are on their way to another node.}
        deepest: {type: integer, description: "In a cluster, the most that wait on one node. Back pressure applies to each node by itself."}
        full: {type: boolean, description: Back pressure applies.}
        fullInSeconds: {type: integer, description: When it will apply if the queue keeps growing as it has.}
        oldest: {$ref: "#/components/schemas/Time"}
        running: {type: integer, description: Processors below a group.}
        stopped: {type: integer}
        invalid: {type: integer}
        disabled: {type: integer}

    Kind:
      type: string
      enum: [PROCESS_GROUP, PROCESSOR, CONTROLLER_SERVICE, INPUT_PORT, OUTPUT_PORT, FUNNEL, CONNECTION, LABEL, REMOTE_PROCESS_GROUP,
             REMOTE_INPUT_PORT, REMOTE_OUTPUT_PORT, PARAMETER_CONTEXT, PARAMETER_PROVIDER]
    GroupView:
      type: object
      required: [revision, path, flowContents, parameterContexts, outerServices, facts]
      properties:
        revision: {type: integer}
        path: {type: array, description: From the root to this group., items: {type: object, required: [id, name], properties: {id: {type: string}, name: {type: string}}}}
        flowContents: {$ref: "#/components/schemas/Group"}
        parameterContexts: {type: array, items: {$ref: "#/components/schemas/ParameterContext"}}
        outerServices: {type: array, description: Those of the groups above., items: {$ref: "#/components/schemas/Service"}}
        facts: {$ref: "#/components/schemas/FactsByID"}
    FactsByID: {type: object, additionalProperties: {$ref: "#/components/schemas/Facts"}}
    Facts:
      type: object
      description: What the engine has worked out about a component.
      required: [kind, version]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        parent: {type: string}
        version: {type: string, description: "It follows from the component's settings and parent, and not from whether it is running."}
        treeVersion: {type: string, description: "A group's version with all that is in it, which removing it expects."}
        type: {type: string, description: The full type of its declaration. It is absent when Millrace lacks the type.}
        keys: {description: The declared key of each property that is written under another., allOf: [{$ref: "#/components/schemas/Texts"}]}
        source: {type: boolean, description: A run fires it.}
        reachesOutside: {type: boolean, description: Trying it needs allowEffects.}
        relationships: {type: array, items: {$ref: "#/components/schemas/Relationship"}}
        services: {$ref: "#/components/schemas/Names"}
        parameters: {$ref: "#/components/schemas/Names"}
        parameterContext: {type: string, description: The name of the one that applies in a group.}
        findings:
          type: array
          items:
            type: object
            required: [reason]
            properties:
              reason: {type: string}
              property: {type: string}
              unsupported: {type: string, description: What Millrace lacks.}
              warning: {type: boolean, description: It does not stop the component.}
              indirect: {type: boolean, description: It follows from a service that is disabled or invalid.}
    Edit:
      type: object
      properties:
        summary: {type: string, description: For the list of revisions.}
        discard: {type: boolean, description: Give up FlowFiles and state that would have no place. An undo does not bring them back.}
        put: {type: array, description: "In order, so a new group comes before what goes in it.", items: {$ref: "#/components/schemas/Put"}}
        remove:
          type: array
          description: After the puts. A component's connections must be removed with it.
          items: {type: object, required: [id, expected], properties: {id: {type: string}, expected: {type: string, description: "Its version, or a group's treeVersion."}}}
    Put:
      type: object
      description: |
        Adds or replaces the component with this identifier, which the client chooses. A setting that is left out has its
        default. A put never starts or stops anything, except by disabling it. A new group brings the components in it;
        an existing group keeps those that it has.
      required: [kind, component]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        parent: {type: string, description: The id of its group. By default it stays where it is.}
        expected: {type: string, description: Its version before the edit. It is absent for a new component.}
        component:
          anyOf:
            - {$ref: "#/components/schemas/Processor"}
            - {$ref: "#/components/schemas/Service"}
            - {$ref: "#/components/schemas/Connection"}
            - {$ref: "#/components/schemas/Group"}
            - {$ref: "#/components/schemas/Port"}
            - {$ref: "#/components/schemas/Funnel"}
            - {$ref: "#/components/schemas/Label"}
            - {$ref: "#/components/schemas/ParameterContext"}
            - {$ref: "#/components/schemas/RemoteGroup"}
        secretsFrom:
          type: object
          description: Whose secrets the masked values stand for. By default they are the component's own, as they are now.
          properties: {id: {type: string}, revision: {type: integer}}
    Edited:
      type: object
      required: [revision, facts, undo]
      properties:
        revision: {type: integer}
        facts: {description: Of each component that is new or changed or whose findings have changed., allOf: [{$ref: "#/components/schemas/FactsByID"}]}
        undo: {description: "The edit that reverses this one. The reply to it has the redo.", allOf: [{$ref: "#/components/schemas/Edit"}]}
        notes: {type: array, description: What reading a pasted file left out or changed., items: {type: string}}
    EditedProperties:
      description: All of its properties, in place of the stored ones. A masked secret keeps its value.
      allOf: [{$ref: "#/components/schemas/Texts"}]
    Revision:
      type: object
      required: [number, time]
      properties: {number: {type: integer}, time: {$ref: "#/components/schemas/Time"}, author: {type: string}, summary: {type: string}}
    Change:
      type: object
      required: [kind, id, name, action]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        id: {type: string}
        name: {type: string}
        action: {type: string, enum: [added, removed, changed]}
        field: {type: string, description: "Such as properties/SQL Query. It is absent when the whole component came or went."}
        old: {type: string}
        new: {type: string}

    Position: {type: object, required: [x, y], properties: {x: {type: number}, y: {type: number}}}
    Bundle: {type: object, properties: {group: {type: string}, artifact: {type: string}, version: {type: string}}}
    ScheduledState: {type: string, enum: [ENABLED, DISABLED, RUNNING], description: ENABLED means stopped for a processor or port.}
    Group:
      type: object
      required: [identifier]
      properties:
        identifier: {type: string}
        name: {type: string}
        comments: {type: string}
        position: {$ref: "#/components/schemas/Position"}
        parameterContextName: {type: string}
        variables: {$ref: "#/components/schemas/Texts"}
        defaultFlowFileExpiration: {type: string}
        defaultBackPressureObjectThreshold: {type: integer}
        defaultBackPressureDataSizeThreshold: {type: string}
        flowFileConcurrency: {type: string}
        flowFileOutboundPolicy: {type: string}
        executionEngine: {type: string}
        maxConcurrentTasks: {type: integer}
        statelessFlowTimeout: {type: string}
        alert:
          type: object
          properties:
            webhook: {type: string}
            slack: {type: string}
            email:
              type: object
              properties: {to: {$ref: "#/components/schemas/Names"}, from: {type: string}, server: {type: string}, username: {type: string}, password: {type: string}}
        controllerServices: {type: array, items: {$ref: "#/components/schemas/Service"}}
        inputPorts: {type: array, items: {$ref: "#/components/schemas/Port"}}
        processors: {type: array, items: {$ref: "#/components/schemas/Processor"}}
        funnels: {type: array, items: {$ref: "#/components/schemas/Funnel"}}
        outputPorts: {type: array, items: {$ref: "#/components/schemas/Port"}}
        processGroups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        remoteProcessGroups: {type: array, items: {$ref: "#/components/schemas/RemoteGroup"}}
        connections: {type: array, items: {$ref: "#/components/schemas/Connection"}}
        labels: {type: array, items: {$ref: "#/components/schemas/Label"}}
    Processor:
      type: object
      required: [identifier, type]
      properties:
        identifier: {type: string}
        name: {type: string}
        type: {type: string}
        bundle: {$ref: "#/components/schemas/Bundle"}
        comments: {type: string}
        position: {$ref: "#/components/schemas/Position"}
        scheduledState: {$ref: "#/components/schemas/ScheduledState"}
        schedulingStrategy: {type: string, enum: [TIMER_DRIVEN, CRON_DRIVEN]}
        schedulingPeriod: {type: string}
        schedulingTimeZone: {type: string}
        executionNode: {type: string, enum: [ALL, PRIMARY]}
        concurrentlySchedulableTaskCount: {type: integer}
        runDurationMillis: {type: integer}
        penaltyDuration: {type: string}
        yieldDuration: {type: string}
        bulletinLevel: {type: string}
        properties: {$ref: "#/components/schemas/Texts"}
        sensitiveDynamicPropertyNames: {$ref: "#/components/schemas/Names"}
        sensitivePropertyNames: {$ref: "#/components/schemas/Names"}
        annotationData: {type: string}
        autoTerminatedRelationships: {$ref: "#/components/schemas/Names"}
        retriedRelationships: {$ref: "#/components/schemas/Names"}
        retryCount: {type: integer}
        backoffMechanism: {type: string, enum: [PENALIZE_FLOWFILE, YIELD_PROCESSOR]}
        maxBackoffPeriod: {type: string}
        style: {$ref: "#/components/schemas/Texts"}
    Service:
      type: object
      required: [identifier, type]
      properties:
        identifier: {type: string}
        name: {type: string}
        type: {type: string}
        bundle: {$ref: "#/components/schemas/Bundle"}
        comments: {type: string}
        scheduledState: {type: string, enum: [ENABLED, DISABLED]}
        bulletinLevel: {type: string}
        properties: {$ref: "#/components/schemas/Texts"}
        sensitiveDynamicPropertyNames: {$ref: "#/components/schemas/Names"}
        sensitivePropertyNames: {$ref: "#/components/schemas/Names"}
        annotationData: {type: string}
    Connection:
      type: object
      required: [identifier, source, destination]
      properties:
        identifier: {type: string}
        name: {type: string}
        source: {type: string}
        destination: {type: string}
        selectedRelationships: {$ref: "#/components/schemas/Names"}
        expected: {type: boolean, description: Taking this failure path does not fail the run.}
        backPressureObjectThreshold: {type: integer}
        backPressureDataSizeThreshold: {type: string}
        flowFileExpiration: {type: string}
        prioritizers: {$ref: "#/components/schemas/Names"}
        loadBalanceStrategy: {type: string}
        partitioningAttribute: {type: string}
        loadBalanceCompression: {type: string}
        bends: {type: array, items: {$ref: "#/components/schemas/Position"}}
        labelIndex: {type: integer}
        zIndex: {type: integer}
    Port:
      type: object
      required: [identifier]
      properties:
        identifier: {type: string}
        name: {type: string}
        comments: {type: string}
        position: {$ref: "#/components/schemas/Position"}
        scheduledState: {$ref: "#/components/schemas/ScheduledState"}
        concurrentlySchedulableTaskCount: {type: integer}
        allowRemoteAccess: {type: boolean}
        portFunction: {type: string}
        targetId: {type: string}
    Funnel:
      type: object
      required: [identifier]
      properties: {identifier: {type: string}, name: {type: string}, position: {$ref: "#/components/schemas/Position"}}
    Label:
      type: object
      required: [identifier]
      properties:
        identifier: {type: string}
        label: {type: string}
        position: {$ref: "#/components/schemas/Position"}
        width: {type: number}
        height: {type: number}
        zIndex: {type: integer}
        style: {$ref: "#/components/schemas/Texts"}
    RemoteGroup:
      type: object
      description: It is kept, and cannot run.
      required: [identifier]
      properties:
        identifier: {type: string}
        name: {type: string}
        comments: {type: string}
        position: {$ref: "#/components/schemas/Position"}
        targetUris: {type: string}
        transportProtocol: {type: string}
        communicationsTimeout: {type: string}
        yieldDuration: {type: string}
        inputPorts: {type: array, items: {$ref: "#/components/schemas/Port"}}
        outputPorts: {type: array, items: {$ref: "#/components/schemas/Port"}}
    ParameterContext:
      type: object
      required: [identifier, name]
      properties:
        identifier: {type: string}
        name: {type: string}
        description: {type: string}
        inheritedParameterContexts: {$ref: "#/components/schemas/Names"}
        parameterProvider: {type: string}
        parameterGroupName: {type: string}
        parameters:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              value: {type: string}
              sensitive: {type: boolean}
              perRun: {type: boolean, description: An operator may give it another value for a run.}
              perRunPattern: {type: string, description: "A regular expression for the whole of that value. Without it, the value is one word, number, date or time."}
              provided: {type: boolean}
              description: {type: string}

    Relationship:
      type: object
      required: [name]
      properties:
        name: {type: string}
        description: {type: string}
        fails: {type: boolean}
        aliases: {$ref: "#/components/schemas/Names"}
        dynamic: {type: boolean}
        optional: {type: boolean}
    Declaration:
      type: object
      required: [name, type, kind, doc, properties]
      properties:
        name: {type: string}
        type: {type: string}
        kind: {type: string, enum: [processor, service]}
        aliases: {$ref: "#/components/schemas/Names"}
        doc: {type: string}
        tags: {$ref: "#/components/schemas/Names"}
        input: {type: string, enum: [INPUT_REQUIRED, INPUT_ALLOWED, INPUT_FORBIDDEN]}
        schedule: {type: string, description: The schedulingPeriod that suits a new one.}
        relationships: {type: array, items: {$ref: "#/components/schemas/Relationship"}}
        writes: {$ref: "#/components/schemas/Texts"}
        stateful: {type: string}
        differences: {$ref: "#/components/schemas/Names"}
        properties: {type: array, items: {$ref: "#/components/schemas/Property"}}
        serviceTypes: {type: object, description: "By property key, the types of the services that can be its value.", additionalProperties: {$ref: "#/components/schemas/Names"}}
    Property:
      type: object
      required: [key, kind]
      properties:
        key: {type: string}
        display: {type: string}
        aliases: {$ref: "#/components/schemas/Names"}
        doc: {type: string}
        kind: {type: string, enum: [text, integer, boolean, duration, dataSize, choice, service]}
        default: {type: string}
        default1: {type: string, description: The default for a component from NiFi 1.}
        required: {type: boolean}
        sensitive: {type: boolean}
        expressions: {type: string, enum: [NONE, ENVIRONMENT, FLOWFILE_ATTRIBUTES]}
        values:
          type: array
          items:
            type: object
            required: [value]
            properties: {value: {type: string}, display: {type: string}, doc: {type: string}, aliases: {$ref: "#/components/schemas/Names"}, unsupported: {type: boolean}}
        dependsOn: {type: array, items: {type: object, required: [key], properties: {key: {type: string}, values: {$ref: "#/components/schemas/Names"}}}}
        serviceApi: {type: string}
        dynamic: {type: boolean, description: It stands for all user-defined keys.}
        syntax: {type: string}
        keepsEmpty: {type: boolean, description: The empty text is a value of its own.}
        retired: {type: boolean}
        javaOnly: {type: boolean}
        unsupported: {type: boolean}
    SampleFile:
      type: object
      properties:
        attributes: {$ref: "#/components/schemas/Texts"}
        content: {type: string}
        contentBase64: {type: string, description: In place of content that is not UTF-8.}
        reason: {type: string, description: Why an output failed.}

    User:
      type: object
      required: [name, role]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        created: {$ref: "#/components/schemas/Time"}
        fixed: {type: boolean, description: "The server was started with it, and the API cannot change it."}
    Key:
      type: object
      required: [name, role, created, createdBy]
      properties:
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        created: {$ref: "#/components/schemas/Time"}
        createdBy: {type: string}
        expires: {$ref: "#/components/schemas/Time"}
        secret: {type: string, description: Only in the reply that makes the key.}
    AuditEntry:
      type: object
      required: [number, time, who, address, method, path, status]
      properties:
        number: {type: integer}
        node: {type: string, description: "In a cluster, the name of its node."}
        time: {$ref: "#/components/schemas/Time"}
        who: {type: string}
        address: {type: string}
        method: {type: string}
        path: {type: string}
        status: {type: integer}
        component: {type: string}
        summary: {type: string}
        revision: {type: integer}
