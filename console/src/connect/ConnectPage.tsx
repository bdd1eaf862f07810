import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { ReactNode } from "react";
import { get } from "../api/client";
import { LIVE } from "../api/queries";
import type { Connection, Connector, Page } from "../api/types";
import { ConnectForm } from "../connections/ConnectForm";
import { usePackage } from "../package/context";
import { Card, PageHeader } from "../ui/Layout";
import { Loaded, Loading } from "../ui/States";
import { NewConnector } from "./NewConnector";
import type { AddedConnector } from "./NewConnector";
import { Offers } from "./Offers";

/** Adds a connector, connects its account, and offers its streams. With `connector`, that one exists already. */
export default function ConnectPage({ connector }: { connector?: string }): ReactNode {
  const [{ outline }, [added, setAdded]] = [
    usePackage(),
    useState<AddedConnector | undefined>(connector ? { key: connector } : undefined),
  ];
  const own = outline.connectors.find(({ key }) => key === added?.key);
  return (
    <div className="stack narrow">
      <PageHeader
        title={added ? `Import from ${added.key}` : "Connect a system"}
        description="Nothing is imported until you have seen a preview and saved."
      />
      {!added ? (
        <NewConnector onAdded={setAdded} />
      ) : !own ? (
        <Loading />
      ) : own.isConnectable ? (
        <Connected connector={own} added={added} />
      ) : (
        <Offers added={added} />
      )}
    </div>
  );
}

function Connected({ connector, added }: { connector: Connector; added: AddedConnector }): ReactNode {
  const [{ root }, [isEntering, setEntering]] = [usePackage(), useState<boolean>()];
  const query = useQuery({
    queryKey: [LIVE, root, "first connections", connector.key],
    queryFn: () => get<Page<Connection>>(`${root}/connections`, { connector: connector.key }),
  });
  return (
    <Loaded query={query}>
      {({ data }) => {
        const working = data.find(({ state }) => state === "connected");
        if (!(isEntering ?? !working)) return <Offers added={added} onReconnect={() => setEntering(true)} />;
        return (
          <Card
            title={connector.hasLogin ? "Log in" : "Credentials"}
            description={added.advice ?? "They are stored encrypted, and go only to this system."}
          >
            <div className="padded">
              <ConnectForm connector={connector} existing={working} onConnected={() => setEntering(false)} />
            </div>
          </Card>
        );
      }}
    </Loaded>
  );
}
