import { ArrowRight, Cable, Pencil, Plug, Plus, Search, Settings } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Importer, Mapping } from "../api/types";
import { mappingPath, streamsOf, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { describeClock, destination } from "../package/settings";
import { Card, PageHeader } from "../ui/Layout";
import { Empty } from "../ui/States";
import { EditImporter, NewImporter } from "./ImporterDialogs";
import { NewMapping } from "./NewMapping";

export default function MappingsPage(): ReactNode {
  const [{ outline }, { view, set }] = [usePackage(), useDraft()];
  const [dialog, setDialog] = useState<ReactNode>();
  const [dragged, setDragged] = useState<Mapping>();
  const close = (): void => setDialog(undefined);
  const move = (mapping: Mapping, importer: string): void => void set([...mappingPath(mapping), "importer"], importer);
  const takesDragged = ({ key, connector }: Importer): boolean =>
    dragged?.connector === connector && dragged.importer !== key;

  return (
    <>
      <PageHeader
        title="Mappings"
        description="An importer is a group of mappings that run together. Moving a mapping keeps its links and watermarks."
        actions={
          <Link className="button" href="/connect">
            <Plug size={14} aria-hidden /> Connect a system
          </Link>
        }
      />
      {outline.importers.length === 0 && <Empty icon={Cable} title="The package imports nothing yet" />}
      {view.pluck(["connectors"]).map((connector) => {
        const importers = outline.importers.filter((importer) => importer.connector === connector);
        return (
          <section key={connector} className="stack" aria-label={`Connector ${connector}`}>
            <div className="row">
              <h2>Connector {connector}</h2>
              <Link className="button end" href={`/connectors/${connector}`}>
                <Settings size={14} aria-hidden /> Settings
              </Link>
              <Link className="button" href={`/connect/${connector}`}>
                <Search size={14} aria-hidden /> Find streams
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
                    description={`Runs ${describeClock(view, connector, importer.key) ?? "on request"}`}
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
                        .filter((mapping) => mapping.importer === importer.key && view.has(mappingPath(mapping)))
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
                      onClick={() => setDialog(<NewMapping importer={importer.key} onClose={close} />)}
                    >
                      <Plus size={14} aria-hidden /> Add mapping
                    </button>
                  </Card>
                </div>
              ))}
            </div>
            {importers[0] && (
              <Unmapped
                connector={connector}
                onMap={(stream) =>
                  setDialog(
                    <NewMapping
                      importer={importers[0]?.key ?? ""}
                      preset={{ name: stream, reads: stream }}
                      onClose={close}
                    />,
                  )
                }
              />
            )}
          </section>
        );
      })}
      {dialog}
    </>
  );
}

/** The streams that no mapping reads. */
function Unmapped({ connector, onMap }: { connector: string; onMap: (stream: string) => void }): ReactNode {
  const read = usePackage().outline.mappings.flatMap((it) =>
    it.connector === connector ? [...it.streams, it.action] : [],
  );
  const unread = streamsOf(useDraft().view, connector).filter((stream) => !read.includes(stream));
  return (
    unread.length > 0 && (
      <p className="row muted">
        Not mapped:
        {unread.map((stream) => (
          <button key={stream} className="quiet" aria-label={`Map ${stream}`} onClick={() => onMap(stream)}>
            {stream}
          </button>
        ))}
      </p>
    )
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
        <details className="menu">
          <summary aria-label={`Move ${mapping.key} to`}>Move to…</summary>
          {others.map(({ key, name }) => (
            <button key={key} className="quiet" onClick={() => onMove(key)}>
              {name ?? key}
            </button>
          ))}
        </details>
      )}
    </>
  );
}
