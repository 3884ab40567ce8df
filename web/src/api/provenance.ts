import { get, post } from './client';
import type { Texts } from './types';

export interface ProvenanceEvent {
  id: string;
  eventType: string;
  eventTimestamp: string;
  flowFileUuid: string;
  fileSizeBytes: number;
  componentId: string;
  componentName?: string;
  clusterNodeAddress?: string;
  relationship?: string;
  details?: string;
  transitUri?: string;
  sourceConnectionIdentifier?: string;
  attributes?: { name: string; value?: string; previousValue?: string }[];
  inputContentAvailable?: boolean;
  outputContentAvailable?: boolean;
  replayAvailable?: boolean;
  replayExplanation?: string;
}

export interface Lineage {
  nodes: { id: string; type: 'EVENT' | 'FLOWFILE'; eventType?: string; componentId?: string; flowFileUuid: string }[];
  links: { sourceId: string; targetId: string }[];
}

export async function searchEvents(terms: Texts, maxResults: number) {
  const searchTerms = Object.fromEntries(Object.entries(terms).filter(([, value]) => value));
  const reply = await post<{ provenance: { results: { provenanceEvents: ProvenanceEvent[] } } }>('nifi-api/provenance', {
    provenance: { request: { searchTerms, maxResults, summarize: true } },
  });
  return reply.provenance.results.provenanceEvents;
}

export async function latestEvents(processor: string) {
  const reply = await get<{ latestProvenanceEvents: { provenanceEvents: ProvenanceEvent[] } }>(
    `nifi-api/provenance-events/latest/${encodeURIComponent(processor)}?limit=200`,
  );
  return reply.latestProvenanceEvents.provenanceEvents;
}

export const getEvent = async (id: string) =>
  (await get<{ provenanceEvent: ProvenanceEvent }>(`nifi-api/provenance-events/${id}`)).provenanceEvent;

export async function getLineage(uuid: string) {
  const reply = await post<{ lineage: { results: Lineage } }>('nifi-api/provenance/lineage', {
    lineage: { request: { lineageRequestType: 'FLOWFILE', uuid } },
  });
  return reply.lineage.results;
}

export const replayEvent = (eventId: string) => post<{ runId: string }>('nifi-api/provenance-events/replays', { eventId });
