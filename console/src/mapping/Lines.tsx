import { useEffect, useRef, useState } from "react";
import type { ReactNode } from "react";

export interface Joint {
  source: string;
  target: string;
  isActive: boolean;
}

interface Curve {
  shape: string;
  isActive: boolean;
}

/** Draws the joints between the elements beside it that have `data-source` and `data-target`. */
export function Lines({ joints }: { joints: Joint[] }): ReactNode {
  const canvas = useRef<SVGSVGElement>(null);
  const [curves, setCurves] = useState<Curve[]>([]);
  useEffect(() => {
    const [svg, board] = [canvas.current, canvas.current?.parentElement];
    if (!svg || !board) return;
    const measure = (): void => {
      const { top, width } = svg.getBoundingClientRect();
      const middle = (side: string, name: string): number | undefined => {
        const end = board.querySelector(`[data-${side}="${CSS.escape(name)}"]`);
        const [box, list] = [end?.getBoundingClientRect(), end?.closest(".ends")?.getBoundingClientRect()];
        return box && list && Math.min(Math.max(box.top + box.height / 2, list.top), list.bottom) - top;
      };
      const curve = ({ source, target, isActive }: Joint): Curve[] => {
        const [from, to] = [middle("source", source), middle("target", target)];
        if (from === undefined || to === undefined) return [];
        return [{ shape: `M0 ${from} C${width / 2} ${from} ${width / 2} ${to} ${width} ${to}`, isActive }];
      };
      setCurves(joints.flatMap(curve));
    };
    const observer = new ResizeObserver(measure);
    board.querySelectorAll(".ends").forEach((list) => observer.observe(list));
    board.addEventListener("scroll", measure, true);
    return () => (observer.disconnect(), board.removeEventListener("scroll", measure, true));
  }, [joints]);
  return (
    <svg ref={canvas} className="lines" aria-hidden>
      {curves.map(({ shape, isActive }, position) => (
        <path key={position} d={shape} className={isActive ? "active" : undefined} />
      ))}
    </svg>
  );
}
