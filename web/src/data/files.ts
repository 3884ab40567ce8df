import { download, get, post, saveAs, send } from '../api/client';
import { latestEvents, type ProvenanceEvent } from '../api/provenance';
import type { QueuedFile, SampleFile, Table, Texts } from '../api/types';
import type { Entry } from '../state/entries';
import { currentIndex } from '../state/flow';

/** A FlowFile to look at, wherever it is: in a queue, kept with a run or an event, or in the browser. */
export interface FlowFile {
  key: string;
  uuid?: string;
  attributes: Texts;
  /** Unknown for an event's input. */
  size?: number;
  time?: string;
  reason?: string;
  node?: string;
  /** An address on the server, or the bytes. It is absent when the content was not kept. */
  content?: string | Blob;
}

export async function listQueue(path: string, offset: number, limit: number) {
  const { total, flowFiles } = await get<{ total: number; flowFiles: QueuedFile[] }>(
    `${path}/flowfiles?offset=${offset}&limit=${limit}`,
  );
  const files = flowFiles.map(({ uuid, attributes, size, queued, position, failures, node, nodeId }): FlowFile => ({
    key: uuid,
    uuid,
    attributes,
    size,
    time: queued,
    node,
    reason: failures?.at(-1)?.reason,
    content: `${path}/flowfiles/${uuid}/content?position=${position}${nodeId ? `&nodeId=${nodeId}` : ''}`,
  }));
  return { total, files };
}

export const queuePath = (connection: Entry) => `connections/${encodeURIComponent(connection.id)}`;

export function fileOfEvent(event: ProvenanceEvent, side: 'input' | 'output'): FlowFile {
  const input = side === 'input',
    kept = input ? event.inputContentAvailable : event.outputContentAvailable;
  const pairs = (event.attributes ?? [])
    .map(({ name, value, previousValue }) => [name, input ? previousValue : value])
    .filter(([, value]) => value !== undefined);
  return {
    key: `${event.id} ${side}`,
    uuid: event.flowFileUuid,
    attributes: Object.fromEntries(pairs) as Texts,
    size: input ? undefined : event.fileSizeBytes,
    time: event.eventTimestamp,
    content: kept ? `nifi-api/provenance-events/${event.id}/content/${side}` : undefined,
  };
}

/** Some of what has lately gone through a connection, newest first. It comes from provenance, so traffic is not held up. */
export async function passedThrough({ id, component }: Entry): Promise<FlowFile[]> {
  const isProcessor = (end = '') => currentIndex().get(end)?.kind === 'PROCESSOR';
  let files: FlowFile[] = [];
  if (isProcessor(component.source)) {
    const events = await latestEvents(component.source ?? '');
    files = events
      .filter(({ relationship = '' }) => component.selectedRelationships?.includes(relationship))
      .map((event) => fileOfEvent(event, 'output'));
  } else if (isProcessor(component.destination)) {
    const events = await latestEvents(component.destination ?? '');
    files = events
      .filter((event) => event.sourceConnectionIdentifier === id && event.inputContentAvailable)
      .map((event) => fileOfEvent(event, 'input'));
  }
  const withContent = files.filter(({ content }) => content);
  const distinct = new Map((withContent.length ? withContent : files).map((file) => [file.uuid, file]));
  return [...distinct.values()].sort((a, b) => parseInt(b.key) - parseInt(a.key));
}

export function fileOfSample({ attributes = {}, content, contentBase64, reason }: SampleFile, key: string): FlowFile {
  const bytes = new Blob([
    contentBase64 ? Uint8Array.from(atob(contentBase64), (letter) => letter.charCodeAt(0)) : (content ?? ''),
  ]);
  return { key, attributes, reason, size: bytes.size, content: bytes };
}

export interface Page {
  bytes: Uint8Array<ArrayBuffer>;
  total: number;
}

export async function readRange({ content = new Blob(), size }: FlowFile, start: number, length: number): Promise<Page> {
  if (typeof content !== 'string')
    return { bytes: new Uint8Array(await content.slice(start, start + length).arrayBuffer()), total: content.size };
  if (size === 0) return { bytes: new Uint8Array(), total: 0 };
  const response = await send(content, { headers: { Range: `bytes=${start}-${start + length - 1}` } });
  const bytes = new Uint8Array(await response.arrayBuffer());
  return { bytes, total: Number(response.headers.get('Content-Range')?.split('/')[1] ?? bytes.length) };
}

export function saveFile({ content, attributes }: FlowFile) {
  return typeof content === 'string' ? download(content) : content && saveAs(attributes.filename ?? 'content', content);
}

export type Format = 'avro' | 'json' | 'csv' | 'text' | 'binary';

export function formatOf({ attributes }: FlowFile, start: Uint8Array): Format {
  const text = new TextDecoder().decode(start.subarray(0, 512));
  if (text.startsWith('Obj\x01')) return 'avro';
  if (text.includes('\0')) return 'binary';
  if (/^\s*(\{\s*["}]|\[\s*([-[\]{"\d]|true|false|null))/.test(text)) return 'json';
  return /csv|tab-separated/.test(attributes['mime.type'] ?? '') || /\.[ct]sv$/i.test(attributes.filename ?? '') ? 'csv' : 'text';
}

const tableBytes = 2 << 20;

/** The first rows. The server reads them, so that numbers keep every digit. */
export async function readTable(file: FlowFile, format: Format) {
  const { bytes, total } = await readRange(file, 0, tableBytes);
  return post<Table>(`tables?format=${format}&partial=${total > bytes.length}`, new Blob([bytes]));
}
