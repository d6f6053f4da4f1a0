import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Probe } from "../data/shapes";
import { count, seconds } from "../lib/format";
import { COLOURS } from "../lib/words";
import { Badge, Card, Command, Empty, Show } from "../parts/basics";
import { Chart, type Line } from "../parts/chart";

function ProbeCard({ probe }: { probe: Probe }) {
  const { curve, threshold_seconds: threshold } = probe;
  const lines: Line[] = [{ name: "Response time", curve }];
  if (threshold !== undefined)
    lines.push({
      name: "Slow above",
      colour: COLOURS.red,
      curve: { x: curve.x, y: curve.x.map(() => threshold) },
    });
  const behind = probe.behind.map(
    ({ name, host, port }) => `${name ?? "a service"} on ${[host, port].filter(Boolean).join(":")}`,
  );
  return (
    <Card
      title={`Probe ${probe.name}`}
      note={
        probe.checks !== undefined &&
        `${count(probe.failures)} of ${count(probe.checks)} checks failed`
      }
      tools={<Badge state={probe.state} />}
    >
      {probe.url !== probe.name && <Command text={probe.url} />}
      <Chart label={`Response time of ${probe.name}`} lines={lines} format={seconds} height={130} />
      {probe.error && <p>Last check: {probe.error}</p>}
      {behind.length > 0 && <p class="note">Behind it: {behind.join("; ")}</p>}
    </Card>
  );
}

const CHARTS = 24;
const isWell = (probe: Probe) => probe.state !== "slow" && probe.state !== "failing";

export function Probes() {
  return (
    <Show of={useLoad(api.probes())}>
      {({ probes }) =>
        probes.length === 0 ? (
          <Card title="Probes">
            <Empty
              icon="traces"
              title="No probes"
              command="jobmeter serve --probe http://localhost:8000/health"
            >
              A probe times a service, and when that slows down, looks for the cause.
            </Empty>
          </Card>
        ) : (
          <>
            <div class="grid">
              {[...probes]
                .sort((a, b) => Number(isWell(a)) - Number(isWell(b)))
                .slice(0, CHARTS)
                .map((probe) => (
                  <ProbeCard key={probe.name} probe={probe} />
                ))}
            </div>
            {probes.length > CHARTS && (
              <p class="note">
                {count(probes.length - CHARTS)} more probes are at {api.pathOf(["probes"])}.
              </p>
            )}
          </>
        )
      }
    </Show>
  );
}
