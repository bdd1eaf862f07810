import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { Pencil, RotateCcw } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { get, post } from "../api/client";
import { usePaged } from "../api/queries";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { Badge } from "../ui/Badges";
import { Card, Dialog, PageHeader } from "../ui/Layout";
import { Pager } from "../ui/Paging";
import { Failure, Loaded } from "../ui/States";
import { Time } from "../ui/Values";
import { Differences } from "./Differences";
import { TextDialog } from "./TextDialog";

type Entry = Schemas["Page_VersionEntry"]["data"][number];

export default function VersionsPage(): ReactNode {
  const [{ version: newest, text: saved }, draft] = [usePackage().outline.newest, useDraft()];
  const text = draft.edit ? !draft.isChecking && draft.findings?.text : saved;
  const paged = usePaged<Entry>("versions", {}, 15, newest);
  const [chosen, setChosen] = useState<number>();
  const [editing, setEditing] = useState<string>();
  const shown = chosen ?? newest;
  return (
    <>
      <PageHeader
        title="Versions"
        description={
          <>
            Each save makes a version, and the newest one runs. <code>inlet pull</code> writes it back to the file. The
            target, the state, alerts and services can be set only there.
          </>
        }
        actions={
          <button disabled={!text} onClick={() => setEditing(text || undefined)}>
            <Pencil size={14} aria-hidden /> Edit as text
          </button>
        }
      />
      <div className="split">
        <div className="card picker">
          <Loaded query={paged.query}>
            {({ data }) =>
              data.map(({ version, savedAt, origin }) => (
                <button
                  key={version}
                  aria-current={version === shown ? "true" : undefined}
                  onClick={() => setChosen(version)}
                >
                  <span className="row">
                    <strong>Version {version}</strong> {version === newest && <Badge tone="green">Current</Badge>}
                  </span>
                  <span className="muted">
                    From the {origin === "file" ? "file" : "console or API"}, <Time instant={savedAt} />
                  </span>
                </button>
              ))
            }
          </Loaded>
          <Pager paged={paged} />
        </div>
        <Version key={shown} version={shown} onRestored={() => setChosen(undefined)} />
      </div>
      {editing && <TextDialog start={editing} onClose={() => setEditing(undefined)} />}
    </>
  );
}

function Version({ version, onRestored }: { version: number; onRestored: () => void }): ReactNode {
  const [{ api, outline }, queries] = [usePackage(), useQueryClient()];
  const base = outline.newest.version;
  const [isRestoring, setRestoring] = useState(false);
  const restore = useMutation({
    mutationFn: () => post(`${api}/versions/${version}/restore`, { base }),
    onSuccess: () => queries.invalidateQueries({ queryKey: ["package"] }).then(onRestored),
    onError: () => queries.invalidateQueries({ queryKey: ["package"] }),
  });
  return (
    <Card
      title={`Version ${version}`}
      description={version > 1 ? `What changed since version ${version - 1}.` : "The first version."}
      actions={
        version < base && (
          <button onClick={() => setRestoring(true)}>
            <RotateCcw size={14} aria-hidden /> Restore
          </button>
        )
      }
    >
      <Comparison from={Math.max(1, version - 1)} to={version} />
      {isRestoring && (
        <Dialog
          wide
          title={`Restore version ${version}?`}
          onClose={() => setRestoring(false)}
          footer={
            <button className="primary" disabled={restore.isPending} onClick={() => restore.mutate()}>
              Save as version {base + 1}
            </button>
          }
        >
          <p className="muted">This would change in the version that runs now.</p>
          <Comparison from={base} to={version} />
          <Failure error={restore.error} />
        </Dialog>
      )}
    </Card>
  );
}

function Comparison({ from, to }: { from: number; to: number }): ReactNode {
  const { api } = usePackage();
  const whole = async (version: number): Promise<string> => {
    const { text, catalog } = await get<Schemas["VersionText"]>(`${api}/versions/${version}`);
    return [text, ...Object.entries(catalog).map(([file, own]) => `--- # ${file}\n${own}`)].join("");
  };
  const query = useQuery({
    queryKey: ["versions", api, from, to],
    queryFn: () => Promise.all([whole(from), whole(to)]),
    staleTime: Infinity,
  });
  return <Loaded query={query}>{([before, after]) => <Differences before={before} after={after} />}</Loaded>;
}
