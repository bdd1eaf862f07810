import { ArrowRight, Cable, Pencil, Plus, Settings } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Importer, Mapping } from "../api/types";
import { SaveFailure } from "../forms/Form";
import { mappingPath, usePackage } from "../package/context";
import { edit } from "../package/document";
import { useSave } from "../package/draft";
import { describeClock, destination } from "../package/settings";
import { Card, PageHeader } from "../ui/Layout";
import { Empty } from "../ui/States";
import { EditImporter, NewImporter } from "./ImporterDialogs";
import { NewMapping } from "./NewMapping";

export default function MappingsPage(): ReactNode {
  const [{ outline, saved }, save] = [usePackage(), useSave()];
  const [dialog, setDialog] = useState<ReactNode>();
  const [dragged, setDragged] = useState<Mapping>();
  const close = (): void => setDialog(undefined);
  const move = (mapping: Mapping, importer: string): void =>
    save.mutate({
      text: edit(outline.newest, [{ path: [...mappingPath(mapping), "importer"], value: importer }]).text,
    });
  const takesDragged = ({ key, connector }: Importer): boolean =>
    dragged?.connector === connector && dragged.importer !== key;

  return (
    <>
      <PageHeader
        title="Mappings"
        description="An importer is a group of mappings that run together. Moving a mapping keeps its links and watermarks."
      />
      <SaveFailure error={save.error} onReload={save.reset} />
      {outline.importers.length === 0 && <Empty icon={Cable} title="The package imports nothing yet" />}
      {saved.pluck(["connectors"]).map((connector) => {
        const importers = outline.importers.filter((importer) => importer.connector === connector);
        return (
          <section key={connector} className="stack" aria-label={`Connector ${connector}`}>
            <div className="row">
              <h2>Connector {connector}</h2>
              <Link className="button end" href={`/connectors/${connector}`}>
                <Settings size={14} aria-hidden /> Settings
              </Link>
              <button onClick={() => setDialog(<NewImporter connector={connector} onClose={close} />)}>
                <Plus size={14} aria-hidden /> Add importer
              </button>
            </div>
            <div className="board">
              {importers.map((importer) => (
                <div
                  key={importer.key}
                  className={takesDragged(importer) ? "takes-drop" : undefined}
                  onDragOver={(event) => takesDragged(importer) && event.preventDefault()}
                  onDrop={() => dragged && move(dragged, importer.key)}
                >
                  <Card
                    title={importer.name ?? importer.key}
                    description={`Runs ${describeClock(saved, connector, importer.key) ?? "on request"}`}
                    actions={
                      <button
                        className="icon"
                        aria-label={`Edit ${importer.name ?? importer.key}`}
                        title="Rename or reschedule"
                        onClick={() => setDialog(<EditImporter importer={importer} onClose={close} />)}
                      >
                        <Pencil size={15} aria-hidden />
                      </button>
                    }
                  >
                    <ol className="tiles">
                      {outline.mappings
                        .filter((mapping) => mapping.importer === importer.key)
                        .map((mapping) => (
                          <li
                            key={mapping.key}
                            draggable
                            onDragStart={() => setDragged(mapping)}
                            onDragEnd={() => setDragged(undefined)}
                          >
                            <Tile
                              mapping={mapping}
                              others={importers.filter((other) => other !== importer)}
                              onMove={(to) => move(mapping, to)}
                            />
                          </li>
                        ))}
                    </ol>
                    <button
                      className="quiet add-tile"
                      onClick={() => setDialog(<NewMapping importer={importer} onClose={close} />)}
                    >
                      <Plus size={14} aria-hidden /> Add mapping
                    </button>
                  </Card>
                </div>
              ))}
            </div>
          </section>
        );
      })}
      {dialog}
    </>
  );
}

function Tile({
  mapping,
  others,
  onMove,
}: {
  mapping: Mapping;
  others: Importer[];
  onMove: (to: string) => void;
}): ReactNode {
  return (
    <>
      <div>
        <Link href={`/mappings/${mapping.key}`} draggable={false}>
          {mapping.key}
        </Link>
        <div className="row muted">
          {mapping.stream} <ArrowRight size={12} aria-label="into" /> {destination(mapping)}
        </div>
      </div>
      {others.length > 0 && (
        <select aria-label={`Move ${mapping.key} to`} value="" onChange={(event) => onMove(event.target.value)}>
          <option value="">Move to…</option>
          {others.map(({ key, name }) => (
            <option key={key} value={key}>
              {name ?? key}
            </option>
          ))}
        </select>
      )}
    </>
  );
}
