import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { post } from "../api/client";
import type { Schemas } from "../api/types";
import { Input, Select, plain } from "../forms/Inputs";
import { useBound } from "../forms/bound";
import { connectorPath, entityPath, freeKey, mappingPath, streamsOf, usePackage } from "../package/context";
import type { Written } from "../package/document";
import { useDraft } from "../package/draft";
import { Dialog } from "../ui/Layout";
import { Failure } from "../ui/States";

// No key has a space.
const [ENDPOINT, NEW_ENTITY, TABLE] = ["new endpoint", "new entity", "a table"];
export const NESTED = "nested list";

const PLACES: Record<string, [noun: string, label: string, example: string]> = {
  graphql: ["A new query", "The query's field", "invoices"],
  sql: ["Another table", "Table", "invoices"],
  files: ["Other files", "Name or pattern", "*.csv"],
};

/** What was typed for a key: a path with dots as it is, and anything else as one column's name. */
async function pathOf(typed: string): Promise<string> {
  const { names, expressions } = await post<Schemas["Paths"]>("expressions/paths", {
    names: [typed],
    expressions: [typed],
  });
  return expressions[0]?.paths[0] === typed ? typed : (names[0]?.path ?? typed);
}

interface Props {
  importer: string;
  preset?: Record<string, string>;
  onClose: () => void;
}

/** Adds a mapping with its key to the draft. Its page does the rest. */
export function NewMapping({ importer, preset, onClose }: Props): ReactNode {
  const [{ outline }, { view, set }, [, navigate]] = [usePackage(), useDraft(), useLocation()];
  const owner = outline.connectors.find(
    ({ key }) => key === outline.importers.find((it) => it.key === importer)?.connector,
  );
  const connector = owner?.key ?? "";
  const [own, streams] = [connectorPath(connector), streamsOf(view, connector)];
  const api = view.text([...own, "api"]) ?? "";
  const [noun, label, example] = PLACES[api] ?? ["A new endpoint", "Path", "/invoices, or /orders/{order}/lines"];
  const [value, bind] = useBound({
    reads: streams[0] ?? ENDPOINT,
    entity: NEW_ENTITY,
    expr: "id",
    parent: streams[0],
    parentKey: "id",
    ...preset,
  });
  const [reads, path, into] = [value("reads"), value("path"), value("entity")];
  const placeholders = reads === ENDPOINT ? [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name ?? "") : [];
  const hasParent = reads === NESTED || placeholders.length > 0;
  const fields = outline.entities.find(({ key }) => key === into)?.fields.map(({ name }) => name);
  const keyFields = [owner?.hasConnections && "tenant", hasParent && "parentId", "sourceId"].filter(
    (name) => typeof name === "string",
  );
  const fieldFor = (name: string): string =>
    into === NEW_ENTITY ? name : fields ? (fields.find((it) => it === value(name)) ?? fields[0] ?? "") : value(name);

  const add = async (): Promise<void> => {
    const [rowKey, ownKeyOfParent] = await Promise.all([pathOf(value("expr")), pathOf(value("parentKey"))]);
    const key = freeKey(
      value("name"),
      view.pluck(["connectors"]).flatMap((it) => view.pluck([...connectorPath(it), "imports", "mappings"])),
    );
    const stream = reads.includes(" ") ? freeKey(key, streams) : reads;
    const through = { stream: value("parent"), as: "parent" };
    if (reads === NESTED) set([...own, "streams", { key: stream }], { key: stream, unnest: { ...through, path } });
    if (reads === ENDPOINT) {
      const request =
        api === "graphql"
          ? { query: `{\n  ${path} {\n    __typename\n  }\n}\n`, records: `data.${path}` }
          : api === "sql"
            ? { table: path }
            : { path };
      set([...own, "actions", { key: stream }], { key: stream, ...request });
    }
    if (placeholders.length > 0) {
      const args = Object.fromEntries(placeholders.map((name) => [name, value(`{${name}}`) || ownKeyOfParent]));
      set([...own, "streams", { key: stream }], { key: stream, each: { ...through, args } });
    }
    const exprs: Record<string, string> = {
      tenant: "connection.key",
      parentId: `parent.${ownKeyOfParent}`,
      sourceId: rowKey,
    };
    const entity = into.includes(" ") ? freeKey(key, view.pluck(["entities"]), "_") : into;
    const mapping: Record<string, Written | undefined> = {
      key,
      stream,
      entity,
      match: keyFields.map((name) => ({ field: fieldFor(name), expr: exprs[name] })),
    };
    if (into === TABLE) set(entityPath(entity), { key: entity, table: value("table") });
    if (into === NEW_ENTITY) {
      const declared: Record<string, Written> = Object.fromEntries(keyFields.map((name) => [name, "text"]));
      const parent = outline.mappings.find(
        (it) => hasParent && it.connector === connector && it.stream === value("parent") && !it.parent,
      );
      const parentKey =
        parent && view.pluck([...mappingPath(parent), "match"], "expr").filter((it) => it !== exprs.tenant);
      if (parent && String(parentKey) === ownKeyOfParent) {
        declared.parent = { type: "ref", entity: parent.entity.key };
        mapping.fields = [{ target: "parent", expr: exprs.parentId, ref: parent.key }];
      }
      set(entityPath(entity), { key: entity, fields: declared });
    }
    set(mappingPath({ connector, key }), {
      ...mapping,
      importer: view.has([...own, "imports", "importers"]) ? importer : undefined,
    });
    onClose();
    navigate(
      `/mappings/${key}/${reads === ENDPOINT && api === "graphql" ? "graphql" : reads.includes(" ") && into === NEW_ENTITY ? "response" : "fields"}`,
    );
  };

  const adding = useMutation({ mutationFn: add });
  const needed = [
    "name",
    "expr",
    reads.includes(" ") && "path",
    hasParent && "parent",
    ...(into === TABLE ? ["table", ...keyFields] : []),
  ];
  const footer = (
    <button
      className="primary"
      disabled={adding.isPending || needed.some((name) => name && value(name) === "")}
      onClick={() => adding.mutate()}
    >
      Add
    </button>
  );
  const holds: Record<string, string> = {
    tenant: "the connection's key",
    parentId: "the parent's key",
    sourceId: "the key",
  };
  return (
    <Dialog title="Add mapping" onClose={onClose} footer={footer}>
      <Input label="Name" {...bind("name")} />
      <Select
        label="Reads"
        options={[
          [ENDPOINT, noun],
          ...(streams.length > 0 ? [[NESTED, "A list inside another stream's rows"] as const] : []),
          ...plain(streams),
        ]}
        {...bind("reads")}
      />
      {reads === ENDPOINT && <Input label={label} placeholder={example} {...bind("path")} />}
      {hasParent && (
        <Select
          label={reads === NESTED ? "In the rows of" : "Once for each row of"}
          options={plain(streams)}
          {...bind("parent")}
        />
      )}
      {reads === NESTED && <Input label="Path to the list" placeholder="lines" {...bind("path")} />}
      {hasParent && <Input label="The parent's key" {...bind("parentKey")} />}
      {placeholders.map((name) => (
        <Input key={name} label={`{${name}} is the parent's`} placeholder={value("parentKey")} {...bind(`{${name}}`)} />
      ))}
      <Input label="A row's key" hint="A column's name, or a path such as `customer.id`." {...bind("expr")} />
      <Select
        label="Writes"
        options={[
          [NEW_ENTITY, "A new entity"],
          [TABLE, "A table of your application"],
          ...plain(outline.entities.map(({ key }) => key)),
        ]}
        {...bind("entity")}
      />
      {into === TABLE && <Input label="The table's name" {...bind("table")} />}
      {into !== NEW_ENTITY &&
        keyFields.map((name) =>
          fields ? (
            <Select
              key={name}
              label={`The field that holds ${holds[name]}`}
              options={plain(fields)}
              {...bind(name)}
              value={fieldFor(name)}
            />
          ) : (
            <Input key={name} label={`The column that holds ${holds[name]}`} {...bind(name)} />
          ),
        )}
      <Failure error={adding.error} />
    </Dialog>
  );
}
