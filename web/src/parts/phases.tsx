/** A series with its periodic phases shaded. */
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { Period } from "../data/shapes";
import { moment, plural, ratio, seconds } from "../lib/format";
import { AxisContext } from "./plot";

export function WithPhases({ period, children }: { period?: Period; children: ComponentChildren }) {
  const axis = useContext(AxisContext);
  return (
    <AxisContext.Provider value={period?.periodic ? { ...axis, shades: period.phases } : axis}>
      {children}
    </AxisContext.Provider>
  );
}

export function PeriodNote({ period }: { period: Period }) {
  if (!period.periodic)
    return <p class="note">Not periodic{period.reason && `: ${period.reason}`}.</p>;
  const next = period.next_phase_time;
  return (
    <p>
      <b>Periodic, every {seconds(period.period_seconds)}</b>{" "}
      <span class="note">
        with {ratio(period.confidence)} confidence; {plural(period.phases.length, "phase")} shaded
        {next !== undefined && next > Date.now() / 1000 && `; the next is due at ${moment(next)}`}.
      </span>
    </p>
  );
}
