/** The tree of daemons. */
import { useMemo, useState } from "preact/hooks";
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Node } from "../data/shapes";
import { change } from "../data/state";
import { count, plural } from "../lib/format";
import { href, type Route } from "../lib/route";
import { forest, nodeQuery, type Branch } from "../lib/tree";
import { matches } from "../lib/words";
import { Badge, Card, Empty, Heading, Meter, Search, Show, When } from "../parts/basics";
import { memoryUse, Scrapes } from "../parts/machine";
import { Offenders } from "./offenders";

/** A tree of more nodes than this starts folded. */
const OPEN_SIZE = 64;
const SIBLINGS = 100;
const FETCHED = 500;

interface Look {
  depth: number;
  small: boolean;
  /** Whether every node is here, so that those below one can be counted. */
  whole: boolean;
}

function Twig({ branch, depth, small, whole }: Look & { branch: Branch<Node> }) {
  const { node, children, size, down } = branch;
  const [open, setOpen] = useState(small || depth === 0);
  const downBelow = down - Number(node.up === false);
  return (
    <li>
      <div class={node.up ? "host" : "host stale"}>
        <a class="name" href={href(["nodes", node.name])}>
          {node.name}
        </a>
        <Badge state={node.up ? "up" : "down"} />
        {!node.up && node.last_seen !== undefined && (
          <span class="note">
            seen <When time={node.last_seen} />
          </span>
        )}
        {size > 1 && (
          <button class="quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
            {open ? "▾" : "▸"} {count(size - 1)} {whole ? "below" : "listed below"}
            {downBelow > 0 && `, ${count(downBelow)} down`}
          </button>
        )}
        <span class="row figures">
          <span>
            <span class="note">CPU</span> <Meter fill={node.cpu_busy_ratio} />
          </span>
          <span>
            <span class="note">Memory</span> <Meter fill={memoryUse(node)} />
          </span>
          <span class="jobs">
            {node.running_jobs !== undefined && plural(node.running_jobs, "job")}
          </span>
        </span>
      </div>
      {open && size > 1 && <Twigs branches={children} depth={depth + 1} {...{ small, whole }} />}
    </li>
  );
}

function Twigs({ branches, ...look }: Look & { branches: Branch<Node>[] }) {
  return (
    <ul class={look.depth ? undefined : "tree"}>
      {branches.slice(0, SIBLINGS).map((branch) => (
        <Twig key={branch.node.name} branch={branch} {...look} />
      ))}
      {branches.length > SIBLINGS && (
        <li class="note">and {count(branches.length - SIBLINGS)} more, which a search will find</li>
      )}
    </ul>
  );
}

function Tree({ nodes, search, whole }: { nodes: Node[]; search: string; whole: boolean }) {
  const branches = useMemo(
    () =>
      forest(nodes.filter((node) => matches(`${node.name} ${node.up ? "up" : "down"}`, search))),
    [nodes, search],
  );
  return branches.length ? (
    <Twigs branches={branches} depth={0} small={nodes.length <= OPEN_SIZE} whole={whole} />
  ) : (
    <Empty title="No node matches" />
  );
}

export function Nodes({ query }: Route) {
  const search = query.get("q") ?? "";
  const tree = useLoad(api.nodes({ ...nodeQuery(search), limit: FETCHED }), { keep: true });
  const scrapes = useLoad(api.scrapes());
  const down = tree.data ? tree.data.total - tree.data.up : 0;
  return (
    <>
      <Heading title="Nodes">
        <Search
          label="Search nodes, or “down”"
          value={search}
          onChange={(q) => change({ q }, true)}
        />
      </Heading>
      <Card
        title="The tree"
        note={tree.data && `${count(tree.data.up)} of ${plural(tree.data.total, "node")} up`}
        tools={down > 0 && <a href={href(["nodes"], { q: "down" })}>{count(down)} down</a>}
      >
        <Show of={tree}>
          {({ nodes, total, left_out, root_url }) => (
            <>
              <Tree nodes={nodes} search={search} whole={!search && !left_out} />
              {left_out > 0 && (
                <p class="note">{count(left_out)} more are not listed. A search will find them.</p>
              )}
              {root_url ? (
                <p class="note">
                  This node is a member. The whole tree is at its root, {root_url}.
                </p>
              ) : (
                total === 1 && (
                  <p class="note">
                    To see other nodes here, start each with{" "}
                    <code>jobmeter serve --join {location.host}</code>.
                  </p>
                )
              )}
            </>
          )}
        </Show>
      </Card>
      <Offenders since={query.get("since") ?? ""} />
      <Card title="Scrapes" note="by this daemon">
        <Show of={scrapes}>{(data) => <Scrapes rows={data.scrapes} />}</Show>
      </Card>
    </>
  );
}
