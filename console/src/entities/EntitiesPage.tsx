import { Table2, Trash2 } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { Adder } from "../forms/Adder";
import { AllSettings } from "../forms/AllSettings";
import { Choice, Marks, Text } from "../forms/Fields";
import { Remove, Rows } from "../forms/Lists";
import { FIELD_TYPES } from "../mapping/targets";
import { declaredFields, entityPath, fieldPath, freeKey, usePackage } from "../package/context";
import type { Path } from "../package/document";
import { useDraft, useVariants } from "../package/draft";
import { Card, PageHeader } from "../ui/Layout";
import { Empty } from "../ui/States";

export default function EntitiesPage({ entityKey }: { entityKey?: string }): ReactNode {
  const [{ view, set }, [, navigate], [table, setTable]] = [useDraft(), useLocation(), useState("")];
  const keys = view.pluck(["entities"]);
  const shown = keys.find((key) => key === entityKey) ?? keys[0];
  const add = (name: string): void => {
    const key = freeKey(name, keys, "_");
    set(entityPath(key), table.trim() === "" ? { key, fields: { sourceId: "text" } } : { key, table: table.trim() });
    setTable("");
    navigate(`/entities/${key}`);
  };
  const adder = (
    <Adder noun="entity" taken={keys} onAdd={add}>
      <input
        aria-label="Your application's table"
        placeholder="Existing table, if any"
        value={table}
        onChange={(event) => setTable(event.target.value)}
      />
    </Adder>
  );
  return (
    <>
      <PageHeader
        title="Entities"
        description="The kinds of records. Removing an entity or a field removes no data."
        actions={adder}
      />
      {shown === undefined ? (
        <Empty icon={Table2} title="No entities yet" />
      ) : (
        <div className="with-side">
          <nav className="side" aria-label="Entities">
            {keys.map((key) => (
              <Link key={key} href={`/entities/${key}`} aria-current={key === shown ? "page" : undefined}>
                {key}
              </Link>
            ))}
          </nav>
          <Entity key={shown} entityKey={shown} />
        </div>
      )}
    </>
  );
}

function Entity({ entityKey }: { entityKey: string }): ReactNode {
  const [{ outline }, { view, set }, path] = [usePackage(), useDraft(), entityPath(entityKey)];
  const names = declaredFields(view, entityKey);
  const columns = outline.entities
    .find(({ key }) => key === entityKey)
    ?.fields.map(({ name, type }) => `${name} (${type})`);
  const writers = outline.mappings.filter(({ entity }) => entity.key === entityKey).map(({ key }) => key);
  return (
    <div className="stack">
      <Card
        title={`Fields of ${entityKey}`}
        description={writers.length > 0 ? `Written by ${writers.join(", ")}.` : "No mapping writes it."}
        actions={
          <button onClick={() => set(path, undefined)}>
            <Trash2 size={14} aria-hidden /> Remove entity
          </button>
        }
      >
        {names.length === 0 && view.has([...path, "table"]) ? (
          <p className="padded">They are the table's columns: {columns?.join(", ")}</p>
        ) : (
          <ul className="items">
            {names.map((name) => (
              <Field key={name} path={fieldPath(entityKey, name)} name={name} />
            ))}
            <li>
              <Adder noun="field" taken={names} onAdd={(name) => set(fieldPath(entityKey, name), "text")} />
            </li>
          </ul>
        )}
      </Card>
      <Card title="Settings">
        <AllSettings path={path} except={["fields"]} />
      </Card>
    </div>
  );
}

function Field({ path, name }: { path: Path; name: string }): ReactNode {
  const [{ view, start, set }, at] = [useDraft(), (key: string): Path => [...path, key]];
  const [type, switchTo] = [view.text(at("type")), useVariants(path, (it) => it.text(at("type")))];
  const entities = view.pluck(["entities"]);
  const choose = (chosen: string | undefined): void => {
    const more = {
      required: view.get(at("required")),
      values: chosen === "enum" ? [""] : undefined,
      entity: chosen === "ref" ? entities[0] : undefined,
    };
    switchTo(chosen, () => set(path, Object.values(more).some(Boolean) ? { type: chosen, ...more } : chosen));
  };
  return (
    <li>
      <div className="list-row declared" role="group" aria-label={name}>
        <strong className="field-name">{name}</strong>
        <Choice path={at("type")} label="Type" options={[...FIELD_TYPES, "enum", "ref"]} onChoose={choose} />
        {type === "ref" && <Choice path={at("entity")} label="Refers to" placeholder="Choose" options={entities} />}
        <label className="row field-name">
          <input
            type="checkbox"
            checked={view.text(at("required")) === "true"}
            onChange={({ target }) =>
              set(
                at("required"),
                target.checked || start.text(at("required")) === "false" ? String(target.checked) : undefined,
              )
            }
          />
          Required
        </label>
        <Remove what={name} onClick={() => set(path, undefined)} />
      </div>
      {type === "enum" && (
        <Rows path={at("values")} label="Values" noun="value" start="">
          {(row) => <Text path={row} label={`Value ${Number(row.at(-1)) + 1}`} empty="" />}
        </Rows>
      )}
      <Marks path={path} label={name} isWhole={false} />
    </li>
  );
}
