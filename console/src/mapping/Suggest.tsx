import { useMutation } from "@tanstack/react-query";
import { Lightbulb, Sparkles } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { post } from "../api/client";
import type { Schemas } from "../api/types";
import { mappingPath, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { rulePath } from "../package/rules";
import { Badge } from "../ui/Badges";
import { Dialog, Table } from "../ui/Layout";
import { Failure, Loading, Message, Notices } from "../ui/States";
import { capitalised, plural } from "../ui/format";
import type { TabProps } from "./MappingPage";

export function Suggest({ mapping }: TabProps): ReactNode {
  const [{ api }, { edit, set }] = [usePackage(), useDraft()];
  const [declined, setDeclined] = useState<string[]>([]);
  const suggest = useMutation({
    mutationFn: (ai: boolean) =>
      post<Schemas["Suggestions"]>(`${api}/mappings/${mapping.key}/suggestions`, { edit, ai }),
    onMutate: () => setDeclined([]),
  });
  const { proposals = [], unmatched = [], notices = [] } = suggest.data ?? {};
  const accepted = proposals.filter(({ target }) => !declined.includes(target));
  const toggle = (target: string): void =>
    setDeclined(declined.includes(target) ? declined.filter((other) => other !== target) : [...declined, target]);
  const accept = (): void => {
    for (const { target, expr, map, format, ref } of accepted) {
      set(rulePath(mappingPath(mapping), target), {
        target,
        expr,
        map,
        format: format ?? undefined,
        ref: ref ?? undefined,
      });
    }
    suggest.reset();
  };
  const footer = (
    <button className="primary" disabled={accepted.length === 0} onClick={accept}>
      Map {plural(accepted.length, "field")}
    </button>
  );
  return (
    <>
      <button onClick={() => suggest.mutate(false)}>
        <Lightbulb size={14} aria-hidden /> Suggest
      </button>
      <button
        title="The model sees field names and short lists of repeating values, never records"
        onClick={() => suggest.mutate(true)}
      >
        <Sparkles size={14} aria-hidden /> Suggest with AI
      </button>
      {!suggest.isIdle && (
        <Dialog wide title="Suggested fields" onClose={suggest.reset} footer={footer}>
          {suggest.isPending && <Loading />}
          <Failure error={suggest.error} />
          {proposals.length > 0 && (
            <Table label="Suggestions" head={["Field", "From", "Confidence", "Why"]}>
              {proposals.map(({ target, expr, confidence, reason, by }) => (
                <tr key={target}>
                  <td>
                    <label className="switch">
                      <input type="checkbox" checked={!declined.includes(target)} onChange={() => toggle(target)} />{" "}
                      {target}
                    </label>
                  </td>
                  <td className="mono wraps">{expr}</td>
                  <td>
                    <meter max={100} value={confidence} aria-label="Confidence" /> {confidence}
                  </td>
                  <td className="wraps">
                    {by === "model" && <Badge tone="info">AI</Badge>} <Message text={capitalised(reason)} />
                  </td>
                </tr>
              ))}
            </Table>
          )}
          {unmatched.length > 0 && <p className="muted">Nothing was found for {unmatched.join(", ")}.</p>}
          <Notices texts={notices} />
        </Dialog>
      )}
    </>
  );
}
