import { yaml } from "@codemirror/lang-yaml";
import { lineNumbers } from "@codemirror/view";
import { useState } from "react";
import type { ReactNode } from "react";
import { CodeEditor } from "../forms/CodeEditor";
import { Findings, useMistakes } from "../forms/Form";
import { usePackage } from "../package/context";
import { useSave } from "../package/draft";
import { Dialog } from "../ui/Layout";
import { Failure } from "../ui/States";

const EXTENSIONS = [yaml(), lineNumbers()];

export function TextDialog({ onClose }: { onClose: () => void }): ReactNode {
  const [{ newest }, save] = [usePackage().outline, useSave()];
  const [opened] = useState(newest);
  const [text, setText] = useState(newest.text);
  const mistakes = useMistakes(text);
  // Unlike a form's changes, a whole text can't be laid over a newer version.
  const isOutdated = opened.version !== newest.version && save.isIdle;
  return (
    <Dialog
      wide
      title={newest.name}
      onClose={onClose}
      footer={
        <button
          className="primary"
          disabled={text === newest.text || save.isPending || isOutdated}
          onClick={() => save.mutate({ text, onSaved: onClose })}
        >
          Save
        </button>
      }
    >
      <CodeEditor label="The package" size="large" value={text} onChange={setText} extensions={EXTENSIONS} />
      <Findings mistakes={mistakes} save={save} text={text} />
      <Failure
        error={isOutdated ? "This text is of an older version. Copy your edits, and open the editor again." : null}
      />
    </Dialog>
  );
}
