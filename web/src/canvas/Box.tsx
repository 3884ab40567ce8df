import { IconAlertCircle, IconPencil } from '@tabler/icons-react';
import { Handle, NodeResizer, Position, type NodeProps } from '@xyflow/react';
import { memo } from 'react';
import { useMay } from '../api/session';
import { useDrafts } from '../state/drafts';
import { faultsOf, titleOf, typeOf, type Entry } from '../state/entries';
import { linkTo } from '../state/flow';
import { useLive, useStatus } from '../state/live';
import { attempt } from '../ui/feedback';
import { compact } from '../ui/format';
import { iconOf } from '../ui/icons';
import { Pill, stateOf } from '../ui/Pill';
import { change } from './editing';
import type { BoxNode } from './elements';
import { useIsFar } from './view';

export const Box = memo(
  function Box({ data: { entry }, isConnectable }: Pick<NodeProps<BoxNode>, 'data' | 'isConnectable'>) {
    const far = useIsFar();
    const { kind } = entry,
      Symbol = iconOf(kind, entry.component.type);
    let body = (
      <>
        <div className="box-row">
          <span className="box-icon">
            <Symbol size={20} stroke={1.7} />
          </span>
          <div>
            <div className="box-name" title={titleOf(entry)}>
              {titleOf(entry)}
            </div>
            <div className="box-detail">{typeOf(entry)}</div>
          </div>
        </div>
        {kind === 'PROCESS_GROUP' ? (
          <div className="box-detail">
            <GroupSummary id={entry.id} />
          </div>
        ) : (
          <Numbers entry={entry} />
        )}
        <Flags entry={entry} />
      </>
    );
    if (far) body = <div className="box-name">{titleOf(entry)}</div>;
    if (kind === 'FUNNEL') body = <Symbol size={22} stroke={1.7} />;
    return (
      <>
        <div className={far ? 'box far' : 'box'} data-kind={kind} data-state={stateOf(entry)}>
          {body}
        </div>
        <Handle type="target" position={Position.Left} isConnectable={false} isConnectableStart={false} />
        <Handle type="source" position={Position.Right} isConnectable={isConnectable && kind !== 'OUTPUT_PORT'} />
      </>
    );
  },
  (before, after) => before.data === after.data && before.isConnectable === after.isConnectable,
);

function Numbers({ entry }: { entry: Entry }) {
  const { recent, tasks } = useStatus(entry.id);
  const [fault] = faultsOf(entry.facts);
  const traffic = [
    !entry.facts.source && `${compact(recent?.in)} in`,
    (entry.facts.source || recent?.out) && `${compact(recent?.out)} out`,
  ]
    .filter(Boolean)
    .join(' · ');
  return (
    <div className="box-row">
      <Pill state={stateOf(entry)} />
      <span className="box-detail" title={fault?.reason ?? 'FlowFiles in the last five minutes'}>
        {fault?.reason ?? `${tasks ? 'Busy · ' : ''}${traffic}`}
      </span>
    </div>
  );
}

export function GroupSummary({ id }: { id: string }) {
  const { running, stopped, invalid, queued } = useStatus(id);
  return Object.entries({ running, stopped, invalid, queued })
    .filter(([, value]) => value)
    .map(([name, value]) => `${compact(value)} ${name}`)
    .join(' · ');
}

function Flags({ entry }: { entry: Entry }) {
  const onPrimary = useLive(({ components }) => components[entry.id]?.onPrimary);
  const failed = useLive(({ components }) => components[entry.id]?.recent?.failed);
  const trouble = useLive(({ components }) => components[entry.id]?.trouble);
  const drafted = useDrafts((drafts) => Boolean(drafts[entry.id]?.length));
  if (!failed && !trouble && !drafted && !onPrimary) return null;
  return (
    <div className="box-flags">
      {onPrimary && <Pill state="primary" />}
      {drafted && (
        <span className="pill tone-busy">
          <IconPencil size={12} />
          Not applied
        </span>
      )}
      {Boolean(failed || trouble) && (
        <a
          className="pill tone-bad nodrag"
          href={linkTo(entry, 'problems')}
          title={trouble ?? 'In the last five minutes'}
          onClick={(event) => event.stopPropagation()}
        >
          <IconAlertCircle size={12} stroke={2.4} />
          {failed ? `${compact(failed)} failed` : 'Error'}
        </a>
      )}
    </div>
  );
}

export function Note({ id, data: { entry }, selected }: NodeProps<BoxNode>) {
  const editable = useMay('admin');
  return (
    <>
      <div className="note">{entry.component.label}</div>
      <NodeResizer
        isVisible={selected && editable}
        minWidth={60}
        minHeight={36}
        color="var(--accent)"
        onResizeEnd={(_, { x, y, width, height }) =>
          void attempt(() => change('Resize a note', [id], () => ({ position: { x, y }, width, height })))
        }
      />
    </>
  );
}
