import { useMemo, useState } from "react";
import type { ReactNode } from "react";
import { PackageContext, usePackage } from "../package/context";
import { useDraft } from "../package/draft";

/** Within it, the package's outline is the draft's, as of its last state that was valid. */
export function Editing({ children }: { children: ReactNode }): ReactNode {
  const [open, { edit, findings }] = [usePackage(), useDraft()];
  const [last, setLast] = useState(findings?.parts);
  const parts = edit && (findings?.parts ?? last);
  if (parts !== last) setLast(parts);
  const drafted = useMemo(() => ({ ...open, outline: { ...open.outline, ...parts } }), [open, parts]);
  return <PackageContext value={drafted}>{children}</PackageContext>;
}
