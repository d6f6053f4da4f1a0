import type { ComponentChildren } from "preact";
import type { Finding } from "../data/shapes";
import { ratio, seconds, share } from "../lib/format";
import { placesOf, titleOf } from "../lib/job";

export function FindingItem({
  finding,
  wall,
  marked,
  children,
}: {
  finding: Finding;
  wall?: number;
  marked?: boolean;
  children?: ComponentChildren;
}) {
  const lost = share(finding.lost_seconds, wall);
  return (
    <li class={marked ? "finding marked" : "finding"}>
      <div>
        <div class="row">
          <h3>{titleOf(finding)}</h3>
          <code class="note">{finding.cause}</code>
          {placesOf(finding).map((place) => (
            <span key={place} class="place">
              {place}
            </span>
          ))}
        </div>
        {finding.evidence && <p>{finding.evidence}</p>}
        {finding.advice && (
          <p>
            <b>What to change:</b> {finding.advice}
          </p>
        )}
      </div>
      <div class="cost">
        {Boolean(finding.lost_seconds) && <strong>{seconds(finding.lost_seconds)} lost</strong>}
        {Boolean(lost) && <span class="note">{ratio(lost)} of the job</span>}
        {children}
      </div>
    </li>
  );
}
