/** The alert rules, with a form that adds one. */
import { useEffect, useRef, useState } from "preact/hooks";
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Rule } from "../data/shapes";
import { tokenWanted } from "../data/state";
import { COMPARISONS, conditionOf, ruleOf } from "../lib/rule";
import { Badge, Card, Command, Empty, Failure, Show } from "../parts/basics";
import { Table } from "../parts/table";

function Form({ add, cancel }: { add: (rule: object) => void; cancel: () => void }) {
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector("input")?.focus(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    const fields = [...new FormData(form.current ?? undefined)].map(
      ([key, value]): [string, string] => [key, typeof value === "string" ? value : ""],
    );
    add(ruleOf(new Map(fields)));
  };
  const input = (title: string, name: string, hint: string, required = false) => (
    <label class="field">
      {title}
      <input
        name={name}
        placeholder={hint}
        required={required}
        autocomplete="off"
        spellcheck={false}
      />
    </label>
  );
  const select = (title: string, name: string, choices: string[]) => (
    <label class="field">
      {title}
      <select name={name}>
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );
  return (
    <form ref={form} class="form" aria-label="New rule" onSubmit={submit}>
      {input("Name", "name", "Stalled", true)}
      {input("Series", "series", "tokens_total", true)}
      {select("Judge its", "rate", ["value", "rate"])}
      {select("When it is", "comparison", Object.keys(COMPARISONS))}
      {input("Threshold", "threshold", "1", true)}
      {select("Scope", "scope", ["job", "main", "node"])}
      {input("Only this job", "job", "each job")}
      {input("Breaches", "breaches", "1")}
      {input("Of so many samples", "samples", "as breaches")}
      {input("Interval", "interval", "the daemon's period")}
      {select("Severity", "severity", ["warning", "critical", "info"])}
      {input("Summary", "summary", "for people")}
      <div class="row all">
        <button class="primary">Add rule</button>
        <button type="button" onClick={cancel}>
          Cancel
        </button>
      </div>
    </form>
  );
}

export function Rules() {
  const loaded = useLoad(api.rules(), { everyMs: 5000 });
  const [adding, setAdding] = useState(false);
  const [doomed, setDoomed] = useState("");
  const [error, setError] = useState("");
  const keyOf = (rule: Rule) => JSON.stringify([rule.name, rule.scope, rule.job]);
  const carryOut = (action: Promise<void>) =>
    void action.then(
      () => {
        setError("");
        setAdding(false);
        setDoomed("");
        loaded.reload();
      },
      (failure: unknown) => setError(failure instanceof Error ? failure.message : String(failure)),
    );
  const remove = (rule: Rule) => {
    if (rule.origin !== "api")
      return <span class="note">{rule.origin === "config" ? "in the config" : "built in"}</span>;
    const sure = doomed === keyOf(rule);
    return (
      <button
        class={sure ? "primary" : undefined}
        aria-label={`${sure ? "Really remove" : "Remove"} ${rule.name}`}
        onBlur={() => setDoomed("")}
        onClick={() => (sure ? carryOut(api.removeRule(rule)) : setDoomed(keyOf(rule)))}
      >
        {sure ? "Really remove" : "Remove"}
      </button>
    );
  };
  return (
    <Card
      title="Rules"
      tools={!adding && <button onClick={() => setAdding(true)}>New rule</button>}
    >
      {adding && (
        <Form
          add={(rule) => carryOut(api.addRule(rule))}
          cancel={() => (setAdding(false), setError(""))}
        />
      )}
      {error && (
        <Failure message={error}>
          {/^this (needs a )?token/.test(error) && (
            <button onClick={() => tokenWanted.set("limited")}>Give a token</button>
          )}
        </Failure>
      )}
      <Show of={loaded}>
        {({ rules }) =>
          rules.length === 0 ? (
            !adding && (
              <Empty icon="problems" title="No rules">
                A rule watches any series, such as a loss that rises or a counter that stops.
              </Empty>
            )
          ) : (
            <Table
              label="Rules"
              rows={rules}
              keyOf={keyOf}
              columns={[
                {
                  name: "Name",
                  value: (rule) => rule.name,
                  cell: (rule) => (
                    <span class="name" title={rule.summary}>
                      {rule.name}
                    </span>
                  ),
                },
                {
                  name: "Condition",
                  class: "wide",
                  cell: (rule) => <Command text={conditionOf(rule)} />,
                },
                {
                  name: "Samples",
                  class: "minor",
                  cell: (rule) =>
                    rule.samples !== undefined &&
                    `${rule.breaches ?? rule.samples} of ${rule.samples}`,
                },
                {
                  name: "On",
                  class: "minor",
                  cell: (rule) =>
                    rule.job
                      ? `job ${rule.job}`
                      : rule.scope === "node"
                        ? "the node"
                        : rule.scope === "main"
                          ? "all jobs' sum"
                          : "each job",
                },
                {
                  name: "Severity",
                  class: "minor",
                  cell: (rule) => <Badge state={rule.severity} />,
                },
                { name: "Origin", class: "action", cell: remove },
              ]}
            />
          )
        }
      </Show>
    </Card>
  );
}
