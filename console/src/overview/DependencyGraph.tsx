import { Graph, layout } from "@dagrejs/dagre";
import { Background, Controls, Handle, MarkerType, Position, ReactFlow } from "@xyflow/react";
import type { Edge, Node, NodeProps } from "@xyflow/react";
import "@xyflow/react/dist/style.css";
import { useMemo } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Mapping, Schemas } from "../api/types";
import { mappingPath, usePackage } from "../package/context";
import type { PackageView } from "../package/document";
import { destination } from "../package/settings";
import { HealthDot } from "../ui/Badges";

const SIZE = { width: 156, height: 50 };
const [GAP, COLUMNS] = [28, 2];

type MappingNode = Node<{ mapping: Mapping; light: Schemas["Light"] }>;

const NODE_TYPES = { mapping: MappingBox };

export default function DependencyGraph({ statuses }: { statuses: Schemas["ImporterStatus"][] }): ReactNode {
  const { outline, saved } = usePackage();
  const { nodes, edges } = useMemo(() => {
    const lights = new Map(statuses.flatMap((status) => status.mappings).map((it) => [it.mapping, it.health]));
    const edges = outline.mappings.flatMap((mapping) => edgesOf(mapping, saved));
    const graph = new Graph().setGraph({ nodesep: GAP, ranksep: 54 }).setDefaultEdgeLabel(() => ({}));
    const isAlone = ({ key }: Mapping): boolean =>
      edges.every(({ source, target }) => source !== key && target !== key);
    outline.mappings.filter((it) => !isAlone(it)).forEach(({ key }) => graph.setNode(key, { ...SIZE }));
    edges.forEach(({ source, target }) => graph.setEdge(source, target));
    layout(graph);
    // In one row with the others, these would shrink the whole graph.
    const [alone, top] = [outline.mappings.filter(isAlone), edges.length > 0 ? (graph.graph().height ?? 0) + GAP : 0];
    const below = (turn: number): { x: number; y: number } => ({
      x: (turn % COLUMNS) * (SIZE.width + GAP) + SIZE.width / 2,
      y: top + Math.floor(turn / COLUMNS) * (SIZE.height + GAP) + SIZE.height / 2,
    });
    const nodes = outline.mappings.map((mapping): MappingNode => {
      const { x, y } = isAlone(mapping) ? below(alone.indexOf(mapping)) : graph.node(mapping.key);
      const data = { mapping, light: lights.get(mapping.key) ?? "green" };
      return { id: mapping.key, type: "mapping", position: { x, y }, ...SIZE, data };
    });
    return { nodes, edges };
  }, [outline, saved, statuses]);
  return (
    <div
      className="graph"
      style={{ height: Math.min(640, Math.max(160, ...nodes.map(({ position }) => position.y + 90))) }}
    >
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        fitView
        fitViewOptions={{ maxZoom: 1 }}
        minZoom={0.2}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        zoomOnScroll={false}
        preventScrolling={false}
      >
        <Background gap={16} />
        <Controls showInteractive={false} />
      </ReactFlow>
    </div>
  );
}

function edgesOf(mapping: Mapping, view: PackageView): Edge[] {
  const { key, parent, refersTo, embeddedAs } = mapping;
  const edge = (source: string, target: string, label: string): Edge => ({
    id: `${source} ${label} ${target}`,
    source,
    target,
    label,
    markerEnd: { type: MarkerType.ArrowClosed, color: "#8492a0", width: 18, height: 18 },
  });
  const isPatched = view.text([...mappingPath(mapping), "composite", "strategy"]) === "patch";
  return [
    ...refersTo.filter((other) => other !== key).map((other) => edge(other, key, "referred to by")),
    ...view.list([...mappingPath(mapping), "dependsOn"]).map((other) => edge(String(other), key, "before")),
    ...(parent && isPatched ? [edge(parent, key, "patched by")] : []),
    ...(parent && !isPatched ? [edge(key, parent, embeddedAs ? "embedded in" : "merged into")] : []),
  ];
}

function MappingBox({ data: { mapping, light } }: NodeProps<MappingNode>): ReactNode {
  return (
    <Link className="graph-node" href={`/mappings/${mapping.key}`}>
      <Handle type="target" position={Position.Top} />
      <HealthDot light={light} />
      <span>
        <strong>{mapping.key}</strong>
        <small>{destination(mapping)}</small>
      </span>
      <Handle type="source" position={Position.Bottom} />
    </Link>
  );
}
