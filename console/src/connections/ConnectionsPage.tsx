import { useMutation, useQueryClient } from "@tanstack/react-query";
import { Plug, Plus } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { post, send } from "../api/client";
import { LIVE, usePaged } from "../api/queries";
import type { Connection, Connector, Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { Badge, HEALTH, HealthDot, Spinner } from "../ui/Badges";
import { Dialog, PageHeader } from "../ui/Layout";
import { PagedTable } from "../ui/Paging";
import { Empty, Failure, Message, Notices } from "../ui/States";
import { Time } from "../ui/Values";
import { capitalised, number } from "../ui/format";
import { useSettled } from "../ui/settled";
import { ConnectForm, connectionPath } from "./ConnectForm";

const STATES = {
  connected: "Connected",
  waitingForLogin: "Waiting for login",
  needsReconnecting: "Needs reconnecting",
  disconnected: "Disconnected",
};

type Entering = { connector: Connector; existing?: Connection };

export function ConnectionsPage(): ReactNode {
  const { outline, connection } = usePackage();
  const [[typed, setTyped], [health, setHealth], [entering, setEntering]] = [
    useState(connection ?? ""),
    useState(""),
    useState<Entering>(),
  ];
  const search = useSettled(typed.trim());
  const adders = outline.connectors
    .filter((it) => it.isConnectable)
    .map((connector) => (
      <button key={connector.key} onClick={() => setEntering({ connector })}>
        <Plus size={14} aria-hidden /> Connect {connector.key}
      </button>
    ));
  const close = (): void => setEntering(undefined);
  return (
    <>
      <PageHeader
        title="Connections"
        description="The accounts that are read. Their credentials are encrypted, and never shown."
        actions={adders}
      />
      <div className="card">
        <div className="toolbar">
          <input
            type="search"
            aria-label="Find a connection"
            placeholder="Find by key"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
          <select aria-label="Health" value={health} onChange={(event) => setHealth(event.target.value)}>
            <option value="">Any health</option>
            {Object.entries(HEALTH).map(([light, name]) => (
              <option key={light} value={light}>
                {name}
              </option>
            ))}
            <option value="all">Also disconnected</option>
          </select>
        </div>
        <List key={search + health} search={search} health={health} onReconnect={setEntering} />
      </div>
      {entering && (
        <Dialog title={`Connect ${entering.existing?.key ?? entering.connector.key}`} onClose={close}>
          <ConnectForm {...entering} onConnected={close} />
        </Dialog>
      )}
    </>
  );
}

function List({
  search,
  health,
  onReconnect,
}: {
  search: string;
  health: string;
  onReconnect: (entering: Entering) => void;
}): ReactNode {
  const paged = usePaged<Connection>("connections", {
    search,
    ...(health === "all" ? { all: "true" } : { health: health || undefined }),
  });
  return (
    <PagedTable
      stacks
      label="Connections"
      head={["Connection", "State", "# Records", "# Open", "Last success", "_ Actions"]}
      paged={paged}
      empty={<Empty icon={Plug} title="No connections" />}
    >
      {(connection) => (
        <Row key={`${connection.connector} ${connection.key}`} connection={connection} onReconnect={onReconnect} />
      )}
    </PagedTable>
  );
}

function Row({
  connection,
  onReconnect,
}: {
  connection: Connection;
  onReconnect: (entering: Entering) => void;
}): ReactNode {
  const [{ root, outline, setConnection }, queries, [isRemoving, setRemoving]] = [
    usePackage(),
    useQueryClient(),
    useState(false),
  ];
  const { key, state } = connection;
  const [connector, name, path] = [
    outline.connectors.find((it) => it.key === connection.connector),
    key ?? connection.connector,
    `${root}/${connectionPath(connection.connector, key)}`,
  ];
  const test = useMutation({ mutationFn: () => post<Schemas["Tested"]>(`${path}/test`) });
  const remove = useMutation({
    mutationFn: () => send<Schemas["Disconnected"]>("DELETE", path),
    onSuccess: ({ notices }) => notices.length === 0 && close(),
  });
  const close = (): void => (setRemoving(false), void queries.invalidateQueries({ queryKey: [LIVE] }));
  const why = test.error?.message ?? (connection.health !== "green" && connection.reasons[0]);
  return (
    <tr className="top">
      <td>
        <span className="row">
          {state !== "disconnected" && <HealthDot light={connection.health} />}
          <Link href="/" onClick={() => setConnection(key ?? undefined)}>
            {name}
          </Link>
          {key && <span className="muted">{connection.connector}</span>}
        </span>
      </td>
      <td className="wraps">
        {connection.running && <Spinner />} {STATES[state]}{" "}
        {test.data && (
          <Badge tone={test.data.tested ? "green" : "plain"}>
            {test.data.tested ? "The source answers" : "Nothing to test with"}
          </Badge>
        )}
        {why && (
          <div className={test.error ? "red" : "muted"}>
            <Message text={capitalised(why)} />
          </div>
        )}
      </td>
      <td className="count">{number(connection.records)}</td>
      <td className="count">{number(connection.openItems)}</td>
      <td>
        <Time instant={connection.lastSuccess} />
      </td>
      <td className="count">
        <button disabled={test.isPending || state !== "connected"} onClick={() => test.mutate()}>
          Test
        </button>{" "}
        <button onClick={() => connector && (test.reset(), onReconnect({ connector, existing: connection }))}>
          Reconnect
        </button>{" "}
        <button disabled={state === "disconnected"} onClick={() => setRemoving(true)}>
          Remove
        </button>
        {isRemoving && (
          <Dialog
            title={`Remove ${name}?`}
            onClose={close}
            footer={
              <button className="danger" disabled={!remove.isIdle && !remove.isError} onClick={() => remove.mutate()}>
                Erase its credentials
              </button>
            }
          >
            <p>Its runs stop. Its records and history stay, and are used again if you connect it again.</p>
            <Notices texts={remove.data?.notices ?? []} />
            <Failure error={remove.error} />
          </Dialog>
        )}
      </td>
    </tr>
  );
}
