import { useState } from "react";
import type { ReactNode } from "react";
import type { Importer } from "../api/types";
import { Fields, Text } from "../forms/Fields";
import { FormDialog, SaveFailure } from "../forms/Form";
import { importerPath, mappingPath, usePackage } from "../package/context";
import { edit } from "../package/document";
import type { Change } from "../package/document";
import { useSave } from "../package/draft";
import { ClockFields } from "../stream/ClockFields";
import { Dialog } from "../ui/Layout";

export function EditImporter({ importer, onClose }: { importer: Importer; onClose: () => void }): ReactNode {
  const path = importerPath(importer.connector, importer.key);
  return (
    <FormDialog title={`Importer ${importer.key}`} onClose={onClose}>
      <Fields>
        <Text path={[...path, "name"]} label="Name" placeholder={importer.key} />
        <ClockFields path={path} placeholder="As the connector" />
      </Fields>
    </FormDialog>
  );
}

export function NewImporter({ connector, onClose }: { connector: string; onClose: () => void }): ReactNode {
  const [{ outline }, save] = [usePackage(), useSave()];
  const [name, setName] = useState("");
  const key = freeKey(name, outline.importers);
  const add = (): void => {
    // A connector's only importer needn't be listed or named by its mappings. With a second, both must be.
    const changes: Change[] = [
      ...outline.importers
        .filter((it) => it.connector === connector)
        .map((it) => ({ path: [...importerPath(connector, it.key), "key"], value: it.key })),
      ...outline.mappings
        .filter((it) => it.connector === connector)
        .map((it) => ({ path: [...mappingPath(it), "importer"], value: it.importer })),
      { path: importerPath(connector, key), value: { key, name: name.trim() } },
    ];
    save.mutate({ text: edit(outline.newest, changes).text, onSaved: onClose });
  };
  const footer = (
    <button className="primary" disabled={name.trim() === "" || save.isPending} onClick={add}>
      Add
    </button>
  );
  return (
    <Dialog title="Add importer" onClose={onClose} footer={footer}>
      <label className="field">
        <span>Name</span>
        <input value={name} onChange={(event) => setName(event.target.value)} />
      </label>
      <p className="muted">
        Commands and webhooks will know it as <code>{key}</code>.
      </p>
      <SaveFailure error={save.error} onReload={save.reset} />
    </Dialog>
  );
}

/** A key that is made from `name` and isn't taken. */
export function freeKey(name: string, taken: { key: string }[]): string {
  const words = name.normalize("NFKD").replace(/\p{M}/gu, "").match(/\w+/g) ?? ["new"];
  const stem = words.join("-").toLowerCase().slice(0, 60);
  let key = stem;
  for (let number = 2; taken.some((other) => other.key.toLowerCase() === key); number++) key = `${stem}-${number}`;
  return key;
}
