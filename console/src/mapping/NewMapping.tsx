import { useState } from "react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import type { Importer } from "../api/types";
import { SaveFailure } from "../forms/Form";
import { connectorPath, mappingPath, streamsOf, usePackage } from "../package/context";
import { edit } from "../package/document";
import type { Change } from "../package/document";
import { useSave } from "../package/draft";
import { Dialog } from "../ui/Layout";
import { freeKey } from "./ImporterDialogs";

const NEW = "";
const KEY_FIELD = "sourceId";

/** Makes the least that is a valid mapping. Its page does the rest. */
export function NewMapping({ importer, onClose }: { importer: Importer; onClose: () => void }): ReactNode {
  const [{ outline, saved }, save, [, navigate]] = [usePackage(), useSave(), useLocation()];
  const { connector } = importer;
  const streams = streamsOf(saved, connector);
  const isGraphQl = saved.text([...connectorPath(connector), "api"]) === "graphql";
  const [values, setValues] = useState({
    name: "",
    stream: streams[0] ?? NEW,
    path: "",
    entity: NEW,
    field: "",
    expr: "id",
  });
  const bind = (name: keyof typeof values): object => ({
    value: values[name],
    onChange: (event: { target: { value: string } }) => setValues({ ...values, [name]: event.target.value }),
  });
  const key = freeKey(values.name, outline.mappings);
  const fields = outline.entities.find((entity) => entity.key === values.entity)?.fields.map(({ name }) => name);

  const add = (): void => {
    const stream =
      values.stream ||
      freeKey(
        key,
        streams.map((key) => ({ key })),
      );
    const entity = values.entity || freeKey(key, outline.entities).replaceAll("-", "_");
    const field = fields?.find((name) => name === values.field) ?? fields?.[0] ?? KEY_FIELD;
    const mapping = { key, importer: importer.key, stream, entity, match: [{ field, expr: values.expr }] };
    const changes: Change[] = [{ path: mappingPath({ connector, key }), value: mapping }];
    if (values.entity === NEW) {
      changes.push({ path: ["entities", { key: entity }], value: { key: entity, fields: { [field]: "text" } } });
    }
    if (values.stream === NEW) {
      const request = isGraphQl
        ? { query: `{\n  ${values.path} {\n    id\n  }\n}\n`, records: `data.${values.path}` }
        : { path: values.path };
      changes.push({
        path: [...connectorPath(connector), "actions", { key: stream }],
        value: { key: stream, ...request },
      });
    }
    const tab = values.stream !== NEW ? "fields" : isGraphQl ? "graphql" : "response";
    save.mutate({ text: edit(outline.newest, changes).text, onSaved: () => navigate(`/mappings/${key}/${tab}`) });
  };

  const footer = (
    <button className="primary" disabled={values.name.trim() === "" || save.isPending} onClick={add}>
      Add
    </button>
  );
  return (
    <Dialog title="Add mapping" onClose={onClose} footer={footer}>
      <label className="field">
        <span>Name</span>
        <input {...bind("name")} />
      </label>
      <Select label="Reads" options={streams} other="A new endpoint" {...bind("stream")} />
      {values.stream === NEW && (
        <label className="field">
          <span>{isGraphQl ? "The query's field" : "Path"}</span>
          <input placeholder={isGraphQl ? "invoices" : "/invoices"} {...bind("path")} />
        </label>
      )}
      <Select
        label="Writes"
        options={outline.entities.map(({ key }) => key)}
        other="A new entity"
        {...bind("entity")}
      />
      <label className="field">
        <span>A row's key</span>
        <input {...bind("expr")} />
      </label>
      {fields && <Select label="The field that holds the key" options={fields} {...bind("field")} />}
      <SaveFailure error={save.error} onReload={save.reset} />
    </Dialog>
  );
}

function Select({ label, options, other, ...bound }: { label: string; options: string[]; other?: string }): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      <select {...bound}>
        {other && <option value={NEW}>{other}</option>}
        {options.map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    </label>
  );
}
