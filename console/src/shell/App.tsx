import { useQuery } from "@tanstack/react-query";
import { PackageOpen } from "lucide-react";
import { useCallback, useEffect, useMemo, useState } from "react";
import type { ReactNode } from "react";
import { Redirect, Route, Switch } from "wouter";
import { get } from "../api/client";
import { useToken } from "../api/token";
import type { Outline } from "../api/types";
import { PackageContext } from "../package/context";
import type { OpenPackage } from "../package/context";
import { edit } from "../package/document";
import { Empty, Loaded } from "../ui/States";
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
        <Loaded query={query}>
          {() => (
            <Empty icon={PackageOpen} title="No package yet">
              Save one with <code>inlet push</code>, and load this page again.
            </Empty>
          )}
        </Loaded>
      </main>
    );
  }
  return (
    <Switch>
      {packages.map((key) => (
        <Route key={key} path={`/${key}`} nest>
          <Package key={key} api={`packages/${key}`} packages={packages} />
        </Route>
      ))}
      <Redirect to={`/${packages[0]}`} replace />
    </Switch>
  );
}

function Package({ api, packages }: { api: string; packages: string[] }): ReactNode {
  // It is never loaded again unasked: a save must be refused if it would overwrite what its author hasn't seen.
  const query = useQuery({ queryKey: ["package", api], queryFn: () => get<Outline>(api), refetchOnReconnect: false });
  const outline = query.data;
  const [changes, setChanges] = useState<OpenPackage["changes"]>({});
  const updateChanges = useCallback<OpenPackage["updateChanges"]>(
    (form, update) => setChanges((all) => ({ ...all, [form]: update(all[form] ?? []) })),
    [],
  );
  const saved = useMemo(() => outline && edit(outline.newest, []).view, [outline]);

  const hasUnsaved = Object.values(changes).some((own) => own?.length);
  useEffect(() => {
    if (!hasUnsaved) return;
    const warn = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [hasUnsaved]);

  if (!outline || !saved) {
    return (
      <main className="alone">
        <Loaded query={query}>{() => null}</Loaded>
      </main>
    );
  }
  return (
    <PackageContext value={{ api, outline, saved, changes, updateChanges }}>
      <Shell packages={packages} />
    </PackageContext>
  );
}
