import { NumberInput, Stack, Text } from '@mantine/core';
import { IconRefresh } from '@tabler/icons-react';
import { useState, type ReactNode } from 'react';
import type { Entry } from '../state/entries';
import { IconAction } from '../ui/buttons';
import { moment, number, size } from '../ui/format';
import { List, Pager } from '../ui/List';
import { Loaded } from '../ui/states';
import { useLoad } from '../ui/useLoad';
import type { FlowFile } from './files';
import { FileViewer } from './FileViewer';

const pageLength = 5;

interface Props {
  id: string;
  list(offset: number, limit: number): Promise<{ total: number; files: FlowFile[] }>;
  empty: ReactNode;
  /** The list loads again when this changes. */
  follow?: unknown;
  pinTo?: Entry;
}

/** A page of FlowFiles, with one of them open. */
export function FileBrowser({ id, list, empty, follow, pinTo }: Props) {
  const [page, setPage] = useState(0);
  const [chosen, setChosen] = useState<string>();
  const load = useLoad(
    `${id} ${page}`,
    async () => {
      const found = await list(page * pageLength, pageLength);
      if (!found.files.length) setPage(0);
      return found;
    },
    { debounce: 1, follow },
  );
  return (
    <Loaded load={load}>
      {({ total, files }) => {
        const file = files.find(({ key }) => key === chosen) ?? files[0],
          pages = Math.ceil(total / pageLength);
        if (!file) return empty;
        return (
          <Stack gap={6}>
            <div className="card">
              <List
                dense
                items={files}
                isChosen={(other) => other === file}
                onChoose={({ key }) => setChosen(key)}
                columns={{
                  FlowFile: ({ attributes, uuid }) => (
                    <Text inherit span display="block" truncate maw={230}>
                      {attributes.filename ?? uuid}
                    </Text>
                  ),
                  Size: (other) => other.size !== undefined && size(other.size),
                  Time: ({ time }) => moment(time),
                  ...(file.node && { Node: ({ node }: FlowFile) => node }),
                }}
              />
            </div>
            <Pager
              text={`${number(page * pageLength + 1)}–${number(page * pageLength + files.length)} of ${number(total)}`}
              previous={page > 0 && (() => setPage(page - 1))}
              next={page < pages - 1 && (() => setPage(page + 1))}
            >
              <IconAction label="Refresh" icon={IconRefresh} run={load.reload} />
              {pages > 2 && (
                <NumberInput
                  size="xs"
                  w={76}
                  aria-label="Page of the list"
                  hideControls
                  allowDecimal={false}
                  value={page + 1}
                  onChange={(wanted) => Number(wanted) > 0 && setPage(Math.min(pages, Number(wanted)) - 1)}
                />
              )}
            </Pager>
            <FileViewer file={file} pinTo={pinTo} />
          </Stack>
        );
      }}
    </Loaded>
  );
}
