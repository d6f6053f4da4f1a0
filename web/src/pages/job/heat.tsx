import { Fragment } from "preact";
import { useState } from "preact/hooks";
import type { Rank } from "../../data/shapes";
import { heatRows, holdsRank, rankName, standsOut, type HeatRow } from "../../lib/job";
import { COLOURS } from "../../lib/words";
import { Card } from "../../parts/basics";

function shade(row: HeatRow, value: number | undefined, many: boolean): string | undefined {
  if (value === undefined) return undefined;
  if (many && standsOut(row, value)) return COLOURS.orange;
  return (
    row.colour +
    Math.round(14 + (170 * value) / row.top)
      .toString(16)
      .padStart(2, "0")
  );
}

/** A column for each rank or group of ranks. */
export function HeatMap({ ranks, accused }: { ranks: Rank[]; accused?: number }) {
  const [pointed, setPointed] = useState<number>();
  const rows = heatRows(ranks);
  const place = pointed ?? ranks.findIndex((rank) => holdsRank(rank, accused));
  const rank = ranks[place];
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(ranks.length / (ranks.length > 64 ? 4 : 8))));
  const onKey = (event: KeyboardEvent) => {
    const to = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: ranks.length }[
      event.key
    ];
    if (to === undefined) return;
    event.preventDefault();
    setPointed(Math.max(0, Math.min(ranks.length - 1, to)));
  };
  if (rows.length === 0) return null;
  const many = ranks.length > 8;
  const grouped = ranks[0]?.last_rank !== undefined;
  return (
    <Card
      title="Ranks"
      marked={accused !== undefined}
      note={[
        grouped && "in groups, each with its largest value",
        "stronger is more",
        many && "amber is 20% over the median",
      ]
        .filter(Boolean)
        .join("; ")}
      tools={
        <b aria-live="polite">
          {rank &&
            [
              rankName(rank),
              !grouped && rank.host && `on ${rank.host}`,
              rank.state !== "completed" && rank.state,
            ]
              .filter(Boolean)
              .join(" ")}
        </b>
      }
    >
      <div
        class={ranks.length <= 64 ? "heat few" : "heat"}
        tabIndex={0}
        role="group"
        aria-label="Heat map of ranks. Arrow keys choose a rank."
        onKeyDown={onKey}
        onPointerLeave={() => setPointed(undefined)}
      >
        {rows.map((row) => (
          <Fragment key={row.name}>
            <span>{row.name}</span>
            <div class="heat-row">
              {row.values.map((value, at) => (
                <span
                  class={at === place ? "on" : undefined}
                  style={{ backgroundColor: shade(row, value, many) }}
                  onPointerEnter={() => setPointed(at)}
                >
                  {!many && <span class="minor">{row.format(value)}</span>}
                </span>
              ))}
            </div>
            {rank ? (
              <b class="figure">{row.format(row.values[place])}</b>
            ) : (
              <span class="figure note">
                {[...new Set([row.least, row.most].map(row.format))].join(" to ")}
              </span>
            )}
          </Fragment>
        ))}
        <span class="note">Rank</span>
        <div class="heat-axis note">
          {ranks.map(
            (each, at) =>
              at % every === 0 && (
                <span style={{ left: `${(100 * (at + 0.5)) / ranks.length}%` }}>{each.rank}</span>
              ),
          )}
        </div>
      </div>
    </Card>
  );
}
