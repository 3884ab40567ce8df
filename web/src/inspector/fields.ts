import type { Component } from '../api/types';
import type { Field } from '../forms/Settings';
import { endOptions } from '../canvas/ConnectDialog';
import { ofKind, type Entry, type Index } from '../state/entries';

const options = (labels: Record<string, string>) => Object.entries(labels).map(([value, label]) => ({ value, label }));

export const name: Field = { key: 'name', label: 'Name' };
export const comments: Field = { key: 'comments', label: 'Comments', kind: 'lines' };

export const strategy: Field = {
  key: 'schedulingStrategy',
  label: 'Runs',
  placeholder: 'At an interval',
  options: options({ TIMER_DRIVEN: 'At an interval', CRON_DRIVEN: 'At set times (cron)' }),
};
export const interval: Field[] = [
  {
    key: 'schedulingPeriod',
    label: 'Interval',
    description: 'Such as 30 sec, 15 min or 1 day. With 0 sec it works whenever there is something to do.',
    placeholder: '0 sec',
  },
];
export const cron: Field[] = [
  {
    key: 'schedulingPeriod',
    label: 'Cron expression',
    description: 'Second, minute, hour, day, month and weekday, such as 0 50 2 * * ?',
  },
  { key: 'schedulingTimeZone', label: 'Time zone', placeholder: "The server's, or one such as Europe/Paris" },
];

export const pace: Field[] = [
  { key: 'concurrentlySchedulableTaskCount', label: 'Concurrent tasks', kind: 'number', placeholder: '1' },
  { key: 'penaltyDuration', label: 'Penalty', description: 'How long a penalized FlowFile waits.', placeholder: '30 sec' },
  { key: 'yieldDuration', label: 'Yield', description: 'How long the processor rests after an error.', placeholder: '1 sec' },
  {
    key: 'bulletinLevel',
    label: 'Report messages from',
    placeholder: 'WARN',
    options: ['DEBUG', 'INFO', 'WARN', 'ERROR', 'NONE'],
  },
];

export const retries: Field[] = [
  { key: 'retryCount', label: 'Retries', kind: 'number', placeholder: '10' },
  {
    key: 'backoffMechanism',
    label: 'Between retries',
    placeholder: 'Only the FlowFile waits',
    options: options({ PENALIZE_FLOWFILE: 'Only the FlowFile waits', YIELD_PROCESSOR: 'The whole processor waits' }),
  },
  { key: 'maxBackoffPeriod', label: 'Longest wait', placeholder: '10 mins' },
];

export const executionNode: Field = {
  key: 'executionNode',
  label: 'Runs on',
  description: 'A source that runs on every node may read the same data on each.',
  placeholder: 'Every node',
  options: options({ ALL: 'Every node', PRIMARY: 'The primary node only' }),
};

const balanceStrategies = {
  DO_NOT_LOAD_BALANCE: 'Stay on their node',
  ROUND_ROBIN: 'Go to the nodes in turn',
  PARTITION_BY_ATTRIBUTE: 'Go to a node by an attribute',
  SINGLE_NODE: 'All go to one node',
};

/** How a connection deals its FlowFiles out to a cluster's nodes. */
export function balancing({ loadBalanceStrategy = 'DO_NOT_LOAD_BALANCE' }: Component) {
  const fields: Field[] = [
    {
      key: 'loadBalanceStrategy',
      label: 'Load balancing',
      description: 'Where FlowFiles go in the cluster.',
      placeholder: balanceStrategies.DO_NOT_LOAD_BALANCE,
      options: options(balanceStrategies),
    },
  ];
  if (loadBalanceStrategy === 'PARTITION_BY_ATTRIBUTE')
    fields.push({
      key: 'partitioningAttribute',
      label: 'Attribute',
      description: 'Those with the same value go to the same node.',
    });
  if (loadBalanceStrategy !== 'DO_NOT_LOAD_BALANCE')
    fields.push({
      key: 'loadBalanceCompression',
      label: 'Compress on the way',
      placeholder: 'Nothing',
      options: options({
        DO_NOT_COMPRESS: 'Nothing',
        COMPRESS_ATTRIBUTES_ONLY: 'Attributes',
        COMPRESS_ATTRIBUTES_AND_CONTENT: 'Attributes and content',
      }),
    });
  return fields;
}

const prioritizers = {
  FirstInFirstOutPrioritizer: 'First in, first out',
  OldestFlowFileFirstPrioritizer: 'Oldest first',
  NewestFlowFileFirstPrioritizer: 'Newest first',
  PriorityAttributePrioritizer: 'By the priority attribute',
};

/** The settings of everything but a processor. */
export function fieldsOf(index: Index, { kind, parent = '' }: Entry): Field[] {
  switch (kind) {
    case 'LABEL':
      return [{ key: 'label', label: 'Text', kind: 'lines' }];
    case 'FUNNEL':
      return [name];
    case 'CONNECTION':
      return [
        { key: 'destination', label: 'To', options: endOptions(index, parent, 'destination') },
        name,
        {
          key: 'expected',
          label: 'This failure is expected',
          description: 'Taking this path does not fail the run.',
          kind: 'flag',
        },
        {
          key: 'backPressureObjectThreshold',
          label: 'Most FlowFiles',
          description: 'A full queue makes the step before it wait. 0 means no limit.',
          kind: 'number',
        },
        { key: 'backPressureDataSizeThreshold', label: 'Most data', placeholder: '1 GB' },
        { key: 'flowFileExpiration', label: 'Delete FlowFiles after', description: '0 sec means never.', placeholder: '0 sec' },
        {
          key: 'prioritizers',
          label: 'Order',
          kind: 'list',
          options: options(prioritizers).map(({ value, label }) => ({ value: `org.apache.nifi.prioritizer.${value}`, label })),
        },
      ];
    case 'PROCESS_GROUP':
      return [
        name,
        comments,
        {
          key: 'parameterContextName',
          label: 'Parameter context',
          options: [
            { value: '', label: 'None of its own' },
            ...ofKind(index, 'PARAMETER_CONTEXT').map(({ component }) => component.name ?? ''),
          ],
        },
        {
          key: 'flowFileConcurrency',
          label: 'Takes in',
          placeholder: 'Any number of FlowFiles',
          options: options({
            UNBOUNDED: 'Any number of FlowFiles',
            SINGLE_FLOWFILE_PER_NODE: 'One FlowFile at a time',
            SINGLE_BATCH_PER_NODE: 'One batch at a time',
          }),
        },
        {
          key: 'flowFileOutboundPolicy',
          label: 'Sends out',
          placeholder: 'Each FlowFile when it is ready',
          options: options({
            STREAM_WHEN_AVAILABLE: 'Each FlowFile when it is ready',
            BATCH_OUTPUT: 'All together, when the group is done',
          }),
        },
        {
          key: 'alert.slack',
          label: 'Alert: Slack webhook',
          description: 'Alerts go out when a run fails, is blocked or is missed.',
          kind: 'secret',
        },
        { key: 'alert.webhook', label: 'Alert: other webhook', kind: 'secret' },
        { key: 'alert.email.to', label: 'Alert: e-mail to', kind: 'list' },
        { key: 'alert.email.from', label: 'E-mail from' },
        { key: 'alert.email.server', label: 'Mail server', placeholder: 'host:port' },
        { key: 'alert.email.username', label: 'Mail user' },
        { key: 'alert.email.password', label: 'Mail password', kind: 'secret' },
      ];
    default:
      return [name, comments];
  }
}
