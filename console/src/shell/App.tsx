import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { PackageOpen } from "lucide-react";
import { useMemo, useState } from "react";
import type { ReactNode } from "react";
import { Redirect, Route, Switch } from "wouter";
import { get, ofConnection, post } from "../api/client";
import { useToken } from "../api/token";
import type { Outline } from "../api/types";
import { Adder } from "../forms/Adder";
import { PackageContext } from "../package/context";
import { PackageView } from "../package/document";
import { DraftContext, useDraftOf } from "../package/draft";
import { Empty, Failure, Loaded } from "../ui/States";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

export function App(): ReactNode {
  return useToken() === null ? <SignIn /> : <Packages />;
}

function Packages(): ReactNode {
  const query = useQuery({ queryKey: ["packages"], queryFn: () => get<string[]>("packages") });
  const packages = query.data ?? [];
  if (packages.length === 0) {
    return (
      <main className="alone">
        <Loaded query={query}>{() => <FirstPackage />}</Loaded>
      </main>
    );
  }
  return (
    <Switch>
      {packages.map((key) => (
        <Route key={key} path={`/${key}`} nest>
          <Package key={key} root={`packages/${key}`} packages={packages} />
        </Route>
      ))}
      <Redirect to={`/${packages[0]}`} replace />
    </Switch>
  );
}

function FirstPackage(): ReactNode {
  const queries = useQueryClient();
  const create = useMutation({
    mutationFn: (key: string) => post<string[]>("packages", { key }),
    onSuccess: (all) => queries.setQueryData(["packages"], all),
  });
  return (
    <div className="card">
      <Empty icon={PackageOpen} title="No package yet">
        A package holds the systems that one application imports from.
      </Empty>
      <Adder noun="package" taken={[]} onAdd={create.mutate} />
      <Failure error={create.error} />
    </div>
  );
}

function Package({ root, packages }: { root: string; packages: string[] }): ReactNode {
  const query = useQuery({
    queryKey: ["package", root],
    queryFn: () => get<Outline>(root),
    refetchOnWindowFocus: true,
  });
  if (query.data) return <OpenPackage root={root} outline={query.data} packages={packages} />;
  return (
    <main className="alone">
      <Loaded query={query}>{() => null}</Loaded>
    </main>
  );
}

function OpenPackage({ root, outline, packages }: { root: string; outline: Outline; packages: string[] }): ReactNode {
  const [connection, setConnection] = useState<string>();
  const open = useMemo(
    () => ({
      root,
      api: ofConnection(root, connection),
      outline,
      saved: new PackageView(outline.newest.data),
      connection,
      setConnection,
    }),
    [root, connection, outline],
  );
  return (
    <PackageContext value={open}>
      <DraftContext value={useDraftOf(root, outline.newest)}>
        <Shell packages={packages} />
      </DraftContext>
    </PackageContext>
  );
}
