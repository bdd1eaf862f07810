import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { Expression, KeyExpression } from "../forms/Expression";
import { Choice, Fields, Text } from "../forms/Fields";
import { Rows } from "../forms/Lists";
import type { TabProps } from "../mapping/MappingPage";
import { targetsOf } from "../mapping/targets";
import { useProfile } from "../package/columns";
import { mappingPath, streamPath, usePackage } from "../package/context";
import { isSame } from "../package/document";
import type { Path } from "../package/document";
import { useDraft } from "../package/draft";
import { Badge } from "../ui/Badges";
import { Card, Table } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";
import { capitalised } from "../ui/format";
import { keyColumns, setKey, useProfiled } from "./columnEdits";

export function KeysTab({ mapping }: TabProps): ReactNode {
  const [{ view, start }, { outline }, path] = [useDraft(), usePackage(), mappingPath(mapping)];
  const fields = targetsOf(mapping, view).map(({ name }) => name);
  const isKeyChanged = start.has(path) && !isSame(view.data([...path, "match"]), start.data([...path, "match"]));
  const part = (row: Path): ReactNode => (
    <>
      {mapping.embeddedAs ? (
        <Text path={[...row, "field"]} label="Field" />
      ) : (
        <Choice path={[...row, "field"]} label="Field" placeholder="Choose" options={fields} />
      )}
      <Expression path={[...row, "expr"]} label="Expression" placeholder={view.text([...row, "field"])} />
    </>
  );
  return (
    <>
      <Card title="Keys" description="What makes a row the same row next time, and finds a record that exists already.">
        {isKeyChanged && (
          <Notice tone="amber">
            Records that were imported under the old key may not be recognised. Before you save, you see what a run
            would do.
          </Notice>
        )}
        <Fields>
          <Rows path={[...path, "match"]} label="The row's key" noun="part">
            {part}
          </Rows>
          {!mapping.parent && (
            <Rows
              ranked
              path={[...path, "candidates"]}
              label="Candidates, best first"
              noun="candidate"
              hint="The first that isn't empty finds the record, with the key as the fallback."
            >
              {part}
            </Rows>
          )}
          <KeyExpression
            path={[...streamPath(mapping), "primaryKey"]}
            label="The stream's own key"
            placeholder={outline.defaults.primaryKey}
            hint="For cursors and for dependent streams."
          />
        </Fields>
      </Card>
      <LikelyKeys mapping={mapping} />
    </>
  );
}

function LikelyKeys({ mapping }: TabProps): ReactNode {
  const [draft, profile] = [useDraft(), useProfile(mapping.key)];
  const all = useProfiled(draft.view, mapping, profile.data?.columns);
  return (
    <Card title="Likely keys" description="Columns that are unique and never empty in the first rows, best first.">
      <Loaded query={profile}>
        {({ keys, columns }) => {
          if (keys.length === 0) return <Empty icon={KeyRound} title="No column tells these rows apart" />;
          const present = keyColumns(draft.view, mapping, all)
            .map(({ path }) => path)
            .join();
          return (
            <Table stacks label="Likely keys" head={["Columns", "Score", "Why", "_ Use"]}>
              {keys.map(({ parts, score, reason }) => (
                <tr key={parts.join()}>
                  <td className="mono">{parts.join(" + ")}</td>
                  <td>
                    <meter max={100} value={score} aria-label="Score" /> {score}
                  </td>
                  <td>{capitalised(reason)}</td>
                  <td className="count">
                    {parts.join() === present ? (
                      <Badge tone="green">In use</Badge>
                    ) : (
                      <button
                        aria-label={`Use ${parts.join(" and ")}`}
                        onClick={() =>
                          setKey(
                            draft,
                            mapping,
                            columns.filter(({ path }) => parts.includes(path)),
                            all,
                          )
                        }
                      >
                        Use
                      </button>
                    )}
                  </td>
                </tr>
              ))}
            </Table>
          );
        }}
      </Loaded>
    </Card>
  );
}
