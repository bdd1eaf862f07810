import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { Pencil, RotateCcw } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { get, post } from "../api/client";
import { usePaged } from "../api/queries";
import type { Schemas } from "../api/types";
import { SaveFailure } from "../forms/Form";
import { usePackage } from "../package/context";
import { Badge } from "../ui/Badges";
import { Card, Dialog, PageHeader, Pager } from "../ui/Layout";
import { Loaded } from "../ui/States";
import { Time } from "../ui/Values";
import { Differences } from "./Differences";
import { TextDialog } from "./TextDialog";

type Entry = Schemas["Page_VersionEntry"]["data"][number];

export default function VersionsPage(): ReactNode {
  const newest = usePackage().outline.newest.version;
  const paged = usePaged<Entry>("versions", {}, 15, newest);
  const [chosen, setChosen] = useState<number>();
  const [isEditing, setEditing] = useState(false);
  const shown = chosen ?? newest;
  return (
    <>
      <PageHeader
        title="Versions"
        description={
          <>
            Each save makes a version, and the newest one runs. <code>inlet pull</code> writes it back to the file.
          </>
        }
        actions={
          <button onClick={() => setEditing(true)}>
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
      {isEditing && <TextDialog onClose={() => setEditing(false)} />}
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
          <SaveFailure error={restore.error} onReload={restore.reset} />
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
