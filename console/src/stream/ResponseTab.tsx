import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { post } from "../api/client";
import { prettyAnswer } from "../api/json";
import type { Schemas } from "../api/types";
import { Choice, Fields } from "../forms/Fields";
import { withToggled } from "../forms/toggle";
import type { TabProps } from "../mapping/MappingPage";
import { NESTED, NewMapping } from "../mapping/NewMapping";
import { FIELD_TYPES, targetsOf } from "../mapping/targets";
import { useProfile } from "../package/columns";
import { actionPath, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { protocolOf } from "../package/settings";
import { Card, Table } from "../ui/Layout";
import { Failure, Loaded, Notice } from "../ui/States";
import { Value } from "../ui/Values";
import { plural } from "../ui/format";
import { useSettled } from "../ui/settled";
import { drop, fieldsFrom, keep, keyColumns, setKey, setType, useProfiled } from "./columnEdits";
import type { Found } from "./columnEdits";

const inspect = (sample: string, records?: string): Promise<Schemas["Inspection"]> =>
  post("samples/inspect", { sample, records });

export function ResponseTab({ mapping }: TabProps): ReactNode {
  const [{ api, outline }, { view, set, edit }, action] = [usePackage(), useDraft(), actionPath(mapping)];
  const [text, setText] = useState("");
  const [sample, records] = [useSettled(text), view.text([...action, "records"])];
  const fetched = useMutation({
    async mutationFn() {
      const { status, body } = await post<Schemas["RawAnswer"]>(`${api}/mappings/${mapping.key}/answer`, { edit });
      if (status >= 300) throw new Error(`The source answered ${status}: ${body.slice(0, 300)}`);
      setText(prettyAnswer(body));
    },
  });
  const inspection = useQuery({
    queryKey: ["inspection", sample, records],
    // An answer that lacks the present root still has others to offer.
    queryFn: () => inspect(sample, records).catch(() => inspect(sample)),
    enabled: sample.trim() !== "",
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  });
  const found = sample.trim() === "" ? undefined : inspection.data;
  // OData's own place for rows needs no naming.
  const spelled = (root?: string): string | undefined =>
    protocolOf(view, mapping, outline.defaults).startsWith("odata") && ["value", "d.results"].includes(root ?? "")
      ? undefined
      : root || undefined;
  const takeRoot = (root: string | undefined): void => {
    set([...action, "records"], spelled(root));
    if (found && found.format !== (view.text([...action, "format"]) ?? outline.defaults.format))
      set([...action, "format"], found.format);
  };
  const sampler = (
    <button disabled={fetched.isPending} onClick={() => fetched.mutate()}>
      <Download size={14} aria-hidden /> Sample one
    </button>
  );
  return (
    <>
      <Card
        title="Response"
        description="Paste an answer of the source, or sample one, to work out its columns."
        actions={sampler}
      >
        <Failure error={fetched.error} />
        <Fields>
          <label className="field wide">
            <span>An answer</span>
            <textarea
              rows={7}
              spellCheck={false}
              placeholder="JSON, JSON Lines, CSV or XML"
              value={text}
              onChange={(event) => setText(event.target.value)}
            />
          </label>
          {found && (
            <Choice
              path={[...action, "records"]}
              label="Root"
              hint="Where the rows are."
              fallback={found.records}
              onChoose={takeRoot}
              options={Object.fromEntries(found.roots.map((root) => [root, root || "The answer itself"]))}
            />
          )}
        </Fields>
        {found && found.records !== records && spelled(found.records) !== records && (
          <Notice tone="amber">
            The stream looks for its rows elsewhere.{" "}
            <button className="link" onClick={() => takeRoot(found.records)}>
              Use {found.records || "the answer itself"}
            </button>
          </Notice>
        )}
      </Card>
      {sample.trim() !== "" && (
        <Loaded query={inspection}>
          {({ profile, records }) => <Columns mapping={mapping} profile={profile} onChange={() => takeRoot(records)} />}
        </Loaded>
      )}
    </>
  );
}

/** For a stream that has no answer of its own to show. */
export function ColumnsTab({ mapping }: TabProps): ReactNode {
  return (
    <Loaded query={useProfile(mapping.key)}>
      {(profile) => <Columns mapping={mapping} profile={profile} onChange={() => {}} />}
    </Loaded>
  );
}

function Columns({
  mapping,
  profile: { columns, rows },
  onChange,
}: TabProps & { profile: Schemas["Profile"]; onChange: () => void }): ReactNode {
  const [draft, [list, setList]] = [useDraft(), useState<Found>()];
  const all = useProfiled(draft.view, mapping, columns);
  // Without the paths, every column would seem not to be kept.
  if (!all.expressions.query.data) return <Loaded query={all.expressions.query}>{() => null}</Loaded>;
  const [key, targets] = [keyColumns(draft.view, mapping, all), targetsOf(mapping, draft.view)];
  const fieldsOf = (column: Found): string[] => fieldsFrom(draft.view, mapping, column, all);
  const left = columns.filter((column) => fieldsOf(column).length === 0);
  const keepAll = (kept: Found[]): void => (onChange(), kept.forEach((column) => keep(draft, mapping, column)));
  const toggleKey = (column: Found): void => {
    onChange();
    setKey(draft, mapping, withToggled(key, column), all);
  };
  return (
    <Card
      title="Columns"
      description={`Worked out from ${plural(rows, "row")}. A column that isn't kept isn't imported.`}
      actions={left.length > 0 && <button onClick={() => keepAll(left)}>Keep all</button>}
    >
      <Table label="Columns" head={["Keep", "Column", "Key", "Field", "Type", "Values"]}>
        {columns.map((column) => {
          const [fields, { path }] = [fieldsOf(column), column];
          const target = targets.find(({ name }) => name === fields[0]);
          const type = target?.type ?? column.type;
          return (
            <tr key={path}>
              <td>
                <input
                  type="checkbox"
                  aria-label={`Keep ${path}`}
                  checked={!!target}
                  disabled={key.includes(column)}
                  onChange={() => (target ? fields.forEach((field) => drop(draft, mapping, field)) : keepAll([column]))}
                />
              </td>
              <td>
                <span className="mono">{path}</span>{" "}
                {column.type === "array" && (
                  <button className="quiet" onClick={() => (onChange(), setList(column))}>
                    Make a table of it
                  </button>
                )}
              </td>
              <td>
                <input
                  type="checkbox"
                  aria-label={`${path} is part of the key`}
                  checked={key.includes(column)}
                  onChange={() => toggleKey(column)}
                />
              </td>
              <td>{fields.join(", ")}</td>
              <td>
                <select
                  aria-label={`Type of ${path}`}
                  value={type}
                  disabled={!target}
                  onChange={(event) => target && setType(draft, mapping, target.name, event.target.value)}
                >
                  {[...new Set([...FIELD_TYPES, type])].map((option) => (
                    <option key={option}>{option}</option>
                  ))}
                </select>
              </td>
              <td className="wraps muted">
                <Value value={column.examples.join(" · ") || null} /> {column.note}
              </td>
            </tr>
          );
        })}
      </Table>
      {list && (
        <NewMapping
          importer={mapping.importer}
          preset={{ name: list.field, reads: NESTED, parent: mapping.stream, path: list.path.replaceAll("`", "") }}
          onClose={() => setList(undefined)}
        />
      )}
    </Card>
  );
}
