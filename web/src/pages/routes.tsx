/** The API, from the daemon's own OpenAPI description. */
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Operation } from "../data/shapes";
import { change } from "../data/state";
import type { Route } from "../lib/route";
import { groupBy } from "../lib/series";
import { matches } from "../lib/words";
import { Card, Empty, Heading, RawLink, Search, Show } from "../parts/basics";
import { Table } from "../parts/table";

const TONES: Record<string, string> = { GET: "info", POST: "good", PUT: "warn", DELETE: "bad" };
const [NATIVE, PROMETHEUS, STAND_INS] = [
  "jobmeter",
  "Metrics, pushes and health",
  "In place of other tools",
];

function groupOf({ path }: Operation): string {
  if (path === "/" || (path.startsWith("/api/v1/") && !path.startsWith("/api/v1/metrics")))
    return NATIVE;
  return /^\/(metrics|aggregate|-)(\/|$)/.test(path) ? PROMETHEUS : STAND_INS;
}

function Item({ operation }: { operation: Operation }) {
  const { method, path, parameters, responses } = operation;
  // Some of the Metric Proxy's routes change state on GET.
  const harmless =
    method === "GET" &&
    groupOf(operation) !== STAND_INS &&
    !parameters.some((each) => each.required);
  const needed = parameters
    .filter((each) => each.in === "query" && each.required)
    .map(({ name }) => `${name}=${name.toUpperCase()}`);
  const url =
    new URL(".", location.href).href +
    path.slice(1).replace(/\{(.*?)\}/g, (_, name: string) => name.toUpperCase()) +
    (needed.length ? `?${needed.join("&")}` : "");
  return (
    <details class="operation">
      <summary>
        <span class={`badge ${TONES[method] ?? ""}`}>{method}</span>
        <code>{path}</code>
        <span class="note">{operation.summary}</span>
      </summary>
      <div class="column">
        <pre>
          curl {method !== "GET" && `-X ${method} `}
          {operation.requestBody !== undefined && "--data-binary @FILE "}'{url}'
        </pre>
        {parameters.length > 0 && (
          <Table
            label="Parameters"
            rows={parameters}
            columns={[
              { name: "Parameter", cell: (each) => <code>{each.name}</code> },
              {
                name: "Type",
                class: "note",
                cell: (each) =>
                  [each.schema?.type, `in the ${each.in}`, each.required && "required"]
                    .filter(Boolean)
                    .join(", "),
              },
              { name: "Meaning", class: "wide wrap", cell: (each) => each.description },
            ]}
          />
        )}
        <Table
          label="Replies"
          rows={Object.entries(responses)}
          columns={[
            { name: "Status", cell: ([status]) => <code>{status}</code> },
            { name: "Meaning", class: "wide wrap", cell: ([, reply]) => reply.description },
          ]}
        />
        {harmless && (
          <div>
            <RawLink path={`.${path}`}>Open</RawLink>
          </div>
        )}
      </div>
    </details>
  );
}

export function Routes({ query }: Route) {
  const search = query.get("q") ?? "";
  const loaded = useLoad(api.openapi(), { everyMs: 0 });
  return (
    <>
      <Heading
        title="API"
        note={
          loaded.data && `Every route of jobmeter ${loaded.data.version}. Times are Unix seconds.`
        }
      >
        <Search label="Search routes" value={search} onChange={(q) => change({ q }, true)} />
        <RawLink path={api.pathOf(["openapi.json"])}>OpenAPI</RawLink>
      </Heading>
      <Show of={loaded}>
        {({ operations }) => {
          const groups = groupBy(
            operations.filter((each) =>
              matches(`${each.method} ${each.path} ${each.summary ?? ""}`, search),
            ),
            groupOf,
          );
          if (groups.size === 0)
            return (
              <div class="card">
                <Empty title="No route matches" />
              </div>
            );
          return [NATIVE, PROMETHEUS, STAND_INS]
            .filter((title) => groups.has(title))
            .map((title) => (
              <Card key={title} title={title}>
                <div>
                  {groups
                    .get(title)
                    ?.sort((a, b) => a.path.localeCompare(b.path))
                    .map((each) => (
                      <Item key={each.method + each.path} operation={each} />
                    ))}
                </div>
              </Card>
            ));
        }}
      </Show>
    </>
  );
}
