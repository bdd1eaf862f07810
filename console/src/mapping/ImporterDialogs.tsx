import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Importer } from "../api/types";
import { Fields, Text } from "../forms/Fields";
import { Input } from "../forms/Inputs";
import { connectorPath, freeKey, importerPath, mappingPath, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { ClockFields } from "../stream/ClockFields";
import { Dialog } from "../ui/Layout";

export function EditImporter({ importer, onClose }: { importer: Importer; onClose: () => void }): ReactNode {
  const [{ outline }, { view, set }, path] = [usePackage(), useDraft(), importerPath(importer.connector, importer.key)];
  const isEmpty = outline.mappings.every((mapping) => mapping.importer !== importer.key);
  const isLast = view.list(path.slice(0, -1)).length === 1;
  return (
    <Dialog title={`Importer ${importer.key}`} onClose={onClose}>
      <Fields>
        <Text path={[...path, "name"]} label="Name" placeholder={importer.key} />
        <ClockFields path={path} placeholder="As the connector" />
      </Fields>
      <div className="row">
        <Link href={`/connectors/${importer.connector}/importers/${importer.key}`}>All settings</Link>
        <button
          className="end"
          disabled={!isEmpty || !view.has(path)}
          title={isEmpty ? undefined : "Move or remove its mappings first"}
          onClick={() => (set(isLast ? path.slice(0, -1) : path, undefined), onClose())}
        >
          Remove importer
        </button>
        <button className="primary" onClick={onClose}>
          Done
        </button>
      </div>
    </Dialog>
  );
}

export function NewImporter({ connector, onClose }: { connector: string; onClose: () => void }): ReactNode {
  const [{ outline }, { view, set }] = [usePackage(), useDraft()];
  const [name, setName] = useState("");
  const key = freeKey(
    name,
    outline.importers.map((it) => it.key),
  );
  const add = (): void => {
    // A connector's only importer needn't be listed or named by its mappings. With a second, both must be.
    if (!view.has([...connectorPath(connector), "imports", "importers"]))
      set(importerPath(connector, connector), { key: connector });
    for (const mapping of outline.mappings.filter((it) => it.connector === connector && view.has(mappingPath(it)))) {
      if (!view.has([...mappingPath(mapping), "importer"]))
        set([...mappingPath(mapping), "importer"], mapping.importer);
    }
    set(importerPath(connector, key), { key, name: name.trim() });
    onClose();
  };
  const footer = (
    <button className="primary" disabled={name.trim() === ""} onClick={add}>
      Add
    </button>
  );
  return (
    <Dialog title="Add importer" onClose={onClose} footer={footer}>
      <Input label="Name" value={name} onChange={setName} hint={`Commands and webhooks will know it as \`${key}\`.`} />
    </Dialog>
  );
}
