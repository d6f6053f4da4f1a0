/** The small pieces of every page. */
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { openAsText, saved } from "../data/api";
import type { Loaded } from "../data/load";
import { token } from "../data/state";
import { ago, moment, ratio, type Maybe } from "../lib/format";
import { href } from "../lib/route";
import { Icon, type IconName } from "./icons";

interface Parent {
  children?: ComponentChildren;
}

export function Heading(
  props: Parent & {
    title: string;
    up?: [string, string];
    badge?: ComponentChildren;
    note?: ComponentChildren;
  },
) {
  useEffect(() => {
    document.title = `${props.title} · jobmeter`;
  }, [props.title]);
  return (
    <header class="heading">
      <div class="heading-text">
        {props.up && !saved && (
          <a class="up" href={props.up[1]}>
            {props.up[0]}
          </a>
        )}
        <div class="row">
          <h1>{props.title}</h1>
          {props.badge}
        </div>
        {props.note && <div class="note">{props.note}</div>}
      </div>
      <div class="row">{props.children}</div>
    </header>
  );
}

export function Card(
  props: Parent & {
    title: string;
    note?: ComponentChildren;
    tools?: ComponentChildren;
    marked?: boolean;
  },
) {
  return (
    <section class={props.marked ? "card marked" : "card"} aria-label={props.title}>
      <div class="card-head">
        <h2>{props.title}</h2>
        {props.note && <span class="note">{props.note}</span>}
        {props.tools && <div class="row tools">{props.tools}</div>}
      </div>
      {props.children}
    </section>
  );
}

export function Empty(props: Parent & { title: string; icon?: IconName; command?: string }) {
  return (
    <div class="empty">
      <Icon name={props.icon ?? "inbox"} />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
      {props.command && <pre>{props.command}</pre>}
    </div>
  );
}

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export function Failure({ message, children }: Parent & { message: string }) {
  return (
    <div class="failure" role="alert">
      <Icon name="problems" />
      <span>{sentence(message)}</span>
      {children}
    </div>
  );
}

/** The loading and failed states of a view. */
export function Show<T>(props: { of: Loaded<T>; children: (data: T) => ComponentChildren }) {
  const { data, error, reload } = props.of;
  return (
    <>
      {error && (
        <Failure message={data === undefined ? error : `Showing older data. ${sentence(error)}`}>
          {!saved && <button onClick={reload}>Try again</button>}
        </Failure>
      )}
      {data !== undefined && props.children(data)}
      {data === undefined && !error && (
        <div class="loading" role="status">
          Loading…
        </div>
      )}
    </>
  );
}

export function Stat(props: Parent & { name: string; value: string; fill?: number }) {
  return (
    <div class="stat">
      <span class="note">{props.name}</span>
      <strong>{props.value}</strong>
      {props.fill !== undefined && <Bar fill={props.fill} />}
      <span class="note">{props.children}</span>
    </div>
  );
}

export function Bar({ fill, colour }: { fill: number; colour?: string }) {
  return (
    <span class="bar" aria-hidden="true">
      <span style={{ width: `${100 * Math.min(1, Math.max(0, fill))}%`, background: colour }} />
    </span>
  );
}

export function Meter({ fill, text = ratio(fill) }: { fill: Maybe; text?: string }) {
  if (typeof fill !== "number") return <span class="note">{text}</span>;
  return (
    <span class="meter">
      <Bar fill={fill} />
      <span>{text}</span>
    </span>
  );
}

const TONES = new Map<string, [string, IconName]>([
  ...["running", "info"].map((word): [string, [string, IconName]] => [word, ["info", "dot"]]),
  ...["completed", "up", "ok", "available"].map((word): [string, [string, IconName]] => [
    word,
    ["good", "check"],
  ]),
  ...["killed", "warning", "slow", "restarting", "degraded", "cut short"].map(
    (word): [string, [string, IconName]] => [word, ["warn", "problems"]],
  ),
  ...["failed", "down", "critical", "failing", "lost"].map((word): [string, [string, IconName]] => [
    word,
    ["bad", "cross"],
  ]),
]);

/** A state, by word, shape and colour. */
export function Badge({ state = "unknown" }: { state?: string }) {
  const [tone, icon] = TONES.get(state.toLowerCase()) ?? [];
  return (
    <span class={`badge ${tone ?? ""}`}>
      {icon && <Icon name={icon} />}
      {state}
    </span>
  );
}

export function When({ time }: { time: Maybe }) {
  return <time title={moment(time)}>{saved ? moment(time) : ago(time, Date.now())}</time>;
}

export function JobLink({ id }: { id: string }) {
  return (
    <a class="name" title={id} href={href(["jobs", id])}>
      {id}
    </a>
  );
}

export function Command({ text }: { text?: string }) {
  return (
    <code class="clip" title={text}>
      {text}
    </code>
  );
}

/** A link to a route's own reply. A link cannot send the token, so with one the page fetches it. */
export function RawLink({ path, children, plain }: Parent & { path: string; plain?: boolean }) {
  const open = (event: Event) => {
    if (!token.value) return;
    event.preventDefault();
    void openAsText(path);
  };
  return (
    <a class={plain ? undefined : "button"} href={path} onClick={open}>
      {children}
    </a>
  );
}

/** Tells of what was typed once typing pauses. The key `/` leads to a page's first one. */
export function Search(props: { label: string; value: string; onChange: (value: string) => void }) {
  const [typed, setTyped] = useState(props.value);
  const timer = useRef(0);
  const sent = useRef(props.value);
  useEffect(() => {
    if (props.value !== sent.current) setTyped((sent.current = props.value));
  }, [props.value]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const type = (value: string) => {
    setTyped(value);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => props.onChange((sent.current = value)), 150);
  };
  return (
    <input
      type="search"
      aria-label={props.label}
      placeholder={props.label}
      value={typed}
      onInput={(event) => type(event.currentTarget.value)}
    />
  );
}

/** A few choices side by side; each is a value and its name. */
export function Choice(props: {
  label: string;
  value: string;
  choices: [string, string][];
  onChange: (value: string) => void;
}) {
  return (
    <div class="choice" role="group" aria-label={props.label}>
      {props.choices.map(([value, name]) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

export function Select(props: {
  label: string;
  value: string;
  choices: string[];
  onChange: (value: string) => void;
}) {
  return (
    <select
      aria-label={props.label}
      value={props.value}
      onChange={(event) => props.onChange(event.currentTarget.value)}
    >
      {[...new Set([...props.choices, props.value])].map((choice) => (
        <option key={choice} value={choice}>
          {choice}
        </option>
      ))}
    </select>
  );
}

/** Names and values; those without a value are left out. */
export function Facts({ items }: { items: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {items
        .filter(([, value]) => value !== undefined && value !== "" && value !== "–")
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
