import { yaml } from "@codemirror/lang-yaml";
import { lineNumbers } from "@codemirror/view";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { ReactNode } from "react";
import { post } from "../api/client";
import type { Schemas } from "../api/types";
import { CodeEditor } from "../forms/CodeEditor";
import { usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { Dialog } from "../ui/Layout";
import { Failure, Message, Notice } from "../ui/States";
import { useSettled } from "../ui/settled";

const EXTENSIONS = [yaml(), lineNumbers()];

/** `start` is the draft's text. */
export function TextDialog({ start, onClose }: { start: string; onClose: () => void }): ReactNode {
  const [{ root, outline }, { edit, replace }] = [usePackage(), useDraft()];
  const [text, setText] = useState(start);
  const [shown] = useState(edit ?? { base: outline.newest.version });
  const [base, settled] = [shown.base, useSettled(text)];
  const isOvertaken = edit?.text != null && edit.text !== shown.text;
  const check = useQuery({
    queryKey: ["check", root, base, settled],
    queryFn: () => post<Schemas["Findings"]>(`${root}/check`, { base, text: settled }),
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  });
  const { data, mistakes = [] } = check.data ?? {};
  const footer = (
    <button
      className="primary"
      disabled={isOvertaken || text === start || check.data?.text !== text || !data}
      onClick={() => (replace(shown, text, data), onClose())}
    >
      Apply to the draft
    </button>
  );
  return (
    <Dialog wide title={outline.newest.name} onClose={onClose} footer={footer} hasEdits={text !== start}>
      <CodeEditor label="The package" size="large" value={text} onChange={setText} extensions={EXTENSIONS} />
      {isOvertaken && (
        <Notice tone="amber">
          Another tab has edited the text since you opened it. Copy your changes, and open it again.
        </Notice>
      )}
      {mistakes.length > 0 && (
        <Notice tone="red">
          {mistakes.slice(0, 5).map(({ line, message, help }, position) => (
            <p key={position}>
              <Message text={`Line ${line}: ${message}. ${help ?? ""}`} />
            </p>
          ))}
        </Notice>
      )}
      <Failure error={check.error} />
    </Dialog>
  );
}
