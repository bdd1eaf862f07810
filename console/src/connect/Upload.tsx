import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { get, put } from "../api/client";
import { LIVE } from "../api/queries";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { Failure } from "../ui/States";
import { Time } from "../ui/Values";

export const FILE_ENDINGS = ".xlsx,.xlsm,.xls,.ods,.csv,.tsv,.json,.jsonl,.ndjson,.xml,.gz";

export const upload = (api: string, connector: string, file: File): Promise<unknown> =>
  put(`${api}/connectors/${connector}/file?name=${encodeURIComponent(file.name)}`, file);

/** The file that a connector reads, and a way to replace it. */
export function Upload({ connector, onUploaded }: { connector: string; onUploaded: () => void }): ReactNode {
  const [{ api }, queries] = [usePackage(), useQueryClient()];
  const current = useQuery({
    queryKey: [LIVE, api, "file", connector],
    queryFn: () => get<Schemas["UploadedFile"] | null>(`${api}/connectors/${connector}/file`),
  });
  const replace = useMutation({
    mutationFn: (file: File) => upload(api, connector, file),
    onSuccess: () => (onUploaded(), queries.invalidateQueries({ queryKey: [LIVE] })),
  });
  return (
    <>
      <div className="toolbar">
        {current.data && (
          <span>
            {current.data.name}{" "}
            <span className="muted">
              uploaded <Time instant={current.data.uploadedAt} />
            </span>
          </span>
        )}
        <label className="button end">
          {replace.isPending ? "Uploading…" : "Upload a new file"}
          <input
            className="unseen"
            type="file"
            accept={FILE_ENDINGS}
            value=""
            onChange={({ target: { files } }) => files?.[0] && replace.mutate(files[0])}
          />
        </label>
      </div>
      <Failure error={replace.error ?? current.error} />
    </>
  );
}
