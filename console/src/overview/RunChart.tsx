import { ChartColumn } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRecentRuns } from "../api/queries";
import type { Run } from "../api/types";
import { importerName, usePackage } from "../package/context";
import { Card } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";
import { effect, fullTime, number } from "../ui/format";

const SERIES = ["created", "updated", "deleted", "failed", "unchanged"] as const;
const SHOWN_RUNS = 16;

const total = ({ counts }: Run): number => SERIES.reduce((sum, name) => sum + counts[name], 0);

export function RunChart(): ReactNode {
  return (
    <Card title="Recent runs" description="Records per run, oldest first." actions={<Link href="/runs">All runs</Link>}>
      <Loaded query={useRecentRuns()}>
        {(runs) =>
          runs.length === 0 ? (
            <Empty icon={ChartColumn} title="No runs yet">
              Import starts the first.
            </Empty>
          ) : (
            <Bars runs={runs.slice(0, SHOWN_RUNS).reverse()} />
          )
        }
      </Loaded>
    </Card>
  );
}

function Bars({ runs }: { runs: Run[] }): ReactNode {
  const { outline } = usePackage();
  const highest = Math.max(2, ...runs.map(total));
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(highest / 2)));
  const top = Math.ceil(highest / step) * step;
  const describe = (run: Run): string =>
    `${importerName(outline, run.importer)}, ${run.startedAt ? fullTime(run.startedAt) : ""}: ${run.status}, ${effect(run)}`;
  return (
    <div className="chart">
      <div className="axis" aria-hidden>
        {[top, top / 2, 0].map((mark) => (
          <span key={mark}>{number(mark)}</span>
        ))}
      </div>
      <div className="bars">
        {runs.map((run) => (
          <Link
            key={run.run}
            href={`/runs/${run.run}`}
            className={run.status}
            title={describe(run)}
            aria-label={describe(run)}
          >
            {SERIES.filter((name) => run.counts[name] > 0).map((name) => (
              <span key={name} className={`series ${name}`} style={{ height: `${(run.counts[name] / top) * 100}%` }} />
            ))}
          </Link>
        ))}
      </div>
      <ul className="legend">
        {SERIES.map((name) => (
          <li key={name}>
            <span className={`series ${name}`} /> {name}
          </li>
        ))}
      </ul>
    </div>
  );
}
