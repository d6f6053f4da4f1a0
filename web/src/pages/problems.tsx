import { useState } from "preact/hooks";
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Problem } from "../data/shapes";
import { count, moment, seconds } from "../lib/format";
import { titleOf } from "../lib/job";
import { href } from "../lib/route";
import { inWords } from "../lib/words";
import { Badge, Card, Empty, Heading, Show, When } from "../parts/basics";
import { FindingItem } from "../parts/findings";
import { Probes } from "./probes";
import { Rules } from "./rules";

export function NoProblems() {
  return (
    <Empty icon="check" title="No open problems">
      A problem opens when a rule is breached, or when a probe is slow or fails.
    </Empty>
  );
}

/** From what was noticed down to its root. */
function Chain({ links }: { links: Problem["chain"] }) {
  return (
    <ol class="chain" aria-label="Chain of causes">
      {links.map((link, place) => (
        <li key={place}>
          {link.kind && <span class="place">{inWords(link.kind)}</span>} {link.text}
        </li>
      ))}
    </ol>
  );
}

export function ProblemItem({ problem, brief }: { problem: Problem; brief?: boolean }) {
  const { start_time: start, end_time: end, job, node } = problem;
  return (
    <li class="problem">
      <div class="row">
        <Badge state={end ? "closed" : problem.severity} />
        <h3>{problem.name}</h3>
        {job && (
          <a class="name" href={href(["jobs", job])}>
            job {job}
          </a>
        )}
        {node && <a href={href(["nodes", node])}>{node}</a>}
        <span class="note at">
          {start && end ? (
            `${moment(start)}, for ${seconds(end - start)}${problem.end_reason ? `; ${inWords(problem.end_reason).toLowerCase()}` : ""}`
          ) : (
            <>
              opened <When time={start} />
            </>
          )}
        </span>
      </div>
      {problem.summary && (brief === true || problem.chain.length < 2) && <p>{problem.summary}</p>}
      {!brief && problem.condition && (
        <p class="note">
          <code>{problem.condition}</code>
          {problem.value !== undefined && `, at ${count(problem.value)}`}
        </p>
      )}
      {brief && problem.findings[0] && (
        <p>
          <b>Cause:</b> {titleOf(problem.findings[0])}
        </p>
      )}
      {!brief && problem.chain.length > 1 && <Chain links={problem.chain} />}
      {!brief &&
        problem.unchecked.map((gap, place) => (
          <p key={place} class="note">
            Not checked: {gap.what} ({gap.why})
          </p>
        ))}
      {!brief && problem.findings.length > 0 && (
        <ol class="findings">
          {problem.findings.map((finding, place) => (
            <FindingItem key={place} finding={finding} />
          ))}
        </ol>
      )}
    </li>
  );
}

const MOST_SHOWN = 320;

/** The closed ones have no card while there are none. */
function List({ state, first }: { state: "open" | "closed"; first: number }) {
  const [limit, setLimit] = useState(first);
  const loaded = useLoad(api.problems({ state, limit }), { everyMs: 2000, keep: true });
  const total = loaded.data?.total ?? 0;
  if (state === "closed" && !total) return null;
  return (
    <Card title={inWords(state)} note={total > 0 && count(total)}>
      <Show of={loaded}>
        {({ problems }) =>
          total === 0 ? (
            <NoProblems />
          ) : (
            <div>
              <ul>
                {problems.map((problem) => (
                  <ProblemItem key={problem.id} problem={problem} />
                ))}
              </ul>
              {total > limit &&
                (limit < MOST_SHOWN ? (
                  <button onClick={() => setLimit(4 * limit)}>
                    Show more ({count(total - problems.length)} left)
                  </button>
                ) : (
                  <p class="note">
                    {count(total - limit)} more are at {api.pathOf(["problems"])}.
                  </p>
                ))}
            </div>
          )
        }
      </Show>
    </Card>
  );
}

export function Problems() {
  return (
    <>
      <Heading title="Problems" />
      <List state="open" first={20} />
      <Probes />
      <Rules />
      <List state="closed" first={5} />
    </>
  );
}
