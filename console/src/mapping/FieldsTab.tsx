import { useContext, useEffect, useRef, useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { EntityField } from "../api/types";
import { Adder } from "../forms/Adder";
import { SampleContext } from "../package/columns";
import type { Column } from "../package/columns";
import { entityPath, fieldPath, mappingPath, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { useExpressions } from "../package/expressions";
import { derivedNames, rulePath } from "../package/rules";
import { Card } from "../ui/Layout";
import { Lines } from "./Lines";
import type { TabProps } from "./MappingPage";
import { Preview } from "./Preview";
import { SourceFields } from "./SourceFields";
import { Suggest } from "./Suggest";
import { TargetField } from "./TargetField";
import { FIELD_TYPES, join, targetsOf } from "./targets";

export function FieldsTab({ mapping }: TabProps): ReactNode {
  const [draft, { outline }, sample] = [useDraft(), usePackage(), useContext(SampleContext)];
  const [picked, setPicked] = useState<string>();
  const [opened, setOpened] = useState<string>();
  const [announcement, announce] = useState("");
  const board = useRef<HTMLDivElement>(null);
  const { view } = draft;
  const path = mappingPath(mapping);
  const targets = targetsOf(mapping, view);

  const offered = sample.columns.map((column) => column.path);
  const expressions = useExpressions(view, mapping, offered);
  const columns: Column[] = [
    ...sample.columns,
    ...derivedNames(view, path).map((name) => ({ path: expressions.spell(name), kind: "worked out", values: [] })),
  ];
  const joints = targets.flatMap(({ name }) =>
    expressions.pathsOf(name).map((source) => ({
      source,
      target: name,
      isActive: name === opened,
    })),
  );

  const focus = (selector: string): void => board.current?.querySelector<HTMLElement>(selector)?.focus();
  const pick = (source: string | undefined, byKeyboard = false): void => {
    setPicked(source);
    if (source !== undefined && byKeyboard) focus("[data-target]:enabled");
  };
  const joinPicked = (field: EntityField): void => {
    if (picked === undefined) return;
    join(draft, outline, mapping, field, picked);
    announce(`${field.name} now comes from ${picked}.`);
    setPicked(undefined);
  };
  useEffect(() => {
    const cancel = (event: KeyboardEvent): void => void (event.key === "Escape" && setPicked(undefined));
    addEventListener("keydown", cancel);
    return () => removeEventListener("keydown", cancel);
  }, []);

  return (
    <>
      <Card
        title="Fields"
        description={
          <span role="status">
            {picked === undefined ? (
              <>
                <span className="unseen">{announcement}</span>Drag a source field onto a field, or choose one and then
                the other.
              </>
            ) : (
              <>
                Now choose the field for <code>{picked}</code>. Esc cancels.
              </>
            )}
          </span>
        }
        actions={<Suggest mapping={mapping} />}
      >
        <div ref={board} className={picked === undefined ? "joining" : "joining has-picked"}>
          <SourceFields
            mapping={mapping}
            columns={columns}
            used={joints.map(({ source }) => source)}
            picked={picked}
            onPick={pick}
          />
          <Lines joints={joints} />
          <section aria-label="Entity fields">
            <h3>
              {mapping.embeddedAs ? (
                `Each of ${mapping.embeddedAs}`
              ) : (
                <>
                  Entity <Link href={`/entities/${mapping.entity.key}`}>{mapping.entity.key}</Link>
                </>
              )}
            </h3>
            <ul className="ends">
              {targets.map((field) => (
                <TargetField
                  key={field.name}
                  mapping={mapping}
                  field={field}
                  expression={expressions.of(field.name)}
                  isOpen={opened === field.name}
                  onChoose={() =>
                    picked === undefined ? setOpened(opened === field.name ? undefined : field.name) : joinPicked(field)
                  }
                  onDrop={picked === undefined ? undefined : () => joinPicked(field)}
                />
              ))}
            </ul>
            <NewField mapping={mapping} taken={targets.map(({ name }) => name)} />
          </section>
        </div>
      </Card>
      <Preview mapping={mapping} />
    </>
  );
}

function NewField({ mapping, taken }: TabProps & { taken: string[] }): ReactNode {
  const { view, set } = useDraft();
  const [type, setType] = useState("text");
  const add = (name: string): void =>
    void (mapping.embeddedAs
      ? set(rulePath(mappingPath(mapping), name), { target: name, type })
      : set(fieldPath(mapping.entity.key, name), type));
  if (!mapping.embeddedAs && !view.has([...entityPath(mapping.entity.key), "fields"]))
    return <p className="muted">The fields are the table's columns.</p>;
  return (
    <Adder noun="field" taken={taken} onAdd={add}>
      <select aria-label="Type of the new field" value={type} onChange={(event) => setType(event.target.value)}>
        {FIELD_TYPES.map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    </Adder>
  );
}
