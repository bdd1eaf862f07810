import { useMutation } from "@tanstack/react-query";
import { FlaskConical } from "lucide-react";
import { useEffect } from "react";
import type { ReactNode } from "react";
import { post } from "../api/client";
import { isObject } from "../api/json";
import type { Schemas } from "../api/types";
import type { TabProps } from "../mapping/MappingPage";
import { usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { Card, Table } from "../ui/Layout";
import { Failure, Loading } from "../ui/States";
import { Value } from "../ui/Values";
import { plural } from "../ui/format";

type Sample = Schemas["StreamSample"];

const DAY = 86_400_000;

/** Reads the first pages with the unsaved settings, when it is asked to. */
export function Trial({ mapping, offersDelta }: TabProps & { offersDelta?: boolean }): ReactNode {
  const [{ api }, { edit }] = [usePackage(), useDraft()];
  const trial = useMutation({
    mutationFn: (since?: string) => post<Sample>(`${api}/mappings/${mapping.key}/sample`, { edit, since, limit: 5 }),
  });
  const { reset } = trial;
  // Its result says nothing about other settings.
  useEffect(() => reset(), [edit, reset]);
  const actions = (
    <>
      {offersDelta && (
        <button onClick={() => trial.mutate(new Date(Date.now() - DAY).toISOString())}>
          Test a sync since yesterday
        </button>
      )}
      <button onClick={() => trial.mutate(undefined)}>
        <FlaskConical size={14} aria-hidden /> Test
      </button>
    </>
  );
  return (
    <Card title="Try it" description="Asks the source with these settings. Nothing is written." actions={actions}>
      {trial.isPending && <Loading />}
      <Failure error={trial.error} />
      {trial.data && (
        <>
          <Requests sample={trial.data} />
          <SampleRows rows={trial.data.rows} />
        </>
      )}
    </Card>
  );
}

export function Requests({ sample: { requests, pages, isComplete, error } }: { sample: Sample }): ReactNode {
  const total = pages.reduce((sum, rows) => sum + rows, 0);
  return (
    <>
      <ol className="requests">
        {requests.map((request, position) => (
          <li key={position}>
            <span className="muted">{position === 0 ? "First" : "Then"}</span>
            <code>{request}</code>
          </li>
        ))}
      </ol>
      <Failure error={error} />
      {!error && (
        <p className="padded" role="status">
          {plural(total, "row")} in {plural(pages.length, "page")}.{" "}
          {isComplete ? "That is all there is." : "A run may read more."}
        </p>
      )}
    </>
  );
}

function SampleRows({ rows }: { rows: unknown[] }): ReactNode {
  const objects = rows.filter(isObject);
  const names = [...new Set(objects.flatMap(Object.keys))];
  if (names.length === 0) return null;
  return (
    <Table label="The first rows" head={names}>
      {objects.map((row, position) => (
        <tr key={position}>
          {names.map((name) => (
            <td key={name}>
              <Value value={row[name]} />
            </td>
          ))}
        </tr>
      ))}
    </Table>
  );
}
