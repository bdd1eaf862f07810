import { useMutation } from "@tanstack/react-query";
import { Lightbulb, Sparkles } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { post } from "../api/client";
import type { Schemas } from "../api/types";
import { withToggled } from "../forms/toggle";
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
  const [toggled, setToggled] = useState<string[]>([]);
  const [withheld, setWithheld] = useState<string[]>([]);
  const suggest = useMutation({
    // `askFirst` sends nothing to the model, and shows what it would be told.
    mutationFn: ({ ai = false }: { ai?: boolean; askFirst?: boolean }) =>
      post<Schemas["Suggestions"]>(`${api}/mappings/${mapping.key}/suggestions`, { edit, ai, withheld }),
    onMutate: () => setToggled([]),
  });
  const isAsking = suggest.variables?.askFirst && suggest.isSuccess;
  const { proposals = [], unmatched = [], notices = [] } = (!isAsking && suggest.data) || {};
  const accepted = proposals.filter(({ target, hasMisfits }) => hasMisfits === toggled.includes(target));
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
  const footer = isAsking ? (
    <button className="primary" onClick={() => suggest.mutate({ ai: true })}>
      Send to the model
    </button>
  ) : (
    <button className="primary" disabled={accepted.length === 0} onClick={accept}>
      Map {plural(accepted.length, "field")}
    </button>
  );
  return (
    <>
      <button onClick={() => suggest.mutate({})}>
        <Lightbulb size={14} aria-hidden /> Suggest
      </button>
      <button onClick={() => suggest.mutate({ askFirst: true })}>
        <Sparkles size={14} aria-hidden /> Suggest with AI
      </button>
      {!suggest.isIdle && (
        <Dialog wide title="Suggested fields" onClose={suggest.reset} footer={footer}>
          {suggest.isPending && <Loading />}
          <Failure error={suggest.error ?? suggest.data?.failure} />
          {isAsking && (
            <>
              <p>The model is told the names and types of the unmapped fields, and what is ticked here.</p>
              <Table label="What the model is told" head={["Source field", "Type", "Values"]}>
                {suggest.data.shown.map(({ path, type, values }) => (
                  <tr key={path}>
                    <td>
                      <label className="row mono">
                        <input
                          type="checkbox"
                          checked={!withheld.includes(path)}
                          onChange={() => setWithheld(withToggled(withheld, path))}
                        />{" "}
                        {path}
                      </label>
                    </td>
                    <td>{type}</td>
                    <td className="wraps">{values?.join(", ") ?? <span className="nothing">none</span>}</td>
                  </tr>
                ))}
              </Table>
            </>
          )}
          {proposals.length > 0 && (
            <Table stacks label="Suggestions" head={["Field", "From", "Confidence", "Why"]}>
              {proposals.map(({ target, expr, map, format, ref, confidence, reason, by }) => (
                <tr key={target}>
                  <td>
                    <label className="switch">
                      <input
                        type="checkbox"
                        checked={accepted.some((it) => it.target === target)}
                        onChange={() => setToggled(withToggled(toggled, target))}
                      />{" "}
                      {target}
                    </label>
                  </td>
                  <td className="wraps">
                    <span className="mono">{expr}</span>
                    {format && <div className="muted">in the format {format}</div>}
                    {ref && <div className="muted">as a key of {ref}</div>}
                    {map?.map(({ from, to }) => (
                      <div key={from} className="muted">
                        {from} becomes {to}
                      </div>
                    ))}
                  </td>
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
