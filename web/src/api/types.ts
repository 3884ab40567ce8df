// The shapes of api/v1/openapi.yaml that the canvas uses.

export type Texts = Record<string, string>;
export type Role = 'viewer' | 'operator' | 'admin';
export type Kind =
  | 'PROCESS_GROUP'
  | 'PROCESSOR'
  | 'CONTROLLER_SERVICE'
  | 'INPUT_PORT'
  | 'OUTPUT_PORT'
  | 'FUNNEL'
  | 'CONNECTION'
  | 'LABEL'
  | 'REMOTE_PROCESS_GROUP'
  | 'REMOTE_INPUT_PORT'
  | 'REMOTE_OUTPUT_PORT'
  | 'PARAMETER_CONTEXT';

export interface Point {
  x: number;
  y: number;
}
export interface Parameter {
  name: string;
  value?: string;
  sensitive?: boolean;
  perRun?: boolean;
  perRunPattern?: string;
  description?: string;
}

export type MemberList =
  | 'processors'
  | 'controllerServices'
  | 'inputPorts'
  | 'outputPorts'
  | 'funnels'
  | 'processGroups'
  | 'remoteProcessGroups'
  | 'connections'
  | 'labels';

/** Any part of a flow definition. Settings that only forms touch are reached by key. */
export interface Component extends Partial<Record<MemberList, Component[]>> {
  [setting: string]: unknown;
  identifier: string;
  name?: string;
  type?: string;
  comments?: string;
  position?: Point;
  bundle?: { version?: string };
  scheduledState?: 'ENABLED' | 'DISABLED' | 'RUNNING';
  schedulingStrategy?: string;
  schedulingPeriod?: string;
  schedulingTimeZone?: string;
  properties?: Texts;
  sensitiveDynamicPropertyNames?: string[];
  sensitivePropertyNames?: string[];
  source?: string;
  destination?: string;
  selectedRelationships?: string[];
  backPressureObjectThreshold?: number;
  executionNode?: string;
  loadBalanceStrategy?: string;
  bends?: Point[];
  label?: string;
  width?: number;
  height?: number;
  parameterContextName?: string;
  parameters?: Parameter[];
  inheritedParameterContexts?: string[];
}

export interface Relationship {
  name: string;
  description?: string;
  fails?: boolean;
  dynamic?: boolean;
}
export interface Finding {
  reason: string;
  property?: string;
  unsupported?: string;
  warning?: boolean;
}
export interface Facts {
  kind: Kind;
  version: string;
  treeVersion?: string;
  type?: string;
  keys?: Texts;
  source?: boolean;
  reachesOutside?: boolean;
  relationships?: Relationship[];
  services?: string[];
  parameters?: string[];
  parameterContext?: string;
  findings?: Finding[];
}
export interface GroupView {
  revision: number;
  flowContents: Component;
  parameterContexts: Component[];
  facts: Record<string, Facts>;
}

export interface Put {
  kind: Kind;
  parent?: string;
  expected?: string;
  component: Component;
}
export interface Edit {
  summary?: string;
  discard?: boolean;
  put?: Put[];
  remove?: { id: string; expected: string }[];
}
export interface Edited {
  revision: number;
  facts: Record<string, Facts>;
  undo: Edit;
  notes?: string[];
}
export interface Change {
  kind: Kind;
  id: string;
  name: string;
  action: 'added' | 'removed' | 'changed';
  field?: string;
  old?: string;
  new?: string;
}
export interface Revision {
  number: number;
  time: string;
  author?: string;
  summary?: string;
}

export interface Property {
  key: string;
  display?: string;
  doc?: string;
  kind: 'text' | 'integer' | 'boolean' | 'duration' | 'dataSize' | 'choice' | 'service';
  default?: string;
  default1?: string;
  required?: boolean;
  sensitive?: boolean;
  expressions?: 'NONE' | 'ENVIRONMENT' | 'FLOWFILE_ATTRIBUTES';
  values?: { value: string; display?: string; aliases?: string[]; unsupported?: boolean }[];
  dependsOn?: { key: string; values?: string[] }[];
  dynamic?: boolean;
  syntax?: string;
  retired?: boolean;
  keepsEmpty?: boolean;
  javaOnly?: boolean;
  unsupported?: boolean;
}
export interface Declaration {
  name: string;
  type: string;
  kind: 'processor' | 'service';
  doc: string;
  tags?: string[];
  input?: string;
  schedule?: string;
  relationships?: Relationship[];
  writes?: Texts;
  stateful?: string;
  differences?: string[];
  properties: Property[];
  serviceTypes?: Record<string, string[]>;
}

export interface Totals {
  in?: number;
  out?: number;
  bytesIn?: number;
  bytesOut?: number;
  failed?: number;
}
export interface ComponentStatus {
  state?: 'RUNNING' | 'STOPPED' | 'DISABLED' | 'INVALID' | 'ENABLED';
  tasks?: number;
  trouble?: string;
  nextFiring?: string;
  recent?: Totals;
  rate?: Totals;
  queued?: number;
  queuedBytes?: number;
  balancing?: number;
  deepest?: number;
  onPrimary?: boolean;
  full?: boolean;
  fullInSeconds?: number;
  oldest?: string;
  running?: number;
  stopped?: number;
  invalid?: number;
}
export interface Status {
  time: string;
  components: Record<string, ComponentStatus>;
  runs: Run[];
  leftOut?: string[];
}
export type Standing = 'active' | 'withdrawn' | 'offloading' | 'offloaded';
export interface ClusterNode {
  id: string;
  name: string;
  address: string;
  standing: Standing;
  self: boolean;
  present: boolean;
  primary: boolean;
  load?: { started: string; queued: number; queuedBytes: number; tasks: number };
}
export interface ClusterView {
  clustered: boolean;
  trouble?: string;
  nodes: ClusterNode[];
}
export interface HistorySample {
  start: string;
  totals: Totals;
  queued: number;
}
export interface Bulletin {
  id: number;
  time: string;
  level: string;
  message: string;
  componentId?: string;
  component?: string;
  node?: string;
}

export type RunState = 'queued' | 'running' | 'blocked' | 'succeeded' | 'failed' | 'cancelled';
export interface RunFailure {
  componentId: string;
  component: string;
  relationship?: string;
  reason: string;
  flowFile: string;
  count: number;
}
export interface RunStep {
  id: string;
  name: string;
  in: number;
  out: number;
  failed: number;
  first: string;
  last: string;
}
export interface Run {
  id: string;
  state: RunState;
  reason?: string;
  groupId: string;
  group: string;
  trigger: string;
  retryOf?: string;
  created: string;
  started?: string;
  ended?: string;
  inMotion: number;
  failed: number;
  kept: number;
  retryable?: boolean;
  rowsRead: number;
  rowsWritten: number;
  failures?: RunFailure[];
  steps?: RunStep[];
  nodes?: { id: string; name: string; inMotion: number; failed: number; kept: number; away?: boolean }[];
}
export interface QueuedFile {
  uuid: string;
  position: number;
  size: number;
  attributes: Texts;
  queued: string;
  nodeId?: string;
  node?: string;
  failures?: { componentId: string; reason: string }[];
}
export interface SampleFile {
  attributes?: Texts;
  content?: string;
  contentBase64?: string;
  reason?: string;
}
export interface TryResult {
  outputs?: Record<string, SampleFile[]>;
  invalid?: string[];
  error?: string;
}
export interface Table {
  columns: string[];
  rows: (string | null)[][];
  more?: boolean;
}

export interface User {
  name: string;
  role: Role;
  created?: string;
  fixed?: boolean;
}
export interface Key {
  name: string;
  role: Role;
  created: string;
  createdBy: string;
  secret?: string;
}
export interface AuditEntry {
  number: number;
  time: string;
  who: string;
  method: string;
  path: string;
  status: number;
  node?: string;
  summary?: string;
}
